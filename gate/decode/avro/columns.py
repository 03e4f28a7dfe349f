"""Turns raw Avro values into one typed array for each column."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.avro.plan import PlanNode, RawColumns
from gate.decode.avro.to_json import of_items, of_rows, render
from gate.decode.avro.values import number_texts, typed
from gate.decode.buffers import Integers, Reject
from gate.decode.json.parse import decode_exactly
from registry.model.types import Json, List, Null, Type


class TypedColumn(NamedTuple):
    """A column's values. Where its type cannot hold one, that is null and `misfits` has its JSON text."""

    values: pa.Array
    misfits: pa.Array | None = None

    def parsed_misfits(self) -> dict[int, Any]:
        texts = () if self.misfits is None else self.misfits.to_pylist()
        return {row: decode_exactly(text.encode()) for row, text in enumerate(texts) if text}


def typed_columns(
    node: PlanNode, raw: RawColumns, types: dict[str, Type], reject: Reject
) -> dict[str, TypedColumn]:
    """Return the columns at and below a node, by path."""
    type_ = types.get(node.path)
    if isinstance(type_, Json):
        text = render(node, raw, reject)
        return {node.path: TypedColumn(pc.if_else(pc.equal(text, "null"), None, text))}
    if isinstance(node.type, Null):
        return {}
    if node.encoding == "union":
        number = next(at for at, branch in enumerate(node.inner) if branch.encoding != "null")
        present = raw.index == number
        of_branch = of_rows(np.flatnonzero(present), reject)
        inner = typed_columns(node.inner[number], raw.inner[number], types, of_branch)
        return inner if present.all() else with_gaps(inner, np.cumsum(present) - 1, present)
    if node.as_text:
        return {node.path: TypedColumn(number_texts(node, raw, reject))}
    if node.encoding == "record":
        fields = (typed_columns(*pair, types, reject) for pair in zip(node.inner, raw.inner, strict=True))
        return {path: column for columns in fields for path, column in columns.items()}
    values = _lists(node, raw, reject) if isinstance(type_, List) else typed(node, raw.values, reject)
    misfits = pc.if_else(values.is_null(), render(node, raw, reject), None) if values.null_count else None
    return {node.path: TypedColumn(values, misfits)}


def with_gaps(
    columns: dict[str, TypedColumn], positions: Integers, present: np.ndarray
) -> dict[str, TypedColumn]:
    """Spread the columns' values to these positions, with nulls in the rows that are not `present`."""
    indices = pa.array(positions, mask=~present)
    return {
        path: TypedColumn(values.take(indices), None if misfits is None else misfits.take(indices))
        for path, (values, misfits) in columns.items()
    }


def _lists(node: PlanNode, raw: RawColumns, reject: Reject) -> pa.Array:
    """Return lists of scalars. A list with an item that its type cannot hold is null."""
    item = node.inner[0]
    items, misfits = typed_columns(item, raw.inner[0], {}, of_items(raw, reject))[item.path]
    if misfits is None:
        return pa.ListArray.from_arrays(raw.index, items)
    holds_misfit = np.zeros(raw.length, bool)
    holds_misfit[
        np.searchsorted(raw.index, pc.indices_nonzero(misfits.is_valid()).to_numpy(), "right") - 1
    ] = True
    return pc.if_else(holds_misfit, None, pa.ListArray.from_arrays(raw.index, items))
