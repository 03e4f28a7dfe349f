"""Finds the keys whose new row depends on more than their stored row, and reads all their changes."""

import pyarrow as pa
import pyarrow.compute as pc

from gate.current import positions
from gate.current.changes import FOLLOWS, OLD_ROW_KEY, changes
from gate.current.merge import Merged
from gate.current.stored import KEY, Stored, Tables, among, concat, read_stored, row_keys
from gate.model.current import FILLED, OLD_KEY, POSITION, CurrentTable, Definition
from gate.model.messages import as_mask, contiguous


def doubtful_keys(
    new: pa.Table, moved: pa.Table, stored: Stored, merged: Merged, definition: Definition
) -> pa.Array:
    """Return the keys that need their history. The `moved` changes take values from an old key."""
    # A late change may have a newer value than the one that filled a placeholder.
    filled = stored.rows.filter(stored.rows[FILLED.name])
    newest = filled[POSITION.name].take(pc.index_in(row_keys(new), row_keys(filled)))
    found = [row_keys(new).filter(as_mask(pc.less(new[POSITION.name], newest)))]
    found += [row_keys(moved), row_keys(stored.old_keys)]
    if definition.has_envelope or definition.deleted:
        # A tombstone that would delete a live row may belong to an old delete that was sent again.
        keys = row_keys(merged.deletes.filter(merged.deletes[FOLLOWS]))
        found.append(keys.filter(among(keys, row_keys(stored.rows)) & ~among(keys, row_keys(merged.rows))))
    return pa.concat_arrays(found).unique()


def read_history(tables: Tables, current: CurrentTable, new: pa.Table, keys: pa.Array) -> pa.Table:
    """Return all changes of these keys, and of every key that a key update links to one of them.

    The landing table has no row keys, so it is searched for each way in which those keys are spelled.
    """
    past, searched = new[:0], 0
    while True:
        known = concat(new, past, *read_stored(tables, current, keys, keys))
        known = known.filter(among(row_keys(known), keys) | among(known[OLD_ROW_KEY], keys))
        keys = _distinct(keys, row_keys(known), known[OLD_ROW_KEY])
        texts = _distinct(known[KEY.name], known[OLD_KEY.name])
        wanted = {KEY.name: texts, OLD_KEY.name: texts}
        wanted |= {each.name: _distinct(known[each.name]) for each in current.definition.key[:1] if each.type}
        if searched == (size := len(keys) + sum(map(len, wanted.values()))):
            return past.filter(among(row_keys(past), keys))
        past, searched = changes(tables.find(tables.landing, current.landing_columns, wanted), current), size


def without(some: pa.Table, others: pa.Table) -> pa.Table:
    """Return those of some changes whose messages are not among the others'."""

    def messages(table: pa.Table) -> pa.Array:
        return positions.joined(row_keys(table), positions.place_of(contiguous(table[POSITION.name])))

    return some.filter(~among(messages(some), messages(others)))


def _distinct(*values: pa.Array | pa.ChunkedArray) -> pa.Array:
    return pa.concat_arrays([each.unique() for each in values]).unique().drop_null()
