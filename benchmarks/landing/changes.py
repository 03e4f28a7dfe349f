"""Seeded changes to a table of orders, as Debezium's PostgreSQL connector sends them."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import cycle, islice
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
from confluent_kafka import Producer

from benchmarks.landing import orders
from benchmarks.landing.stage import Keyed, Stage
from tests.support.debezium import INT, LONG, TEXT, array, avro_schema, money, struct

# Of each 20 messages, 8 are inserts, 10 are updates, one is a delete, and one is its tombstone.
_OPS = "cucucucucucucucuuud-"
CHANGE_SHARE = 1 - _OPS.count("-") / len(_OPS)
FIRST_ID = 10_000_000

_HEADERS = [
    ("__debezium.context.connectorLogicalName", b"shop"),
    ("__debezium.context.taskId", b"0"),
    ("__debezium.context.connectorName", b"postgresql"),
    ("__debezium.context.runId", b"01a2acf2-8222-78bf-90e1-98924cd9a3e4"),
]


def _enum(allowed: str) -> dict[str, Any]:
    return TEXT | {"name": "io.debezium.data.Enum", "version": 1, "parameters": {"allowed": allowed}}


_COLUMNS = {
    "order_id": LONG,
    "customer": TEXT,
    "email": TEXT,
    "status": _enum(",".join(orders.STATUSES)),
    "amount": money(12, 2),
    "currency": TEXT,
    "quantity": INT,
    "weight": {"type": "double"},
    "gift": {"type": "boolean"},
    "coupon": TEXT,
    "placed_at": TEXT | {"name": "io.debezium.time.ZonedTimestamp", "version": 1},
    "ship__city": TEXT,
    "ship__zip": TEXT,
    "tags": array(TEXT),
}
_SNAPSHOTS = "true,first,first_in_data_collection,last_in_data_collection,last,false,incremental"
_TIMES = dict.fromkeys(("ts_ms", "ts_us", "ts_ns"), LONG)
_SOURCE = struct(
    dict.fromkeys(("version", "connector", "name", "db", "sequence", "schema", "table", "origin"), TEXT)
    | {"snapshot": _enum(_SNAPSHOTS)}
    | dict.fromkeys(("txId", "lsn", "xmin", "origin_lsn"), LONG)
    | _TIMES,
    ("version", "connector", "name", "ts_ms", "db", "schema", "table"),
    name="io.debezium.connector.postgresql.Source",
)
_BLOCK = {"id": TEXT, "total_order": LONG, "data_collection_order": LONG}
_ROW = struct(_COLUMNS, ["order_id"], name="shop.public.orders.Value")
_KEY = struct({"order_id": LONG}, ["order_id"], name="shop.public.orders.Key", optional=False)
_ENVELOPE = struct(
    {"before": _ROW, "after": _ROW, "source": _SOURCE}
    | {"transaction": struct(_BLOCK, _BLOCK, name="event.block"), "op": TEXT}
    | _TIMES,
    ("source", "op"),
    name="shop.public.orders.Envelope",
    optional=False,
)


class Change(NamedTuple):
    """A tombstone's `op` is `-`."""

    op: str
    order_id: int


def mixed(count: int) -> list[Change]:
    """Each update and delete is of a live row, drawn at random."""
    draw, live, found = random.Random(orders.SEED), [], []
    for number, op in enumerate(islice(cycle(_OPS), count)):
        if op == "c":
            live.append(order_id := FIRST_ID + number)
        elif op != "-":
            order_id = live[at := draw.randrange(len(live))]
            if op == "d":
                live[at] = live[-1]
                live.pop()
        found.append(Change(op, order_id))
    return found


def outcome(changes: Sequence[Change], values: pa.Table) -> pa.Table:
    """The source table afterwards. Each change has set all of its row to the same row of `values`."""
    last = {each.order_id: number for number, each in enumerate(changes)}
    live = {order_id: number for order_id, number in last.items() if changes[number].op not in "d-"}
    return values.take(list(live.values())).set_column(0, "order_id", pa.array(live))


class Connector:
    """Sends changes to a new topic, as Avro or else as Connect's JSON."""

    def __init__(self, stage: Stage, *, as_avro: bool) -> None:
        self.topic = stage.topic()
        self._stage, self._sent = stage, 0
        writer = self._avro_writer if as_avro else _json_writer
        self._write_keys, self._write_values = writer(_KEY, "key"), writer(_ENVELOPE, "value")

    def send(self, changes: Sequence[Change], values: pa.Table, **settings: Any) -> Producer:
        """Returns the producer, which has the `settings`."""
        return self._stage.produce(self.topic, self._messages(changes, values), _HEADERS, **settings)

    def _messages(self, changes: Sequence[Change], values: pa.Table) -> Iterator[Keyed]:
        rows = (row for part in values.to_batches(10_000) for row in part.to_pylist())
        keys = self._write_keys({"order_id": each.order_id} for each in changes)
        events = self._write_values(
            self._event(change, row) for change, row in zip(changes, rows, strict=True) if change.op != "-"
        )
        for change, key in zip(changes, keys, strict=True):
            yield key, None if change.op == "-" else next(events)

    def _event(self, change: Change, row: dict[str, Any]) -> dict[str, Any]:
        self._sent += 1
        lsn, micros = 10**9 + 320 * self._sent, 1_767_225_600_000_000 + 137 * self._sent
        times = {"ts_ms": micros // 1000, "ts_us": micros, "ts_ns": micros * 1000}
        source = {"version": "3.7.1.Final", "connector": "postgresql", "name": "shop", "db": "shop"}
        source |= {"snapshot": "false", "schema": "public", "table": "orders", "txId": self._sent // 3}
        source |= {"sequence": f'["{lsn - 320 * (self._sent % 3) - 56}","{lsn}"]', "lsn": lsn}
        source |= times | dict.fromkeys(("xmin", "origin", "origin_lsn"))
        cents, key = int(row["amount"].scaleb(2)), {"order_id": change.order_id}
        row["amount"] = cents.to_bytes(cents.bit_length() // 8 + 1)
        row["placed_at"] = f"{row['placed_at']:%Y-%m-%dT%H:%M:%S.%f}Z"
        before, after = (dict.fromkeys(row) | key, None) if change.op == "d" else (None, row | key)
        return {
            "before": before,
            "after": after,
            "source": source,
            "transaction": None,
            "op": change.op,
        } | times

    def _avro_writer(self, schema: dict[str, Any], side: str) -> "_Writer":
        prefix = self._stage.register(self.topic, avro := avro_schema(schema), side=side)
        return lambda values: map(prefix.__add__, orders.encode(avro, values))


_Writer = Callable[[Iterable[dict[str, Any]]], Iterator[bytes]]


def _json_writer(schema: dict[str, Any], _side: str) -> _Writer:
    text = msgspec.Raw(msgspec.json.encode(schema))
    return lambda values: (msgspec.json.encode({"schema": text, "payload": each}) for each in values)
