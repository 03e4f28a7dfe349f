"""Seeded orders of 14 leaf fields, their schemas, and their bytes in each format."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

import duckdb
import fastavro
import pyarrow as pa

from benchmarks.landing.contestants.job import NO_DOWNLOADS
from benchmarks.landing.contestants.tables import AS_AVRO
from tests.support.project import decimal, field, logical, optional, record
from tests.support.protobuf import message_class, meta, proto3

SEED = 1
STATUSES = ["placed", "paid", "shipped", "returned"]

_TEXT = {"type": "string"}
_PROPERTIES = {
    "order_id": {"type": "integer"},
    "customer": _TEXT,
    "email": _TEXT,
    "status": {"type": "string", "enum": STATUSES},
    "amount": {"type": "number", "minimum": 0, "unit": "USD"},
    "currency": _TEXT,
    "quantity": {"type": "integer", "minimum": 1},
    "weight": {"type": "number", "unit": "kg"},
    "gift": {"type": "boolean"},
    "coupon": {"type": ["string", "null"]},
    "placed_at": {"type": "string", "format": "date-time"},
    "ship": {"type": "object", "properties": {"city": _TEXT, "zip": _TEXT}, "required": ["city", "zip"]},
    "tags": {"type": "array", "items": _TEXT},
}
JSON_SCHEMA = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "title": "Order",
    "type": "object",
    "properties": _PROPERTIES,
    "required": [name for name in _PROPERTIES if name != "coupon"],
}
PROTO = proto3(f"""
    message Order {{
      int64 order_id = 1;
      string customer = 2;
      string email = 3;
      Status status = 4;
      confluent.type.Decimal amount = 5 {meta(precision=12, scale=2, unit="USD")};
      string currency = 6;
      int32 quantity = 7;
      double weight = 8 {meta(unit="kg")};
      bool gift = 9;
      optional string coupon = 10;
      google.protobuf.Timestamp placed_at = 11;
      Address ship = 12;
      repeated string tags = 13;
    }}
    message Address {{ string city = 1; string zip = 2; }}
    enum Status {{ {" ".join(f"{name} = {number};" for number, name in enumerate(STATUSES))} }}
""")

# Each value is drawn from a hash of the seed, the row's number and a label.
_MACROS = f"""
    CREATE MACRO draw(n, label) AS (hash(xor(hash(n), hash(label || {SEED}))) >> 11) / 2 ** 53;
    CREATE MACRO pick(n, label, among) AS floor(draw(n, label) ** 2 * among)::INTEGER;
"""
_ORDERS = f"""
    SELECT
        10000000 + n AS order_id,
        'cus_' || substr(md5(buyer::VARCHAR), 1, 10) AS customer,
        concat('buyer', buyer, '@example.', ['com', 'org', 'net'][1 + buyer % 3]) AS email,
        {STATUSES}[1 + pick(n, 'status', 4)] AS status,
        exp(1.5 + 5 * draw(n, 'amount'))::DECIMAL(12, 2) AS amount,
        ['USD', 'EUR', 'GBP'][1 + pick(n, 'currency', 3)] AS currency,
        1 + pick(n, 'quantity', 9) AS quantity,
        round(0.05 + 20 * draw(n, 'weight') ** 2, 3) AS weight,
        draw(n, 'gift') < 0.1 AS gift,
        CASE WHEN draw(n, 'coupon') < 0.2 THEN 'SAVE' || pick(n, 'code', 200) END AS coupon,
        epoch_ms(1767225600000 + 40 * n + pick(n, 'delay', 40)) AS placed_at,
        {{'city': 'City ' || buyer % 500, 'zip': (10000 + buyer * 7919::BIGINT % 90000)::VARCHAR}} AS ship,
        ['web', 'promo', 'express', 'fragile'][1 + pick(n, 'first', 3):pick(n, 'last', 5)] AS tags
    FROM (SELECT range AS n, pick(range, 'buyer', 200000) AS buyer FROM numbers)
"""


def avro_schema(**changed: Any) -> dict[str, Any]:
    fields = {
        "order_id": "long",
        "customer": "string",
        "email": "string",
        "status": {"type": "enum", "name": "Status", "symbols": STATUSES},
        "amount": field(decimal(12, 2), unit="USD"),
        "currency": "string",
        "quantity": "int",
        "weight": field("double", unit="kg"),
        "gift": "boolean",
        "coupon": optional("string"),
        "placed_at": logical("timestamp-millis"),
        "ship": record("Address", city="string", zip="string"),
        "tags": {"type": "array", "items": "string"},
    }
    return record("Order", **fields | changed)


def generate(count: int) -> pa.Table:
    with duckdb.connect(config=NO_DOWNLOADS) as database:
        database.execute(_MACROS)
        return database.sql(f"WITH numbers AS (FROM range({count})) {_ORDERS}").to_arrow_table().cast(AS_AVRO)


def as_avro(orders: pa.Table) -> list[bytes]:
    at = orders.schema.get_field_index("placed_at")
    plain = orders.set_column(at, "placed_at", orders["placed_at"].cast(pa.int64()))
    return list(encode(avro_schema(), (row for part in plain.to_batches(10_000) for row in part.to_pylist())))


def as_protobuf(orders: pa.Table) -> Iterator[bytes]:
    """Each with its message index."""
    order = message_class(PROTO)
    for row in (row for part in orders.to_batches(10_000) for row in part.to_pylist()):
        cents = int(row["amount"] * 100)
        amount = {
            "value": cents.to_bytes(cents.bit_length() // 8 + 1),
            "precision": len(str(cents)),
            "scale": 2,
        }
        yield b"\0" + order(**row | {"amount": amount}).SerializeToString()


def as_json(orders: pa.Table) -> list[bytes]:
    instant = "strftime(epoch_ms(epoch_ms(placed_at)), '%Y-%m-%dT%H:%M:%S.%gZ')"
    rows = f"SELECT * REPLACE (amount::DOUBLE AS amount, {instant} AS placed_at) FROM orders"
    with duckdb.connect(config=NO_DOWNLOADS) as database:
        database.register("orders", orders)
        return [text for (text,) in database.execute(f"SELECT encode(to_json(r)) FROM ({rows}) r").fetchall()]


def encode(schema: dict[str, Any], rows: Iterable[dict[str, Any]]) -> Iterator[bytes]:
    parsed = fastavro.parse_schema(schema)
    for row in rows:
        fastavro.schemaless_writer(out := io.BytesIO(), parsed, row)
        yield out.getvalue()
