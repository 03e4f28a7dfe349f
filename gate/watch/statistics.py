"""Computes the statistics of a batch's columns, from a sample of its rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import repeat
from typing import TypeAlias

import msgspec
import numpy as np
import pyarrow as pa

from gate.watch.arrays import PARTS, Array, Floats, counts, float_keys, log_table, matrix_of, spread
from gate.watch.records import WatchedRows
from registry.model.types import Value

SAMPLE_ROWS = 1024
LONGEST_CODE = 64
# Bin n has the absolute values nearest to 10 ** (n / BINS_PER_DECADE).
BINS_PER_DECADE = 10
_LAST_BIN = 300

Bins: TypeAlias = dict[int, int]


class ColumnStats(Value, frozen=True, array_like=True, gc=False):
    """The statistics of one column, from a sample of `rows` out of `records`.

    `bins`: a histogram of the magnitudes of its finite numbers other than zero.
    `rises`: the number of values that exceed the previous value, less the number that do not.
    `codes`: its distinct values, cut off just above the most that a set of codes may have.
    `counts`: how often each of those came. Release 0.1.0 did not store that.
    """

    records: int = 0
    rows: int = 0
    nulls: int = 0
    bins: Bins = msgspec.field(default_factory=dict)
    rises: int = 0
    codes: tuple[str, ...] = ()
    counts: tuple[int, ...] = ()

    @property
    def by_code(self) -> dict[str, int]:
        return dict(zip(self.codes, self.counts or repeat(1), strict=False))

    def plus(self, other: "ColumnStats", most_codes: int) -> "ColumnStats":
        codes = self.by_code if self.codes else {}
        for code, count in other.by_code.items() if other.codes else ():
            if code in codes or len(codes) <= most_codes:
                codes[code] = codes.get(code, 0) + count
        return ColumnStats(
            self.records + other.records,
            self.rows + other.rows,
            self.nulls + other.nulls,
            added(self.bins, other.bins),
            self.rises + other.rises,
            tuple(codes),
            tuple(codes.values()),
        )


def added(first: Bins, second: Bins) -> Bins:
    return first | {bin_: count + first.get(bin_, 0) for bin_, count in second.items()}


def collect_stats(
    rows: WatchedRows,
    names: Sequence[str],
    *,
    numbers: Sequence[str],
    codes: Mapping[str, int],
    unsampled: frozenset[str] = frozenset(),
) -> dict[str, ColumnStats]:
    """Return the statistics of each named column. A column that the rows lack counts as all null.

    `codes` has the most distinct values to keep for a column. For `unsampled` columns, they come from all
    rows.
    """
    (records, columns), chosen = rows, spread(rows.records, SAMPLE_ROWS)
    binned = dict(_binned({name: columns[name] for name in numbers if name in columns}, chosen))
    size, stats = len(chosen), {}
    for name in names:
        column = columns.get(name)
        nulls = size if column is None else round(column.null_count * size / records)
        if column is not None and name in codes:
            # Counting a few thousand values is quicker than picking some of them.
            is_whole = name in unsampled or records <= 2 * SAMPLE_ROWS
            found = _distinct(column if is_whole else column.take(chosen), codes[name])
            stats[name] = ColumnStats(records, size, nulls, codes=tuple(found), counts=tuple(found.values()))
        else:
            stats[name] = ColumnStats(records, size, nulls, *binned.get(name, ()))
    return stats


def item_stats(items: Mapping[str, Floats], records: int) -> dict[str, ColumnStats]:
    """Return the statistics of numbers from inside lists. NaN stands for no item, which is not a null."""
    if not items:
        return {}
    chosen = spread(len(next(iter(items.values()))), 4 * SAMPLE_ROWS)
    binned = _binned({path: pa.chunked_array([values]) for path, values in items.items()}, chosen)
    return {path: ColumnStats(records, len(chosen), 0, *found) for path, found in binned}


def _binned(columns: Mapping[str, pa.ChunkedArray], chosen: Array) -> Iterator[tuple[str, tuple[Bins, int]]]:
    """Yield each column's `bins` and `rises`. All columns share NumPy calls, which are the cost."""
    if not columns:
        return
    values, names = matrix_of(list(columns.values()), chosen), list(columns)
    rises = counts(values[:, 1:] > values[:, :-1]) - counts(values[:, 1:] <= values[:, :-1])
    width = 2 * _LAST_BIN + 2
    cells = _cells().take(float_keys(values))
    cells += np.arange(len(names))[:, None] * width
    sizes = np.bincount(cells.ravel(), minlength=len(names) * width).reshape(-1, width)[:, :-1]
    rows, used = np.nonzero(sizes)
    found, numbers = sizes[rows, used].tolist(), (used - _LAST_BIN).tolist()
    ends = np.searchsorted(rows, np.arange(len(names) + 1)).tolist()
    for name, start, end, rise in zip(names, ends, ends[1:], rises.tolist(), strict=False):
        yield name, (dict(zip(numbers[start:end], found[start:end], strict=True)), rise)


@cache
def _cells() -> Array:
    """Return each float key's bin, counted from the lowest. Zero, infinity and NaN come after the highest."""
    bins = np.rint(log_table() / PARTS / math.log(10) * BINS_PER_DECADE).clip(-_LAST_BIN, _LAST_BIN)
    return np.where(bins == bins, bins + _LAST_BIN, 2 * _LAST_BIN + 1).astype(np.int64)


def _distinct(column: pa.ChunkedArray, most: int) -> dict[str, int]:
    """Count the distinct values as text. A long value is cut one letter above the longest code."""
    if len(column) <= most:
        values, sizes = column.to_pylist(), [1] * len(column)
    else:
        values, sizes = (each.to_pylist() for each in column.value_counts()[: most + 2].flatten())
    found: dict[str, int] = {}
    for value, count in zip(values, sizes, strict=True):
        if value is not None:
            code = str(value)[: LONGEST_CODE + 1]
            found[code] = found.get(code, 0) + count
    return found
