"""Picks the rows of a batch that the watch looks at."""

import pyarrow as pa

from gate.current.changes import says_deleted
from gate.decide.state import StreamState
from gate.model.envelope import are_records


def watched_rows(rows: pa.Table, state: StreamState) -> pa.Table:
    """Drop deletes, which have no values or only a part of them."""
    is_record, current = are_records(rows, state.rules.envelope), state.rules.current
    flag = state.shape.by_path.get(current.deleted) if current and current.deleted else None
    if flag and flag.name in rows.column_names:
        is_record = is_record & ~says_deleted(rows[flag.name])
    return rows if is_record.all() else rows.filter(is_record)
