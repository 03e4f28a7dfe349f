"""Converts Avro's scalars: primitives, logical types, and the types that Kafka Connect and Debezium name."""

import math
from collections.abc import Mapping
from typing import Any

from registry.formats.values import is_integer
from registry.model.types import (
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    Binary,
    Boolean,
    Date,
    Decimal,
    Null,
    String,
    Time,
    Timestamp,
    Type,
)

PRIMITIVES: dict[str, Type] = {
    "null": Null(),
    "boolean": Boolean(),
    "int": INT32,
    "long": INT64,
    "float": FLOAT32,
    "double": FLOAT64,
    "bytes": Binary(),
    "string": String(),
}

_LOGICAL: dict[tuple[str, str], Type] = {
    ("int", "date"): Date(),
    ("int", "time-millis"): Time(3),
    ("long", "time-micros"): Time(6),
    ("long", "timestamp-millis"): Timestamp(3, zoned=True),
    ("long", "timestamp-micros"): Timestamp(6, zoned=True),
    ("long", "timestamp-nanos"): Timestamp(9, zoned=True),
    ("long", "local-timestamp-millis"): Timestamp(3, zoned=False),
    ("long", "local-timestamp-micros"): Timestamp(6, zoned=False),
    ("long", "local-timestamp-nanos"): Timestamp(9, zoned=False),
    ("string", "uuid"): String(),
}
_LOGICAL_NAMES = ("decimal", *(name for _, name in _LOGICAL))

_CONNECT: dict[tuple[str, str], Type] = {
    ("int", "org.apache.kafka.connect.data.Date"): Date(),
    ("int", "org.apache.kafka.connect.data.Time"): Time(3),
    ("long", "org.apache.kafka.connect.data.Timestamp"): Timestamp(3, zoned=True),
    ("int", "io.debezium.time.Date"): Date(),
    ("int", "io.debezium.time.Time"): Time(3),
    ("long", "io.debezium.time.MicroTime"): Time(6),
    ("long", "io.debezium.time.NanoTime"): Time(9),
    ("long", "io.debezium.time.Timestamp"): Timestamp(3, zoned=False),
    ("long", "io.debezium.time.MicroTimestamp"): Timestamp(6, zoned=False),
    ("long", "io.debezium.time.NanoTimestamp"): Timestamp(9, zoned=False),
    ("string", "io.debezium.time.ZonedTimestamp"): Timestamp(6, zoned=True),
}
_CONNECT_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_CONNECT_DEFAULT_PRECISION = 64
_UUID_BYTES = 16


def scalar_type(node: Mapping[str, Any]) -> Type:
    """Return the model's type for a primitive or fixed node."""
    base = Binary(node["size"]) if node["type"] == "fixed" else PRIMITIVES[node["type"]]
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
        return String()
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


def _decimal(node: Mapping[str, Any], precision: Any, scale: Any) -> Decimal | None:
    if not (
        is_integer(precision) and is_integer(scale) and 0 <= scale <= precision and 0 < precision < 2**31
    ):
        return None
    if node["type"] == "fixed" and is_integer(node.get("size")) and 0 < node["size"] < 2**31:
        fits = precision <= (8 * node["size"] - 1) * math.log10(2)
        return Decimal(precision, scale) if fits else None
    return Decimal(precision, scale) if node["type"] == "bytes" else None
