"""Kafka Connect's and Debezium's types land as the numbers and times that they stand for, in every format."""

import base64
import io
import json
from contextlib import contextmanager
from datetime import UTC, date, datetime, time
from decimal import Decimal
from unittest import mock

import fastavro
import pyarrow as pa
import pytest
from sqlalchemy import select, update

from gate.decode.avro.decoder import AvroDecoder
from gate.ledger import tables
from registry.formats import connect
from registry.formats.avro.reader import read_avro
from registry.formats.source import SchemaSource
from tests.support.project import decimal, optional, record

DECIMAL, VARIABLE = "org.apache.kafka.connect.data.Decimal", "io.debezium.data.VariableScaleDecimal"
ZONED = {"type": "string", "connect.name": "io.debezium.time.ZonedTimestamp"}
AVRO_VARIABLE = record(VARIABLE, scale="int", value="bytes") | {"connect.name": VARIABLE}
JSON_VARIABLE = {
    "type": "object",
    "title": VARIABLE,
    "properties": {"scale": {"type": "integer"}, "value": {"type": "string", "connect.type": "bytes"}},
}
THIRD = "0." + "3" * 45


def signed(number):
    return number.to_bytes(number.bit_length() // 8 + 1, "big", signed=True)


def avro_decimal(scale, precision=None):
    parameters = {"scale": str(scale)} | ({"connect.decimal.precision": str(precision)} if precision else {})
    return {"type": "bytes", "connect.name": DECIMAL, "connect.parameters": parameters}


def json_decimal(scale, precision=None):
    return {
        "type": "number",
        "title": DECIMAL,
        "connect.parameters": avro_decimal(scale, precision)["connect.parameters"],
    }


def json_record(**fields):
    return {
        "type": "object",
        "properties": {name: {"oneOf": [{"type": "null"}, each]} for name, each in fields.items()},
    }


@pytest.mark.parametrize(
    ("type_", "unscaled", "stored"),
    [
        (avro_decimal(127), 1999 * 10**125, "19.99"),
        (avro_decimal(127), -1, "-0." + "0" * 126 + "1"),
        (avro_decimal(50), 15 * 10**49, "1.5"),
        (avro_decimal(-2, 5), 123, "12300"),
        (avro_decimal(5, 3), 123, Decimal("0.00123")),
        (avro_decimal(2, 12), 1999, Decimal("19.99")),
    ],
)
def test_an_avro_decimal_of_any_scale_is_its_number(project, type_, unscaled, stored):
    v1 = project.register(record(n=optional(type_)))
    project.feed(v1(n=signed(unscaled)), v1(n=None))
    assert project.column("n") == [stored, None]


def test_scale_127_is_read_beside_a_logical_type_that_avro_ignores():
    as_converted = avro_decimal(127) | {"logicalType": "decimal", "precision": 64, "scale": 127}
    decoder = AvroDecoder(SchemaSource("AVRO", json.dumps(record(n=as_converted))))
    out = io.BytesIO()
    fastavro.schemaless_writer(out, "bytes", signed(5 * 10**126))
    assert decoder.decode(pa.array([out.getvalue()])).columns["n"].to_pylist() == ["0.5"]


def test_a_variable_scale_decimal_is_its_number_on_every_sink(project_on):
    items = {"type": "array", "items": VARIABLE}
    v1 = project_on.register(
        record(n=optional(AVRO_VARIABLE), many=items, by={"type": "map", "values": VARIABLE})
    )
    numbers = [{"scale": 45, "value": signed(int("3" * 45))}, {"scale": -3, "value": signed(-7)}]
    empty = {"scale": 0, "value": b""}
    project_on.feed(*(v1(n=each, many=numbers, by={"k": numbers[0]}) for each in (*numbers, None, empty)))
    assert project_on.column("n") == [THIRD, "-7000", None]
    assert project_on.column("many")[0] == [THIRD, "-7000"]
    assert json.loads(project_on.column("by")[0], parse_float=str) == {"k": THIRD}
    assert project_on.held() == [("record", 1)]


def test_json_schema_has_the_same_types(project):
    def titled(name, type_="integer"):
        return {"type": type_, "title": f"io.debezium.time.{name}"}

    schema = json_record(
        price=json_decimal(9, 30),
        oracle=json_decimal(127),
        ratio=JSON_VARIABLE,
        born=titled("Date"),
        wakes=titled("MicroTime"),
        local=titled("Timestamp"),
        seen=titled("ZonedTimestamp", "string"),
    )
    ratio = json.dumps({"scale": 45, "value": base64.b64encode(signed(int("3" * 45))).decode()})
    text = f"""{{"price": 12345678901234567890.123456789, "oracle": {THIRD}, "ratio": {ratio}, "born": -1,
        "wakes": 1500000, "local": 86400001, "seen": "2024-05-01T12:00:00+02:00"}}"""
    project.feed(project.register(schema, kind="JSON").prefix + text.encode())
    assert project.rows() == [
        {
            "price": Decimal("12345678901234567890.123456789"),
            "oracle": THIRD,
            "ratio": THIRD,
            "born": date(1969, 12, 31),
            "wakes": time(0, 0, 1, 500_000),
            "local": datetime(1970, 1, 2, 0, 0, 0, 1000),
            "seen": datetime(2024, 5, 1, 10, tzinfo=UTC),
        }
    ]


def test_a_contract_gives_plain_json_those_types(project):
    project.write("c.json", json_record(born={"type": "integer", "title": "io.debezium.time.Date"}))
    project.configure({"contract": "c.json", "as_text": ["born"]}).feed({"born": 1}, {"born": 2_146_033_979})
    assert [tuple(row.values()) for row in project.rows()] == [(date(1970, 1, 2), None), (None, "infinity")]


def test_a_contract_cannot_change_what_plain_jsons_integers_count(project):
    def apply(**title):
        project.write("c.json", json_record(at={"type": "integer"} | title))
        return project.configure({"contract": "c.json"}).cli("apply")

    apply(title="io.debezium.time.Timestamp")
    project.feed({"at": 1_700_000_000_000})
    refused = apply(title="io.debezium.time.MicroTimestamp")
    assert (refused.status, "plain JSON does not say" in refused.err) == (2, True)


def test_an_integer_that_becomes_a_date_is_held(project):
    v1 = project.register(json_record(d={"type": "integer"}), kind="JSON")
    v2 = project.register(json_record(d={"type": "integer", "title": "io.debezium.time.Date"}), kind="JSON")
    project.feed(v1(d=1))
    project.feed(v2(d=2))
    assert (project.column("d"), project.held()) == ([1], [("schema", 1)])


@pytest.mark.parametrize("kind", ["AVRO", "JSON"])
def test_a_decimal_in_the_contract_makes_the_column_a_decimal(project, kind):
    project.write("c.avsc", record(n=optional(decimal(12, 2))))
    project.configure({"contract": "c.avsc", "as_text": ["n"]})
    schema = record(n=optional(AVRO_VARIABLE)) if kind == "AVRO" else json_record(n=JSON_VARIABLE)
    v1, encode = (
        project.register(schema, kind=kind),
        bytes if kind == "AVRO" else lambda b: base64.b64encode(b).decode(),
    )
    project.feed(v1(n={"scale": 1, "value": encode(signed(15))}))
    project.feed(v1(n={"scale": 45, "value": encode(signed(int("3" * 45)))}))
    assert [tuple(row.values()) for row in project.rows()] == [(Decimal("1.5"), None), (None, THIRD)]


def test_a_zoned_timestamp_with_seven_digits_lands_on_every_sink(project_on):
    v1 = project_on.register(record(at=optional(ZONED)))
    project_on.feed(v1(at="2024-05-01T12:00:00Z"))
    project_on.feed(v1(at=None), v1(at="2024-05-01T12:00:00.1234567+01:00"), v1(at="2024-05-01T12:00:00.5Z"))
    project_on.feed(v1(at="9999-12-31T23:59:59.9999999Z"))
    expected = [
        (datetime(2024, 5, 1, 12, tzinfo=UTC), 0),
        (None, 0),
        (datetime(2024, 5, 1, 11, 0, 0, 123456, tzinfo=UTC), 700),
        (datetime(2024, 5, 1, 12, 0, 0, 500000, tzinfo=UTC), 0),
        (datetime(9999, 12, 31, 23, 59, 59, 999999, tzinfo=UTC), 900),
    ]
    assert [(row["at"], row["at__nanos"] or 0) for row in project_on.rows()] == expected
    project_on.ask("rebuild", "s")
    assert [(row["at"], row["at__nanos"] or 0) for row in project_on.rows()] == expected


def test_a_key_keeps_its_text(project):
    key = project.register(record("Key", id=AVRO_VARIABLE), subject="s-key")
    project.feed({"a": 1}, key=[key(id={"scale": 0, "value": b"\x01"})])
    assert project.column("_key") == ['{"id":{"scale":0,"value":"AQ=="}}']


@contextmanager
def as_release_0_1_0(project):
    """Lands without Connect's names for these types, and then leaves the state as that release stored it."""
    with (
        mock.patch.multiple(
            connect, standing_for=lambda field, _: field, with_allowed_values=lambda field, *_: field
        ),
        mock.patch("registry.formats.avro.reader.standing_for", lambda field, _: field),
    ):
        read_avro.cache_clear()
        yield
    read_avro.cache_clear()
    with project.services() as services, services.ledger.writing() as connection:
        stored = connection.execute(select(tables.streams.c.knowledge)).scalar_one()
        state = json.loads(stored)
        del state["released_forms"]
        connection.execute(update(tables.streams).values(knowledge=json.dumps(state)))


def test_an_enum_that_the_first_release_landed_as_text_is_still_not_judged(project):
    def version(allowed):
        named = {"connect.name": "io.debezium.data.Enum", "connect.parameters": {"allowed": allowed}}
        return project.register(record(tier={"type": "string"} | named))

    project.configure({"consumers": {"bi": {}}})
    with as_release_0_1_0(project):
        project.feed(version("free")(tier="free"))
    project.feed(version("free,pro")(tier="pro"))
    assert (project.column("tier"), project.kinds()) == (["free", "pro"], ["created"])


def test_columns_that_the_first_release_made_keep_their_form(project):
    fields = {"big": avro_decimal(127), "ratio": AVRO_VARIABLE, "by": {"type": "map", "values": VARIABLE}}
    project.write("c.avsc", record(**fields))
    project.configure({"contract": "c.avsc", "consumers": {"bi": {"reads": ["big", "ratio"]}}})
    v1, v2 = project.register(record(**fields)), project.register(record(**fields, new=optional(VARIABLE)))
    one = {"scale": 1, "value": b"\x0f"}
    values = {"big": b"\x01", "ratio": one, "by": {"k": one}}
    with as_release_0_1_0(project):
        project.feed(v1(values))
    events = project.kinds()

    project.feed(v1(values))
    assert project.kinds() == events
    project.feed(v2(values | {"new": one}), v1(values))
    old = {
        "big": b"\x01",
        "ratio__scale": 1,
        "ratio__value": b"\x0f",
        "by": '{"k":{"scale":1,"value":"Dw=="}}',
    }
    rows = [old | {"new": new} for new in (None, None, "1.5", None)]
    assert (project.holds(), project.rows()) == ([], rows)
    project.ask("rebuild", "s")
    assert project.rows() == rows


def test_json_columns_that_the_first_release_made_keep_their_form(project):
    schema = json_record(
        price=json_decimal(2, 12), born={"type": "integer", "title": "io.debezium.time.Date"}
    )
    v1 = project.register(schema, kind="JSON")
    with as_release_0_1_0(project):
        project.feed(v1(price=1.5, born=3))
    project.feed(v1(price=2.5, born=4))
    assert (project.holds(), project.rows()) == ([], [{"price": 1.5, "born": 3}, {"price": 2.5, "born": 4}])
