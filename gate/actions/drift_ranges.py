"""Reads landed rows to find where a drift began, and to check the ends of a declaration's ranges."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from gate.config.streams import Stream
from gate.decide.change_point import Conversion, Floats, exact_start, usual_rows
from gate.decide.state import StreamState
from gate.decode.json.columns import slots
from gate.decode.json.parse import decode_exactly
from gate.model.correction import Correction, OffsetRange
from gate.model.messages import Rows
from gate.model.shape import Column
from gate.services import Services
from gate.sinks.sql.quoting import qualified, quote
from gate.transform.corrections import column_of
from registry import wording
from registry.model import paths
from registry.model.types import Json, Timestamp

# How many rows are read before a range, and at each of its ends.
_BEFORE, _WITHIN = 2_000, 50_000


def range_test(span: OffsetRange) -> str:
    """Return the SQL condition for a range's rows."""
    end = "" if span.last is None else f" AND _offset <= {span.last}"
    return f"_partition = {span.partition} AND _offset >= {span.first}{end}"


def exact_starts(
    services: Services, stream: Stream, path: str, factor: float, starts: Mapping[int, int]
) -> dict[int, int]:
    """Return the offset at which the values moved by `factor`, for each partition whose rows show it.

    A start in an earlier file adds that file, and those between.
    """
    state = services.snapshot(stream).state
    column = column_of(path, state.shape, or_text=False) if state else None
    if not state or not column or isinstance(column.type, Timestamp):
        return {}
    reader, found = _Reader(services, stream, column, path, state.corrections), dict[int, int]()
    for span in (OffsetRange(*each) for each in starts.items()):
        before, rows = reader.before(span), reader.read(range_test(span), _WITHIN)
        if (start := exact_start(before.values, rows.values, Conversion(1 / factor))) is not None:
            partition, offset, _ = (np.concatenate(each)[start] for each in zip(before, rows, strict=True))
            found |= dict.fromkeys(range(span.partition, partition), 0) | {int(partition): int(offset)}
    return dict(sorted(found.items()))


def usual_row_warnings(
    services: Services, stream: Stream, state: StreamState, column: Column, correction: Correction
) -> Iterator[str]:
    """Warn of the rows at either end of each range that seem to need no conversion."""
    reader = _Reader(services, stream, column, correction.path, (*state.corrections, correction))
    conversion = Conversion(float(Fraction(correction.factor)), float(Fraction(correction.added)))
    for span in correction.offsets:
        earlier, where = reader.before(span).values, range_test(span)
        ends = (reader.read(where, _WITHIN, backward=each) for each in (False, True))
        first, last = (each.offsets[usual_rows(earlier, each.values, conversion)] for each in ends)
        if len(first) and len(last) and first[-1] >= last[-1]:
            yield _warning(span, np.union1d(first, last), "throughout", "Check the offsets.")
            continue
        if len(first):
            yield _warning(span, first, "at the start of", f"Start at {first[-1] + 1} to leave them out.")
        if len(last):
            yield _warning(span, last, "at the end of", f"End at {last[-1] - 1} to leave them out.")


def _warning(span: OffsetRange, offsets: Rows, where: str, advice: str) -> str:
    return (
        f"The values of {wording.counted(len(offsets), 'row')} {where} {span} "
        f"(offsets {offsets.min()} to {offsets.max()}) look like those before that range, "
        f"so converting them would probably make them wrong. {advice}"
    )


class _Series(NamedTuple):
    """A column's number in some rows, and their places. A row that has no number has NaN."""

    partitions: Rows
    offsets: Rows
    values: Floats


@dataclass
class _Reader:
    services: Services
    stream: Stream
    column: Column
    path: str
    corrections: tuple[Correction, ...]

    def before(self, span: OffsetRange) -> _Series:
        """Read the last rows before a range that no declaration covers, also from earlier files."""
        where = f"_partition = {span.partition} AND _offset < {span.first}"
        if span.partition < 0:
            where = f"({where} OR _partition < 0 AND _partition > {span.partition})"
        covered = (span for each in self.corrections if each.path == self.path for span in each.offsets)
        where += "".join(f" AND NOT ({range_test(each)})" for each in covered)
        partitions, offsets, values = self.read(where, _BEFORE, backward=True)
        return _Series(partitions[::-1], offsets[::-1], values[::-1])

    def read(self, where: str, limit: int, *, backward: bool = False) -> _Series:
        name, table = quote("duckdb", self.column.name), qualified("duckdb", self.stream.table)
        order = "_partition, _offset DESC" if backward else "_offset"
        with self.services.sink.query(
            f"SELECT _partition, _offset, {name} FROM {table} WHERE {where} ORDER BY {order} LIMIT {limit}"
        ) as result:
            rows = result.read_all()
        values = np.array([*map(self._number, rows[2].to_pylist())], float)
        return _Series(rows[0].to_numpy(), rows[1].to_numpy(), values)

    def _number(self, value: Any) -> float:
        """Return a row's number, or the first one if it has several."""
        if value is not None and isinstance(self.column.type, Json):
            inside = paths.steps(self.path)[len(paths.steps(self.column.path)) :]
            value = [holder[key] for holder, key in slots(decode_exactly(value.encode()), inside)]
        for each in value if isinstance(value, list) else [value]:
            if type(each) in (int, float, Decimal):
                return float(Decimal(each))
        return math.nan
