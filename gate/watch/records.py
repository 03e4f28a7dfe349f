"""Picks the rows of a batch that the watch looks at."""

from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa

from gate.current.changes import says_deleted
from gate.decide.state import StreamState
from gate.model.envelope import are_records


class Rows(NamedTuple):
    """So many `records`, as their `columns` by name. An Arrow table makes these anew whenever it is asked."""

    records: int
    columns: Mapping[str, pa.ChunkedArray]


def watched_rows(rows: pa.Table, state: StreamState) -> Rows:
    """Drop deletes, which have no values or only a part of them."""
    is_record, current = are_records(rows, state.rules.envelope), state.rules.current
    flag = state.shape.by_path.get(current.deleted) if current and current.deleted else None
    if flag and flag.name in rows.column_names:
        is_record = is_record & ~says_deleted(rows[flag.name])
    rows = rows if is_record.all() else rows.filter(is_record)
    return Rows(len(rows), dict(zip(rows.column_names, rows.columns, strict=True)))
