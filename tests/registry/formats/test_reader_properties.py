"""Whatever the input, a reader gives a schema that equals itself, or a SchemaError."""

import copy
import json
from contextlib import suppress

import fastavro
import jsonschema
import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from registry.drift.compare import compare
from registry.errors import SchemaError
from registry.files import parse_schema
from registry.formats.avro.reader import avro_definition
from registry.formats.json_schema.keywords import SIGNIFICANT, TYPES
from registry.formats.read import read_source
from registry.model.schema import Schema
from tests.support.schema_texts import json_schema, record, source_of

pytestmark = pytest.mark.slow

WORDS = st.sampled_from(
    [
        *sorted(SIGNIFICANT),
        *TYPES,
        *(
            "record",
            "enum",
            "fixed",
            "map",
            "int",
            "long",
            "bytes",
            "decimal",
            "date",
            "Root",
            "n.E",
            "",
            ".",
        ),
        *("name", "namespace", "fields", "symbols", "size", "values", "logicalType", "precision", "scale"),
        *(
            "#",
            "#/$defs/t",
            "#/required/0",
            "#a",
            "//[",
            "$id",
            "id",
            "$defs",
            "$schema",
            "nullable",
            "\ud800",
        ),
    ]
)
JUNK = st.recursive(
    WORDS | st.none() | st.booleans() | st.integers(-2, 20) | st.floats() | st.just(10**400),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)
SAMPLES = {
    "AVRO": record(
        "Root",
        a=["null", "Root", {"type": "enum", "name": "n.E", "symbols": ["x"]}],
        b={"type": "map", "values": {"type": "array", "items": "n.E"}},
        c={"type": "fixed", "name": "F", "size": 8, "logicalType": "decimal", "precision": 9, "scale": 2},
    ),
    "JSON": {
        "properties": {
            "a": {"anyOf": [{"$ref": "#/$defs/t"}, {"type": "null"}, {"items": {"$ref": "#"}}]},
            "b": {"allOf": [{"type": "integer", "minimum": 1}, {"enum": [1, 2]}], "not": {"$ref": "#a"}},
        },
        "required": ["a"],
        "$defs": {"t": {"$id": "#a", "type": "string", "maxLength": 3}},
    },
    "FIELDS": {"schema_id": "s", "version": 1, "fields": {"a": {"type": "array", "items": {"type": "int"}}}},
}


def containers(node):
    if isinstance(node, dict | list):
        yield node
        for inner in node.values() if isinstance(node, dict) else node:
            yield from containers(inner)


@st.composite
def damaged(draw, name):
    document = copy.deepcopy(SAMPLES[name])
    for _ in range(draw(st.integers(1, 2))):
        found = list(containers(document))
        node = found[draw(st.integers(0, len(found) - 1))]
        if isinstance(node, list):
            node.append(draw(JUNK))
        else:
            node[draw(st.sampled_from([*node, "type"]) | WORDS)] = draw(JUNK)
    return document


def assert_sound(read):
    with suppress(SchemaError):
        schema = read()
        stored = msgspec.json.decode(msgspec.json.encode(schema), type=Schema)
        assert stored.fingerprint == read().fingerprint
        assert compare(schema, stored).changes == ()


@settings(max_examples=300)
@given(st.data(), st.sampled_from(["AVRO", "JSON"]))
def test_damaged_sources(data, schema_type):
    source = source_of(schema_type, data.draw(damaged(schema_type) | JUNK))
    assert_sound(lambda: read_source(source))


@settings(max_examples=200)
@given(
    st.sampled_from(list(SAMPLES)).flatmap(damaged).map(json.dumps) | st.text(" \n\t-:&*!|>[]{}'\"a1#%?,<\0")
)
def test_damaged_texts(text):
    assert_sound(lambda: parse_schema(text))


@given(damaged("AVRO"))
def test_an_accepted_avro_definition_is_one_that_fastavro_accepts(document):
    with suppress(SchemaError):
        assert fastavro.parse_schema(avro_definition(source_of("AVRO", document)))


LEAVES = st.fixed_dictionaries(
    {"type": st.sampled_from(["integer", "number", "string", ["string", "null"], ["integer", "string"]])},
    optional={
        "minimum": st.integers(0, 2),
        "exclusiveMaximum": st.integers(1, 3),
        "maxLength": st.integers(0, 2),
        "enum": st.sampled_from([[1, "a"], [1, 2, None], ["a", "ab"]]),
    },
)
SUBSCHEMAS = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        *(
            st.fixed_dictionaries({key: st.lists(inner, min_size=1, max_size=2)})
            for key in ("anyOf", "allOf")
        ),
        st.fixed_dictionaries({"type": st.just("array"), "items": inner}),
        st.fixed_dictionaries(
            {"type": st.just("object"), "properties": st.fixed_dictionaries({"a": inner})},
            optional={"required": st.just(["a"]), "additionalProperties": st.booleans()},
        ),
    ),
    max_leaves=3,
)
SCALARS = [None, -1, 0, 1, 2, 3, 0.5, 2.5, "", "a", "ab", "abc"]
VALUES = [
    *SCALARS,
    *([each] for each in SCALARS),
    *({"a": each} for each in SCALARS),
    [],
    {},
    {"a": 1, "b": 1},
]


@settings(max_examples=150)
@given(st.lists(SUBSCHEMAS, min_size=2, max_size=6))
def test_schemas_that_a_validator_tells_apart_are_never_called_unchanged(documents):
    read = [(json_schema(each), jsonschema.Draft7Validator(each)) for each in documents]
    for old, old_validator in read:
        for new, new_validator in read:
            comparison = compare(old, new)
            if old is not new and comparison.complete and not comparison.changes:
                assert all(old_validator.is_valid(value) == new_validator.is_valid(value) for value in VALUES)
