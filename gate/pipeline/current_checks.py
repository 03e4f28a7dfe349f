"""Keeps out of the landing table the rows that its current table could not place."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from gate.current.changes import is_keyed, unusable
from gate.decide.current import current_table
from gate.decide.keys import TEXT, key_rejection
from gate.decide.rejection import RecordFault
from gate.model.messages import Mask, Rows, as_mask
from gate.pipeline.batch_state import BatchState
from gate.pipeline.key_schemas import KeyedRows

_UNPLACED = RecordFault.UNPLACED.rejection()


def check_changes(
    rows: pa.Table, landed: Rows, keyed: list[KeyedRows], batch: BatchState
) -> tuple[pa.Table | None, Rows]:
    """Return the rows that have a usable key and position, and their messages' indexes. Reject the others."""
    current = current_table(batch.state)
    if current is None or batch.context.lands_as_before:
        return rows, landed
    batch.rows.dead_letter(_UNPLACED, landed, unusable(rows, current))
    if not current.definition.key:
        _hold_other_keys(rows, landed, is_keyed(rows, current.definition), keyed, batch)
    if len(kept := batch.rows.remaining(landed)) == len(landed):
        return rows, landed
    return rows.filter(np.isin(landed, kept)) if len(kept) else None, kept


def _hold_other_keys(
    rows: pa.Table, landed: Rows, has_key: Mask, keyed: list[KeyedRows], batch: BatchState
) -> None:
    counted, unread = (
        landed[has_key],
        landed[as_mask(pc.starts_with(rows["_key"], "0x"))],
    )
    groups = [(each.schema, batch.rows.remaining(each.rows[np.isin(each.rows, counted)])) for each in keyed]
    # The commonest schema of the first batch becomes the stream's, so that one bad key does not.
    for schema, some in sorted(groups, key=lambda group: -len(group[1])):
        if len(some) and batch.state.key is None:
            batch.state = replace(batch.state, key=schema)
        if rejection := key_rejection(schema, batch.state):
            broken = np.flatnonzero(np.isin(some, unread)).tolist() if schema == TEXT else []
            batch.rows.dead_letter(_UNPLACED, some, dict.fromkeys(broken, "its key does not decode"))
            batch.rows.hold(rejection, some)
