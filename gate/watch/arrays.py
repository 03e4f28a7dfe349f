"""Arithmetic on matrices with a row for each column of a stream. It gives the same result on any host."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa

Floats: TypeAlias = npt.NDArray[np.float64]
# Records, booleans, indexes or bytes.
Array: TypeAlias = npt.NDArray[Any]

# Logarithms and hours are counted in whole parts of this size, so that their sums are exact in any order.
PARTS = 256
GOLDEN = (5**0.5 - 1) / 2
_DROPPED_BITS = 15
# A call of Arrow's `take` costs about as much as converting so many values.
_VALUES_PER_CALL = 8192
_SHIFTS = 10.0 ** np.arange(5)


@lru_cache(64)
def spread(total: int, most: int) -> Array:
    """Return at most so many of `total` indexes, evenly, with no stride that could match a round robin."""
    indexes = np.arange(total) if total <= most else (_places(most) * total / most).astype(np.int64)
    indexes.flags.writeable = False
    return indexes


@lru_cache(16)
def _places(count: int) -> Floats:
    return np.arange(count) + np.arange(count) * GOLDEN % 1


def as_floats(values: pa.Array | pa.ChunkedArray) -> Floats:
    """Return numbers as floats, with NaN for nulls."""
    if isinstance(values.type, pa.TimestampType):
        values = values.cast(pa.int64())
    elif pa.types.is_decimal(values.type):
        values = values.cast(pa.float64(), safe=False)
    return np.asarray(values.to_numpy(zero_copy_only=False), np.float64)


def is_short(column: pa.ChunkedArray, chosen: Array) -> bool:
    """Tell whether it is quicker to convert a whole column, and pick from it in NumPy than in Arrow."""
    return len(column) <= 4 * len(chosen) + _VALUES_PER_CALL and not pa.types.is_decimal(column.type)


def matrix_of(columns: Sequence[pa.ChunkedArray], chosen: Array) -> Floats:
    """Return the chosen rows of columns of numbers or timestamps."""
    matrix = np.empty((len(columns), len(chosen)))
    for row, each in zip(matrix, columns, strict=True):
        row[:] = as_floats(each)[chosen] if is_short(each, chosen) else as_floats(each.take(chosen))
    return matrix


def float_keys(values: Floats) -> Array:
    """Return the exponent and the first eight bits of each value, as an index into `log_table`."""
    with np.errstate(over="ignore", invalid="ignore"):
        bits = values.astype(np.float32).view(np.uint32)
    bits >>= _DROPPED_BITS
    return bits.astype(np.uint16)


def logarithms(values: Floats) -> Floats:
    """Return the logarithms of the absolute values, in `PARTS`. That of zero, infinity or NaN is NaN.

    They come from a table, which is quicker than `log` and does not depend on the processor.
    """
    found: Floats = log_table().take(float_keys(values))
    return found


@cache
def log_table() -> Floats:
    middles = (np.arange(2**16, dtype=np.uint32) << _DROPPED_BITS) + (1 << _DROPPED_BITS - 1)
    with np.errstate(invalid="ignore"):
        table: Floats = np.rint(np.log(middles.view(np.float32).astype(np.float64)) * PARTS)
    table[0] = np.nan
    return table


def level_of(values: Floats) -> float:
    """Return the mean logarithm of the absolute values other than zero, or NaN if there is none."""
    logs = logarithms(values)
    logs = logs[logs == logs]
    return float(logs.sum()) / len(logs) / PARTS if len(logs) else np.nan


def ratio(above: Array | int, below: Array) -> Floats:
    """Divide by counts. Where a count is zero, so is the number above it."""
    found: Floats = above / np.maximum(below, 1)
    return found


def counts(marks: Array) -> Array:
    """Count the true values along the last axis."""
    found: Array = np.add.reduce(marks.view(np.uint8), axis=-1, dtype=np.uint16)
    return found.astype(np.int64)


def percentiles(values: Floats, points: Floats) -> Floats:
    """Return the values at these shares of the finite ones other than zero. All are NaN if there is none."""
    kept = np.sort(values[np.isfinite(values) & (values != 0)])
    return kept[(points * len(kept)).astype(np.int64)] if len(kept) else np.full(len(points), np.nan)


def rounding_units(values: Floats) -> Floats:
    """Return the last decimal place that each column uses, or zero."""
    some = values[:, :64]
    shifted = np.where(np.isfinite(some), some, 0) * _SHIFTS[:, None, None]
    fits = (abs(shifted - np.rint(shifted)) <= np.minimum(1e-7 * abs(shifted), 0.01)).all(2)
    units: Floats = (fits / _SHIFTS[:, None]).max(0)
    return units


def equal_to(values: Floats, value: float) -> Floats:
    """Return 1 where a value equals `value`, 0 where it differs, and NaN where it is NaN."""
    return np.where(values == values, values == value, np.nan)
