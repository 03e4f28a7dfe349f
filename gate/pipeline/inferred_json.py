"""Decides on the values that fit no column, and on records that violate the contract."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
from msgspec.structs import replace

from gate.decide import caps
from gate.decide.inferred import Need, decide_observed, dynamic_keys_rejection
from gate.decide.rejection import OBSERVED_JSON, UNSTORABLE, RecordFault
from gate.decode.json.columns import JsonColumn, only
from gate.decode.json.misfits import has_no_type, is_odd_time, spelled_out, why_not, why_unstorable
from gate.decode.json.values import observe, to_arrow
from gate.model.columns import item_type
from gate.model.messages import Rows
from gate.model.widening import join
from gate.pipeline.batch_state import BatchState, MappedColumns
from gate.pipeline.flat_records import FlatRecords, rounded_in
from gate.pipeline.record_rules import RecordRules
from gate.transform.debezium.gate_columns import NOT_A_CHANGE, UNKNOWN_OP
from registry.drift.changes import Change
from registry.model import paths
from registry.model.types import Json, String, Type

_OUT_OF_BOUNDS = replace(RecordFault.INVALID.rejection("the contract's constraints"), malformed=False)


def reject_records(flat: FlatRecords, rows: Rows, rules: RecordRules, batch: BatchState) -> None:
    """Dead-letter the records in which decoding, mapping or flattening has found a fault."""
    is_foreign = {at: reason for at, reason in flat.rejected.items() if reason in (NOT_A_CHANGE, UNKNOWN_OP)}
    batch.rows.dead_letter(RecordFault.NOT_A_CHANGE.rejection(), rows, is_foreign)
    fault = (
        RecordFault.INVALID.rejection(rules.writer.label)
        if rules.writer
        else RecordFault.NOT_JSON.rejection()
    )
    batch.rows.dead_letter(fault, rows, flat.rejected)
    if flat.in_base64:
        rejection = replace(
            RecordFault.BASE64_DECIMAL.rejection(), value_paths=frozenset(flat.in_base64.values())
        )
        reasons = {
            at: f"`{path}` is in base64, and its scale is unknown" for at, path in flat.in_base64.items()
        }
        batch.rows.dead_letter(rejection, rows, reasons)
    batch.rows.dead_letter(UNSTORABLE, rows, flat.unstorable)
    batch.reject_inexact(flat.inexact, rows)
    if not batch.context.lands_as_before:
        batch.rows.dead_letter(_OUT_OF_BOUNDS, rows, flat.out_of_bounds)


def decide_records(
    flat: FlatRecords, rows: Rows, rules: RecordRules, batch: BatchState, label: str = OBSERVED_JSON
) -> MappedColumns:
    """Grow the shape or hold records as their values require, and return the records' columns."""
    result = MappedColumns(rows, dict(flat.columns))
    needs = _needs(flat, result, rules, batch)
    _hold_dynamic_keys(needs, _shared_keys(flat, batch), rows, batch)
    # Records that need the same things share one decision.
    alike: dict[tuple[tuple[Need, ...], tuple[Change, ...]], list[int]] = defaultdict(list)
    for index in sorted(needs.keys() | flat.violations.keys()):
        violations = _in_force(flat.violations.get(index, ()), batch)
        if (index in needs or violations) and batch.rows.may_land(rows[index]):
            alike[tuple(needs.get(index, ())), violations].append(index)
    for (needed, violations), indexes in alike.items():
        decision = decide_observed(
            needed, violations, rules.contract, rules.contract_fields, batch.state, batch.context, label
        )
        batch.apply_decision(decision, rows[indexes])
    return _with_rest(flat, result, batch)


def _needs(
    flat: FlatRecords, result: MappedColumns, rules: RecordRules, batch: BatchState
) -> dict[int, list[Need]]:
    """Return the column types that each record needs. Paths that fit a column by now go into `result`."""
    needs: dict[int, list[Need]] = defaultdict(list)
    for values in flat.undecided:
        path, column = values.path, batch.state.shape.by_path.get(values.path)
        invalid: Sequence[int] = range(len(values.rows))
        if column:
            array, invalid = to_arrow(values.values, column.type, values.kinds)
            if not invalid:
                result.columns[path] = values.with_gaps(array, len(result.rows)), column.type
        first: Type | None = None
        for at in _asking(values, invalid, column is not None, batch):
            index, value = values.rows[at], values.values[at]
            if column is None:
                type_ = _first_column(path, value, first, int(result.rows[index]), batch)
                first = first or type_
            else:
                type_ = _widening(path, value, column.type, int(result.rows[index]), rules, batch)
            if type_:
                needs[index].append((path, type_))
    return {index: each for index, each in needs.items() if batch.rows.may_land(result.rows[index])}


def _asking(values: JsonColumn, invalid: Sequence[int], has_column: bool, batch: BatchState) -> list[int]:
    """Return the indexes of those `invalid` values that ask for a new or wider column.

    A list of nulls asks for a JSON column only if no other value gives its path a type.
    """
    path, present = values.path, [at for at in invalid if values.values[at] is not None]
    if not has_column and path in batch.state.json_paths:
        return present
    present = [at for at in present if not batch.lands_as_null(path, values.values[at])]
    return present if has_column else [at for at in present if not has_no_type(values.values[at])] or present


def _first_column(path: str, value: Any, first: Type | None, row: int, batch: BatchState) -> Type | None:
    """Return the type that a value asks for at a path with no column, given the `first` value's type."""
    needed = Json() if path in batch.state.json_paths else observe(value)
    if needed is None:
        return None
    if batch.lands_as_text(path):
        fits = not first or (
            join(first, needed) and not why_unstorable(path, value, needed, first, declared=True)
        )
        return needed if fits else None
    if reason := why_unstorable(path, value, needed, None, declared=False):
        batch.set_aside(path, row, value, reason)
    return needed


def _widening(
    path: str, value: Any, column: Type, row: int, rules: RecordRules, batch: BatchState
) -> Type | None:
    """Return the type that a value asks of a column that it does not fit, or else set its record aside.

    A value that may land as text asks only for a wider type of the same sort.
    """
    if batch.context.rebuilding and not to_arrow([spelled_out(value)], column)[1]:
        return None
    needed, may_be_text = observe(value, column), batch.lands_as_text(path)
    assert needed
    reason = why_unstorable(path, value, needed, column, declared=may_be_text or rules.declares(path))
    if not (reason or join(column, needed)) and (
        may_be_text or path in rules.declared_fields or is_odd_time(value, column)
    ):
        reason = why_not(path, value, column)
    if reason and not may_be_text:
        batch.set_aside(path, row, value, reason)
    return None if reason else needed


def _in_force(violations: Sequence[Change], batch: BatchState) -> tuple[Change, ...]:
    """Return the violations that count. In a rebuild, only those whose approval was revoked do."""
    if batch.context.rebuilding:
        violations = [each for each in violations if any(one.covers(each) for one in batch.state.revoked)]
    return tuple(dict.fromkeys(violations))


def _shared_keys(flat: FlatRecords, batch: BatchState) -> set[str]:
    """Return the paths of the keys that a stream's first records share, such as `col_001` to `col_030`.

    Those are a table's columns, and not made from data. One record alone shows that only for top-level keys.
    """
    if batch.context.start.started:
        return set()
    return {
        each.path
        for each in flat.undecided
        if each.shared and not caps.is_identifier(each.path)
        if len(each.rows) > 1 or (paths.parent(each.path) == paths.ROOT and not batch.new_paths)
    }


def _hold_dynamic_keys(needs: dict[int, list[Need]], shared: set[str], rows: Rows, batch: BatchState) -> None:
    """Hold the records that would add columns for keys made from data, such as `user_17`."""
    if caps.PER_BATCH in batch.context.lifted_caps or not needs:
        return
    new = {path for each in needs.values() for path, _ in each} - batch.state.shape.by_path.keys()
    cap = batch.state.rules.caps.per_batch
    parents = caps.dynamic_keys(new, batch.state.shape.records | shared, cap, batch.dynamic_key_paths)
    batch.new_paths |= new - parents.keys()
    batch.shared_keys |= shared
    held = defaultdict(list)
    for index, each in needs.items():
        if objects := frozenset(parents[path] for path, _ in each if path in parents):
            held[objects].append(index)
    for objects, indexes in held.items():
        batch.rows.hold(dynamic_keys_rejection(objects), rows[indexes])


def _with_rest(flat: FlatRecords, result: MappedColumns, batch: BatchState) -> MappedColumns:
    """Convert the paths that are not in `result` yet to the types that their columns have now."""
    empties, rounded = list(flat.empty_objects), dict(flat.rounded)
    for values in flat.undecided:
        if column := batch.state.shape.by_path.get(values.path):
            if values.path not in result.columns:
                result.columns[values.path] = _converted(values, column.type, result.rows, batch), column.type
            rounded |= rounded_in(values, column.type, batch.state)
        elif (empty := only(values, has_no_type)).rows:
            empties.append(empty)
    return result._replace(empties=empties, rounded=rounded)


def _converted(values: JsonColumn, column: Type, rows: Rows, batch: BatchState) -> pa.Array:
    """Return the values as an array over all the `rows`, and set aside those that do not fit."""
    path, fitting = values.path, values.values
    if item_type(column) == String():
        # A `NaN` that came while the column was a float is text now, as the stored ones are.
        fitting = [
            spelled_out(value)
            if batch.context.rebuilding or batch.precedes_widening(path, rows[row])
            else value
            for row, value in zip(values.rows, fitting, strict=True)
        ]
    array, invalid = to_arrow(fitting, column)
    batch.reject_empties(values, (at for at in invalid if has_no_type(fitting[at])), rows)
    typed = [at for at in invalid if not has_no_type(fitting[at])]
    batch.reject_values(path, rows[[values.rows[at] for at in typed]], [fitting[at] for at in typed])
    return values.with_gaps(array, len(rows))
