"""Converts Avro's scalars: primitives, logical types, and the types that Kafka Connect and Debezium name."""

import math
from collections.abc import Mapping
from typing import Any

from registry.formats import connect
from registry.formats.values import is_integer
from registry.model import types
from registry.model.types import Field, Type

PRIMITIVES: dict[str, Type] = {
    "null": types.Null(),
    "boolean": types.Boolean(),
    "int": types.INT32,
    "long": types.INT64,
    "float": types.FLOAT32,
    "double": types.FLOAT64,
    "bytes": types.Binary(),
    "string": types.String(),
}

_LOGICAL: dict[tuple[str, str], Type] = {
    ("int", "date"): types.Date(),
    ("int", "time-millis"): types.Time(3),
    ("long", "time-micros"): types.Time(6),
    ("long", "timestamp-millis"): types.Timestamp(3, zoned=True),
    ("long", "timestamp-micros"): types.Timestamp(6, zoned=True),
    ("long", "timestamp-nanos"): types.Timestamp(9, zoned=True),
    ("long", "local-timestamp-millis"): types.Timestamp(3, zoned=False),
    ("long", "local-timestamp-micros"): types.Timestamp(6, zoned=False),
    ("long", "local-timestamp-nanos"): types.Timestamp(9, zoned=False),
    ("string", "uuid"): types.String(),
}
_LOGICAL_NAMES = ("decimal", *(name for _, name in _LOGICAL))

_UUID_BYTES = 16


def scalar_field(node: Mapping[str, Any]) -> Field:
    """Return a nameless field for a primitive or fixed node."""
    base = types.Binary(node["size"]) if node["type"] == "fixed" else PRIMITIVES[node["type"]]
    travels_as, time = connect.TIMES.get(str(node.get("connect.name")), (None, None))
    digits = connect_digits(node)
    type_ = (
        logical_type(node) or (digits and _decimal(node, *digits)) or (travels_as == base and time) or base
    )
    field = Field("", type_, nullable=node["type"] == "null")
    field = connect.with_allowed_values(field, node.get("connect.name"), node.get("connect.parameters"))
    if isinstance(type_, types.Decimal) and digits:
        digits = type_.precision, type_.scale
    return connect.standing_for(field, connect.decimal_type(*digits)) if digits else field


def connect_digits(node: Mapping[str, Any]) -> tuple[int, int] | None:
    """Return the precision and the scale of a node that is Connect's decimal."""
    if node.get("connect.name") != connect.DECIMAL or node["type"] not in ("bytes", "fixed"):
        return None
    own = {"connect.decimal.precision": node.get("precision"), "scale": node.get("scale")}
    return connect.decimal_digits(node.get("connect.parameters")) or connect.decimal_digits(own)


def is_variable_scale_decimal(name: str, definition: Mapping[str, Any]) -> bool:
    members = {member["name"]: member["type"] for member in definition["fields"]}
    is_named = connect.VARIABLE_SCALE_DECIMAL in (name, definition.get("connect.name"))
    return is_named and members == {"scale": "int", "value": "bytes"}


def has_invalid_logical_type(node: Mapping[str, Any]) -> bool:
    """Return whether a logical type is misapplied. Avro says to ignore it, but decoders often fail."""
    name = node.get("logicalType", "")
    return not isinstance(name, str) or (name in _LOGICAL_NAMES and logical_type(node) is None)


def logical_type(node: Mapping[str, Any]) -> Type | None:
    base, name = node["type"], node.get("logicalType")
    if name == "decimal":
        return _decimal(node, node.get("precision"), node.get("scale", 0))
    if (base, name, node.get("size")) == ("fixed", "uuid", _UUID_BYTES):
        return types.String()
    return _LOGICAL.get((base, str(name)))


def _decimal(node: Mapping[str, Any], precision: Any, scale: Any) -> types.Decimal | None:
    whole = is_integer(precision) and is_integer(scale)
    if not (whole and 0 <= scale <= precision and 0 < precision < 2**31):
        return None
    if node["type"] == "fixed" and is_integer(node.get("size")) and 0 < node["size"] < 2**31:
        fits = precision <= (8 * node["size"] - 1) * math.log10(2)
        return types.Decimal(precision, scale) if fits else None
    return types.Decimal(precision, scale) if node["type"] == "bytes" else None
