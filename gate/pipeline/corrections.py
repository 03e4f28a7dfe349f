"""Applies a stream's declared conversions to a batch's rows, as they land and in a rebuild."""

import numpy as np
import pyarrow as pa

from gate.decide.rejection import UNSTORABLE
from gate.model.messages import Rows, contiguous, numbers
from gate.pipeline.batch_state import BatchState
from gate.transform.corrections import column_of, converted
from registry.model.types import describe


def corrected(
    rows: pa.Table, landed: Rows, messages: pa.Table, batch: BatchState
) -> tuple[pa.Table | None, Rows]:
    """Return the converted rows and their messages' indexes. A row that does not convert is a dead letter.

    Where two declarations cover one value, only the first converts it.
    """
    schema_ids = rows["_schema_id"].fill_null(-1).to_numpy()
    partitions, offsets, serials = (
        numbers(messages, name)[landed] for name in ("partition", "offset", "serial")
    )
    done = {each.path: np.zeros(len(landed), bool) for each in batch.state.corrections}
    for each in batch.state.corrections:
        column = column_of(each.path, batch.state.shape, or_text=each.in_text)
        covered = np.flatnonzero(each.covers(partitions, offsets, schema_ids, serials) & ~done[each.path])
        if column is None or column.name not in rows.column_names or not len(covered):
            continue
        done[each.path][covered] = True
        old = contiguous(rows[column.name])
        new, refused = converted(old.take(covered), column, each)
        places = np.arange(len(old))
        places[covered] = len(old) + np.arange(len(covered))
        values = pa.concat_arrays([old, new]).take(places)
        rows = rows.set_column(rows.column_names.index(column.name), column.name, values)
        wanted = "time" if each.in_text else describe(column.type)
        reason = f"`{each.path}`, converted as answer {each.id} declares, is no {wanted}"
        batch.rows.dead_letter(UNSTORABLE, landed, dict.fromkeys(covered[refused].tolist(), reason))
    if len(kept := batch.rows.remaining(landed)) == len(landed):
        return rows, landed
    return rows.filter(np.isin(landed, kept)) if len(kept) else None, kept
