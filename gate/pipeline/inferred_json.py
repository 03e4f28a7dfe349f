"""Sorts JSON records one by one: against their JSON Schema if they have one, then against the shape."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from gate.decide import caps
from gate.decide.contract import table_contract
from gate.decide.inferred import Need, decide_observed, dynamic_keys_rejection
from gate.decide.mappings import Convert, Mapped, MappingStep, Move
from gate.decide.matrix import key_of
from gate.decide.rejection import record_rejection
from gate.decode.json import parse
from gate.decode.json.columns import MAX_DEPTH, JsonColumn, flatten, only
from gate.decode.json.values import observe, to_arrow
from gate.decode.json.violations import violations
from gate.model.messages import Rows
from gate.model.widening import join
from gate.pipeline.batch_state import UNSTORABLE, BatchState, DecodedGroup
from gate.schemas.cache import WriterSchema
from gate.transform.mappings import Typed, remap_records
from registry.drift.changes import Change
from registry.model import paths
from registry.model.schema import fields_by_path
from registry.model.types import Decimal, Field, Json, List, Type

if TYPE_CHECKING:
    from jsonschema_rs import Validator

NOT_JSON = record_rejection("Records are set aside because they are neither framed nor a JSON object.")

# Parsed records take ten times their text's memory. This many stay in the processor's cache.
_CHUNK = 1_000
# These make no column, so they land as null unless one that can hold them is there.
_EMPTY: tuple[object, ...] = ([], {})


def sort_json(
    rows: Rows,
    payloads: pa.Array,
    sorting: BatchState,
    writer: WriterSchema | None = None,
    mapped: Mapped | None = None,
) -> None:
    """`writer` is the records' JSON Schema, which has been accepted as `mapped`."""
    sorter = _JsonSorter(sorting, writer, mapped)
    for start in range(0, len(rows), _CHUNK):
        sorter.sort(rows[start : start + _CHUNK], payloads[start : start + _CHUNK].to_pylist())


class _JsonSorter:
    def __init__(self, sorting: BatchState, writer: WriterSchema | None, mapped: Mapped | None) -> None:
        self._sorting = sorting
        self._writer = writer
        self._contract = table_contract(sorting.state)
        self._promised = fields_by_path(self._contract.schema) if self._contract else {}
        self._declared: Mapping[str, Field] = fields_by_path(mapped.schema) if mapped else {}
        self._steps: list[MappingStep] = [
            *(mapped.steps if mapped else ()),
            *self._steps_for_observed(mapped),
        ]

    def sort(self, rows: Rows, payloads: list[bytes]) -> None:
        records = self._read(rows, payloads)
        kept = np.flatnonzero(self._sorting.fates[rows] < 0)
        if len(kept) < len(rows):
            rows, records = rows[kept], [records[index] for index in kept.tolist()]
        if not records:
            return
        root = JsonColumn(paths.ROOT, range(len(rows)), records)
        cells = list(self._cells(root, rows))
        needs, fitted = self._survey(cells, rows)
        self._hold_explosions(needs, rows)
        self._decide(needs, self._departures(root), rows)
        self._sorting.parts.append(self._part(cells, fitted, rows))

    def _steps_for_observed(self, mapped: Mapped | None) -> Iterator[MappingStep]:
        """Mappings for a unit or a meaning cannot match data that states none."""
        for each in self._sorting.state.mappings:
            if isinstance(each, Move | Convert) and not (each.when.unit or each.when.meaning):
                declared = mapped and mapped.destination(each.path) in self._declared
                yield from () if declared else (each,)

    def _read(self, rows: Rows, payloads: list[bytes]) -> list[Any]:
        sorting, writer = self._sorting, self._writer
        types = [column.type for column in sorting.state.shape.columns]
        types += [field.type for field in self._promised.values()]
        exact = any(isinstance(each.item.type if isinstance(each, List) else each, Decimal) for each in types)
        records, refused = parse.parse(payloads, exact=exact)
        if writer and (validator := writer.validator):
            summary = f"Records are set aside because they are not valid under {writer.label}."
            rejection = record_rejection(summary, writer.label)
            invalid = (index for index, record in enumerate(records) if not _is_valid(validator, record))
            refused |= {index: _why(validator, records[index]) for index in invalid if index not in refused}
        else:
            rejection = NOT_JSON
            strays = [index for index, record in enumerate(records) if type(record) is not dict]
            refused = dict.fromkeys(strays, "the JSON value is not an object") | refused
        sorting.set_aside(rejection, ((rows[index], reason) for index, reason in refused.items()))
        inexact = remap_records(records, self._steps)
        sorting.set_aside(UNSTORABLE, ((rows[index], reason) for index, reason in inexact.items()))
        return records

    def _cells(self, root: JsonColumn, rows: Rows) -> Iterator[JsonColumn]:
        state = self._sorting.state
        shape = state.shape
        for cell in flatten(root, (shape.by_path.keys() - shape.records) | state.json_paths):
            if cell.too_deep:
                reason = f"objects are nested more than {MAX_DEPTH} deep"
                self._sorting.set_aside(UNSTORABLE, ((row, reason) for row in rows[cell.rows]))
            elif not state.omits(cell.path):
                yield cell

    def _survey(self, cells: list[JsonColumn], rows: Rows) -> tuple[dict[int, list[Need]], dict[str, Typed]]:
        """What each record needs beyond the shape, and the cells that fit their columns as they are."""
        state = self._sorting.state
        needs: dict[int, list[Need]] = defaultdict(list)
        fitted: dict[str, Typed] = {}
        for cell in cells:
            column = state.shape.by_path.get(cell.path)
            unfit: Sequence[int] = range(len(cell.values))
            if column:
                array, unfit = to_arrow(cell.values, column.type, cell.kinds)
                if not unfit:
                    fitted[cell.path] = array, column.type
            for index in unfit:
                needed = self._needed(cell.path, cell.values[index], column.type if column else None)
                if needed:
                    needs[cell.rows[index]].append((cell.path, needed))
        return needs, fitted

    def _needed(self, path: str, value: Any, column: Type | None) -> Type | None:
        """A value that its own schema types, but that no widening helps, is left to be set aside alone."""
        if value is None or (column and value in _EMPTY and self._sorting.context.rebuilding):
            return None
        if column is None and path in self._sorting.state.json_paths:
            return Json()
        needed = observe(value, column)
        return None if needed and column and path in self._declared and not join(column, needed) else needed

    def _departures(self, root: JsonColumn) -> dict[int, list[Change]]:
        found: dict[int, list[Change]] = defaultdict(list)
        state, context = self._sorting.state, self._sorting.context
        if self._contract is None or self._writer:
            return found
        # A rebuild does not hold rows that have landed to a contract that has moved since.
        withdrawn = {key for approval in state.revoked for key in approval.changes}
        for index, change in violations(self._contract.schema.root, root, state.json_paths):
            if not context.rebuilding or key_of(change) in withdrawn:
                found[index].append(change)
        return found

    def _hold_explosions(self, needs: dict[int, list[Need]], rows: Rows) -> None:
        sorting = self._sorting
        if sorting.context.caps_lifted or not needs:
            return
        shape = sorting.state.shape
        new = {path for each in needs.values() for path, _ in each} - shape.by_path.keys()
        parents = caps.dynamic_keys(
            new, shape.records, sorting.state.rules.caps.per_batch, sorting.dynamic_key_paths
        )
        sorting.new_keys |= new - parents.keys()
        held = defaultdict(list)
        for index, each in needs.items():
            if (parent := next((parents[path] for path, _ in each if path in parents), None)) is not None:
                held[parent].append(index)
        for parent, indexes in held.items():
            sorting.hold(dynamic_keys_rejection(parent), rows[indexes])

    def _decide(self, needs: dict[int, list[Need]], departed: dict[int, list[Change]], rows: Rows) -> None:
        sorting = self._sorting
        alike: dict[tuple[tuple[Need, ...], tuple[Change, ...]], list[int]] = defaultdict(list)
        for index in sorted(needs.keys() | departed.keys()):
            if sorting.fates[rows[index]] < 0:
                alike[tuple(needs.get(index, ())), tuple(dict.fromkeys(departed.get(index, ())))].append(
                    index
                )
        for (needed, changes), indexes in alike.items():
            decision = decide_observed(
                needed, changes, self._contract, self._promised, sorting.state, sorting.context
            )
            sorting.abide(decision, rows[indexes])

    def _part(self, cells: list[JsonColumn], fitted: dict[str, Typed], rows: Rows) -> DecodedGroup:
        sorting, part = self._sorting, DecodedGroup(rows, {}, {})
        for cell in cells:
            column = sorting.state.shape.by_path.get(cell.path)
            if column is None:
                if (empty := only(cell, lambda value: value == [])).rows:
                    part.empty_lists[cell.path] = empty
                continue
            array, type_ = fitted.get(cell.path, (None, None))
            if type_ != column.type:
                array, unfit = to_arrow(cell.values, column.type)
                sorting.unfit(
                    cell.path, rows[[cell.rows[at] for at in unfit if cell.values[at] not in _EMPTY]]
                )
            part.columns[cell.path] = cell.spaced(array, len(rows)), column.type
        return part


def _is_valid(validator: "Validator", record: Any) -> bool:
    try:
        return validator.is_valid(record)
    except ValueError:  # Nested more deeply than the validator goes.
        return False


def _why(validator: "Validator", record: Any) -> str:
    try:
        error = next(validator.iter_errors(record))
    except (ValueError, StopIteration) as failure:
        return str(failure) or "it is not valid"
    place = "/".join(map(str, error.instance_path))
    return f"at /{place}: {error.message}"
