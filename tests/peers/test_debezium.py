"""Debezium follows random work on PostgreSQL while workers are killed.

Each current table must then equal its source. `DRIFTGATE_TEST_SEED` gives another history.
"""

import json
import os
import random
import shlex
import uuid
from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from tests.peers.connect import Connect, converters
from tests.peers.workload import COLUMNS, KEYS, LARGE, Workload
from tests.support.debezium import PLACEHOLDER
from tests.support.kafka import PATIENCE, wait_until
from tests.support.postgres import Postgres
from tests.support.project import decimal, record
from tests.support.sinks import KINDS, DuckDBLanding, IcebergLanding
from tests.support.topics import LiveProject

SEED = int(os.environ.get("DRIFTGATE_TEST_SEED", "1"))
SHOP, PLAIN, FLAT = (f"{name}{uuid.uuid4().hex[:6]}" for name in ("shop", "plain", "flat"))

_WITHOUT_SCHEMAS = converters(schemas=False) | {
    "table.include.list": "public.prices,public.marks",
    "decimal.handling.mode": "string",
}
CONNECTORS = {
    SHOP: {
        "signal.data.collection": "public.signals",
        "incremental.snapshot.chunk.size": 5,
        "provide.transaction.metadata": "true",
        "heartbeat.interval.ms": 1000,
        "topic.heartbeat.prefix": f"{SHOP}.heartbeat",
    },
    PLAIN: _WITHOUT_SCHEMAS,
    FLAT: _WITHOUT_SCHEMAS
    | {
        "transforms": "unwrap",
        "transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState",
        "transforms.unwrap.delete.tombstone.handling.mode": "rewrite",
        "transforms.unwrap.add.fields": "source.lsn",
    },
}
_PRICE = {
    "id": "int",
    "price": ["null", decimal(12, 2)],
    "since": ["null", {"type": "int", "connect.name": "io.debezium.time.Date"}],
    "terms": ["null", "string"],
}
# Each stream's source table.
SOURCES = {f"{SHOP}.public.{table}": table for table in COLUMNS} | {"plain": "prices", "flat": "prices"}
_RENAMED = {"full_name": "name"}
CUSTOMERS = f"{SHOP}.public.customers"


class Gate(LiveProject):
    """A project that lands every connector's topics, and its worker."""

    def __init__(self, folder, kafka, landing):
        super().__init__(folder, kafka, landing=landing)
        contract = self.write("price.avsc", record(**_PRICE))
        unwrapped = self.write("unwrapped.avsc", record(**_PRICE, __source_lsn="long", __deleted="string"))
        debezium = {"envelope": "debezium"}
        self.configure(
            streams={
                "shop": debezium | {"topic": rf"^{SHOP}\..*", "consumers": {"crm": {"policy": "landing"}}},
                "plain": debezium | {"topic": f"{PLAIN}.public.prices", "contract": contract},
                "flat": {
                    "topic": f"{FLAT}.public.prices",
                    "contract": unwrapped,
                    "current": {"order_by": ["__source_lsn"], "deleted": "__deleted"},
                },
            }
        )
        self.approved, self._worker = [], None

    def restart(self):
        self.kill()
        self._worker = self.start("run")

    def kill(self):
        if worker := self._worker:
            self._worker, status = None, worker.poll()
            worker.kill()
            worker.wait()
            assert status is None, self.output

    def approve_as_advised(self):
        while holds := self.holds():
            hold = self.ask("holds", holds[0]["id"])
            assert hold["cause"] == "schema", hold["summary"]
            assert len(self.approved) < 10, self.approved
            _, *command = shlex.split(hold["next"].replace("...", "The source has changed"))
            assert (result := self.cli(*command)).status in (0, 1), result
            self.approved.append(command[2 : command.index("--reason")])

    def table_of(self, stream):
        with self.services() as services:
            return services.stream(stream).table.name


class Capture:
    """The source database, its connectors, and a gate for each sink."""

    def __init__(self, kafka, source, connect, gates):
        self.kafka, self.source, self.connect, self.gates = kafka, source, connect, gates
        self._random = random.Random(SEED)

    def work(self, steps=120):
        """Kills a worker halfway, when it has something to land."""
        self.source.run(steps // 2)
        self.wait_for_connectors()
        self._random.choice(list(self.gates.values())).restart()
        self.source.run(steps // 2)

    def wait_for_connectors(self):
        (id_,) = self.source.execute("INSERT INTO marks DEFAULT VALUES RETURNING id").fetchone()

        def is_sent(name):
            return any(
                f'"id":{id_}}}'.encode() in each.key() for each in self.kafka.read(f"{name}.public.marks")
            )

        for name in CONNECTORS:
            self.connect.wait_until(lambda name=name: is_sent(name), f"{name} has caught up")

    def alter(self, statement):
        """Debezium reads the catalog when it meets a change, so it must not be behind."""
        self.wait_for_connectors()
        self.source.execute(statement)

    def snapshot(self, kind, condition):
        """Only of some rows, since a snapshot would hide what had gone wrong with them."""
        tables = ["public.customers", "public.documents"]
        conditions = [{"data-collection": each, "filter": condition.format(each)} for each in tables]
        data = {"type": kind, "data-collections": tables, "additional-conditions": conditions}
        self.source.execute(
            "INSERT INTO signals VALUES (%s, 'execute-snapshot', %s)", (kind, json.dumps(data))
        )

    def events(self, topic):
        return [json.loads(each.value())["payload"] for each in self.kafka.read(topic) if each.value()]


def play(capture):
    source, connect, customers = capture.source, capture.connect, capture.source.columns["customers"]
    capture.work()
    source.execute("TRUNCATE customers, lines")
    capture.work()

    capture.wait_for_connectors()
    connect.save_offsets()
    capture.work()
    capture.wait_for_connectors()
    connect.kill()
    source.run(60)
    connect.start()
    capture.work()

    capture.snapshot("incremental", "id % 4 = 0")
    capture.work(200)
    capture.wait_for_connectors()
    capture.snapshot("blocking", "SELECT * FROM {} WHERE id % 4 = 1")
    capture.work()

    capture.alter("ALTER TABLE customers ADD email varchar(50), ALTER visits TYPE bigint")
    customers |= {"email": "varchar(50)", "visits": "bigint"}
    capture.work()
    capture.alter("ALTER TYPE tier ADD VALUE 'team'; ALTER TABLE customers ALTER balance TYPE numeric(14,4)")
    source.tiers.append("team")
    customers["balance"] = "numeric(14,4)"
    capture.work()
    capture.alter("ALTER TABLE customers RENAME name TO full_name")
    customers["full_name"] = customers.pop("name")
    capture.work()
    for gate in capture.gates.values():
        wait_until(gate.holds, "the rename is held")
        gate.approve_as_advised()
    capture.alter("ALTER TABLE customers DROP legacy")
    del customers["legacy"]
    capture.work()
    capture.wait_for_connectors()


@pytest.fixture(scope="module")
def capture(tmp_path_factory, kafka, postgres):
    """After the workload, once every gate has landed all of it."""
    folders = {name: tmp_path_factory.mktemp(name) for name in (*KINDS, "connect")}
    landings = {
        "duckdb": DuckDBLanding(folders["duckdb"]).setting,
        "postgres": postgres.create_database(),
        "iceberg": {"iceberg": IcebergLanding(folders["iceberg"]).setting["iceberg"] | {"name": "captured"}},
    }
    gates = {kind: Gate(folders[kind], kafka, landings[kind]) for kind in KINDS}
    with Postgres(options=["-c", "wal_level=logical"]) as server, Workload(server.url(), SEED) as source:
        source.create_tables()
        source.run(200)
        with ExitStack() as running:
            connect = running.enter_context(
                Connect(folders["connect"], kafka, server, "postgres", CONNECTORS)
            )
            connect.start()
            connect.wait_until(
                lambda: connect.log.count("Processing messages") == 3, "the snapshots are done"
            )
            for gate in gates.values():
                running.callback(gate.kill)
                gate.restart()
            play(capture := Capture(kafka, source, connect, gates))
        for gate, worker in [(each, each.start("run", "--until-idle")) for each in gates.values()]:
            assert worker.wait(PATIENCE) == 0, gate.output
        for gate in gates.values():
            gate.approve_as_advised()
        yield capture


def by_cell(rows, table, columns, names):
    """Each value under its row's key and its source column, in one form whichever engine gave it."""
    keys = [tuple(row[name] for name in KEYS[table]) for row in rows]
    assert len(set(keys)) == len(keys)
    return {
        (key, name): _comparable(row[names.get(name, name)], type_)
        for key, row in zip(keys, rows, strict=True)
        for name, type_ in columns.items()
    }


def _comparable(value, type_):
    match value:
        case str() if type_ in ("json", "jsonb", "hstore"):
            return json.loads(value)
        case list():
            return [_comparable(each, type_.removesuffix("[]")) for each in value]
        case uuid.UUID():
            return str(value)
        case datetime() if type_ == "timestamptz":
            return value.replace(tzinfo=value.tzinfo or UTC)
    return value


def assert_equals_source(rows, source, table, without=()):
    columns = {name: type_ for name, type_ in source.columns[table].items() if name not in without}
    found, expected = by_cell(rows, table, columns, _RENAMED), by_cell(source.rows(table), table, columns, {})
    assert {key for key, _ in found} == {key for key, _ in expected} != set()
    wrong = {cell: (found[cell], expected[cell]) for cell in expected if found[cell] != expected[cell]}
    assert not wrong, Counter(name for _, name in wrong)


@pytest.mark.parametrize("stream", SOURCES, ids=lambda name: name.rpartition(".")[2])
@pytest.mark.parametrize("sink", KINDS)
def test_the_current_table_equals_the_source(capture, sink, stream):
    gate = capture.gates[sink]
    rows = gate.query(f'SELECT * FROM "current"."{gate.table_of(stream)}"')
    assert_equals_source(rows, capture.source, SOURCES[stream])


@pytest.mark.parametrize("sink", KINDS)
def test_only_the_rename_and_the_drop_are_held_and_every_message_lands_once(capture, sink):
    gate = capture.gates[sink]
    assert gate.approved == [["--rename", "name=full_name"], []]
    landed = {each["stream"]: each["landed"] for each in gate.ask("status")}
    for topic in (CUSTOMERS, f"{SHOP}.transaction", f"{SHOP}.heartbeat.{SHOP}"):
        assert landed[topic] == len(capture.kafka.read(topic)) > 0


@pytest.mark.parametrize("table", COLUMNS)
@pytest.mark.parametrize("sink", KINDS)
def test_reconcile_finds_no_difference(capture, sink, table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = ("--source-db", capture.source.url, "--source", f"public.{table}")
    result = capture.gates[sink].cli("reconcile", f"{SHOP}.public.{table}", *source)
    assert result.status == 0, result.out + result.err


@pytest.mark.parametrize("table", ["customers", "documents"])
def test_spark_reads_the_current_table_and_a_view_of_it(capture, spark, table):
    gate, stream = capture.gates["iceberg"], f"{SHOP}.public.{table}"
    spark.use(gate.settings["landing"]["iceberg"])
    spark.sql("CREATE NAMESPACE IF NOT EXISTS published")
    spark.sql(gate.cli("views", stream, "--dialect", "spark").out)
    name = gate.table_of(stream)
    assert_equals_source(spark.sql(f"SELECT * FROM current.`{name}`"), capture.source, table)
    # A view keeps the columns and the scale that it began with.
    published = spark.sql(f"SELECT * FROM published.`crm__{name}`")
    assert_equals_source(published, capture.source, table, without=("email", "balance"))


def test_the_connector_sent_every_hard_case(capture):
    events = capture.events(CUSTOMERS)
    kinds = {(each["op"], each["source"]["snapshot"]) for each in events}
    assert {("r", "true"), ("r", "incremental"), *((op, None) for op in "cudt")} <= kinds
    assert sum(each["source"]["snapshot"] in ("first", "first_in_data_collection") for each in events) == 2
    assert max(Counter(each["source"]["lsn"] for each in events if each["op"] == "u").values()) == 2
    assert any(each["op"] == "c" and each["after"]["bio"] == PLACEHOLDER for each in events)
    # A change commits after one that was written later.
    streamed = [json.loads(each["source"]["sequence"]) for each in events if each["op"] == "u"]
    assert any(commit and int(commit) > int(own) for commit, own in streamed)
    documents = [each["after"] for each in capture.events(f"{SHOP}.public.documents") if each["op"] == "u"]
    # The commonest value of each large column is its placeholder, since real values are drawn at random.
    for name in LARGE:
        sent = Counter(json.dumps(each[name]) for each in documents if each[name])
        assert sent.most_common(1)[0][1] > len(documents) / 3, name
