"""The JSON decoder and the conversion of its values, without a database."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal as Number

import pyarrow as pa
import pytest

from gate.decode.json.columns import JsonColumn, flatten
from gate.decode.json.decoder import JsonDecoder
from gate.decode.json.values import observe, to_arrow
from gate.model.columns import list_of
from registry.formats.source import SchemaSource
from registry.model.types import FLOAT64, INT32, INT64, Boolean, Date, Decimal, Json, String, Timestamp

ORDER = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}


def decode(*payloads, schema=None):
    decoder = JsonDecoder(schema and SchemaSource("JSON", json.dumps(schema)))
    return decoder.decode(pa.array(payloads, pa.binary()))


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"", "the value is empty"),
        (b"[1]", "the JSON value is not an object"),
        (b'{"a":1,"a":2}', 'the key "a" appears twice in one object'),
        (b'{"o":{"\\u003a":1,":":2}}', 'the key ":" appears twice in one object'),
        (b'{"a":1}{"a":2}', "trailing characters"),
        (b'{"a":', "truncated"),
        (b'{"a":"\xff"}', "UTF-8"),
        pytest.param(b"[" * 100_000, "nested more than 900 deep", id="nested without end"),
    ],
)
def test_a_bad_payload_is_rejected_alone(payload, reason):
    decoded = decode(b'{"n":1}', payload, b'{"n":3}')
    assert (list(decoded.rejected), decoded.records[::2]) == ([1], [{"n": 1}, {"n": 3}])
    assert reason in decoded.rejected[1]


def test_a_byte_order_mark_is_no_fault():
    assert decode(b'\xef\xbb\xbf{"n":1}').records == [{"n": 1}]


def test_fractions_keep_their_digits():
    assert decode(b'{"n":0.10000000000000000001}').records == [{"n": Number("0.10000000000000000001")}]


def test_a_schema_rejects_invalid_records_and_keeps_undeclared_fields():
    decoded = decode(b'{"id":1,"more":true}', b'{"id":"one"}', b"{}", schema=ORDER)
    assert decoded.records[0] == {"id": 1, "more": True}
    assert decoded.rejected == {
        1: 'at /id: "one" is not of type "integer"',
        2: 'at /: "id" is a required property',
    }


@pytest.mark.parametrize(
    ("payload", "text"),
    [(b'"k1"', "k1"), (b'{"id": 1}', '{"id": 1}'), (b"k1", None), (b"1e9" + b"9" * 30, None)],
)
def test_a_key_becomes_text(payload, text):
    assert JsonDecoder().to_texts(pa.array([payload])).to_pylist() == [text]


def test_objects_are_flattened_except_at_leaves():
    records = [{"a": {"x": 1}, "kept": {"y": 1}}, {"b": [1]}]
    found = flatten(JsonColumn("", range(2), records), lambda path: path == "kept")
    values = {each.path: {r: v for r, v in zip(each.rows, each.values, strict=True) if v} for each in found}
    assert values == {"a.x": {0: 1}, "kept": {0: {"y": 1}}, "b": {1: [1]}}


@pytest.mark.parametrize(
    ("type_", "fits", "stored", "does_not_fit"),
    [
        (INT32, 2**31 - 1, 2**31 - 1, 2**31),
        (INT64, 7.0, 7, 7.5),
        (INT64, 7, 7, "7"),
        (INT64, 1, 1, True),
        (FLOAT64, 2**53, 2.0**53, 2**53 + 1),
        (Decimal(4, 2), "12.30", Number("12.30"), 1.239),
        (Decimal(4, 2), 99.99, Number("99.99"), 100),
        (String(), 1.50, "1.5", [1]),
        (Date(), "2030-02-28", date(2030, 2, 28), "2030-02-30"),
        (
            Timestamp(6, True),
            "2030-01-01T01:00:00+01:00",
            datetime(2030, 1, 1, tzinfo=UTC),
            "2030-01-01T00:00:00",
        ),
        (list_of(INT64), [1, None], [1, None], [1, "x"]),
    ],
)
def test_a_value_is_converted_exactly_or_reported(type_, fits, stored, does_not_fit):
    array, invalid = to_arrow([fits, None, does_not_fit], type_)
    assert (array.to_pylist(), invalid) == ([stored, None, None], [2])


@pytest.mark.parametrize(
    ("value", "type_"),
    [
        (True, Boolean()),
        (2**63 - 1, INT64),
        (2**63, Decimal(38, 0)),
        (1.5, FLOAT64),
        ("2030-01-01", String()),
        ([1, 2.5], list_of(FLOAT64)),
        ([1, "x"], Json()),
        ([], None),
        (None, None),
    ],
)
def test_a_values_type_is_inferred(value, type_):
    assert observe(value) == type_


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([19.99, 7, None, -0.1, 9999.99], ["19.99", "7", None, "-0.1", "9999.99"]),
        (["19.99", "0007", "-0.00"], ["19.99", "7", "0"]),
        ([1.5, 1.239, 10000, 1e-9], ["1.5", None, None, None]),
        (["1.5", "1.239", "1.5\n", "1e2", "٣"], ["1.5", None, None, "100", None]),
    ],
)
def test_a_decimal_takes_numbers_and_texts_only_if_they_are_exact(values, expected):
    assert to_arrow(values, Decimal(6, 2))[0].to_pylist() == [each and Number(each) for each in expected]
