"""Merges changes into the newest row and the newest delete of each key, whatever order they are in."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.current import positions
from gate.current.changes import DELETES, EVERY_KEY, OLD_ROW_KEY
from gate.current.placeholders import placeholders
from gate.current.tombstones import with_tombstones_placed
from gate.model.current import FILLED, POSITION, ROW_KEY, CurrentTable
from gate.model.messages import Mask, Rows, as_mask, contiguous


class Merged(NamedTuple):
    """The `rows` of the keys that live, the index of each row's change, and each key's newest delete.

    `truncated` is the position of the newest truncate. Nothing before it counts.
    """

    rows: pa.Table
    row_changes: Rows
    deletes: pa.Table
    truncated: bytes | None


def merge(changes: pa.Table, current: CurrentTable) -> Merged:
    """Merge the changes. Of two with one position, the later in the table counts."""
    placed = with_tombstones_placed(changes)
    changes = changes.set_column(changes.column_names.index(POSITION.name), POSITION.name, placed)
    truncated = pc.max(placed.filter(as_mask(pc.equal(changes[ROW_KEY.name], EVERY_KEY)))).as_py()
    history = _History(changes, np.flatnonzero(as_mask(pc.greater_equal(placed, truncated or b""))), current)
    newest = history.last_of_each_key(np.arange(len(history.order)))
    live = newest[~history.deletes[newest]]
    deletes = history.last_of_each_key(np.flatnonzero(history.deletes))
    return Merged(history.rows(live), history.order[live], changes.take(history.order[deletes]), truncated)


@dataclass
class _History:
    """The changes at the indexes `counted`. Its methods take and return indexes into their sorted `order`."""

    changes: pa.Table
    counted: Rows
    current: CurrentTable

    def __post_init__(self) -> None:
        keys = contiguous(self.changes[ROW_KEY.name]).take(self.counted).dictionary_encode()
        both = pa.table({"key": keys.indices, "position": self.changes[POSITION.name].take(self.counted)})
        order = pc.sort_indices(both, [("key", "ascending"), ("position", "ascending")]).to_numpy()
        self.order: Rows = self.counted[order]
        self.deletes = as_mask(self.changes[DELETES])[self.order]
        self._keys, self._codes = keys.dictionary, keys.indices.to_numpy()[order]

    def last_of_each_key(self, some: Rows) -> Rows:
        last: Rows = some[np.diff(self._codes[some], append=-1) != 0]
        return last

    def rows(self, some: Rows) -> pa.Table:
        """Return these changes as rows of the current table, with a real value for each placeholder."""
        names = [each.name for each in self.current.columns if each != FILLED]
        columns = dict(zip(names, self.changes.select(names).take(self.order[some]).columns, strict=True))
        filled = np.zeros(len(some), bool)
        for field, marked in placeholders(self.changes, self.current).items():
            if (lacks := marked[self.order])[some].any():
                filled |= lacks[some]
                sources = self._sources(some, lacks)
                picks = pa.array(self.order[sources], mask=lacks[sources] | self.deletes[sources])
                columns |= {each.name: self.changes[each.name].take(picks) for each in field}
        return pa.table(columns | {FILLED.name: filled})

    def _sources(self, some: Rows, lacks: Mask) -> Rows:
        """For each of these, find the last change with a real value, going back through old keys.

        If there is none, return a delete, or a change that `lacks` the value too.
        """
        stops = ~lacks | self._is_moved | (np.diff(self._codes, prepend=-1) != 0)
        last_stop = np.maximum.accumulate(np.where(stops, np.arange(len(stops)), 0))
        sources: Rows = last_stop[some]
        for index in np.flatnonzero((lacks & self._is_moved)[sources]):
            at, seen = sources[index], set()
            while lacks[at] and at not in seen and (before := self._before_move(at)) is not None:
                seen.add(at)
                at = last_stop[before]
            sources[index] = at
        return sources

    def _before_move(self, at: int) -> int | None:
        """Return the last change that a row had under its old key, if this change gives it a new one."""
        code = self._old_codes[at]
        of_old_key = range(*np.searchsorted(self._codes, [code, code + 1]))
        earlier = (each for each in reversed(of_old_key) if self._moments[each] <= self._moments[at])
        return next((each for each in earlier if not self.deletes[each]), None)

    @cached_property
    def _is_moved(self) -> Mask:
        return as_mask(self.changes[OLD_ROW_KEY].is_valid())[self.order]

    @cached_property
    def _old_codes(self) -> np.ndarray:
        codes: np.ndarray = pc.index_in(self.changes[OLD_ROW_KEY], self._keys).fill_null(-1).to_numpy()
        return codes[self.order]

    @cached_property
    def _moments(self) -> np.ndarray:
        """What orders the changes of different keys. Offsets do not, as they may be in two partitions."""
        if self.current.definition.is_by_offset:
            moments = self.changes["_timestamp"].cast(pa.int64()).fill_null(0)
        else:
            moments = positions.order_of(contiguous(self.changes[POSITION.name]))
        found: np.ndarray = moments.take(self.order).to_numpy(zero_copy_only=False)
        return found
