"""Turns parsed JSON records into columns, so that the records themselves need not be kept.

Approved mappings are applied here, before any decision, because a record is judged as it would land.
"""

import decimal
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from types import NoneType
from typing import Any

import pyarrow as pa

from gate.decide.mappings import destination
from gate.decide.state import StreamState
from gate.decode.base import Decoded
from gate.decode.json.columns import MAX_DEPTH, JsonColumn, below, flatten, only
from gate.decode.json.constraints import broken_constraints
from gate.decode.json.misfits import has_no_type
from gate.decode.json.numbers import loses_precision
from gate.decode.json.values import to_arrow
from gate.decode.json.violations import violations
from gate.model.columns import item_type
from gate.pipeline.record_rules import RecordRules
from gate.transform.connect_values import (
    decode_connect_values,
    decode_variable_scale_decimals,
    take_base64_decimals,
)
from gate.transform.debezium.envelope import has_whole_row
from gate.transform.mappings import Inexact, Typed, remap_records
from registry.drift.changes import Change
from registry.model import paths
from registry.model.types import Float, Type


@dataclass(frozen=True)
class FlatRecords:
    """Some records by column. The dicts of reasons and of contract `violations` are by a record's index.

    `columns`: the paths whose values all fit their column in the table, as Arrow arrays.
    `undecided`: the other paths, still as Python values. They need a new or wider column, or cannot land.
    `inexact`: what the mappings could not map.
    `objects`: for each path that held an object, whether the object was kept as one value.
    `out_of_bounds`: the reason for each record that breaks one of the contract's constraints.
    `empty_objects`: objects with nothing to make a column of, at paths that are no record yet.
    `rounded`: for each of the float `columns`, the records whose numbers lose precision in it.
    `in_base64`: for each record with a decimal in base64, that decimal's path.
    """

    inputs: tuple[object, ...]
    rejected: dict[int, str]
    unstorable: dict[int, str] = field(default_factory=dict)
    inexact: dict[int, list[Inexact]] = field(default_factory=dict)
    columns: dict[str, Typed] = field(default_factory=dict)
    undecided: list[JsonColumn] = field(default_factory=list)
    violations: dict[int, list[Change]] = field(default_factory=lambda: defaultdict(list))
    objects: dict[str, bool] = field(default_factory=dict)
    out_of_bounds: dict[int, str] = field(default_factory=dict)
    empty_objects: list[JsonColumn] = field(default_factory=list)
    rounded: dict[str, list[int]] = field(default_factory=dict)
    in_base64: dict[int, str] = field(default_factory=dict)
    gate_columns: dict[str, pa.Array] = field(default_factory=dict)

    def suits(self, state: StreamState, rules: RecordRules) -> bool:
        """Tell whether this result is still right for the stream's present state."""
        columns = state.shape.by_path
        return (
            self.inputs == rules.inputs(state)
            and all(path in columns and columns[path].type == each[1] for path, each in self.columns.items())
            and all(state.is_leaf(path) == kept for path, kept in self.objects.items())
        )


def flatten_records(decoded: Decoded, state: StreamState, rules: RecordRules) -> FlatRecords:
    """Apply the mappings, convert the values that fit the table's columns, and check the contract."""
    records, rejected = decoded.records or [], decoded.rejected
    flat = FlatRecords(rules.inputs(state), rejected, gate_columns=decoded.gate_columns)
    _read_connect_values(records, flat, state, rules)
    for row, found in remap_records(records, rules.steps).items():
        flat.inexact.setdefault(row, []).extend(found)
    root = JsonColumn(paths.ROOT, range(len(records)), records)
    unmapped = {row for row, found in flat.inexact.items() if any(each.text is None for each in found)}
    if lost := rejected.keys() | unmapped:
        rows = [row for row in root.rows if row not in lost]
        root = JsonColumn(paths.ROOT, rows, [records[row] for row in rows])
    if not root.rows:
        return flat

    def is_leaf(path: str) -> bool:
        return flat.objects.setdefault(path, state.is_leaf(path))

    flattened = flatten(root, is_leaf, lambda path: path != paths.ROOT and path not in state.shape.records)
    for values in _with_split_columns(flattened, state):
        if values.too_deep:
            flat.unstorable.update(
                dict.fromkeys(values.rows, f"objects are nested more than {MAX_DEPTH} deep")
            )
        elif values.kinds == {dict} and not is_leaf(values.path):
            if (empty := only(values, has_no_type)).rows:
                flat.empty_objects.append(empty._replace(kinds={dict}))
        elif not state.omits(values.path):
            column = state.shape.by_path.get(values.path)
            array, invalid = to_arrow(values.values, column.type, values.kinds) if column else (None, None)
            if column and not invalid:
                flat.columns[values.path] = values.with_gaps(array, len(records)), column.type
                flat.rounded.update(rounded_in(values, column.type, state))
            elif values.kinds != {NoneType}:
                flat.undecided.append(values)
    if rules.enforced:
        if (is_whole := has_whole_row(decoded)) is not None:
            rows = [row for row in root.rows if is_whole[row]]
            root = JsonColumn(paths.ROOT, rows, [records[row] for row in rows])
        # Nobody has promised the form of an object whose contract was inferred before it became JSON.
        unpromised = frozenset() if rules.contract_is_declared else state.split_json_paths
        for row, change in violations(rules.enforced, root, state.json_paths - unpromised):
            flat.violations[row].append(change)
        if state.rules.enforce_constraints:
            flat.out_of_bounds.update(broken_constraints(rules.enforced, root.rows, root.values))
    return flat


def _read_connect_values(
    records: list[Any], flat: FlatRecords, state: StreamState, rules: RecordRules
) -> None:
    """Decode Kafka Connect's values in place. A decimal whose scale is unknown can land only as text."""
    decode_connect_values(records, rules.connect_fields)
    if state.rules.envelope and not rules.writer:
        decode_variable_scale_decimals(records, rules.contract_fields)
    for row, path, text in take_base64_decimals(records, rules.base64_decimals):
        if state.lands_as_text(landed := destination(path, rules.steps)) and landed in state.shape.by_path:
            flat.inexact.setdefault(row, []).append(Inexact(f"`{path}` is in base64", landed, text))
        else:
            flat.in_base64[row] = path


def _with_split_columns(found: Iterable[JsonColumn], state: StreamState) -> Iterator[JsonColumn]:
    """Add, after an object that lands as JSON, the values of those of its keys that have columns."""
    for values in found:
        yield values
        if values.path in state.split_json_paths:
            inside = (path for path in state.shape.by_path if paths.within(path, values.path))
            yield from (below(values, path) for path in inside if path != values.path)


def rounded_in(values: JsonColumn, column: Type, state: StreamState) -> dict[str, list[int]]:
    """Return the records whose numbers a float column rounds, by its path, unless that is logged already."""
    type_ = item_type(column)
    if not isinstance(type_, Float) or values.path in state.rounded:
        return {}
    kinds = values.kinds or set(map(type, values.values))
    if list in kinds:
        kinds = set(map(type, chain.from_iterable(each for each in values.values if type(each) is list)))
    if type_.bits == 64 and decimal.Decimal not in kinds:
        return {}
    pairs = zip(values.rows, values.values, strict=True)
    return {values.path: [row for row, value in pairs if loses_precision(value, type_.bits)]}
