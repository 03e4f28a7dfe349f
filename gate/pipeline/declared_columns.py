"""Maps the columns that a declared schema has decoded into, and places the values that did not fit them."""

import decimal
from typing import Any

import pyarrow as pa

from gate.decide.declared import split_leaves
from gate.decide.mappings import Mapped
from gate.decide.rejection import RecordFault
from gate.decide.state import StreamState
from gate.decode.base import Decoded
from gate.decode.json.columns import JsonColumn
from gate.model.arrow import arrow_type
from gate.model.columns import Leaf, item_type, leaves
from gate.model.messages import Rows
from gate.pipeline.batch_state import BatchState, MappedColumns
from gate.pipeline.chunks import PayloadChunk
from gate.pipeline.flat_records import FlatRecords
from gate.pipeline.inferred_json import decide_records
from gate.pipeline.record_rules import RecordRules
from gate.transform.mappings import remap_columns, remap_values
from registry.formats.connect import is_number_as_text
from registry.model.types import Decimal, List, Type


def map_columns(
    chunk: PayloadChunk, decoded: Decoded, rows: Rows, rules: RecordRules, batch: BatchState
) -> MappedColumns:
    """Return a chunk's mapped columns. Fields inside a JSON column also fill any columns of their own."""
    assert rules.mapped
    state, origin = batch.state, rules.mapped.origin
    json_paths = rules.writer_json_paths(state)
    part = _mapped(decoded, json_paths, None, rows, rules, batch)
    if not (wanted := {origin(leaf.path) for leaf in split_leaves(rules.mapped.schema, state)}):
        return part
    json_paths -= set(map(origin, state.split_json_paths))
    inner = _mapped(chunk.decode_again(json_paths, state, rules), json_paths, wanted, rows, rules, batch)
    return part._replace(columns=part.columns | inner.columns, fills={**part.fills, **inner.fills})


def _mapped(
    decoded: Decoded,
    json_paths: frozenset[str],
    only: set[str] | None,
    rows: Rows,
    rules: RecordRules,
    batch: BatchState,
) -> MappedColumns:
    """Apply approved renames and conversions. A value outside its type's range is judged as JSON is."""
    assert rules.writer
    assert rules.mapped
    label, steps = rules.writer.label, rules.mapped.steps
    batch.rows.dead_letter(RecordFault.UNDECODABLE.rejection(label), rows, decoded.rejected)
    found = [
        each for each in leaves(rules.writer.versioned.schema, json_paths) if not only or each.path in only
    ]
    typed = {leaf.path: (decoded.columns[leaf.path], leaf.type) for leaf in found}
    unplaced = {path: values for path, values in decoded.misfits.items() if path in typed}
    for leaf in found:
        if type_ := _declared_number(leaf, rules.mapped, batch.state):
            unplaced[leaf.path] = _numbers(typed[leaf.path][0])
            typed[leaf.path] = pa.nulls(len(rows), arrow_type(type_)), type_
    columns, inexact = remap_columns(typed, steps)
    batch.reject_inexact(inexact, rows)

    misfits = []
    for source, given in unplaced.items():
        path, values, inexact = remap_values(source, given, steps)
        batch.reject_inexact(inexact, rows)
        if values and not batch.state.omits(path):
            misfits.append(JsonColumn(path, list(values), list(values.values())))
    if not misfits:
        return MappedColumns(rows, columns)
    decided = decide_records(FlatRecords((), {}, undecided=misfits), rows, rules, batch, label)
    return MappedColumns(rows, columns, rounded=decided.rounded, fills=decided.columns)


def _declared_number(leaf: Leaf, mapped: Mapped, state: StreamState) -> Type | None:
    """Return the column's type if the leaf's numbers are decoded as text, but its column is a decimal."""
    values = leaf.field.type.item if isinstance(leaf.field.type, List) else leaf.field
    column = is_number_as_text(values) and state.shape.by_path.get(mapped.destination(leaf.path))
    return column.type if column and isinstance(item_type(column.type), Decimal) else None


def _numbers(texts: pa.Array) -> dict[int, Any]:
    def number(text: str | list[Any] | None) -> Any:
        return list(map(number, text)) if isinstance(text, list) else text and decimal.Decimal(text)

    return {row: number(text) for row, text in enumerate(texts.to_pylist()) if text is not None}
