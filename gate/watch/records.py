"""Picks the rows of a batch that the watch looks at."""

from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa

from gate.current.changes import says_deleted
from gate.decide.state import StreamState
from gate.model.envelope import are_records


class WatchedRows(NamedTuple):
    """A batch's record count and its columns by name. Looking columns up in an Arrow table is slower."""

    records: int
    columns: Mapping[str, pa.ChunkedArray]


def watched_rows(rows: pa.Table, state: StreamState) -> WatchedRows:
    """Drop deletes, which have no values or only a part of them."""
    is_record, current = are_records(rows, state.rules.envelope), state.rules.current
    flag = state.shape.by_path.get(current.deleted) if current and current.deleted else None
    if flag and flag.name in rows.column_names:
        is_record = is_record & ~says_deleted(rows[flag.name])
    rows = rows if is_record.all() else rows.filter(is_record)
    return WatchedRows(len(rows), dict(zip(rows.column_names, rows.columns, strict=True)))
