"""Maps the columns that a declared schema has decoded into, and places the values that did not fit them."""

import decimal
from typing import Any

import pyarrow as pa

from gate.decide.mappings import Mapped
from gate.decide.rejection import UNSTORABLE, RecordFault
from gate.decide.state import StreamState
from gate.decode.base import Decoded
from gate.decode.json.columns import JsonColumn
from gate.model.arrow import arrow_type
from gate.model.columns import Leaf, item_type, leaves
from gate.model.messages import Rows
from gate.pipeline.batch_state import BatchState, MappedColumns
from gate.pipeline.flat_records import FlatRecords, RecordRules
from gate.pipeline.inferred_json import decide_records
from gate.transform.mappings import remap_columns, remap_values
from registry.formats.connect import is_number_as_text
from registry.model.types import Decimal, List, Type


def map_columns(decoded: Decoded, rows: Rows, rules: RecordRules, batch: BatchState) -> MappedColumns:
    """Apply approved renames and conversions. A misfit is then judged as a JSON value would be."""
    assert rules.writer
    assert rules.mapped
    label, steps = rules.writer.label, rules.mapped.steps
    batch.rows.dead_letter(RecordFault.UNDECODABLE.rejection(label), rows, decoded.rejected)
    found = leaves(rules.writer.versioned.schema, rules.writer_json_paths(batch.state))
    typed = {leaf.path: (decoded.columns[leaf.path], leaf.type) for leaf in found}
    unplaced = dict(decoded.misfits)
    for leaf in found:
        if type_ := _declared_number(leaf, rules.mapped, batch.state):
            unplaced[leaf.path] = _numbers(typed[leaf.path][0])
            typed[leaf.path] = pa.nulls(len(rows), arrow_type(type_)), type_
    columns, inexact = remap_columns(typed, steps)
    batch.rows.dead_letter(UNSTORABLE, rows, inexact)

    misfits = []
    for source, given in unplaced.items():
        path, values, inexact = remap_values(source, given, steps)
        batch.rows.dead_letter(UNSTORABLE, rows, inexact)
        if values and not batch.state.omits(path):
            misfits.append(JsonColumn(path, list(values), list(values.values())))
    if not misfits:
        return MappedColumns(rows, columns)
    decided = decide_records(FlatRecords((), {}, {}, undecided=misfits), rows, rules, batch, label)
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
