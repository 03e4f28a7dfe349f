"""The messages that stand for one value, such as a timestamp, and the model's type for each."""

from collections.abc import Mapping
from enum import Enum, auto
from itertools import islice

from registry.formats.protobuf.linked import MessageType
from registry.model import types
from registry.model.types import Type

SCALAR_TYPES: dict[str, Type] = {
    **dict.fromkeys(("int32", "sint32", "sfixed32"), types.INT32),
    **dict.fromkeys(("int64", "sint64", "sfixed64", "uint32", "fixed32"), types.INT64),
    **dict.fromkeys(("uint64", "fixed64"), types.Decimal(20, 0)),
    "bool": types.Boolean(),
    "float": types.FLOAT32,
    "double": types.FLOAT64,
    "string": types.String(),
    "bytes": types.Binary(),
    "enum": types.String(),
}
TIMESTAMP = types.Timestamp(9, zoned=True)
DURATION = types.Decimal(21, 9)  # seconds
_MOST_DIGITS = 38


class WellKnown(Enum):
    TIMESTAMP = auto()
    DURATION = auto()
    DECIMAL = auto()
    WRAPPER = auto()
    STRUCT = auto()
    LIST_VALUE = auto()
    VALUE = auto()


_WRAPPED = "Double Float Int64 UInt64 Int32 UInt32 Bool String Bytes"
# With the kinds of their fields, so that a look-alike under the same name is read as the message that it is.
_BY_NAME: dict[str, tuple[WellKnown, str]] = {
    "google.protobuf.Timestamp": (WellKnown.TIMESTAMP, "int64 int32"),
    "google.protobuf.Duration": (WellKnown.DURATION, "int64 int32"),
    "confluent.type.Decimal": (WellKnown.DECIMAL, "bytes uint32 int32"),
    "google.protobuf.Struct": (WellKnown.STRUCT, "message[]"),
    "google.protobuf.ListValue": (WellKnown.LIST_VALUE, "message[]"),
    "google.protobuf.Value": (WellKnown.VALUE, "enum double string bool message message"),
    **{f"google.protobuf.{each}Value": (WellKnown.WRAPPER, each.lower()) for each in _WRAPPED.split()},
}


def well_known(message: MessageType | None) -> WellKnown | None:
    if message is None or message.full_name not in _BY_NAME:
        return None
    sort, kinds = _BY_NAME[message.full_name]
    members = islice(message.members.values(), len(kinds))
    found = [(each.number, each.kind + "[]" * each.is_repeated) for each in members]
    return sort if found == list(enumerate(kinds.split(), 1)) else None


def declared_decimal(params: Mapping[str, str]) -> types.Decimal | None:
    """Return the type that the params `precision` and `scale` give to a field of Confluent's Decimal."""
    digits = params.get("precision", str(_MOST_DIGITS)), params.get("scale", "")
    if not all(each.isascii() and each.isdecimal() and len(each) < 10 for each in digits):
        return None
    precision, scale = map(int, digits)
    return (
        types.Decimal(min(max(precision, scale, 1), _MOST_DIGITS), scale) if scale <= _MOST_DIGITS else None
    )
