"""Computes the statistics of a batch's columns, from a sample of its rows."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

import msgspec
import numpy as np
import pyarrow as pa

from registry.model.types import Value

SAMPLE_ROWS = 1024
LONGEST_CODE = 64
# Bin n has the absolute values nearest to 10 ** (n / BINS_PER_DECADE).
BINS_PER_DECADE = 10
_LAST_BIN = 300
# Spreads a sample evenly, with no fixed stride that could match producers which alternate.
_SPREAD = np.arange(SAMPLE_ROWS) + np.arange(SAMPLE_ROWS) * (5**0.5 - 1) / 2 % 1

Bins: TypeAlias = dict[int, int]


class ColumnStats(Value, frozen=True, array_like=True, gc=False):
    """The statistics of one column, from a sample of `rows` out of `records`.

    `bins`: a histogram of the magnitudes of its finite numbers other than zero.
    `rises`: the number of values that exceed the previous value, less the number that do not.
    `codes`: its distinct values, cut off just above the most that a set of codes may have.
    """

    records: int = 0
    rows: int = 0
    nulls: int = 0
    bins: Bins = msgspec.field(default_factory=dict)
    rises: int = 0
    codes: tuple[str, ...] = ()

    def plus(self, other: "ColumnStats", most_codes: int) -> "ColumnStats":
        return ColumnStats(
            self.records + other.records,
            self.rows + other.rows,
            self.nulls + other.nulls,
            added(self.bins, other.bins),
            self.rises + other.rises,
            tuple(dict.fromkeys(self.codes + other.codes))[: most_codes + 1] if other.codes else self.codes,
        )


def added(first: Bins, second: Bins) -> Bins:
    return first | {bin_: count + first.get(bin_, 0) for bin_, count in second.items()}


def collect_stats(
    rows: pa.Table,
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
    sample = rows
    if len(rows) > SAMPLE_ROWS:
        sample = rows.take((_SPREAD * len(rows) / SAMPLE_ROWS).astype(np.int64))
    columns = dict(zip(sample.column_names, sample.columns, strict=True))
    binned = dict(_binned({name: columns[name] for name in numbers if name in columns}))
    records, size, stats = len(rows), len(sample), {}
    for name in names:
        column = columns.get(name)
        if column is None:
            stats[name] = ColumnStats(records, size, size)
        elif name in codes:
            found = _distinct(rows[name] if name in unsampled else column, codes[name])
            stats[name] = ColumnStats(records, size, column.null_count, codes=found)
        else:
            stats[name] = ColumnStats(records, size, column.null_count, *binned.get(name, ()))
    return stats


def _binned(columns: Mapping[str, pa.ChunkedArray]) -> Iterator[tuple[str, tuple[Bins, int]]]:
    """Yield each column's `bins` and `rises`. Columns of one type share NumPy calls, which are the cost."""
    by_type = defaultdict(list)
    for name, column in columns.items():
        by_type[column.type].append(name)
    for type_, names in by_type.items():
        joined = pa.concat_arrays([chunk for name in names for chunk in columns[name].chunks])
        joined = joined.view(pa.int64()) if pa.types.is_timestamp(type_) else joined
        values = joined.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False).reshape(len(names), -1)
        rises = (values[:, 1:] > values[:, :-1]).sum(1) - (values[:, 1:] <= values[:, :-1]).sum(1)
        with np.errstate(divide="ignore", invalid="ignore"):
            bin_numbers = np.rint(np.log10(np.abs(values)) * BINS_PER_DECADE)
        width = 2 * _LAST_BIN + 1
        cells = bin_numbers.clip(-_LAST_BIN, _LAST_BIN) + _LAST_BIN + np.arange(len(names))[:, None] * width
        counts = np.bincount(cells[np.isfinite(bin_numbers)].astype(np.int64))
        used = np.flatnonzero(counts)
        bins: list[Bins] = [{} for _ in names]
        for cell, count in zip(used.tolist(), counts[used].tolist(), strict=True):
            bins[cell // width][cell % width - _LAST_BIN] = count
        yield from zip(names, zip(bins, rises.tolist(), strict=True), strict=True)


def _distinct(column: pa.ChunkedArray, most: int) -> tuple[str, ...]:
    """Return the distinct values as text. A long value is cut one letter above the longest code."""
    values = (column if len(column) <= most else column.unique()[: most + 2]).to_pylist()
    return tuple(dict.fromkeys(str(each)[: LONGEST_CODE + 1] for each in values if each is not None))
