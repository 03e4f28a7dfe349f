"""A schema of any format is written as valid ODCS, which reads back as the same schema."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from registry.files import parse_schema
from registry.formats.odcs.writer import write_contract, write_object
from registry.formats.yaml_output import as_yaml
from tests.support import avro_strategies
from tests.support.odcs import contract, custom, options, prop, standard
from tests.support.protobuf import meta, order
from tests.support.schema_texts import record

pytestmark = pytest.mark.slow

# Some of these would be no text, or another, if YAML had them without quotes.
TEXTS = st.sampled_from(
    ["USD", "a: b # c", "1e3", "1.10", "010", "null", "no", "€\n2", "a:\u00a0b", "1_0", "<<"]
)
VALUES = TEXTS | st.sampled_from([None, True, 0, -1.5, 1e22, 1e-7, [], {"a": [1]}])
NOTES = {"unit": TEXTS, "meaning": TEXTS, "deprecated": st.just(True)}
RULES = {
    "default": VALUES,
    "enum": st.lists(VALUES, min_size=1, max_size=3),
    "minimum": st.integers(0, 2),
    "exclusiveMaximum": st.sampled_from([3, 4.5]),
    "multipleOf": st.sampled_from([2, 0.01]),
    "maxLength": st.integers(0, 9),
    "pattern": st.sampled_from(["^a", "b$"]),
    "format": st.sampled_from(["date", "date-time", "email", "binary", "i32"]),
    "minItems": st.just(1),
    "minProperties": st.just(1),
    "required": st.lists(st.sampled_from(["a", "b.c", "z"]), unique=True),
    "not": st.just({"const": 1}),
    "x-aliases": st.just(["old"]),
    "title": st.just("io.debezium.time.MicroTimestamp"),
}


def some(choices):
    names = st.lists(st.sampled_from(sorted(choices)), max_size=3)
    return names.flatmap(lambda chosen: st.fixed_dictionaries({each: choices[each] for each in chosen}))


def json_schemas(depth):
    names = st.sampled_from(["integer", "number", "string", "boolean", "null", "object", "array"])
    shapes = [{}, {"type": names}, {"type": st.lists(names, min_size=1, max_size=3, unique=True)}]
    if depth:
        inner = json_schemas(depth - 1)
        members = st.dictionaries(st.sampled_from(["a", "b.c", "", "1"]), inner, max_size=3)
        shapes += [
            {"properties": members, "additionalProperties": st.booleans()},
            {"properties": members},
            {"properties": st.just({"again": {"$ref": "#"}})},
            {"items": inner},
            {"additionalProperties": inner},
            *({key: st.lists(inner, min_size=2, max_size=2)} for key in ("anyOf", "oneOf", "allOf")),
        ]
    return st.builds(dict.__or__, st.one_of(*map(st.fixed_dictionaries, shapes)), some(RULES | NOTES))


@st.composite
def avro_schemas(draw):
    schema = draw(avro_strategies.schemas(depth=2))
    fields = [each | draw(some(NOTES | {"aliases": st.just(["old"])})) for each in schema["fields"]]
    again = {"name": "again", "type": ["null", schema["name"]], "default": None}
    return schema | {"fields": fields + [again] * draw(st.booleans())} | draw(some(NOTES))


@st.composite
def proto_files(draw):
    scalars = "int32 uint32 uint64 sint64 fixed32 float double bool string bytes"
    known = "Timestamp Duration Struct Int32Value Empty"
    kinds = st.sampled_from(
        [*scalars.split(), "Order", "Part", "Size", *(f"google.protobuf.{each}" for each in known.split())]
    )
    forms = st.sampled_from(["{}", "optional {}", "repeated {}", "map<int32, {} >", "map<string, {} >"])
    notes = st.sampled_from(["", meta(meaning="Net"), "[deprecated = true]"])
    fields = [f"{draw(forms).format(draw(kinds))} f{n} = {n} {draw(notes)};" for n in range(1, 6)]
    others = "message Part { oneof of { int32 a = 1; string b = 2; } } enum Size { S = 0; L = 1; }"
    return order(" ".join(fields) + " reserved 9;", others)


def assert_reads_back(schema):
    text = as_yaml(write_contract("s", "1", [write_object("s", schema, "topic")]))
    standard().validate(yaml.safe_load(text))
    back = parse_schema(text)
    assert (back.root, back.complete) == (schema.root, schema.complete)


@settings(max_examples=20)
@given(avro_schemas())
def test_avro(document):
    assert_reads_back(parse_schema(json.dumps(document)))


@settings(max_examples=50)
@given(json_schemas(2))
def test_json_schema(document):
    text = json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema"} | document)
    assert_reads_back(parse_schema(text))


@settings(max_examples=15)
@given(proto_files())
def test_protobuf(text):
    assert_reads_back(parse_schema(text))


@pytest.mark.parametrize(
    "document",
    [
        pytest.param("string", id="no record"),
        pytest.param([record("A", a="int"), record("B", b="long")], id="a union of records"),
        pytest.param(
            {
                "schema_id": "s",
                "version": 1,
                "completeness": "partial",
                "fields": {"a": "binary(4)", "b": "int2"},
            },
            id="a partial field list",
        ),
        pytest.param(
            contract(
                prop(
                    "b", "timestamp", "long", primaryKey=True, primaryKeyPosition=2, **options(minimum="2020")
                ),
                prop(
                    "a",
                    "string",
                    "foo",
                    primaryKey=True,
                    primaryKeyPosition=1,
                    classification=3,
                    tags=["PII"],
                ),
                prop("c", "number", "bytes", unique=True, **custom(precision=5, scale=1)),
                quality=[{"type": "library", "rule": "rowCount", "mustBeGreaterThan": 1}],
            ),
            id="ODCS",
        ),
    ],
)
def test_other_origins(document):
    assert_reads_back(parse_schema(json.dumps(document)))
