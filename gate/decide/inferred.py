"""Decides on JSON that no schema describes, once for all records that need the same columns."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from gate.decide import summaries
from gate.decide.conclusion import conclude
from gate.decide.contract import observed_schema, placed_consumers
from gate.decide.decision import Decision, DecisionContext, judge_all, plan_for
from gate.decide.mappings import Mapped
from gate.decide.matrix import Judgement, Matrix
from gate.decide.rejection import OBSERVED_JSON, Cause, Rejection
from gate.decide.state import StreamState, VersionedSchema
from gate.model.columns import MAX_DECIMAL_DIGITS, column_type, item_type, leaves
from gate.model.names import HEADER_PREFIX, KEY_PREFIX
from gate.model.shape import Shape, type_conflict
from gate.model.widening import join
from registry.drift.changes import Change, Comparison
from registry.drift.kinds import Kind
from registry.drift.policies import Status
from registry.drift.type_changes import type_changes
from registry.model import paths
from registry.model.paths import Inside
from registry.model.schema import digest
from registry.model.types import (
    FLOAT64,
    INT64,
    Boolean,
    Decimal,
    Field,
    Integer,
    Json,
    List,
    Record,
    String,
    Type,
    describe,
)

Need = tuple[str, Type]

_INFERRED = (Boolean(), INT64, FLOAT64, Decimal(MAX_DECIMAL_DIGITS, 0), String(), Json())


def decide_observed(
    needs: Sequence[Need],
    violations: Sequence[Change],
    contract: Mapped | None,
    contract_fields: Mapping[str, Field],
    state: StreamState,
    context: DecisionContext,
    label: str = OBSERVED_JSON,
) -> Decision:
    """Decide on records with values that fit no column (`needs`), or with `violations` of the contract."""
    shape = state.shape
    for_table, for_consumers, conflicts, storable = [*violations], [*violations], [], []
    for path, type_ in needs:
        column = shape.by_path.get(path)
        if column is None and path in shape.records and path not in state.json_paths:
            conflicts.append(type_conflict(path, Record(()), type_))
            continue
        outer = (each for each in paths.ancestors(path) if each in shape.by_path)
        if column is None and (scalar := next((each for each in outer if each not in shape.records), None)):
            conflicts.append(type_conflict(scalar, shape.by_path[scalar].type, Record(())))
            continue
        storable.append((path, type_))
        if column is None:
            for_table.append(_addition(path, type_, shape))
            for_consumers.extend(for_table[-1:] if path not in contract_fields else ())
        elif (joined := join(column.type, type_)) != column.type:
            for_table.extend(_retyping(path, column.type, joined or type_))
            if path in contract_fields:
                for_consumers.extend(
                    _retyping(path, column_type(contract_fields[path].type), joined or type_)
                )
    if contract is None:  # The first batch defines the table, so its keys do not count as added fields.
        for_table = [change for change in for_table if change.kind != Kind.ADDED_FIELD]

    consumers = placed_consumers(state, contract)
    matrix = judge_all(_comparison(for_table), _comparison(for_consumers), consumers, state)
    matrix = replace(matrix, conflicts=tuple(dict.fromkeys(conflicts)))
    decision = conclude(label, observed_schema(needs), storable, matrix, state, context)
    if decision.rejection:
        return decision
    after = decision.state
    tolerated = {(change.path, str(change.kind)) for change in violations}
    if not tolerated <= after.tolerated:
        after = replace(after, tolerated=after.tolerated | tolerated)
    plan = plan_for(contract.schema, _comparison(for_consumers), state) if contract else None
    return dataclasses.replace(decision, state=after, plan=plan)


def merged(first: Decision, second: Decision) -> Decision:
    """Combine two decisions that let undeclared JSON land, so that one event reports both."""

    def column(earlier: Judgement, later: Judgement) -> Judgement:
        findings = tuple(dict.fromkeys((*earlier.findings, *later.findings)))
        downstream = (
            earlier.downstream
            if later.downstream is None
            else (*(earlier.downstream or ()), *later.downstream)
        )
        return replace(earlier, findings=findings, downstream=downstream)

    consumers = tuple(map(column, first.matrix.consumers, second.matrix.consumers))
    plan = second.plan
    if first.plan and plan:
        plan = replace(
            plan,
            projections=tuple(sorted({*first.plan.projections, *plan.projections})),
            casts=tuple(sorted({*first.plan.casts, *plan.casts}, key=lambda cast: cast.path)),
            coalesce=tuple(sorted({*first.plan.coalesce, *plan.coalesce}, key=lambda step: step.path)),
        )
    return dataclasses.replace(
        second, matrix=Matrix(column(first.matrix.table, second.matrix.table), consumers), plan=plan
    )


def dynamic_keys_rejection(objects: frozenset[str]) -> Rejection:
    """Return the rejection of records in which all of these objects have keys made from data."""
    first, summary = min(objects), summaries.dynamic_keys(sorted(objects))
    key = digest([Cause.LIMIT, "exploding", first])
    return Rejection(
        Cause.LIMIT, key, summary, Status.REVIEW, OBSERVED_JSON, dynamic_key_path=first, objects=objects
    )


def with_configured_contract(state: StreamState, before: StreamState) -> StreamState:
    """Mark the contract as configured if the stream had it `before` the batch that brought its first data."""
    if state.contract and before.contract and state.started and not before.started:
        return replace(state, contract=replace(state.contract, configured=True))
    return state


def with_counts(state: StreamState, fields: Iterable[tuple[str, Field]]) -> StreamState:
    """Record which of the contract's fields have told what plain JSON's integers count."""
    counts = {path: each.type for path, each in fields if isinstance(each.encoded, Integer)}
    return state if counts.keys() <= state.counts.keys() else replace(state, counts=counts | state.counts)


def with_first_contract(state: StreamState) -> StreamState:
    """Give a stream that began with plain JSON the columns of its first batch as its contract."""
    if state.contract:
        return state
    beside = (KEY_PREFIX,) * state.rules.key_columns + (HEADER_PREFIX,) * bool(state.rules.header_columns)
    columns = [(each.path, each.type) for each in state.shape.columns if not each.name.startswith(beside)]
    if not columns:
        return state
    schema = observed_schema(columns)
    return replace(state, contract=VersionedSchema(schema, decimal_numbers=True))


def is_inferred(contract: VersionedSchema) -> bool:
    """Tell whether `with_first_contract` made a contract from data, so that no person chose its types."""
    if contract.configured or contract.versions or not contract.decimal_numbers:
        return False
    found = [(leaf.path, leaf.type) for leaf in leaves(contract.schema)]
    return observed_schema(found) == contract.schema and all(
        item_type(each) in _INFERRED for _, each in found
    )


def _addition(path: str, type_: Type, shape: Shape) -> Change:
    """Return the change for a new path. A new object is one change, however many fields it has."""
    top = next((each for each in paths.ancestors(path) if each not in shape.records), path)
    return Change(top, Kind.ADDED_FIELD, None, describe(type_ if top == path else Record(())))


def _retyping(path: str, old: Type, new: Type) -> Iterator[Change]:
    if isinstance(old, List) and isinstance(new, List):
        path, old, new = paths.child(path, Inside.ITEMS), old.item.type, new.item.type
    for kind in type_changes(old, new):
        yield Change(path, kind, describe(old), describe(new))


def _comparison(changes: Sequence[Change]) -> Comparison:
    return Comparison(
        tuple(sorted(set(changes), key=lambda each: (each.path, each.kind, each.after or ""))), ()
    )
