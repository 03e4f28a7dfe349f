"""Which fields of a schema become columns, and with which types."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from registry.model import paths
from registry.model.schema import Schema, children
from registry.model.types import (
    Binary,
    Decimal,
    Field,
    Integer,
    Json,
    List,
    Null,
    Record,
    Scalar,
    String,
    Time,
    Timestamp,
    Type,
)

MAX_DECIMAL_DIGITS = 38
STORED_SECOND_DIGITS = 6
NANOSECOND_DIGITS = 9


class Leaf(NamedTuple):
    """A field that lands as one column."""

    path: str
    field: Field
    type: Type


def leaves(schema: Schema, json_paths: Collection[str] = ()) -> list[Leaf]:
    """Return the fields that land as columns.

    Records are flattened, unless they are in `json_paths`. A field that can only be null makes no column.
    A Protobuf message without fields is JSON, since that it is there is all that it says.
    """

    def visit(path: str, field: Field) -> Iterator[Leaf]:
        if path in json_paths or (field.number and isinstance(field.type, Record) and not field.type.fields):
            yield Leaf(path, field, Json())
        elif isinstance(field.type, Record):
            for inner in children(field, path):
                yield from visit(*inner)
        elif not isinstance(field.type, Null):
            yield Leaf(path, field, column_type(field.type))

    return list(visit(paths.ROOT, schema.root))


def column_type(type_: Type) -> Type:
    """Return the type that every sink can store for a field: a scalar, a list of scalars, or JSON."""
    match type_:
        case String() | Binary():
            return type(type_)()
        case Integer(bits):
            return Integer(max(bits, 32))
        case Decimal(precision) if precision > MAX_DECIMAL_DIGITS:
            return Decimal(MAX_DECIMAL_DIGITS, min(type_.scale, MAX_DECIMAL_DIGITS))
        case Time(digits):
            return Time(NANOSECOND_DIGITS if digits > STORED_SECOND_DIGITS else STORED_SECOND_DIGITS)
        case Timestamp(digits, zoned):
            return Timestamp(
                NANOSECOND_DIGITS if digits > STORED_SECOND_DIGITS else STORED_SECOND_DIGITS, zoned
            )
        case List(item) if isinstance(item.type, Scalar) and not has_nanoseconds(item.type):
            return list_of(column_type(item.type))
        case _:
            return type_ if isinstance(type_, Scalar) else Json()


def list_of(item: Type) -> List:
    return List(Field("", item, nullable=True))


def item_type(type_: Type) -> Type:
    """Return a list's item type, and any other type as it is."""
    return type_.item.type if isinstance(type_, List) else type_


def has_nanoseconds(type_: Type) -> bool:
    return isinstance(type_, Time | Timestamp) and type_.digits > STORED_SECOND_DIGITS
