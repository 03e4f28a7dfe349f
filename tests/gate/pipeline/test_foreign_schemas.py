"""Schemas that other writers allow: rules for new schemas do not keep their records out."""

import io
import json

import fastavro
import pytest

from gate.config.load import load_config
from registry.store import Registry
from registry.store.copying import RemoteSnapshot, RemoteVersion, copy_into
from tests.support.project import field, record


def enum(*symbols, **more):
    return {"type": "enum", "name": "E", "symbols": symbols, **more}


FAULTY = {
    "null default": (record(a=field("string", default=None)), b"\x02x", {"a": "x"}),
    "text default": (record(a=field("int", default="0")), b"\x02", {"a": 1}),
    "accented symbol": (record(a=enum("CRÉÉ")), b"\x00", {"a": "CRÉÉ"}),
    "quote in a symbol": (
        record(a={"type": "map", "values": enum('5" \\')}),
        b"\x02\x02k\x00\x00",
        {"a": '{"k":"5\\" \\\\"}'},
    ),
    "repeated symbol": (record(a=enum("A", "A", "B")), b"\x04", {"a": "B"}),
    "enum default": (record(a=enum("A", default="Z")), b"\x00", {"a": "A"}),
    "aliases": (record(a=field("int", aliases=None)) | {"aliases": "old"}, b"\x02", {"a": 1}),
    "defined twice": (record(a=enum("A"), b=enum("A")), b"\x00\x00", {"a": "A", "b": "A"}),
    "reserved name": (record(a=enum("A", name="string", namespace="n")), b"\x00", {"a": "A"}),
    "unit": (record(a=field("int", unit={"code": "USD"})), b"\x02", {"a": 1}),
}
each_fault = pytest.mark.parametrize(("schema", "datum", "row"), FAULTY.values(), ids=FAULTY)


def container(schema, datum):
    header = io.BytesIO()
    fastavro.schemaless_writer(
        header, {"type": "map", "values": "string"}, {"avro.schema": json.dumps(schema)}
    )
    sync = bytes(16)
    return b"Obj\x01" + header.getvalue() + sync + bytes([2, 2 * len(datum)]) + datum + sync


def imported(project, *schemas):
    versions = [
        RemoteVersion(subject="s-value", version=number, id=number, text=json.dumps(schema))
        for number, schema in enumerate(schemas, start=1)
    ]
    with Registry.open(load_config(project.config).registry.store) as registry:
        outcome = copy_into(registry, RemoteSnapshot(versions))
    assert (outcome.copied, outcome.warnings) == (len(schemas), [])


@each_fault
def test_a_fault_that_decoding_ignores_lands_but_is_reported(project, schema, datum, row):
    imported(project, schema)
    project.feed(b"\0\0\0\0\1" + datum)
    assert project.rows() == [row]

    file = project.write("new.avsc", schema)
    assert project.cli("register", "other", file).status == 2
    project.configure({"contract": file})
    assert "invalid_schema" in [each["rule"] for each in project.ask("lint", status=1)["findings"]]


def test_a_container_file_lands(project_on):
    file = project_on.folder / "data.avro"
    file.write_bytes(container(record(a=field("string", default=None), b=enum("CRÉÉ")), b"\x02x\x00"))
    project_on.ask("ingest", "s", file)
    assert project_on.rows() == [{"a": "x", "b": "CRÉÉ"}]


def test_a_unit_that_is_not_text_still_cannot_change(project):
    imported(project, *(record(a=field("int", unit={"code": code})) for code in ("USD", "EUR")))
    project.feed(b"\0\0\0\0\1\x02", b"\0\0\0\0\2\x04")
    assert (project.column("a"), project.held()) == ([1], [("schema", 1)])


@pytest.mark.parametrize(
    ("untyped", "implied", "lands"),
    [
        ({"properties": {"b": {"type": "integer"}}}, {"b": 1}, False),
        ({"items": {"type": "integer"}}, [1], False),
        ({"properties": {"b": {"type": "integer"}}, "type": ["object", "string"]}, {"b": 1}, True),
        ({"minimum": 0}, 1, True),
    ],
)
def test_a_json_schema_with_no_type_has_the_type_that_its_keywords_imply(project, untyped, implied, lands):
    version = project.register({"properties": {"a": untyped}}, kind="JSON")
    project.feed(version(a=implied), version(a="text"))
    assert (len(project.rows()), len(project.holds())) == ((2, 0) if lands else (1, 1))


@pytest.mark.parametrize(("outer", "inner"), [("USD", "USD cents"), ("USD cents", "USD")])
def test_a_field_that_disagrees_with_its_own_type_is_held(project, outer, inner):
    project.configure({"contract": project.write("c.avsc", record(a=field("long", unit="USD")))})
    agreeing = project.register(record(a=field({"type": "long", "unit": "usd"}, unit="USD")))
    avro = project.register(record(a=field({"type": "long", "unit": inner}, unit=outer)))
    a = {"allOf": [{"type": "integer", "unit": inner}], "unit": outer}
    closed = {"properties": {"a": a}, "required": ["a"], "additionalProperties": False}
    project.feed(agreeing(a=1), avro(a=2), project.register(closed, kind="JSON")(a=3))
    assert project.column("a") == [1]
