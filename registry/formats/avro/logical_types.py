"""Converts Avro's scalars: primitives, logical types, and the types that Kafka Connect and Debezium name."""

import math
from collections.abc import Mapping
from typing import Any

from registry.formats.values import is_integer
from registry.model import types
from registry.model.types import Type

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

_CONNECT: dict[tuple[str, str], Type] = {
    ("int", "org.apache.kafka.connect.data.Date"): types.Date(),
    ("int", "org.apache.kafka.connect.data.Time"): types.Time(3),
    ("long", "org.apache.kafka.connect.data.Timestamp"): types.Timestamp(3, zoned=True),
    ("int", "io.debezium.time.Date"): types.Date(),
    ("int", "io.debezium.time.Time"): types.Time(3),
    ("long", "io.debezium.time.MicroTime"): types.Time(6),
    ("long", "io.debezium.time.NanoTime"): types.Time(9),
    ("long", "io.debezium.time.Timestamp"): types.Timestamp(3, zoned=False),
    ("long", "io.debezium.time.MicroTimestamp"): types.Timestamp(6, zoned=False),
    ("long", "io.debezium.time.NanoTimestamp"): types.Timestamp(9, zoned=False),
    ("string", "io.debezium.time.ZonedTimestamp"): types.Timestamp(6, zoned=True),
}
_CONNECT_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_CONNECT_DEFAULT_PRECISION = 64
_UUID_BYTES = 16


def scalar_type(node: Mapping[str, Any]) -> Type:
    """Return the model's type for a primitive or fixed node."""
    base = types.Binary(node["size"]) if node["type"] == "fixed" else PRIMITIVES[node["type"]]
    return logical_type(node) or _connect_type(node) or base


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


def _connect_type(node: Mapping[str, Any]) -> Type | None:
    name, parameters = node.get("connect.name"), node.get("connect.parameters")
    if name == _CONNECT_DECIMAL and isinstance(parameters, dict):
        precision = parameters.get("connect.decimal.precision", _CONNECT_DEFAULT_PRECISION)
        return _decimal(node, _number(precision), _number(parameters.get("scale")))
    return _CONNECT.get((node["type"], str(name)))


def _number(parameter: Any) -> int | None:
    text = str(parameter)
    return int(text) if text.isdecimal() and len(text) < 10 else None


def _decimal(node: Mapping[str, Any], precision: Any, scale: Any) -> types.Decimal | None:
    whole = is_integer(precision) and is_integer(scale)
    if not (whole and 0 <= scale <= precision and 0 < precision < 2**31):
        return None
    if node["type"] == "fixed" and is_integer(node.get("size")) and 0 < node["size"] < 2**31:
        fits = precision <= (8 * node["size"] - 1) * math.log10(2)
        return types.Decimal(precision, scale) if fits else None
    return types.Decimal(precision, scale) if node["type"] == "bytes" else None
