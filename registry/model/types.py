"""Types and fields. Their JSON form is stored in the ledger, so tags and attribute names are permanent."""

from __future__ import annotations

from typing import TypeAlias

import msgspec


class Value(msgspec.Struct, frozen=True, omit_defaults=True):
    """The base of values that are immutable, hashable, compared by content, and convertible to JSON."""


class Boolean(Value, frozen=True, tag="boolean"):
    pass


class Integer(Value, frozen=True, tag="integer"):
    """A signed integer of 8, 16, 32 or 64 bits."""

    bits: int


class Float(Value, frozen=True, tag="float"):
    """An IEEE 754 number of 32 or 64 bits."""

    bits: int


class Decimal(Value, frozen=True, tag="decimal"):
    precision: int
    scale: int

    @property
    def integer_digits(self) -> int:
        return self.precision - self.scale


class String(Value, frozen=True, tag="string"):
    """Text. Enums and UUIDs are strings too."""

    max_length: int | None = None


class Binary(Value, frozen=True, tag="binary"):
    max_length: int | None = None


class Date(Value, frozen=True, tag="date"):
    pass


class Time(Value, frozen=True, tag="time"):
    """A time of day with `digits` decimal places of a second."""

    digits: int


class Timestamp(Value, frozen=True, tag="timestamp"):
    """An instant if `zoned`, else a wall-clock reading, with `digits` decimal places of a second."""

    digits: int
    zoned: bool


class Null(Value, frozen=True, tag="null"):
    """The type of a field that has held only null, which says nothing about its later values."""


class Json(Value, frozen=True, tag="json"):
    """Any JSON value."""


class List(Value, frozen=True, tag="list"):
    item: Field


class Map(Value, frozen=True, tag="map"):
    """A map with string keys, which are data and not field names."""

    value: Field


class Retired(Value, frozen=True):
    """Protobuf field numbers that may not be used again, unless by a field with this `name`."""

    first: int
    last: int
    name: str | None = None


class Record(Value, frozen=True, tag="record"):
    """Named fields, in declared order. An `open` record may carry properties that it does not list."""

    fields: tuple[Field, ...]
    open: bool = False
    retired: tuple[Retired, ...] = ()


class Union(Value, frozen=True, tag="union"):
    """Two or more non-null alternatives. The owning field's `nullable` says whether null is allowed too."""

    branches: tuple[Field, ...]


class Recursion(Value, frozen=True, tag="recursion"):
    """A reference to the type that encloses this one `levels` records up (1 is the nearest)."""

    levels: int


Scalar: TypeAlias = Boolean | Integer | Float | Decimal | String | Binary | Date | Time | Timestamp
Type: TypeAlias = Scalar | Null | Json | List | Map | Record | Union | Recursion


class Field(Value, frozen=True):
    """A typed place in a schema: a record's field, a list's item, a map's value or a union's branch.

    `enum`, `default` and the values in `constraints` and `unjudged` are canonical JSON text, so that
    `1`, `true` and `"1"` differ, and a default of null (`"null"`) differs from no default (None).
    `unjudged` holds the keywords that restrict values in ways that the diff cannot compare.
    `encoded` is the plainer type in which a Kafka Connect value travels, such as the bytes of a decimal.
    A Protobuf field has a `number`, and an `encoding`, such as "sint32", unless it is a list or a record.
    `odcs` holds the keywords that only an ODCS contract can state, such as a key or a quality rule.
    """

    name: str
    type: Type
    required: bool = True
    nullable: bool = False
    enum: frozenset[str] | None = None
    default: str | None = None
    aliases: tuple[str, ...] = ()
    constraints: tuple[tuple[str, str], ...] = ()
    unjudged: tuple[tuple[str, str], ...] = ()
    deprecated: bool = False
    unit: str | None = None
    meaning: str | None = None
    encoded: Type | None = None
    number: int | None = None
    encoding: str | None = None
    odcs: tuple[tuple[str, str], ...] = ()


INT32 = Integer(32)
INT64 = Integer(64)
FLOAT32 = Float(32)
FLOAT64 = Float(64)


def describe(type_: Type) -> str:
    """Return a type's name as reports spell it. Approvals store this text."""
    match type_:
        case Integer(bits):
            return f"int{bits}"
        case Float(bits):
            return f"float{bits}"
        case Decimal(precision, scale):
            return f"decimal({precision},{scale})"
        case String(length) | Binary(length) if length is not None:
            return f"{type(type_).__name__.lower()}({length})"
        case Time(digits):
            return f"time({digits})"
        case Timestamp(digits, zoned):
            return f"timestamp{'tz' if zoned else ''}({digits})"
        case List(item):
            return f"list<{describe(item.type)}>"
        case Map(value):
            return f"map<{describe(value.type)}>"
        case Union(branches):
            return " | ".join(sorted(describe(branch.type) for branch in branches))
        case _:
            return type(type_).__name__.lower()
