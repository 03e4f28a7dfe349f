"""Bytes that no generated message has, and the limits."""

import json

import pyarrow as pa
import pytest

import registry
from gate.decode.protobuf.decoder import ProtobufDecoder
from gate.decode.protobuf.indexes import read_indexes
from registry.formats.protobuf.linker import compile_source
from registry.formats.read import read_source
from tests.support.protobuf import message_class, order, proto3, source

LONG_NAMES = " ".join(f"bool {'n' * 900}{number} = {number};" for number in range(1, 101))
TEXT = order(
    "int32 n = 1; string text = 2; repeated fixed32 codes = 3; Order next = 4; repeated Wide wide = 5;"
    "google.protobuf.Timestamp at = 6; bool flag = 7; repeated int64 counts = 8;",
    f"message Wide {{ {LONG_NAMES} }}",
)
GOOD = b"\x08\x07"


def nested(levels):
    message = inner = message_class(TEXT)()
    for _ in range(levels):
        inner = inner.next
    inner.SetInParent()
    return message.SerializeToString()


@pytest.mark.parametrize("copies", [1, 40], ids=["alone", "together"])
@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"\x48\x01", "`Order` has field 9, which its schema lacks"),
        (b"\x22\x02\x48\x01", "`Order` has field 9, which its schema lacks"),
        (b"\x0d\x01\0\0\0", "`Order` has field 1 in an encoding that `int32 n` does not have"),
        (b"\x00\x00", "`Order` has bytes that are not a field"),
        (b"\x08", "`Order` is cut short"),
        (b"\x08\x80", "`Order` is cut short"),
        (b"\x12\x03ab", "`Order` is cut short"),
        (b"\x12" + b"\xff" * 9 + b"\x01", "`Order` is cut short"),
        (b"\x08" + b"\xff" * 9 + b"\x02", "`Order` has a number of more than 64 bits"),
        (
            b"\x42\x0a" + b"\xff" * 9 + b"\x02",
            "`shop.Order.counts` has a number that does not fit its type, int64",
        ),
        (b"\x42\x02\x01\x80", "`shop.Order.counts` is cut short"),
        (b"\x1a\x05\0\0\0\0\0", "`shop.Order.codes` is cut short"),
        (b"\x08\x80\x80\x80\x80\x08", "`shop.Order.n` has a number that does not fit its type, int32"),
        (b"\x38\x02", "`shop.Order.flag` has a number that does not fit its type, bool"),
        (b"\x12\x01\xff", "`shop.Order.text` is not valid UTF-8"),
        (
            b"\x32\x06\x10\x80\x94\xeb\xdc\x03",
            "a Timestamp is outside the years 1 to 9999, or its `nanos` are out of range",
        ),
        pytest.param(
            b"\x2a\x00" * 800, "its lists and maps would take over 64 MiB once written out", id="large"
        ),
    ],
)
def test_a_bad_payload_is_rejected_alone(payload, reason, copies):
    decoded = ProtobufDecoder(source(TEXT)).decode(pa.array([GOOD, payload] * copies + [GOOD]))
    assert decoded.rejected == dict.fromkeys(range(1, 2 * copies, 2), reason)
    assert decoded.columns["n"].to_pylist() == [7, None] * copies + [7]


def test_a_message_may_nest_a_hundred_levels():
    decoder = ProtobufDecoder(source(TEXT))
    decoded = decoder.decode(pa.array([nested(100), nested(101)]))
    assert decoded.rejected == {1: "it nests more than 100 levels deep"}
    assert decoded.columns["next"][0].as_py().count('"next":{') == 99


def test_no_payloads_make_empty_columns():
    decoded = ProtobufDecoder(source(TEXT)).decode(pa.array([], pa.binary()))
    assert {len(each) for each in decoded.columns.values()} == {0}


def test_message_indexes():
    many = "".join(f"message M{number} {{}}" for number in range(1, 70))
    file = compile_source(
        source(proto3("message A { map<bool, bool> m = 1; message B { message C {} } }" + many))
    )
    expected = {
        b"\x00": "A",
        b"\x02\x00": "A",
        b"\x02\x04": "M2",
        b"\x02\x82\x01": "M65",
        b"\x06\x00\x00\x00": "A.B.C",
        b"\x04\x00\x02": None,  # a map's entry
        b"\x02\x8c\x01": None,
        b"\x02\x01": None,
        b"\x01": None,
        b"\x06\x00": None,
        b"\x08\x01": None,
        b"": None,
    }
    prefixes = list(expected)
    found = read_indexes(
        file, pa.array([each + b"\x08\x01" * bool(expected[each]) for each in prefixes]), in_header=False
    )
    assert {
        prefixes[row][: length or None]: message and message.local_name
        for message, rows, length in found
        for row in rows
    } == expected


def test_messages_that_all_use_one_another_land_as_json_and_their_changes_show():
    def clique(number_type):
        links = " ".join(f"M{to} m{to} = {to + 2};" for to in range(70))
        return order(
            "int32 id = 1; M0 m0 = 2;",
            "".join(f"message M{n} {{ {number_type} n = 1; {links} }}" for n in range(70)),
        )

    decoded = ProtobufDecoder(source(clique("int32"))).decode(pa.array([b"\x08\x01\x12\x04\x1a\x02\x08\x07"]))
    assert list(decoded.columns) == ["id", "m0"]
    assert json.loads(decoded.columns["m0"][0].as_py())["m1"]["n"] == 7
    report = registry.diff(*(read_source(source(clique(each))) for each in ("int32", "sint32")))
    assert (report.status, [each.path for each in report.unjudged]) == ("review", ["m0"])
