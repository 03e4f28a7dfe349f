"""Decides on the JSON values that fit no column, and on records that violate the contract."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from gate.decide import caps
from gate.decide.inferred import Need, decide_observed, dynamic_keys_rejection
from gate.decide.matrix import key_of
from gate.decode.json.columns import only
from gate.decode.json.values import observe, to_arrow
from gate.model.messages import Rows
from gate.model.widening import join
from gate.pipeline.batch_state import BatchState, MappedColumns
from gate.pipeline.flat_records import FlatRecords, RecordRules
from registry.drift.changes import Change
from registry.model.types import Json, Type

# These values make no column, so they land as null unless the table has a column that can hold them.
_EMPTY: tuple[object, ...] = ([], {})


def decide_records(flat: FlatRecords, rows: Rows, rules: RecordRules, batch: BatchState) -> MappedColumns:
    """Grow the shape or hold records as their values require, and return the records' columns."""
    result = MappedColumns(rows, dict(flat.columns), {})
    needs = _needs(flat, result, rules, batch)
    _hold_dynamic_keys(needs, rows, batch)
    # Records that need the same things share one decision.
    alike: dict[tuple[tuple[Need, ...], tuple[Change, ...]], list[int]] = defaultdict(list)
    for index in sorted(needs.keys() | flat.violations.keys()):
        violations = _in_force(flat.violations.get(index, ()), batch)
        if (index in needs or violations) and batch.rows.may_land(rows[index]):
            alike[tuple(needs.get(index, ())), violations].append(index)
    for (needed, violations), indexes in alike.items():
        decision = decide_observed(
            needed, violations, rules.contract, rules.contract_fields, batch.state, batch.context
        )
        batch.apply_decision(decision, rows[indexes])
    _convert_rest(flat, result, batch)
    return result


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
        for at in invalid:
            if type_ := _needed_type(path, values.values[at], column.type if column else None, rules, batch):
                needs[values.rows[at]].append((path, type_))
    return {index: each for index, each in needs.items() if batch.rows.may_land(result.rows[index])}


def _needed_type(
    path: str, value: Any, column: Type | None, rules: RecordRules, batch: BatchState
) -> Type | None:
    """Return the type that a value asks of its column, or None if it asks for no change.

    A declared field's value that no widening could hold asks for none, and is dead-lettered alone.
    """
    if value is None or (column and value in _EMPTY and batch.context.rebuilding):
        return None
    if column is None and path in batch.state.json_paths:
        return Json()
    needed = observe(value, column)
    return (
        None if needed and column and path in rules.declared_fields and not join(column, needed) else needed
    )


def _in_force(violations: Sequence[Change], batch: BatchState) -> tuple[Change, ...]:
    """Return the violations that count. In a rebuild, only those whose approval was revoked do."""
    if batch.context.rebuilding:
        revoked = batch.state.revoked
        violations = [each for each in violations if any(key_of(each) in one.changes for one in revoked)]
    return tuple(dict.fromkeys(violations))


def _hold_dynamic_keys(needs: dict[int, list[Need]], rows: Rows, batch: BatchState) -> None:
    """Hold the records that would add columns for keys made from data, such as `user_17`."""
    if batch.context.caps_lifted or not needs:
        return
    new = {path for each in needs.values() for path, _ in each} - batch.state.shape.by_path.keys()
    cap = batch.state.rules.caps.per_batch
    parents = caps.dynamic_keys(new, batch.state.shape.records, cap, batch.dynamic_key_paths)
    batch.new_paths |= new - parents.keys()
    held = defaultdict(list)
    for index, each in needs.items():
        if (parent := next((parents[path] for path, _ in each if path in parents), None)) is not None:
            held[parent].append(index)
    for parent, indexes in held.items():
        batch.rows.hold(dynamic_keys_rejection(parent), rows[indexes])


def _convert_rest(flat: FlatRecords, result: MappedColumns, batch: BatchState) -> None:
    """Convert the paths that are not in `result` yet to the types that their columns have now."""
    for values in (each for each in flat.undecided if each.path not in result.columns):
        if column := batch.state.shape.by_path.get(values.path):
            array, invalid = to_arrow(values.values, column.type)
            lost = [values.rows[at] for at in invalid if values.values[at] not in _EMPTY]
            batch.reject_values(values.path, result.rows[lost])
            result.columns[values.path] = values.with_gaps(array, len(result.rows)), column.type
        elif (empty := only(values, lambda value: value == [])).rows:
            result.empty_lists[values.path] = empty
