"""Which records the native reader takes. `tests/fuzz/native_json.py` compares its results with Python's."""

import json
from random import Random

import pyarrow as pa
import pytest

from gate.decode.json.native import NativeReader, NoProof
from gate.decode.json.requirements import OfContract, OfSchema
from gate.model.columns import list_of
from registry.files import parse_schema
from registry.formats.source import SchemaSource
from registry.model.types import FLOAT64, INT32, INT64, Date, Json, String
from tests.fuzz.native_json import native_json

COLUMNS = {
    "id": INT64,
    "n": INT32,
    "x": FLOAT64,
    "ship.city": String(),
    "tags": list_of(String()),
    "no": None,
}
ANYTHING = OfContract(None, ())
SCHEMA = {
    "type": "object",
    "properties": {
        "id": {"type": "integer", "minimum": 1},
        "ship": {"oneOf": [{"type": "null"}, {"$ref": "#/definitions/ship"}]},
    },
    "required": ["id"],
    "definitions": {"ship": {"type": "object", "properties": {"city": {"enum": ["Oslo"], "type": "string"}}}},
}


def of_schema(schema):
    return OfSchema.of(SchemaSource("JSON", json.dumps(schema)))


def takes(payload, requirements=ANYTHING, columns=COLUMNS):
    read = NativeReader(columns, requirements).read(pa.array([b'{"id":1}', payload.encode()]))
    return read is not None and 1 in read.rows


def test_values_are_exact_whatever_the_order_and_the_spacing():
    payloads = [
        b'{"id":9007199254740993,"x":0.30000000000000004,"ship":{"city":"\\ud840\\udc00"},"no":null}',
        b'{"id": "seven"}',
        b'{\n "tags": ["a", null], "x": 2, "ship": null }',
    ]
    read = NativeReader(COLUMNS, ANYTHING).read(pa.array(payloads))
    assert read.rows.tolist() == [0, 2]
    assert {path: each.to_pylist() for path, each in read.arrays.items()} == {
        "id": [9007199254740993, None],
        "x": [0.30000000000000004, 2.0],
        "ship.city": ["\U00020000", None],
        "tags": [None, ["a", None]],
    }


@pytest.mark.parametrize(
    "payload",
    [
        *('{"id":1.5}', '{"id":"1"}', '{"n":2147483648}', '{"id":9223372036854775808}', '{"no":1}'),
        *('{"x":9007199254740993}', '{"x":1e999}', '{"x":1e-400}', '{"x":0.123456789012345678}', '{"x":NaN}'),
        *('{"new":1}', '{"ship":{"zip":"1"}}', '{"ship":1}', '{"tags":[1]}', '{"ship":{"city":"\\ud800"}}'),
        *('{"id":1,"id":2}', '{"id":null,"id":2}', '{"id":1,"id":2,"ship":{"city":"\\u003a"}}'),
        *('{"id":1}{"id":2}', '{"id":1,,}', "[]", "null", ""),
    ],
)
def test_what_arro3_would_misread_is_left(payload):
    assert not takes(payload)


@pytest.mark.parametrize("as_contract", [False, True])
@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        ('{"id":1,"ship":null}', True),
        ('{"id":1,"ship":{"city":"Oslo"}}', True),
        ("{}", False),
        ('{"id":null}', False),
        ('{"id":1,"ship":{"city":null}}', False),
        ('{"id":1,"ship":{"city":"Rome"}}', False),
    ],
)
def test_a_schema_or_a_contract_is_part_of_the_proof(as_contract, payload, expected):
    contract = OfContract(parse_schema(json.dumps(SCHEMA)).root, ())
    assert takes(payload, contract if as_contract else of_schema(SCHEMA)) is expected


def test_what_no_struct_can_check_is_validated_in_python():
    schema = of_schema({"properties": {"s": {"pattern": "^a"}, "j": {"items": {"required": ["k"]}}}})
    columns = {"id": INT64, "s": String(), "j": Json(), "day": Date()}
    assert takes('{"s":"ab","j":[{"k":1}],"day":"2024-02-29"}', schema, columns)
    for payload in ('{"s":"b"}', '{"j":[{}]}', '{"day":"2023-02-29"}', '{"j":[{"k":0.10000000000000001}]}'):
        assert not takes(payload, schema, columns)


@pytest.mark.parametrize(
    "schema", [{"required": ["absent"]}, {"if": {"required": ["id"]}, "then": False}, {"type": "array"}]
)
def test_a_rule_on_a_whole_object_leaves_no_proof(schema):
    with pytest.raises(NoProof):
        NativeReader(COLUMNS, of_schema(schema))


@pytest.mark.parametrize(("pattern", "has_proof"), [("^a+$", True), ("^(?!x)(a+)+$", False)])
def test_a_pattern_that_caps_the_keys_of_the_whole_record_leaves_no_proof(pattern, has_proof):
    schema = {"properties": {"m": {"patternProperties": {pattern: {"type": "integer"}}}}}
    assert (of_schema(schema) is not None) is has_proof


@pytest.mark.slow
def test_generated_streams_land_alike_with_it_and_without(tmp_path):
    assert sum(native_json(Random(seed), tmp_path) for seed in range(1000, 1025)) > 100
