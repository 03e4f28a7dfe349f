"""The types that Kafka Connect and Debezium name, which mean the same in every schema format."""

import re
from collections.abc import Container
from typing import Any

from msgspec.structs import replace

from registry.formats.values import canonical_json
from registry.model.schema import Schema, rewrite
from registry.model.types import (
    INT32,
    INT64,
    Date,
    Decimal,
    Field,
    Record,
    String,
    Time,
    Timestamp,
    Type,
)

DECIMAL = "org.apache.kafka.connect.data.Decimal"
VARIABLE_SCALE_DECIMAL = "io.debezium.data.VariableScaleDecimal"
ENUM = "io.debezium.data.Enum"
# Marks, in the Avro form of a Connect schema, the record for an entry of a map whose keys are no strings.
PAIR = "connect.pair"

# By name: the type in which a value travels, and the type that it stands for.
TIMES: dict[str, tuple[Type, Type]] = {
    "org.apache.kafka.connect.data.Date": (INT32, Date()),
    "org.apache.kafka.connect.data.Time": (INT32, Time(3)),
    "org.apache.kafka.connect.data.Timestamp": (INT64, Timestamp(3, zoned=True)),
    "io.debezium.time.Date": (INT32, Date()),
    "io.debezium.time.Time": (INT32, Time(3)),
    "io.debezium.time.MicroTime": (INT64, Time(6)),
    "io.debezium.time.NanoTime": (INT64, Time(9)),
    "io.debezium.time.Timestamp": (INT64, Timestamp(3, zoned=False)),
    "io.debezium.time.MicroTimestamp": (INT64, Timestamp(6, zoned=False)),
    "io.debezium.time.NanoTimestamp": (INT64, Timestamp(9, zoned=False)),
    "io.debezium.time.ZonedTimestamp": (String(), Timestamp(6, zoned=True)),
}

_DEFAULT_PRECISION = 64
_LARGEST_SCALE = 38


def decimal_digits(parameters: Any) -> tuple[int, int] | None:
    """Return the precision and the scale in a decimal's `connect.parameters`, if they are usable."""
    if not isinstance(parameters, dict):
        return None
    precision = _number(parameters.get("connect.decimal.precision", _DEFAULT_PRECISION))
    scale = _number(parameters.get("scale"))
    return None if precision is None or scale is None or precision <= 0 else (precision, scale)


def decimal_type(precision: int, scale: int) -> Decimal | String:
    """Return a decimal's type. It is text if the scale says nothing of the digits, as Oracle's 127 does."""
    return Decimal(max(precision, scale), scale) if 0 <= scale <= _LARGEST_SCALE else String()


def has_scale_and_value(type_: Type) -> bool:
    """Tell whether a type has the two fields of a `VariableScaleDecimal`, and no others."""
    if not isinstance(type_, Record) or any(field.nullable for field in type_.fields):
        return False
    return sorted(field.name for field in type_.fields) == ["scale", "value"]


def standing_for(field: Field, type_: Type) -> Field:
    """Return the field with the type that its values stand for."""
    return field if type_ == field.type else replace(field, type=type_, encoded=field.type)


def with_allowed_values(field: Field, name: Any, parameters: Any) -> Field:
    """Give a text field the values that it may have, if it is Debezium's enum."""
    allowed = parameters.get("allowed") if name == ENUM and isinstance(parameters, dict) else None
    if not isinstance(allowed, str) or field.type != String():
        return field
    values = (each.replace("\\,", ",") for each in re.split(r"(?<!\\),", allowed))
    return replace(field, enum=frozenset(map(canonical_json, values)), encoded=String())


def is_number_as_text(field: Field) -> bool:
    """Tell whether a field is a decimal of any scale, whose type is text since no decimal type holds it."""
    return field.encoded not in (None, String()) and isinstance(field.type, String)


def as_encoded(schema: Schema, at: Container[str] | None = None) -> Schema:
    """Return the schema with the fields at some paths, or else all, in the types in which they travel."""
    return rewrite(schema, lambda path, field: plain(field) if at is None or path in at else field)


def plain(field: Field) -> Field:
    if field.encoded is None or field.encoding:  # Protobuf's values are never left encoded.
        return field
    return replace(
        field, type=field.encoded, encoded=None, enum=None if field.type == field.encoded else field.enum
    )


def _number(parameter: Any) -> int | None:
    text = str(parameter)
    return int(text) if text.removeprefix("-").isdecimal() and len(text) < 10 else None
