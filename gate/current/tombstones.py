"""Places the deletes that have no order of their own, such as tombstones, among their keys' changes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.current import positions
from gate.current.changes import DELETES, FOLLOWS
from gate.model.current import POSITION, ROW_KEY
from gate.model.messages import as_mask, contiguous


def with_tombstones_placed(changes: pa.Table) -> pa.Array:
    """Return the changes' positions, with each tombstone after all earlier messages of its key.

    One that comes right after a delete says nothing new, and its position is null.
    """
    found, follows = contiguous(changes[POSITION.name]), as_mask(changes[FOLLOWS])
    if not follows.any():
        return found
    keys = contiguous(changes[ROW_KEY.name])
    rows = np.flatnonzero(as_mask(pc.is_in(keys, keys.filter(follows))))
    some = found.take(rows)
    # Offsets compare only within a partition.
    logs = positions.joined(keys.take(rows), positions.partition_of(some)).dictionary_encode().indices
    by_offset = pa.table({"log": logs, "place": positions.place_of(some)})
    order = pc.sort_indices(by_offset, [("log", "ascending"), ("place", "ascending")]).to_numpy()
    rows, logs, some = rows[order], logs.to_numpy()[order].astype(np.int64), some.take(order)

    is_delete = as_mask(changes[DELETES])[rows] & ~follows[rows]
    is_idle = np.append(False, is_delete[:-1] & (logs[1:] == logs[:-1])) & follows[rows]
    # Later logs get greater ranks, so that one running maximum serves them all.
    ranks = logs * (len(rows) + 1) + pc.rank(some).to_numpy().astype(np.int64)
    newest = np.maximum.accumulate(np.where(ranks == np.maximum.accumulate(ranks), np.arange(len(rows)), 0))
    placed = positions.joined(positions.order_of(some.take(newest)), positions.place_of(some))

    picks = np.arange(len(found))
    picks[rows[follows[rows]]] = len(found) + np.flatnonzero(follows[rows])
    return pa.concat_arrays([found, pc.if_else(is_idle, None, placed)]).take(picks)
