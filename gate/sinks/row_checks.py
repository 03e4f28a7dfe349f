"""Finds the rows that a sink cannot store exactly."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.model.arrow import arrow_type
from gate.model.columns import STORED_SECOND_DIGITS
from gate.model.table import TableColumn
from registry.model.types import Binary, Date, Integer, List, String, Time, Timestamp, Type, describe

Refusals: TypeAlias = Iterator[tuple[pa.ChunkedArray, str]]
ColumnCheck: TypeAlias = Callable[[pa.ChunkedArray, Type], Refusals]
"""Given scalars and their type, yields masks of the values that are refused, each with what is wrong."""

Attempt: TypeAlias = Callable[[pa.Table], str | None]
"""Inserts rows and rolls back. Returns the database's error message, if any."""

_MICROSECONDS_A_DAY = 86_400_000_000


def invalid_rows(
    rows: pa.Table, columns: Sequence[TableColumn], check: ColumnCheck | None = None
) -> dict[int, str]:
    """Return a reason for each row that the columns would refuse or round, without asking the database."""
    _check_types(rows, columns)
    reasons: dict[int, str] = {}
    present = set(rows.column_names)
    for column in columns:
        if column.name in present:
            for indexes, problem in _in_column(rows[column.name], column, check):
                reasons = dict.fromkeys(indexes, f"{column.name} {problem}") | reasons
        elif not column.nullable and not column.has_default:
            reasons = dict.fromkeys(range(rows.num_rows), f"{column.name} must not be null") | reasons
    return reasons


def bisect(rows: pa.Table, attempt: Attempt, known: dict[int, str]) -> dict[int, str]:
    """Return `known` and every other row that `attempt` refuses. The remaining rows insert together."""
    reasons = dict(known)

    def halve(indexes: np.ndarray) -> None:
        if not len(indexes) or (reason := attempt(rows.take(indexes))) is None:
            return
        if len(indexes) == 1:
            reasons[int(indexes[0])] = reason
        else:
            for half in np.array_split(indexes, 2):
                halve(half)

    def others() -> np.ndarray:
        return np.delete(np.arange(rows.num_rows), list(reasons))

    def first_clash(rest: pa.Table) -> int:
        return bisect_left(range(len(rest)), True, key=lambda last: attempt(rest[: last + 1]) is not None)

    halve(others())
    # Rows that are each fine may still clash, under a unique index. The later one is refused.
    while len(indexes := others()) and (reason := attempt(rest := rows.take(indexes))) is not None:
        reasons[int(indexes[min(first_clash(rest), len(rest) - 1)])] = reason
    return reasons


def dates_within(days: tuple[int, int], microseconds: tuple[int, int]) -> ColumnCheck:
    """Return a check that refuses dates and timestamps outside these distances from 1970."""

    def check(values: pa.ChunkedArray, type_: Type) -> Refusals:
        if isinstance(type_, Date | Timestamp):
            low, high = days if isinstance(type_, Date) else microseconds
            yield from _outside(values, low, high, "is outside the warehouse's range of dates")

    return check


def _outside(values: pa.ChunkedArray, low: int, high: int, problem: str) -> Refusals:
    """Yield the integers, dates or times whose stored number is not between `low` and `high`."""
    numbers = values.cast(pa.int32() if values.type.bit_width == 32 else pa.int64())
    least, most = pc.min_max(numbers).as_py().values()
    if least is not None and (least < low or most > high):
        yield pc.or_(pc.less(numbers, low), pc.greater(numbers, high)), problem


def _check_types(rows: pa.Table, columns: Sequence[TableColumn]) -> None:
    """Raise if the rows' types are not the columns': a bug that a database would hide by rounding."""
    live = {column.name: column.type for column in columns}
    for field in rows.schema:
        type_ = live.get(field.name)
        if type_ is None or field.type != arrow_type(type_):
            raise TypeError(f"the table has no column {field.name} that takes {field.type}")


def _in_column(
    values: pa.ChunkedArray, column: TableColumn, check: ColumnCheck | None
) -> Iterator[tuple[Sequence[int], str]]:
    if not column.nullable and values.null_count:
        yield _indexes(values.is_null()), "must not be null"
    is_list = isinstance(column.type, List)
    type_ = column.type.item.type if isinstance(column.type, List) else column.type
    assert type_ is not None
    scalars = pc.list_flatten(values) if is_list else values
    for mask, problem in (*_too_wide(scalars, type_), *(check(scalars, type_) if check else ())):
        indexes = _indexes(mask)
        if indexes and is_list:
            ends = np.cumsum(pc.list_value_length(values).fill_null(0).to_numpy())
            indexes = np.searchsorted(ends, indexes, side="right").tolist()
        if indexes:
            yield indexes, problem


def _indexes(mask: pa.ChunkedArray) -> list[int]:
    indexes: list[int] = np.flatnonzero(mask.fill_null(False).to_numpy()).tolist()
    return indexes


def _too_wide(values: pa.ChunkedArray, type_: Type) -> Refusals:
    """Yield the values that are too wide for their column, which can happen in an adopted table."""
    problem = f"does not fit {describe(type_)}"
    match type_:
        case Integer(bits) if bits < 32:
            yield from _outside(values, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1, problem)
        case String(int(limit)):
            yield pc.greater(pc.utf8_length(values), limit), problem
        case Binary(int(limit)):
            yield pc.greater(pc.binary_length(values), limit), problem
        case Time(digits) | Timestamp(digits) if digits < STORED_SECOND_DIGITS:
            micros, step = values.cast(pa.int64()), 10 ** (STORED_SECOND_DIGITS - digits)
            yield pc.not_equal(pc.multiply(pc.divide(micros, step), step), micros), problem
    if isinstance(type_, Time) and type_.digits <= STORED_SECOND_DIGITS:
        yield from _outside(values, 0, _MICROSECONDS_A_DAY - 1, "is not a time of day")
