"""Places: the partition, offset and timestamp by which a row and its message are known to be the same.

An offset alone would not do, since a topic that was made anew uses it again.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from gate.model.arrow import arrow_schema
from gate.model.messages import Mask, Rows, numbers
from gate.model.shape import GATE_COLUMNS

PLACES = arrow_schema(GATE_COLUMNS[:3])
# A producer can put any number in a timestamp. One outside 1970 to 9999 is null in the table.
LAST_MILLISECOND = 253_402_300_799_999
NO_TIME = -1


def milliseconds(table: pa.Table) -> Rows:
    """Return the Unix time of each row or message, or `NO_TIME` where the table has null."""
    is_row = "_timestamp" in table.column_names
    counts = table["_timestamp" if is_row else "timestamp"].cast(pa.int64()).fill_null(NO_TIME).to_numpy()
    found = counts // 1000 if is_row else counts
    return np.where((found < 0) | (found > LAST_MILLISECOND), NO_TIME, found)


def places_of(messages: pa.Table) -> pa.Table:
    """Return the places that the rows of some messages have."""
    times = milliseconds(messages)
    timestamps = pa.array(times * 1000, PLACES.field("_timestamp").type, mask=times == NO_TIME)
    return pa.table([messages["partition"], messages["offset"], timestamps], schema=PLACES)


def is_older(table: pa.Table, before: int) -> Mask:
    """Mark the rows or messages whose timestamp is before a Unix time in milliseconds."""
    times = milliseconds(table)
    return np.asarray((times < before) & (times != NO_TIME), bool)


class PlaceSet:
    """The places of some rows or messages, in 16 bytes each."""

    def __init__(self, tables: Iterable[pa.Table] = ()) -> None:
        self._added: defaultdict[int, list[tuple[Rows, Rows]]] = defaultdict(list)
        self._sorted: dict[int, tuple[Rows, Rows]] = {}
        for each in tables:
            self.add(each)

    def add(self, table: pa.Table) -> None:
        partitions, offsets, times = _places(table)
        for partition in np.unique(partitions).tolist():
            self._added[partition].append((offsets[own := partitions == partition], times[own]))

    def has(self, table: pa.Table) -> Mask:
        """Mark the rows or messages whose places are in the set."""
        self._sort()
        partitions, offsets, times = _places(table)
        found = np.zeros(len(table), bool)
        for partition in self._sorted.keys() & np.unique(partitions).tolist():
            known_offsets, known_times = self._sorted[partition]
            rows = np.flatnonzero(partitions == partition)
            at = np.searchsorted(known_offsets, offsets[rows])
            while len(rows := rows[(is_in := at < len(known_offsets))]):
                same = known_offsets[(at := at[is_in])] == offsets[rows]
                found[rows[same & (known_times[at] == times[rows])]] = True
                rows, at = rows[same], at[same] + 1
        return found

    def _sort(self) -> None:
        while self._added:
            partition, parts = self._added.popitem()
            parts += [self._sorted[partition]] if partition in self._sorted else []
            offsets, times = map(np.concatenate, zip(*parts, strict=True))
            order = np.argsort(offsets, kind="stable")
            self._sorted[partition] = offsets[order], times[order]


def _places(table: pa.Table) -> tuple[Rows, Rows, Rows]:
    prefix = "_" * ("_partition" in table.column_names)
    return numbers(table, f"{prefix}partition"), numbers(table, f"{prefix}offset"), milliseconds(table)
