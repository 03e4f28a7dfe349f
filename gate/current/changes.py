"""Reads rows of the landing table as changes to the current table: each has a row key and a position."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.current import positions, row_keys
from gate.model.arrow import arrow_type
from gate.model.current import OLD_KEY, OP, POSITION, ROW_KEY, SOURCE, CurrentTable, Definition
from gate.model.envelope import OPS
from gate.model.messages import Mask, as_mask, contiguous, numbers
from gate.model.table import TableColumn
from registry.model.types import String
from registry.wording import listed

# The columns that only changes have. A table's columns are in lower case, so none has these names.
DELETES, OLD_ROW_KEY = "Deletes", "Old row key"
# Marks a delete that has no order of its own, such as a tombstone. It follows its key's earlier messages.
FOLLOWS = "Follows"
# The row key under which a truncate is remembered. No row has it.
EVERY_KEY = b"\0"
# The values of the `deleted` field that mean so: a flag, Debezium's `d`, or a time or number other than 0.
_SAYS_DELETED = r"(?i)^(true|t|yes|y|d|0*[1-9][\d.]*|0*[1-9]\d*-\d\d-\d\d.*)$"


def changes(rows: pa.Table, current: CurrentTable) -> pa.Table:
    """Return the rows that change the current table, with all of the landing table's columns."""
    rows, definition = _with_columns(rows, current.landing_columns), current.definition
    keys, order, deletes = _keys(rows, definition), _order(rows, definition), _deletes(rows, definition)
    follows = deletes & as_mask(order.is_null()) & ~_is_op(rows, "t")
    place = positions.places(numbers(rows, "_partition"), numbers(rows, "_offset"))
    position = positions.joined(pc.if_else(follows, positions.FIRST, order), place)
    added = {
        ROW_KEY.name: keys,
        POSITION.name: position,
        DELETES: deletes,
        FOLLOWS: follows,
        OLD_ROW_KEY: _row_keys(contiguous(rows[OLD_KEY.name]), definition),
    }
    found = pa.table(dict(zip(rows.column_names, rows.columns, strict=True)) | added)
    usable = as_mask(keys.is_valid()) & as_mask(position.is_valid()) & _is_change(rows, definition)
    if not usable.all():
        found = found.filter(usable)
    # An update of a named key is also a delete of the old one. Debezium sends that only for its own key.
    if len(moved := found.filter(_is_op(found, "u") & as_mask(found[OLD_ROW_KEY].is_valid()))):
        implied = {ROW_KEY.name: moved[OLD_ROW_KEY], DELETES: pa.repeat(True, len(moved))}
        kept = {name: moved[name] for name in (POSITION.name, FOLLOWS, "_timestamp")}
        found = pa.concat_tables([found, pa.table(implied | kept)], promote_options="default")
    return found


def unusable(rows: pa.Table, current: CurrentTable) -> dict[int, str]:
    """Return the reason for each row, by index, that should change the current table but cannot."""
    definition = current.definition
    rows = _with_columns(rows, current.gate_columns)
    is_change, may_follow = _is_change(rows, definition), _deletes(rows, definition) & ~_is_op(rows, "t")
    if definition.has_envelope and not definition.order_by:
        may_follow = as_mask(rows["_tombstone"])
    no_order = np.flatnonzero(is_change & as_mask(_order(rows, definition).is_null()) & ~may_follow)
    keys = _keys(rows, definition) if definition.key else rows["_key"]
    no_key = np.flatnonzero(is_keyed(rows, definition) & as_mask(keys.is_null()))
    reasons = dict.fromkeys(no_order.tolist(), _why_no_order(definition))
    return reasons | dict.fromkeys(no_key.tolist(), _why_no_key(definition))


def _with_columns(rows: pa.Table, columns: Sequence[TableColumn]) -> pa.Table:
    """Add, as nulls, those of the columns that the rows lack."""
    present = dict(zip(rows.column_names, rows.columns, strict=True))
    return pa.table(
        present | {each.name: _values(rows, each) for each in columns if each.name not in present}
    )


def is_keyed(rows: pa.Table, definition: Definition) -> Mask:
    """Mark the rows that need a key. Debezium's tombstone does not, as a delete has come before it."""
    if not definition.has_envelope:
        return np.ones(len(rows), bool)
    return _is_change(rows, definition) & ~_is_op(rows, "t") & ~as_mask(rows["_tombstone"])


def _values(rows: pa.Table, column: TableColumn) -> pa.Array:
    if column.type and rows.schema.get_field_index(column.name) >= 0:
        return contiguous(rows[column.name])
    return pa.nulls(len(rows), arrow_type(column.type or String()))


def _is_change(rows: pa.Table, definition: Definition) -> Mask:
    """Mark all but the heartbeats and the like, which have a `_source` and no `_op`."""
    if not definition.has_envelope:
        return np.ones(len(rows), bool)
    return _is_op(rows, *OPS) | as_mask(rows["_tombstone"])


def _is_op(rows: pa.Table, *ops: str) -> Mask:
    return as_mask(pc.is_in(_values(rows, OP), pa.array(ops)))


def _keys(rows: pa.Table, definition: Definition) -> pa.Array:
    texts = contiguous(rows["_key"])
    if definition.key:
        keys = row_keys.of_columns([_values(rows, each) for each in definition.key])
        of_tombstones = _row_keys(pc.if_else(as_mask(rows["_tombstone"]), texts, None), definition)
        keys = pc.coalesce(keys, of_tombstones)
    else:
        keys = row_keys.of_messages(texts, definition.renamed)
    return pc.if_else(_is_op(rows, "t"), EVERY_KEY, keys)


def _row_keys(texts: pa.Array, definition: Definition) -> pa.Array:
    if texts.null_count == len(texts):
        return texts.cast(pa.binary())
    if definition.key:
        return row_keys.of_columns(row_keys.columns_in(texts, definition.key, definition.renamed))
    return row_keys.of_messages(texts, definition.renamed)


def _order(rows: pa.Table, definition: Definition) -> pa.Array:
    if definition.source_fields:
        parts = [positions.of_source_fields(contiguous(rows[SOURCE.name]), definition.source_fields)]
    elif definition.order_by:
        parts = [positions.sortable(_values(rows, each)) for each in definition.order_by]
    else:
        parts = [contiguous(rows[POSITION.name]) if definition.has_envelope else pa.repeat(b"", len(rows))]
    return positions.joined(positions.ORDERED, *parts)


def _deletes(rows: pa.Table, definition: Definition) -> Mask:
    found = as_mask(rows["_tombstone"]) | _is_op(rows, "d") | _is_op(rows, "t")
    if definition.deleted:
        found |= says_deleted(_values(rows, definition.deleted))
    return found


def says_deleted(flags: pa.Array | pa.ChunkedArray) -> Mask:
    """Mark the values of the `deleted` field that mean so."""
    return as_mask(pc.match_substring_regex(flags.cast(pa.string()), _SAYS_DELETED))


def _why_no_key(definition: Definition) -> str:
    if definition.key:
        return f"it has no value for the key, {listed([f'`{each.name}`' for each in definition.key])}"
    return "it has no key. Send one, or name the key's fields, as in `current: {key: [id]}`"


def _why_no_order(definition: Definition) -> str:
    names = [f"source.{name}" for name in definition.source_fields]
    if names := names or [each.name for each in definition.order_by]:
        return f"it lacks a value for `order_by`, which is {listed([f'`{name}`' for name in names])}"
    return (
        "its `source` has no position that the gate knows. Name the fields that order the changes, "
        "as in `current: {order_by: [source.ts_ns]}`"
    )
