"""Decides on a producer's declared schema, once for all of its records."""

import dataclasses

from msgspec.structs import replace

from gate.decide.conclusion import conclude
from gate.decide.contract import annotated_in, inherit, placed_consumers, placed_contract, table_contract
from gate.decide.decision import Decision, DecisionContext, judge_all, plan_for
from gate.decide.event_types import with_other_type
from gate.decide.mappings import Convert, Mapped, Move, apply_mappings, put, remove
from gate.decide.plaintext import with_plaintext_fields
from gate.decide.rejection import Cause
from gate.decide.state import StreamState, VersionedSchema
from gate.model.columns import Leaf, leaves
from gate.model.semantics import effective, value_units
from gate.model.widening import holds, join
from registry.drift.changes import Comparison
from registry.drift.compare import compare
from registry.drift.kinds import KINDS, Kind
from registry.drift.numbers import with_retired_numbers
from registry.model import paths
from registry.model.schema import Schema, fields_by_path

NO_CHANGE = Comparison((), ())

# The kinds of change that a version shows merely by being older than the one that it is compared with.
_EXCUSED = frozenset(kind for kind, info in KINDS.items() if info.excused_if_older)


def decide_schema(
    label: str, incoming: VersionedSchema, state: StreamState, context: DecisionContext
) -> tuple[Decision, Mapped]:
    """Return the decision, and the schema as it lands: mapped, and with the contract's units and meanings."""
    as_sent = state.as_read(incoming.schema)
    mapped = apply_mappings(as_sent, state.mappings)
    fingerprint = mapped.schema.fingerprint  # An accepted schema stays so when `protect` is edited.
    if state.rules.protect:
        mapped = apply_mappings(as_sent := state.protected(as_sent), state.mappings)
    incoming = replace(incoming, schema=mapped.schema)
    seen = fingerprint in state.accepted
    contract = table_contract(state)

    # Once a producer has stated a unit, a newer schema that omits it does not inherit the contract's.
    predates = incoming.older_than(state.newest) and not incoming.older_than(state.contract)
    stated = replace(incoming, schema=with_plaintext_fields(incoming.schema, state.shape))
    schema = inherit(stated, contract, () if seen or predates else state.annotated)

    since_contract = NO_CHANGE
    if contract and not (seen and context.rebuilding):
        since_contract = compare(contract.schema, schema)
    # Omit a widening that an approved conversion has already applied to the column.
    evolved = replace(incoming, schema=schema)
    if _fits(mapped, state):
        evolved = _unconverted(evolved, mapped, state)
    for_table = NO_CHANGE if seen else _since_newest(evolved, since_contract, contract, state)
    for_consumers = _for_consumers(since_contract, incoming, state)
    matrix = judge_all(for_table, for_consumers, placed_consumers(state, contract), state)
    needs = [
        (leaf.path, leaf.type) for leaf in (*leaves(schema, state.json_paths), *split_leaves(schema, state))
    ]
    decision = conclude(label, schema, needs, matrix, state, context)

    if decision.rejection and decision.rejection.cause == Cause.SCHEMA:
        decision = dataclasses.replace(
            decision, rejection=with_other_type(decision.rejection, incoming, state)
        )

    after = decision.state
    if not decision.rejection and not seen:
        after = _accept(after, _unmoved(_unconverted(incoming, mapped, state), mapped, state), fingerprint)
    if after.contract:
        # A unit that a conversion gives to a field is not one that its producer has stated.
        unconverted = placed_contract(state, as_sent).schema
        annotated = annotated_in(unconverted, contract.schema if contract else after.contract.schema)
        if not annotated <= after.annotated:
            after = replace(after, annotated=after.annotated | annotated)
    baseline = contract.schema if contract else schema
    plan = None if decision.rejection else plan_for(baseline, since_contract, state)
    return dataclasses.replace(decision, state=after, plan=plan), Mapped(schema, mapped.steps)


def split_leaves(schema: Schema, state: StreamState) -> list[Leaf]:
    """Return the fields inside an object that lands as JSON that go on filling their own, older columns."""
    if not (split := state.split_json_paths):
        return []
    columns = state.shape.by_path
    return [
        leaf
        for leaf in leaves(schema, state.json_paths - split)
        if any(leaf.path != each and paths.within(leaf.path, each) for each in split)
        if leaf.path in columns and join(columns[leaf.path].type, leaf.type)
    ]


def _since_newest(
    incoming: VersionedSchema, since_contract: Comparison, contract: Mapped | None, state: StreamState
) -> Comparison:
    """Return the changes that the table's policy judges: those since the newest accepted schema."""
    if state.newest is None:
        return _excuse(since_contract, _EXCUSED) if incoming.older_than(state.contract) else since_contract
    since = compare(inherit(state.newest, contract), incoming.schema)
    return _excuse(since, _EXCUSED) if incoming.older_than(state.newest) else since


def _for_consumers(since_contract: Comparison, incoming: VersionedSchema, state: StreamState) -> Comparison:
    """Return the changes that consumers judge. An older version may lack all but required fields."""
    if incoming.older_than(state.contract):
        return _excuse(since_contract, _EXCUSED - {Kind.REMOVED_REQUIRED})
    return since_contract


def _excuse(comparison: Comparison, kinds: frozenset[Kind]) -> Comparison:
    changes = (
        replace(change, kind=Kind.OLDER_VERSION, possible_rename=None) if change.kind in kinds else change
        for change in comparison.changes
    )
    return replace(comparison, changes=tuple(changes))


def _fits(mapped: Mapped, state: StreamState) -> bool:
    columns = state.shape.by_path
    conversions = (each for each in mapped.steps if isinstance(each, Convert))
    return all(each.path in columns and holds(columns[each.path].type, each.type) for each in conversions)


def _unconverted(incoming: VersionedSchema, mapped: Mapped, state: StreamState) -> VersionedSchema:
    """Give converted fields their earlier types, so that other producers are not judged by wider ones."""
    earlier, schema = state.newest or state.contract, incoming.schema
    for step in mapped.steps:
        if isinstance(step, Convert) and earlier:
            old, new = (fields_by_path(each).get(step.path) for each in (earlier.schema, schema))
            if old and new:
                schema = put(schema, step.path, replace(new, type=old.type))
    return replace(incoming, schema=schema)


def _unmoved(incoming: VersionedSchema, mapped: Mapped, state: StreamState) -> VersionedSchema:
    """Put moved fields back at their old paths, or other producers would seem to lack the new columns."""
    earlier, schema = state.newest or state.contract, incoming.schema
    fields = fields_by_path(earlier.schema) if earlier and mapped.steps else {}
    for step in mapped.steps:
        if isinstance(step, Move) and step.path in fields and step.to not in fields:
            schema = put(remove(schema, step.to), step.path, old := fields[step.path])
            # It must not take a new unit from the record around it, as it stands for the old column.
            if not old.unit and value_units(
                fields_by_path(effective(schema)).get(step.path, old)
            ) != value_units(old):
                schema = put(schema, step.path, replace(old, unit=state.shape.semantics_of(step.path).unit))
    return replace(incoming, schema=schema)


def _accept(state: StreamState, incoming: VersionedSchema, fingerprint: str) -> StreamState:
    earlier, newest = state.newest or state.contract, incoming
    if earlier:
        newest = replace(incoming, schema=with_retired_numbers(incoming.schema, earlier.schema))
    return replace(
        state,
        accepted=(*state.accepted, fingerprint),
        contract=state.contract or incoming,
        newest=state.newest if incoming.older_than(state.newest) else newest,
    )
