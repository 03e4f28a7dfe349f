import json
import logging
import math
import os
import subprocess
import sys
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest

from gate.decode.avro import batch_reader
from gate.decode.avro.datum_reader import SingleReader
from gate.decode.avro.decoder import AvroDecoder
from registry.formats.source import SchemaSource
from tests.support.avro_strategies import array, encode, logical, mapping, record, source_of

ORDER = record(
    id="long", note=["null", "string"], legs=array(record("Leg", km="double", tags=array("string")))
)
CHAIN = record("Link", n="int", next=["null", "Link"])
ENUM = {"type": "enum", "name": "Side", "symbols": ["BUY", "SELL"]}
DAY = 86_400


@pytest.fixture(params=["batch", "single"])
def decode(request, monkeypatch):
    if request.param == "single":
        monkeypatch.setattr(batch_reader, "native_source", lambda: None)

    def decode(schema, datums, json_paths=()):
        source = schema if isinstance(schema, SchemaSource) else source_of(schema)
        return AvroDecoder(source).decode(pa.array(datums, pa.binary()), frozenset(json_paths))

    return decode


def lists(decoded):
    return {path: column.to_pylist() for path, column in decoded.columns.items()}


def long(value):
    return encode("long", value)


def unscaled(value, size=None):
    return encode("bytes", value.to_bytes(size or value.bit_length() // 8 + 1, "big", signed=True))


def decimal(precision, scale):
    return logical("bytes", "decimal", precision=precision, scale=scale)


def orders(count):
    legs = [{"km": 1.5, "tags": ["a", "b"]}]
    return [encode(ORDER, {"id": n, "note": f"order {n}", "legs": legs}) for n in range(count)]


TIMESTAMP_MILLIS = logical("long", "timestamp-millis")
TIMESTAMP_NANOS = logical("long", "timestamp-nanos")
UUID = {"type": "fixed", "name": "Id", "size": 16, "logicalType": "uuid"}
ZONED_TEXT = {"type": "string", "connect.name": "io.debezium.time.ZonedTimestamp"}
LOCAL_MICROS = {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}
CONNECT_DECIMAL = {
    "type": "bytes",
    "connect.name": "org.apache.kafka.connect.data.Decimal",
    "connect.parameters": {"scale": "2"},
}
EXACT = {
    "Debezium's zoned text": (
        ZONED_TEXT,
        encode("string", "2024-03-01T01:00:00.000001000+02:00"),
        datetime(2024, 2, 29, 23, 0, 0, 1, UTC),
    ),
    "Debezium's microseconds": (LOCAL_MICROS, long(1), datetime(1970, 1, 1, 0, 0, 0, 1)),
    "Connect's decimal": (CONNECT_DECIMAL, unscaled(1999), Decimal("19.99")),
    "a billion places": (decimal(10**9, 10**9), unscaled(0), 0),
    "smallest int": ("int", long(-(2**31)), -(2**31)),
    "largest long": ("long", long(2**63 - 1), 2**63 - 1),
    "a NUL": ("string", b"\x06a\x00b", "a\0b"),
    "infinity": ("double", encode("double", math.inf), math.inf),
    "1250 at scale 2": (decimal(8, 2), unscaled(1250), Decimal("12.5")),
    "1250 at scale 3": (decimal(9, 3), unscaled(1250), Decimal("1.25")),
    "38 digits": (decimal(38, 0), unscaled(1 - 10**38), Decimal(1 - 10**38)),
    "a padded decimal": (decimal(4, 2), unscaled(-9999, 20), Decimal("-99.99")),
    "38 of 50 digits": (decimal(50, 0), unscaled(10**38 - 1), Decimal(10**38 - 1)),
    "38 of 40 places": (decimal(50, 40), unscaled(-300), Decimal("-3E-38")),
    "first day": (logical("int", "date"), long(-719162), date.min),
    "last day": (logical("int", "date"), long(2932896), date.max),
    "the end of a day": (logical("int", "time-millis"), long(DAY * 1000 - 1), time(23, 59, 59, 999000)),
    "last millisecond of 9999": (
        TIMESTAMP_MILLIS, long(253402300799999), datetime(9999, 12, 31, 23, 59, 59, 999000, UTC)
    ),
    "before 1970": (
        logical("long", "timestamp-micros"), long(-1500000), datetime(1969, 12, 31, 23, 59, 58, 500000, UTC)
    ),
    "a fixed uuid": (UUID, bytes(range(16)), "00010203-0405-0607-0809-0a0b0c0d0e0f"),
    "a list in sized blocks": (array("int"), b"\x03\x04\x02\x04\x02\x06\x00", [1, 2, 3]),
    "a list with a null": (array(["int", "null"]), b"\x04\x02\x00\x02\x00", [None, 1]),
}  # fmt: skip
BAD = {
    "int above 32 bits": ("int", long(2**31), "32 bits"),
    "int below 32 bits": ("int", long(-(2**31) - 1), "32 bits"),
    "int that wraps to 1": ("int", long(2**32 + 1), "32 bits"),
    "long above 64 bits": ("long", b"\xff" * 9 + b"\x02", "64 bits"),
    "boolean 2": ("boolean", b"\x02", "neither true nor false"),
    "bad UTF-8": ("string", b"\x02\xff", "UTF-8"),
    "a lone surrogate": ("string", b"\x06\xed\xa0\x80", "UTF-8"),
    "bad UTF-8 in a key": (mapping("int"), b"\x02\x02\xff\x00\x00", "UTF-8"),
    "bad UTF-8 in an optional list": (["null", array("string")], b"\x02\x04\x00\x02\xff\x00", "`v[]` is not"),
    "negative length": ("bytes", long(-1), "negative"),
    "huge length": ("bytes", long(2**62), "ends too early"),
    "enum index 2": (ENUM, long(2), "enum index"),
    "enum index -1": (ENUM, long(-1), "enum index"),
    "optional index 2": (["null", "long"], b"\x04\x00", "union index 2"),
    "optional index 3": (["null", "long"], b"\x06\x00", "union index 3"),
    "optional index -1": (["null", "long"], b"\x01\x00", "union index -1"),
    "union index 3": (["null", "long", "string"], b"\x06\x00", "union index 3"),
    "a digit too many": (decimal(4, 2), unscaled(10000), "more than 4 digits"),
    "a digit too many, negative": (decimal(4, 2), unscaled(-10000), "more than 4 digits"),
    "the lowest 128-bit decimal": (decimal(38, 0), unscaled(-(2**127), 16), "more than 38 digits"),
    "a decimal that wraps to 1": (decimal(38, 0), unscaled(2**128 + 1), "more than 38 digits"),
    "a decimal of no bytes": (decimal(4, 2), b"\x00", "no digits"),
    "a huge count": (array("long"), long(2**62) + b"\x00", "ends too early"),
    "the lowest count": (array("long"), long(-(2**63)) + b"\x00", "ends too early"),
    "countless nulls": (array("null"), long(2**62) + b"\x00", "take no bytes"),
    "countless empty records": (array(record("Empty")), long(2**62) + b"\x00", "take no bytes"),
    "many lists of many nulls": (array(array("null")), long(9) + (long(999) + b"\0") * 9 + b"\0", "no bytes"),
    "a long chain": (CHAIN, b"\x00\x02" * 100_000 + b"\x00\x00", "nested too deeply"),
    "a bad value deep in a chain": (CHAIN, b"\x00\x02" * 5 + long(2**31) + b"\x00", "32 bits"),
}  # fmt: skip
MISFITS = {
    "39 of 50 digits": (decimal(50, 0), unscaled(10**38), 10**38),
    "39 of 40 places": (decimal(50, 40), unscaled(10), 1e-39),
    "the year 10000": (TIMESTAMP_MILLIS, long(253402300800000), "10000-01-01T00:00:00.000Z"),
    "the year 0": (TIMESTAMP_MILLIS, long(-62135596800001), "0000-12-31T23:59:59.999Z"),
    "milliseconds that wrap": (TIMESTAMP_MILLIS, long(146_097 * DAY * 10**8), "40001970-01-01T00:00:00.000Z"),
    "a date in 10000": (logical("int", "date"), long(2932897), "10000-01-01"),
    "24:00": (logical("int", "time-millis"), long(DAY * 1000), "24:00:00"),
    "a negative time": (logical("long", "time-micros"), long(-1), "-00:00:00.000001"),
}
AS_JSON = {
    "floats": (
        mapping("double"),
        {"z": math.nan, "b": math.inf, "a": -math.inf, "zero": -0.0, "one": 1.0, "big": 1e300},
        '{"z":"NaN","b":"Infinity","a":"-Infinity","zero":-0.0,"one":1.0,"big":1e+300}',
    ),
    "text": (mapping("string"), {'"': "é\\\n\0"}, r'{"\"":"é\\\n\u0000"}'),
    "bytes": (array("bytes"), [b"\xff\x00", b""], '["/wA=",""]'),
    "decimals": (array(decimal(20, 9)), [Decimal("1E-9"), Decimal("-12.5")], "[0.000000001,-12.500000000]"),
    "a wide decimal": (decimal(50, 1), Decimal("9" * 49 + ".9"), "9" * 49 + ".9"),
    "a date": (logical("int", "date"), date.min, '"0001-01-01"'),
    "a time": (logical("int", "time-millis"), 1500, '"00:00:01.500"'),
    "an instant": (TIMESTAMP_MILLIS, -1500, '"1969-12-31T23:59:58.500Z"'),
    "a local timestamp": (logical("long", "local-timestamp-micros"), 1, '"1970-01-01T00:00:00.000001"'),
    "nanoseconds": (
        array(TIMESTAMP_NANOS),
        [1700000000123456789, -(2**63)],
        '["2023-11-14T22:13:20.123456789Z","1677-09-21T00:12:43.145224192Z"]',
    ),
    "8 and '8'": (array(["null", "long", "string"]), [8, "8", None], '[{"long":8},{"string":"8"},null]'),
    "two records": (
        array([record("Cat", n="int"), record("Dog", n="int")]),
        [("Dog", {"n": 1}), ("Cat", {"n": 1})],
        '[{"Dog":{"n":1}},{"Cat":{"n":1}}]',
    ),
    "optional and empty": (array(["null", record("Empty")]), [{}, None], "[{},null]"),
    "a tree": (
        record("Tree", side=ENUM, kids=array("Tree"), more=mapping(["null", "int", "Tree"])),
        {"side": "BUY", "more": {}, "kids": [{"side": "SELL", "kids": [], "more": {"a": 1, "b": None}}]},
        '{"side":"BUY","kids":[{"side":"SELL","kids":[],"more":{"a":{"int":1},"b":null}}],"more":{}}',
    ),
}  # fmt: skip


@pytest.mark.parametrize(("type_", "datum", "expected"), EXACT.values(), ids=EXACT)
def test_values_at_the_limits_land_exactly(decode, type_, datum, expected):
    decoded = decode(type_, [datum])
    assert (lists(decoded), decoded.rejected) == ({"": [expected]}, {})


@pytest.mark.parametrize("json_paths", [(), ("v",)], ids=["column", "json"])
@pytest.mark.parametrize(("type_", "datum", "reason"), BAD.values(), ids=BAD)
def test_a_bad_value_is_rejected_alone(decode, type_, datum, reason, json_paths):
    if json_paths and reason == "38 digits":
        assert decode(record(v=type_), [datum], json_paths).rejected == {}  # JSON has no such limit
        return
    zero = (
        b"\x02\x00" if isinstance(type_, dict) and "precision" in type_ else b"\x00" * (1 + (type_ is CHAIN))
    )
    datums = [long(1) + zero, long(2) + datum, long(3) + zero]
    decoded = decode(record(id="long", v=type_), datums, json_paths)
    assert list(decoded.rejected) == [1]
    assert reason in decoded.rejected[1]
    assert lists(decoded)["id"] == [1, None, 3]


@pytest.mark.parametrize(("type_", "datum", "value"), MISFITS.values(), ids=MISFITS)
def test_a_value_beyond_its_column_is_null_there_and_given_exactly(decode, type_, datum, value):
    zero = b"\x02\x00" if "precision" in type_ else b"\x00"
    schema, datums = record(id="long", v=type_), [b"\xff", long(1) + zero, long(2) + datum]
    decoded = decode(schema, datums)
    assert (list(decoded.rejected), decoded.misfits) == ([0], {"v": {2: value}})
    assert decoded.columns["v"].is_valid().to_pylist() == [False, True, False]
    assert json.loads(lists(decode(schema, datums, ["v"]))["v"][2]) == value


@pytest.mark.parametrize(("type_", "value", "expected"), AS_JSON.values(), ids=AS_JSON)
def test_the_json_encoding(decode, type_, value, expected):
    assert lists(decode(record(v=type_), [encode(type_, value)], ["v"])) == {"v": [expected]}


def test_zoned_text_that_is_no_exact_instant_is_a_misfit(decode):
    texts = ["2024-01-01T00:00:00Z", "infinity", "2024-01-01T00:00:00", "2024-02-30T00:00:00Z"]
    texts += ["2024-01-01T00:00:00.0000001Z", "9999-12-31T23:00:00-02:00"]
    decoded = decode(ZONED_TEXT, [encode("string", text) for text in texts])
    assert lists(decoded) == {"": [datetime(2024, 1, 1, tzinfo=UTC), *[None] * 5]}
    assert decoded.misfits == {"": dict(enumerate(texts[1:], start=1))}


def test_a_short_and_a_long_message_are_rejected_alone(decode):
    datums = orders(200)
    datums[50], datums[51] = datums[50][:-3], datums[50][-3:] + datums[51]  # together they look sound
    datums[120] += b"\x00"
    datums[199] = b""
    decoded = decode(ORDER, datums)
    assert list(decoded.rejected) == [50, 51, 120, 199]
    assert decoded.rejected[120] == "bytes remain after the end of the value"
    assert lists(decoded)["note"] == [None if n in decoded.rejected else f"order {n}" for n in range(200)]


def test_only_corrupt_messages_are_read_one_at_a_time(monkeypatch):
    seen, read = [], SingleReader.read
    monkeypatch.setattr(SingleReader, "read", lambda self, datum: seen.append(datum) or read(self, datum))
    datums = [datum if n % 100 else datum[:-5] for n, datum in enumerate(orders(1000))]
    assert len(AvroDecoder(source_of(ORDER)).decode(pa.array(datums)).rejected) == 10
    assert seen == datums[::100]


@pytest.mark.parametrize("datums", [[], [b"\x01"]], ids=["empty", "all bad"])
def test_a_batch_without_good_messages_still_has_its_columns(decode, datums):
    schema = record(
        n="int", price=decimal(4, 2), side=ENUM, ok="boolean", tags=array("string"), m=mapping("int")
    )
    assert lists(decode(schema, datums)) == {
        field["name"]: [None] * len(datums) for field in schema["fields"]
    }


def test_a_slice_of_an_array_decodes_as_itself():
    datums = orders(40)
    datums[12] = b"\xff"
    decoded = AvroDecoder(source_of(ORDER)).decode(pa.array(datums).slice(10, 25))
    assert lists(decoded)["id"] == [10, 11, None, *range(13, 35)]


def test_a_null_stays_null_whatever_the_default(decode):
    schema = record(region=["string", "null"], parcel=["null", record("Parcel", depth="int")])
    schema["fields"][0]["default"] = "eu"
    assert lists(decode(schema, [b"\x02\x00", b"\x00\x00\x02\x08"])) == {
        "region": [None, ""],
        "parcel.depth": [None, 4],
    }


def test_nanoseconds_and_nan_are_kept_in_columns(decode):
    schema = record(at=TIMESTAMP_NANOS, x="double")
    columns = decode(schema, [encode(schema, {"at": 1700000000123456789, "x": math.nan})]).columns
    assert (columns["at"].type, columns["at"][0].value) == (pa.timestamp("ns", "UTC"), 1700000000123456789)
    assert math.isnan(columns["x"][0].as_py())


def test_a_record_with_no_fields_is_still_checked(decode):
    decoded = decode(record(), [b"", b"\x00", b""])
    assert (decoded.columns, list(decoded.rejected)) == ({}, [1])


def test_a_recursive_part_is_a_json_column(decode):
    assert lists(decode(CHAIN, [b"\x02\x02\x04\x02\x06\x00", b"\x08\x00"])) == {
        "n": [1, 4],
        "next": ['{"n":2,"next":{"n":3,"next":null}}', None],
    }


def test_a_type_referenced_twice_is_not_recursion(decode):
    parts = [record("geo.Point", x="int"), record("geo.Start", at="Point"), record("End", at="geo.Point")]
    references = tuple((part["name"], json.dumps(part)) for part in parts)
    source = SchemaSource("AVRO", json.dumps(record("Trip", start="geo.Start", end="End")), references)
    assert lists(decode(source, [b"\x02\x04"])) == {"start.at.x": [1], "end.at.x": [2]}


def test_a_local_timestamp_ignores_the_machines_zone_and_polars_stays_unloaded():
    program = (
        "import sys, pyarrow; from gate.decode.avro.decoder import *\n"
        f"decoder = AvroDecoder({source_of(logical('long', 'local-timestamp-millis'))!r})\n"
        f"print(decoder.decode(pyarrow.array([{long(30_600_000)!r}])).columns[''][0], end=' ')\n"
        "print('polars' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | {"TZ": "Asia/Tokyo"}, capture_output=True
    )
    assert (done.stdout.strip(), done.stderr) == (b"1970-01-01 08:30:00 False", b"")


def test_without_the_batch_reader_decoding_goes_on_with_a_warning(monkeypatch, caplog):
    monkeypatch.setattr(batch_reader.importlib.util, "find_spec", lambda name: None)
    monkeypatch.setattr(batch_reader, "native_source", batch_reader.native_source.__wrapped__)
    with caplog.at_level(logging.WARNING):
        assert lists(AvroDecoder(source_of(ORDER)).decode(pa.array(orders(2))))["id"] == [0, 1]
    assert "polars-avro" in caplog.text


@pytest.mark.parametrize(
    ("schema", "datum", "expected"),
    [
        ("string", b'\x04"a', '"a'),
        ("string", b"\x02\xff", None),
        ("string", b"\x02ab", None),
        (["null", "string"], b"\x02\x02a", "a"),
        (["null", "string"], b"\x00", "null"),
        (ENUM, b"\x02", "SELL"),
        ("long", b"\x0d", "-7"),
        ("int", long(2**31), None),
        (record(id="int", region="string"), b"\x0e\x04eu", '{"id":7,"region":"eu"}'),
        (record(id="int"), b"", None),
    ],
)
def test_keys_become_text(schema, datum, expected):
    decoder = AvroDecoder(source_of(schema))
    assert decoder.to_texts(pa.array([datum] * 2)).to_pylist() == [expected] * 2
