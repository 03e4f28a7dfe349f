"""Brings a current table up to date with new rows of its landing table."""

import numpy as np
import pyarrow as pa

from gate.current.changes import EVERY_KEY, OLD_ROW_KEY, changes
from gate.current.history import doubtful_keys, read_history, without
from gate.current.merge import Merged, merge
from gate.current.placeholders import placeholders
from gate.current.stored import Stored, Tables, among, as_stored_deletes, concat, read_stored, row_keys
from gate.model.current import OLD_KEY, POSITION, ROW_KEY, CurrentTable
from gate.model.messages import as_mask, contiguous


def update(tables: Tables, current: CurrentTable, landed: pa.Table) -> None:
    """Apply rows that the landing table has already. Applying a row a second time changes nothing."""
    if not len(landed) or not len(new := changes(landed, current)):
        return
    lacking = _with_placeholders(new, current)
    stored = read_stored(tables, current, row_keys(new).unique(), row_keys(lacking).unique())
    merged, moved = merge(concat(new, stored.rows, stored.deletes), current), _moved(lacking)
    if len(doubtful := doubtful_keys(new, moved, stored, merged, current.definition)):
        past = read_history(tables, current, new, doubtful)
        new = concat(without(new, past), past)
        lacking = _with_placeholders(new, current)
        moved = _moved(lacking)
        keys = pa.concat_arrays([row_keys(new), contiguous(moved[OLD_ROW_KEY])]).unique()
        stored = read_stored(tables, current, keys, row_keys(concat(lacking, past)).unique())
        # A stored row gives way to its own change, whose placeholders are then filled anew.
        merged = merge(concat(new, without(stored.rows, past), without(stored.deletes, past)), current)
    _write_deletes(tables, current, stored, merged, moved)
    _write_rows(tables, current, stored, merged, new)


def _with_placeholders(new: pa.Table, current: CurrentTable) -> pa.Table:
    masks = list(placeholders(new, current).values())
    return new.select([ROW_KEY.name, OLD_ROW_KEY, OLD_KEY.name]).filter(
        np.logical_or.reduce([np.zeros(len(new), bool), *masks])
    )


def _moved(some: pa.Table) -> pa.Table:
    return some.filter(as_mask(some[OLD_ROW_KEY].is_valid()))


def _write_deletes(
    tables: Tables, current: CurrentTable, stored: Stored, merged: Merged, moved: pa.Table
) -> None:
    """Store each newer delete, and mark the old keys of the `moved` changes."""
    deletes = merged.deletes.filter(
        ~among(merged.deletes[POSITION.name], contiguous(stored.deletes[POSITION.name]))
    )
    replaced = row_keys(stored.deletes).filter(among(row_keys(stored.deletes), row_keys(deletes)))
    old_keys = moved.filter(~among(moved[OLD_ROW_KEY], row_keys(stored.old_keys)))
    marks = concat(
        stored.old_keys.filter(among(row_keys(stored.old_keys), replaced)),
        pa.table({ROW_KEY.name: old_keys[OLD_ROW_KEY], OLD_KEY.name: old_keys[OLD_KEY.name]}),
    )
    tables.replace(current.definition.deletes, replaced, as_stored_deletes(concat(deletes, marks)))


def _write_rows(tables: Tables, current: CurrentTable, stored: Stored, merged: Merged, new: pa.Table) -> None:
    """Replace the stored rows that have lost. In the merge they came after the `new` changes."""
    is_new = merged.row_changes < len(new)
    old, kept = row_keys(stored.rows), row_keys(merged.rows).filter(~is_new)
    before = merged.truncated if among(row_keys(new), pa.array([EVERY_KEY])).any() else None
    rows = merged.rows if is_new.all() else merged.rows.filter(is_new)
    tables.replace(current.definition.name, old.filter(~among(old, kept)), rows, before)
