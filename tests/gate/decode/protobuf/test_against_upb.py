"""Generated messages, whole, merged and damaged, must decode to what upb reads from the same bytes."""

import base64
import json
import os
import random
import struct
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest
from google.protobuf.descriptor import FieldDescriptor as Kind
from google.protobuf.message import DecodeError

from gate.decode.protobuf import scan
from gate.decode.protobuf.decoder import ProtobufDecoder
from registry.formats.protobuf.syntax import SCALARS
from tests.support.protobuf import message_class, meta, proto3, source

SEED = int(os.environ.get("DRIFTGATE_TEST_SEED", "1"))
KNOWN = ["Timestamp", "Duration", "UInt64Value", "StringValue", "BoolValue", "Struct", "Value", "Empty"]
TYPES = [
    *sorted(SCALARS),
    "Sort",
    "Part",
    "confluent.type.Decimal",
    *(f"google.protobuf.{each}" for each in KNOWN),
]
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def each_type(label, first, name):
    return " ".join(f"{label} {each} {name}{at} = {first + at};" for at, each in enumerate(TYPES))


SCHEMAS = {
    "proto3": proto3(f"""
        message Order {{
          {each_type("", 1, "plain")} {each_type("optional", 31, "maybe")} {each_type("repeated", 61, "many")}
          oneof pick {{ {each_type("", 3001, "one")} }}
          map<string, Part> by_text = 101; map<sint64, double> by_number = 102; map<bool, Sort> by_flag = 103;
          map<fixed64, google.protobuf.Timestamp> by_wide = 104;
          confluent.type.Decimal price = 536870911 {meta(precision=30, scale=4)};
        }}
        message Part {{
          sint32 size = 1; repeated fixed32 codes = 2; Part next = 3; repeated Part parts = 4;
          oneof pick {{ string text = 5; Part inner = 6; }}
        }}
        enum Sort {{ NONE = 0; BIG = 1; ODD = -5; }}
    """),
    "proto2": """
        package shop;
        message Order {
          required int32 id = 1; optional string note = 2 [default = "none"]; repeated sint64 loose = 3;
          optional group Box = 4 { optional double kg = 1; repeated group Item = 2 { optional bytes a = 1; } }
          map<int32, string> names = 5; extensions 10 to 20;
        }
        extend Order { repeated uint32 stamps = 10 [packed = true]; }
    """,
    "edition": """
        edition = "2023"; package shop; option features.message_encoding = DELIMITED;
        message Order {
          int32 explicit = 1; int32 implicit = 2 [features.field_presence = IMPLICIT];
          repeated Order children = 3; map<string, Order> named = 4;
        }
    """,
}


def fields_of(message):
    pool = message.DESCRIPTOR.file.pool
    return [*message.DESCRIPTOR.fields, *pool.FindAllExtensions(message.DESCRIPTOR)]


def get(message, field):
    return message.Extensions[field] if field.is_extension else getattr(message, field.name)


def is_map(field):
    return field.message_type and field.message_type.GetOptions().map_entry


def scalar(draw, field):
    bits = draw.choice((1, 7, 8, 14, 31, 32, 55, 56, 57, 63, 64))
    if field.cpp_type == Kind.CPPTYPE_STRING:
        text = "".join(draw.choices('ab "\\\n\x00é€😀', k=draw.choice((0, 1, 3, 140))))
        return text if field.type == Kind.TYPE_STRING else draw.randbytes(len(text))
    if field.cpp_type in (Kind.CPPTYPE_FLOAT, Kind.CPPTYPE_DOUBLE):
        return draw.choice((0.0, -0.0, 2.0, 0.1, float("inf"), float("nan"), draw.uniform(-1e30, 1e30)))
    if field.enum_type:
        return draw.choice((0, 1, -5, 77, -(2**31))) if field.enum_type.name == "Sort" else 0
    if field.cpp_type == Kind.CPPTYPE_BOOL:
        return draw.random() < 0.5
    width = 32 if field.cpp_type in (Kind.CPPTYPE_INT32, Kind.CPPTYPE_UINT32) else 64
    if field.cpp_type in (Kind.CPPTYPE_UINT32, Kind.CPPTYPE_UINT64):
        return draw.getrandbits(min(bits, width))
    number = draw.getrandbits(min(bits, width - 1))
    return draw.choice((number, ~number))


def fill(draw, message, depth=0):
    message.SetInParent()
    name = message.DESCRIPTOR.name
    if name in ("Timestamp", "Duration"):
        message.seconds = draw.choice((0, -1, -62_135_596_800, 253_402_300_799, draw.getrandbits(31)))
        sign = -1 if name == "Duration" and message.seconds < 0 else 1
        message.nanos = sign * draw.choice((0, 1, 999_999_999, draw.randrange(10**9)))
    elif name == "Decimal":
        message.value = draw.randbytes(draw.choice((0, 1, 3, 8, 9, 15, 16, 20)))
        message.scale = draw.choice((0, 2, 2, 4, 7, -3, 50))
    for field in fields_of(message) if name not in ("Timestamp", "Duration", "Decimal") else ():
        chance = 0.05 if name == "Order" and field.containing_oneof and field.number > 3000 else 0.4
        if not field.is_required and (draw.random() > chance or (depth > 3 and field.message_type)):
            continue
        held = get(message, field)
        for _ in range(draw.choice((1, 2, 3)) if field.is_repeated else 1):
            if is_map(field):
                key, value = field.message_type.fields
                if value.message_type:
                    fill(draw, held[scalar(draw, key)], depth + 1)
                else:
                    held[scalar(draw, key)] = scalar(draw, value)
            elif field.message_type:
                fill(draw, held.add() if field.is_repeated else held, depth + 1)
            elif field.is_repeated:
                held.append(scalar(draw, field))
            else:
                setattr(message, field.name, scalar(draw, field))
    return message


def expected_field(message, field):
    """Return a field as plain values, as docs/protobuf.md describes them."""
    held = get(message, field)
    if is_map(field):
        value = field.message_type.fields[1]
        return {key if isinstance(key, str) else json.dumps(key): expected(held[key], value) for key in held}
    if field.is_repeated:
        return [expected(each, field) for each in held]
    return None if field.has_presence and not message.HasField(field.name) else expected(held, field)


def expected(value, field):
    if field.enum_type:
        named = field.enum_type.values_by_number.get(value)
        return named.name if named else str(value)
    if not field.message_type:
        return Single(value) if field.type == Kind.TYPE_FLOAT else value
    name, inner = field.message_type.name, field.message_type.fields
    if name == "Timestamp":
        return Instant(
            (EPOCH + timedelta(seconds=value.seconds, microseconds=value.nanos // 1000), value.nanos % 1000)
        )
    if name == "Duration":
        return Decimal(f"{value.seconds * 10**9 + value.nanos}e-9")
    if name == "Decimal":
        return Decimal(f"{int.from_bytes(value.value, signed=True)}e{-value.scale}")
    if name == "Value":
        kinds = (expected_field(value, each) for each in inner[1:])
        return next((each for each in kinds if each is not None), None)
    if name == "Struct" or name.endswith("Value"):
        return expected_field(value, inner[0])
    return {each.name: expected_field(value, each) for each in fields_of(value)}


class Single(float):
    pass


class Instant(tuple):
    pass


def same(found, wanted):
    """Compare a column's value, or a part of a parsed JSON column, with an expected one."""
    if found is None or wanted is None:
        return found is wanted
    if isinstance(wanted, Instant):
        text = f"{wanted[0].replace(tzinfo=None).isoformat(timespec='microseconds')}{wanted[1]:03}Z"
        return found in (text, {"microseconds": wanted[0], "nanoseconds": wanted[1]})
    if isinstance(wanted, float):
        code = "f" if isinstance(wanted, Single) else "d"
        return (
            struct.pack(code, float(found)) == struct.pack(code, wanted)
            or float(found) != float(found) != wanted != wanted
        )
    if isinstance(wanted, dict):
        return found.keys() == wanted.keys() and all(same(found[key], wanted[key]) for key in wanted)
    if isinstance(wanted, list):
        return len(found) == len(wanted) and all(map(same, found, wanted))
    if isinstance(wanted, bytes):
        return found in (wanted, base64.b64encode(wanted).decode())
    if isinstance(wanted, Decimal):
        return Decimal(str(found)) == wanted
    return found == wanted and isinstance(found, bool) == isinstance(wanted, bool)


def upb_reads(kind, payload):
    """Return the message, or None if upb refuses it or finds anything in it that the schema lacks."""
    try:
        message = kind.FromString(payload)
    except DecodeError:
        return None
    whole = message.SerializePartialToString()
    message.DiscardUnknownFields()
    return (
        message if len(message.SerializePartialToString()) == len(whole) and message.IsInitialized() else None
    )


def damaged(draw, payload):
    at = draw.randrange(len(payload) + 1)
    return payload[:at] + draw.choice(
        (b"", draw.randbytes(1) + payload[at + 1 :], payload[at + 1 :], b"\xf8\x7f\x01" + payload[at:])
    )


@pytest.mark.parametrize("name", SCHEMAS)
@pytest.mark.parametrize("fewest_together", [1, 8, 10**6], ids=["together", "mixed", "alone"])
def test_generated_messages(name, fewest_together, monkeypatch):
    monkeypatch.setattr(scan, "FEWEST_TOGETHER", fewest_together)
    kind, draw = message_class(SCHEMAS[name]), random.Random(f"{SEED} {name} {fewest_together}")
    sound = [fill(draw, kind()).SerializeToString() for _ in range(40)]
    sound += [b"".join(draw.sample(sound, 3)) for _ in range(20)]  # Joined messages are merged.
    payloads = sound + [damaged(draw, draw.choice(sound)) for _ in range(100)]
    array, decoder = pa.array([b"before", *payloads])[1:], ProtobufDecoder(source(SCHEMAS[name], "Order"))
    decoded, texts = decoder.decode(array), decoder.to_texts(array).to_pylist()
    columns = {path: each.to_pylist() for path, each in decoded.columns.items()}
    assert 20 < len(decoded.rejected) < 100
    assert min(decoded.rejected) >= len(sound), decoded.rejected

    for row, payload in enumerate(payloads):
        if row in decoded.rejected:
            assert texts[row] is None
            assert all(each[row] is None for each in columns.values())
            assert not upb_reads(kind, payload) or is_stricter(decoded.rejected[row]), decoded.rejected[row]
            continue
        message = upb_reads(kind, payload)
        assert message is not None, payload
        wanted = {each.name: expected_field(message, each) for each in fields_of(message)}
        assert same(json.loads(texts[row], parse_float=Decimal), wanted)
        for path, values in columns.items():
            inner, found = wanted, decoded.misfits.get(path, {}).get(row, values[row])
            for step in path.split("."):
                inner = inner and inner[step]
            if (isinstance(found, str) and not isinstance(inner, str | Decimal)) or path in JSON_TEXT:
                found = found and json.loads(found, parse_float=Decimal)
            assert same(found, inner), (path, found, inner)


JSON_TEXT = {f"{name}{TYPES.index('google.protobuf.Value')}" for name in ("plain", "maybe", "one")}


def is_stricter(reason):
    """upb cuts a number to fit, and checks neither well-known types nor proto2's text."""
    return any(
        word in reason
        for word in ("does not fit", "out of range", "a Decimal", "kind of null", "64 bits", "UTF-8")
    )
