"""Chooses the old rows of a landing table that must stay, since its current table follows from them."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.current.changes import DELETES, EVERY_KEY, FOLLOWS, OLD_ROW_KEY, changes
from gate.current.placeholders import placeholders
from gate.current.stored import among, row_keys
from gate.current.tombstones import with_tombstones_placed
from gate.model.current import POSITION, ROW_KEY, CurrentTable
from gate.model.messages import Mask, as_mask
from gate.model.places import PLACES, is_older

# For each change, the indexes of the fields that have a placeholder, as text.
_LACKS = "Lacks"


def needed_places(
    parts: Iterable[pa.Table], current: CurrentTable, before: int, *, keep_deletes: bool
) -> pa.Table:
    """Return the places of the rows that the current table follows from, among all of a landing table's.

    Those are each key's newest change, and what fills its placeholders. A deleted key needs no row once all
    of its rows are from `before` that time, unless an older change may still come: then `keep_deletes`.
    """
    if not (found := [_summary(each, current) for each in parts]):
        return PLACES.empty_table()
    history = pa.concat_tables(found)
    history = history.set_column(
        history.column_names.index(POSITION.name), POSITION.name, with_tombstones_placed(history)
    )
    is_young = ~is_older(history, before) & as_mask(history["_offset"].is_valid())
    young_keys = row_keys(history).filter(is_young)
    truncated = pc.max(history[POSITION.name].filter(pc.equal(history[ROW_KEY.name], EVERY_KEY))).as_py()
    history = history.filter(as_mask(pc.greater_equal(history[POSITION.name], truncated or b"")))
    history = history.sort_by([(ROW_KEY.name, "ascending"), (POSITION.name, "ascending")])
    keys = row_keys(history)
    codes, deletes = keys.dictionary_encode().indices.to_numpy(), as_mask(history[DELETES])
    lacks = as_mask(pc.not_equal(history[_LACKS], "")) & ~deletes
    is_last = np.diff(codes, append=-1) != 0
    is_gone = among(keys, keys.filter(is_last & deletes)) & ~among(keys, young_keys) & (not keep_deletes)
    is_gone &= ~among(keys, pa.array([EVERY_KEY]))
    needed = _since_whole_row(codes, ~lacks & ~deletes) & _last_of_its_sort(history) & ~is_gone
    # An update of a named key is its old key's delete too, and a new key may take values from an old one.
    moves = as_mask(history[OLD_ROW_KEY].is_valid())
    needed |= moves & (
        among(history[OLD_ROW_KEY], keys.filter(needed))
        | among(history[OLD_ROW_KEY], young_keys)
        | ~is_gone & lacks
    )
    sources = keys[:0]
    while len(more := history[OLD_ROW_KEY].filter(needed & moves & lacks).unique()) > len(sources):
        needed |= among(keys, sources := more)
    return history.filter(needed & as_mask(history["_offset"].is_valid())).select(PLACES.names)


def _summary(rows: pa.Table, current: CurrentTable) -> pa.Table:
    found = changes(rows, current)
    lacks = pa.repeat("", len(found))
    for field, marked in placeholders(found, current).items():
        lacks = pc.binary_join_element_wise(
            lacks, pc.if_else(marked, f"{current.fields.index(field)},", ""), ""
        )
    kept = [ROW_KEY.name, POSITION.name, DELETES, FOLLOWS, OLD_ROW_KEY, *PLACES.names]
    return found.select(kept).append_column(_LACKS, lacks)


def _since_whole_row(codes: np.ndarray, is_whole: Mask) -> Mask:
    """Mark each key's changes from the last one that has all of its values, or else from its first."""
    last_whole = np.full(codes.max(initial=0) + 1, -1)
    np.maximum.at(last_whole, codes[is_whole], np.flatnonzero(is_whole))
    since: Mask = np.arange(len(codes)) >= last_whole[codes]
    return since


def _last_of_its_sort(history: pa.Table) -> Mask:
    """Mark the last of each key's changes that lack the same fields, and its last delete."""
    sorts = [ROW_KEY.name, _LACKS, DELETES]
    numbered = history.select(sorts).append_column("number", pa.array(np.arange(len(history))))
    found = np.zeros(len(history), bool)
    found[numbered.group_by(sorts).aggregate([("number", "max")])["number_max"].to_numpy()] = True
    return found
