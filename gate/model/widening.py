"""Finds the smallest column type that can hold the values of two types."""

from gate.model.columns import MAX_DECIMAL_DIGITS, list_of
from registry.model.types import (
    FLOAT64,
    Boolean,
    Decimal,
    Float,
    Integer,
    Json,
    List,
    String,
    Time,
    Timestamp,
    Type,
)


def join(column: Type, incoming: Type) -> Type | None:
    """Return the type that a column needs for `incoming` values, or None if no type holds both.

    Where no type holds every value of both (int64 and float64; more than 38 digits), this is the nearest
    type, and each value must be checked: see `is_exact`.
    """
    if column == incoming or isinstance(column, Json):
        return column
    match column, incoming:
        case Integer(first), Integer(second):
            return Integer(max(first, second))
        case Integer() | Float(), Integer() | Float():
            return FLOAT64
        case Integer() | Decimal(), Integer() | Decimal():
            left, right = as_decimal(column), as_decimal(incoming)
            return decimal_of(max(left.integer_digits, right.integer_digits), max(left.scale, right.scale))
        case (String(None), Boolean() | Integer() | Float() | Decimal()) | (
            Boolean() | Integer() | Float() | Decimal(),
            String(None),
        ):
            return String()
        case Time(first), Time(second):
            return Time(max(first, second))
        case Timestamp(first, zoned), Timestamp(second, also_zoned) if zoned == also_zoned:
            return Timestamp(max(first, second), zoned)
        case List(first_item), List(second_item):
            item = join(first_item.type, second_item.type)
            return list_of(item) if item else None
        case _:
            return None


def is_exact(old: Type, new: Type) -> bool:
    """Tell whether `new`, which `old` was widened to, holds every possible value of `old`."""
    match old, new:
        case Integer(bits), Float():
            return bits <= 32
        case Integer() | Decimal(), Decimal():
            return as_decimal(old).integer_digits <= new.integer_digits
        case List(old_item), List(new_item):
            return is_exact(old_item.type, new_item.type)
        case _:
            return True


def holds(column: Type, incoming: Type) -> bool:
    return join(column, incoming) == column and is_exact(incoming, column)


def as_decimal(number: Integer | Decimal) -> Decimal:
    return number if isinstance(number, Decimal) else Decimal(len(str(2 ** (number.bits - 1))), 0)


def decimal_of(integer_digits: int, scale: int) -> Decimal:
    """Return a decimal type with these digits. Past 38 in all, it has fewer before the point."""
    scale = min(scale, MAX_DECIMAL_DIGITS)
    return Decimal(max(1, min(integer_digits + scale, MAX_DECIMAL_DIGITS)), scale)
