import json

import pytest

import registry
from registry.errors import SchemaError
from registry.files import parse_schema
from registry.formats.avro.reader import avro_definition
from tests.support.schema_texts import avro_field, changes, json_schema, record, source_of

pytestmark = pytest.mark.slow

WIDE = {
    "avro": lambda types: record("Wide", **types),
    "json": lambda types: {"properties": {name: {"type": each} for name, each in types.items()}},
    "fields": lambda types: {"schema_id": "wide", "version": 1, "fields": types},
}
NESTING = {
    "avro": lambda inner, n: record(f"R{n}", x=["null", inner]),
    "json": lambda inner, n: {"properties": {"x": inner}},
    "json lists": lambda inner, n: {"type": "array", "items": inner},
}


@pytest.mark.parametrize("write", WIDE.values(), ids=WIDE)
def test_ten_thousand_fields(write):
    types = {f"f{n}": "boolean" for n in range(10_000)}
    old, new = (parse_schema(json.dumps(write(each))) for each in (types, types | {"f9999": "string"}))
    assert changes(old, new) == ["f9999 widened_to_string"]


@pytest.mark.parametrize("wrap", NESTING.values(), ids=NESTING)
def test_sixty_levels_work_and_more_than_64_are_refused(wrap):
    def nested(levels, type_):
        document = {"type": type_}
        for level in range(levels):
            document = wrap(document, level)
        return parse_schema(json.dumps(document))

    assert registry.diff(nested(60, "boolean"), nested(60, "string"), "landing").status == "non_breaking"
    with pytest.raises(SchemaError, match="levels deep"):
        nested(65, "boolean")


@pytest.mark.parametrize("text", ["[" * 100_000, '{"a":' * 100_000, "a: " + "[" * 1000], ids=len)
def test_endless_nesting(text):
    with pytest.raises(SchemaError, match="levels deep"):
        parse_schema(text)


def test_avro_types_that_double_at_every_level():
    type_ = record("T0", leaf="int")
    for level in range(1, 40):
        type_ = record(f"T{level}", a=type_, b=f"T{level - 1}")
    with pytest.raises(SchemaError, match="reused type"):
        avro_field(type_)


@pytest.mark.parametrize(
    "double",
    [
        lambda ref: {"properties": {"a": ref, "b": ref}},
        lambda ref: {"allOf": [ref, ref]},
        lambda ref: {"anyOf": [ref, ref]},
        lambda ref: {"if": ref, "then": ref},
    ],
    ids=["properties", "allOf", "anyOf", "unjudged"],
)
def test_json_references_that_double_at_every_level(double):
    defs = {f"t{level}": double({"$ref": f"#/$defs/t{level + 1}"}) for level in range(25)}
    with pytest.raises(SchemaError, match="reused type"):
        json_schema({"$ref": "#/$defs/t0", "$defs": defs | {"t25": {"type": "string"}}})


def test_a_long_chain_of_avro_references():
    references = {"T0": record("T0")} | {f"T{n}": record(f"T{n}", x=f"T{n - 1}") for n in range(1, 2000)}
    with pytest.raises(SchemaError, match="levels deep"):
        avro_definition(source_of("AVRO", "T1999", references))


def test_yaml_aliases_that_multiply():
    lines = ["a0: &a0 [x, x]", *(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]" for n in range(1, 40))]
    with pytest.raises(SchemaError, match="aliases written out"):
        parse_schema("\n".join(lines))
