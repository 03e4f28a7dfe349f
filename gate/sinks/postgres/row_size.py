"""Finds the column with which a table's rows could outgrow a PostgreSQL page (pure)."""

from collections.abc import Sequence

from gate.model.table import TableColumn
from registry.model import types

MAX_ROW_BYTES = 8160

_HEADER_BYTES = 23
# A longer text, list or decimal is moved out of a row that is too big, and leaves a smaller pointer.
_INLINE_BYTES = 24


def first_overflowing(existing: Sequence[TableColumn], added: Sequence[TableColumn]) -> TableColumn | None:
    """Return the first added column with which the largest possible row is over `MAX_ROW_BYTES`.

    A table that is over it already is as wide as its owner has chosen, and may grow.
    """
    size = 0
    for count, column in enumerate([*existing, *added], 1):
        width, alignment = _storage(column.type)
        size = _aligned(size, alignment) + width
        header = _aligned(_HEADER_BYTES + (count + 7) // 8, 8)  # It has a bit for each column.
        if header + size > MAX_ROW_BYTES:
            return column if count > len(existing) else None
    return None


def _storage(type_: types.Type | None) -> tuple[int, int]:
    """Return the most bytes that a value takes within a row, and the multiple at which it starts."""
    match type_:
        case types.Boolean():
            return 1, 1
        case types.Integer(bits=bits) | types.Float(bits=bits):
            return (max(2, bits // 8),) * 2
        case types.Date():
            return 4, 4
        case types.Time() | types.Timestamp():
            return 8, 8
        case types.Decimal(precision, scale):
            # Three bytes, then two for each four digits on either side of the point.
            return min(_INLINE_BYTES, 3 + 2 * ((precision - scale + 3) // 4 + (scale + 3) // 4)), 1
        case _:
            return _INLINE_BYTES, 1


def _aligned(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple
