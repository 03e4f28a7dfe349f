"""Recognises Debezium's messages by their fields, and finds the row's schema in a change event's."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from gate.model import current
from gate.model.messages import Mask, as_mask
from registry.model.schema import Schema
from registry.model.types import Record

BEFORE, AFTER, SOURCE, OP = "before", "after", "source", "op"
# Snapshot read, create and update have a row. Delete and truncate have none.
ROW_OPS, OPS = ("r", "c", "u"), ("r", "c", "u", "d", "t")

# The fields of a transaction's marker, of a logical decoding message, and of a schema change event.
_NOTICES = ({"status", "id", "event_count"}, {OP, SOURCE, "message"}, {SOURCE, "ddl"})


def is_notice(names: Collection[str]) -> bool:
    """Tell whether a message with these fields is a heartbeat, or another that changes no row."""
    return set(names) == {"ts_ms"} or any(each.issubset(names) for each in _NOTICES)


def are_records(rows: pa.Table, envelope: str | None) -> Mask:
    """Mark the rows of a landing table that have values: no tombstone, delete, truncate or heartbeat."""
    if envelope and current.OP.name in rows.column_names:
        return as_mask(pc.is_in(rows[current.OP.name], pa.array(ROW_OPS)))
    return ~as_mask(rows["_tombstone"])


def field_names(schema: Schema) -> list[str]:
    return [each.name for each in schema.root.type.fields] if isinstance(schema.root.type, Record) else []


def row_schema(schema: Schema) -> Schema | None:
    """Return the schema of a change event's row, or None if this is no change event's schema."""
    if not isinstance(schema.root.type, Record):
        return None
    fields = {each.name: each for each in schema.root.type.fields}
    if not {AFTER, SOURCE, OP} <= fields.keys() or not isinstance(fields[AFTER].type, Record):
        return None
    return replace(schema, root=replace(fields[AFTER], name="", required=True, nullable=False, default=None))
