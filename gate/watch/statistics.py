"""Counts what the watch needs to know of a batch's columns, from a sample of its rows."""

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
# Spreads a sample evenly, without falling in step with producers that take turns.
_SPREAD = np.arange(SAMPLE_ROWS) + np.arange(SAMPLE_ROWS) * (5**0.5 - 1) / 2 % 1

Bins: TypeAlias = dict[int, int]


class ColumnStats(Value, frozen=True, array_like=True, gc=False):
    """Of one column's `records`, `rows` were sampled.

    `bins`: how many of its finite numbers other than zero have each magnitude.
    `rises`: how many are greater than the one before, less how many are not.
    `codes`: its distinct values, or one more of them than a set of codes may have.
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


def tally(
    rows: pa.Table,
    names: Sequence[str],
    *,
    numbers: Sequence[str],
    codes: Mapping[str, int],
    whole: frozenset[str] = frozenset(),
) -> dict[str, ColumnStats]:
    """By column name. A column that the rows lack is all null.

    `codes` has the most distinct values that are worth knowing. Those in `whole` come from all the rows.
    """
    sample = rows
    if len(rows) > SAMPLE_ROWS:
        sample = rows.take((_SPREAD * len(rows) / SAMPLE_ROWS).astype(np.int64))
    columns = dict(zip(sample.column_names, sample.columns, strict=True))
    binned = dict(_binned({name: columns[name] for name in numbers if name in columns}))
    records, size, tallies = len(rows), len(sample), {}
    for name in names:
        column = columns.get(name)
        if column is None:
            tallies[name] = ColumnStats(records, size, size)
        elif name in codes:
            found = _distinct(rows[name] if name in whole else column, codes[name])
            tallies[name] = ColumnStats(records, size, column.null_count, codes=found)
        else:
            tallies[name] = ColumnStats(records, size, column.null_count, *binned.get(name, ()))
    return tallies


def _binned(columns: Mapping[str, pa.ChunkedArray]) -> Iterator[tuple[str, tuple[Bins, int]]]:
    """All columns of a type are done as one, since a wide table's cost is in the number of calls."""
    by_type = defaultdict(list)
    for name, column in columns.items():
        by_type[column.type].append(name)
    for type_, names in by_type.items():
        joined = pa.concat_arrays([chunk for name in names for chunk in columns[name].chunks])
        joined = joined.view(pa.int64()) if pa.types.is_timestamp(type_) else joined
        values = joined.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False).reshape(len(names), -1)
        rises = (values[:, 1:] > values[:, :-1]).sum(1) - (values[:, 1:] <= values[:, :-1]).sum(1)
        with np.errstate(divide="ignore", invalid="ignore"):
            places = np.rint(np.log10(np.abs(values)) * BINS_PER_DECADE)
        width = 2 * _LAST_BIN + 1
        cells = places.clip(-_LAST_BIN, _LAST_BIN) + _LAST_BIN + np.arange(len(names))[:, None] * width
        counts = np.bincount(cells[np.isfinite(places)].astype(np.int64))
        used = np.flatnonzero(counts)
        bins: list[Bins] = [{} for _ in names]
        for cell, count in zip(used.tolist(), counts[used].tolist(), strict=True):
            bins[cell // width][cell % width - _LAST_BIN] = count
        yield from zip(names, zip(bins, rises.tolist(), strict=True), strict=True)


def _distinct(column: pa.ChunkedArray, most: int) -> tuple[str, ...]:
    """One letter more than a code may have shows that a value is longer."""
    values = (column if len(column) <= most else column.unique()[: most + 2]).to_pylist()
    return tuple(dict.fromkeys(str(each)[: LONGEST_CODE + 1] for each in values if each is not None))
