import io

import fastavro
import pytest

from registry.errors import SchemaError
from registry.formats.avro.format import AvroFormat
from registry.formats.avro.reader import avro_definition, read_avro
from registry.formats.source import SchemaSource
from registry.model.schema import fields_by_path
from registry.model.types import INT64, Recursion, String, describe
from tests.support.schema_texts import avro, avro_field, only_field, record, source_of


def logical(base, name, **more):
    return {"type": base, "logicalType": name, **more}


def connect(base, name, **parameters):
    return {"type": base, "connect.name": name, "connect.parameters": parameters}


def fixed(size, **more):
    return {"type": "fixed", "name": "F", "size": size, **more}


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ("int", "int32"),
        ({"type": "double"}, "float64"),
        ("bytes", "binary"),
        (fixed(16), "binary(16)"),
        (["null"], "null"),
        (["long"], "int64"),
        (logical("int", "date"), "date"),
        (logical("int", "time-millis"), "time(3)"),
        (logical("long", "time-micros"), "time(6)"),
        (logical("long", "timestamp-millis"), "timestamptz(3)"),
        (logical("long", "timestamp-nanos"), "timestamptz(9)"),
        (logical("long", "local-timestamp-micros"), "timestamp(6)"),
        (logical("string", "uuid"), "string"),
        (fixed(16, logicalType="uuid"), "string"),
        (fixed(12, logicalType="duration"), "binary(12)"),
        (logical("bytes", "decimal", precision=9), "decimal(9,0)"),
        (fixed(4, logicalType="decimal", precision=9, scale=2), "decimal(9,2)"),
        (connect("long", "org.apache.kafka.connect.data.Timestamp"), "timestamptz(3)"),
        (connect("int", "org.apache.kafka.connect.data.Date"), "date"),
        (connect("bytes", "org.apache.kafka.connect.data.Decimal", scale="2"), "decimal(64,2)"),
        (
            connect(
                "bytes",
                "org.apache.kafka.connect.data.Decimal",
                **{"scale": "2", "connect.decimal.precision": "9"},
            ),
            "decimal(9,2)",
        ),
        (connect("long", "io.debezium.time.Timestamp"), "timestamp(3)"),
        (connect("long", "io.debezium.time.MicroTimestamp"), "timestamp(6)"),
        (connect("long", "io.debezium.time.NanoTime"), "time(9)"),
        (connect("string", "io.debezium.time.ZonedTimestamp"), "timestamptz(6)"),
        (connect("string", "com.example.Other"), "string"),
    ],
)
def test_types(node, expected):
    assert describe(only_field(avro_field(node)).type) == expected


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        (logical("int", "timestamp-millis"), "int32"),
        (logical("long", "made-up"), "int64"),
        (logical("long", ["date"]), "int64"),
        (logical("bytes", "decimal"), "binary"),
        (logical("bytes", "decimal", precision=2, scale=3), "binary"),
        (logical("string", "decimal", precision=2), "string"),
        (fixed(4, logicalType="decimal", precision=10), "binary(4)"),
        (fixed(8, logicalType="uuid"), "binary(8)"),
    ],
)
def test_an_invalid_logical_type_is_ignored_by_the_model_and_by_decoders(node, expected):
    assert describe(only_field(avro_field(node)).type) == expected
    fastavro.parse_schema(avro_definition(source_of("AVRO", node)))


def test_a_field_is_required_unless_it_has_a_default():
    nullable, defaulted = only_field(avro_field(["null", "long"])), only_field(avro_field("long", default=0))
    assert (nullable.type, nullable.required, nullable.nullable, nullable.default) == (
        INT64,
        True,
        True,
        None,
    )
    assert (defaulted.required, defaulted.nullable, defaulted.default) == (False, False, "0")


def test_an_enum_is_a_string_with_values():
    field = only_field(avro_field({"type": "enum", "name": "S", "symbols": ["a", "b"]}))
    assert (field.type, field.enum) == (String(), {'"a"', '"b"'})


def test_annotations_of_the_field_win_over_those_of_its_type():
    field = only_field(
        avro_field(["null", {"type": "long", "x-unit": "s", "meaning": "Wait"}], unit="ms", doc="d")
    )
    assert (field.unit, field.meaning) == ("ms", "Wait")


def test_branches_have_unqualified_names_unless_those_clash():
    union = [
        "null",
        "long",
        {"type": "array", "items": "int"},
        record("a.One"),
        record("a.Two"),
        record("b.Two"),
    ]
    field = only_field(avro_field(union))
    assert [branch.name for branch in field.type.branches] == ["long", "array", "One", "a.Two", "b.Two"]
    assert field.nullable


def test_recursion_counts_enclosing_records():
    inner = record("Inner", up=["null", "Root"], peers={"type": "array", "items": "Inner"})
    fields = fields_by_path(avro_field(inner))
    assert (fields["x.up"].type, fields["x.peers[]"].type) == (Recursion(2), Recursion(1))


def test_names_resolve_in_the_enclosing_namespace():
    inner = record("In", first=record("Leaf", a="int"), again="Leaf") | {"namespace": "n"}
    schema = avro({"name": "x", "type": inner}, {"name": "y", "type": "n.Leaf"})
    assert {"x.again.a", "y.a"} <= fields_by_path(schema).keys()
    with pytest.raises(SchemaError, match=r'at `y`: the type "Leaf" is not known'):
        avro({"name": "x", "type": inner}, {"name": "y", "type": "Leaf"})


POINT = record("geo.Point", lat="double")
TRIP = record("geo.Trip", start="Start", end="End")


@pytest.mark.parametrize(
    "references",
    [
        {"point": POINT, "start": record("geo.Start", at="Point"), "end": record("geo.End", at="geo.Point")},
        {"start": record("geo.Start", at=POINT), "end": record("geo.End", at=POINT)},
    ],
    ids=["a shared reference", "each has its own copy"],
)
def test_reuse_through_references_is_not_recursion(references):
    source = source_of("AVRO", TRIP, references)
    assert {"start.at.lat", "end.at.lat"} <= fields_by_path(read_avro(source)).keys()

    trip, encoded = {"start": {"at": {"lat": 1.0}}, "end": {"at": {"lat": 2.0}}}, io.BytesIO()
    definition = fastavro.parse_schema(avro_definition(source))
    fastavro.schemaless_writer(encoded, definition, trip)
    assert fastavro.schemaless_reader(io.BytesIO(encoded.getvalue()), definition) == trip


def test_the_definition_writes_a_type_out_once():
    source = source_of("AVRO", record("geo.Line", a="Point", b="Point"), {"point": POINT})
    assert avro_definition(source) == record("geo.Line", a=POINT, b="geo.Point")


def test_references_may_not_disagree():
    references = {"start": record("geo.Start", at=POINT), "end": record("geo.End", at=record("geo.Point"))}
    with pytest.raises(SchemaError, match=r'in the reference "end".*"geo.Point" differently'):
        read_avro(source_of("AVRO", TRIP, references))


@pytest.mark.parametrize("text", ['"string"', "string", '{"type": "string"}'])
def test_a_bare_primitive(text):
    assert read_avro(SchemaSource("AVRO", text)).root.type == String()


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ({"type": "strng"}, "Did you mean `string`"),
        ({"type": "array", "items": "int"}, "write this type as an object"),
        ({"type": {"type": "array"}}, "needs `items`"),
        ({"type": None}, "null is not an Avro type"),
        ({}, "needs a `type`"),
        ({"type": ["int", "int"]}, "twice"),
        ({"type": ["int", ["long"]]}, "another union"),
        ({"type": record("Root")}, "defined twice"),
        ({"type": {"type": "record", "name": "R"}}, "needs `fields`"),
        ({"type": {"type": "enum", "symbols": []}}, "needs a `name`"),
        ({"type": {"type": "enum", "name": "E", "symbols": ["a", "a"]}}, "twice"),
        ({"type": {"type": "enum", "name": "E", "symbols": ["a b"]}}, "letters, digits"),
        ({"type": fixed("16")}, "needs a `size`"),
        ({"type": "string", "default": None}, "To allow null"),
        ({"type": "int", "default": True}, "does not fit"),
        ({"type": "int", "aliases": "old"}, "list of names"),
        ({"type": "int", "unit": 5}, "`unit` must be text"),
        ({"type": "int", "unit": "s", "x-unit": "ms"}, "Keep one"),
    ],
)
def test_a_mistake_is_named_with_its_place(field, message):
    with pytest.raises(SchemaError, match=f"at `x`: .*{message}"):
        AvroFormat().check_registration(
            source_of("AVRO", record("Root") | {"fields": [{"name": "x", **field}]})
        )


def test_two_fields_may_not_share_a_name():
    with pytest.raises(SchemaError, match="two fields have this name"):
        avro({"name": "x", "type": "int"}, {"name": "x", "type": "long"})


@pytest.mark.parametrize("name", ["STRING", "ｓｔｒｉｎｇ", " string "])
def test_a_type_in_another_spelling_gets_a_suggestion(name):
    with pytest.raises(SchemaError, match="Did you mean `string`"):
        avro_field(name)
