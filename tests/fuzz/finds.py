"""Inputs that cost far more time or memory than their size, unless a limit stops them."""

import gzip
import json
import zlib

import pyarrow as pa
import pytest

import registry
from gate.decode.avro.decoder import AvroDecoder
from gate.sources.files import open_file
from registry.errors import InputError
from tests.support.avro_strategies import array, encode, mapping, record, source_of
from tests.support.schema_texts import json_schema

MIB = 2**20
FINDS = []


def find(case):
    FINDS.append(case)
    return case


def refused_schema(file, text, message):
    file.write_text(text)
    with pytest.raises(InputError, match=message):
        registry.load_schema(file)


def refused_data(file, data, message):
    file.write_bytes(data)
    with pytest.raises(InputError, match=message):
        list(open_file(file).records())


def container(schema, count, data):
    header = encode(mapping("string"), {"avro.schema": json.dumps(schema), "avro.codec": "deflate"})
    block = encode("long", count) + encode("bytes", zlib.compress(data, 1, -zlib.MAX_WBITS))
    return b"Obj\x01" + header + bytes(16) + block + bytes(16)


@find
def millions_of_values_in_a_schema(file):
    refused_schema(file, '{"a":[' + "[]," * 10_000_000 + "1]}", "more than 1,000,000 values")


@find
def millions_of_escapes_in_a_string(file):
    refused_schema(file, '{"a":"' + "\\n" * 8_000_000 + '"}', "not a schema")


@find
def a_yaml_merge_of_many_mappings(file):
    refused_schema(
        file, "b: {<<: [" + ",".join(f"{{k{n}: 1}}" for n in range(100_000)) + "]}", "not a schema"
    )


@find
def many_deep_list_types(file):
    fields = "".join(f"  f{n}: int{'[]' * 60}\n" for n in range(40_000))
    refused_schema(file, f"schema_id: a\nversion: 1\nfields:\n{fields}", "300,000 subschemas")


@find
def many_wide_unions_that_all_change(file):
    def unions(prefix):
        union = {"anyOf": [{"properties": {f"{prefix}{n}": {}}} for n in range(900)]}
        return json_schema({"properties": dict.fromkeys("abc", union)})

    report = registry.diff(unions("old"), unions("new"), "landing")
    assert (report.status, [each.path for each in report.unjudged]) == ("review", ["b", "c"])


@find
def endless_space_in_a_gzip_file(file):
    refused_data(file, gzip.compress(b" " * MIB) * 1000, "over 32 MiB")


@find
def an_endless_record_of_small_values(file):
    refused_data(file, gzip.compress(b'{"a":[') + gzip.compress(b"[], " * (MIB // 4)) * 1000, "over 32 MiB")


@find
def a_block_of_too_many_records(file):
    refused_data(file, container("boolean", 50 * MIB, bytes(50 * MIB)), "a block may hold 10,000,000")


@find
def a_list_that_claims_more_items_than_there_are_bytes(file):
    data = encode("long", 2**40) + bytes(60 * MIB)
    refused_data(file, container(array("boolean"), 1, data), "ends too early")


@find
def lists_of_nulls_in_a_file(file):
    datum = encode("long", 1000) + b"\0"
    file.write_bytes(container(array("null"), 150_000, datum * 150_000))
    assert list(open_file(file).records()) == [datum] * 150_000


@find
def one_byte_items_that_grow_when_written_out(file):
    symbol = {"type": "enum", "name": "E", "symbols": ["A" * 10_000]}
    nulls = record("R", b="boolean", **{f"n{n}": "null" for n in range(1000)})
    for item in (symbol, nulls, [symbol, "null"]):
        # A recursive type takes the one-by-one path, and a corrupt neighbour the screened one.
        for more, end in (({}, b""), ({"next": ["null", "Row"]}, b"\0")):
            for corrupt in ([], [b"\1"]):
                size = 2 if isinstance(item, list) else 1
                small, large = (encode("long", n) + bytes(size * n) + b"\0" + end for n in (1, MIB // 4))
                payloads = pa.array([*corrupt, small, large, small], pa.binary())
                decoded = AvroDecoder(source_of(record(a=array(item), **more))).decode(payloads)
                assert decoded.columns["a"].is_valid().to_pylist()[-3:] == [True, False, True]
                assert "over 64 MiB" in decoded.rejected[len(corrupt) + 1]
