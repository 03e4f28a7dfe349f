"""Applies the config's rules and contract to a stream's state."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from gate.decide.alterations import LiveColumns, adopt, incompatible_column
from gate.decide.bare import with_bare_history
from gate.decide.contract import placed_contract, table_contract
from gate.decide.current import check_settings, with_change_columns
from gate.decide.mappings import SameMeaning, When
from gate.decide.models import with_stored_models
from gate.decide.plaintext import with_plaintext_columns
from gate.decide.protect import check_edit, with_protection
from gate.decide.state import Approval, StreamState, VersionedSchema
from gate.model.columns import item_type, leaves
from gate.model.rules import Rules
from gate.model.semantics import Semantics, outermost, semantics_in
from gate.model.shape import Shape, grow, with_text_columns
from registry import wording
from registry.drift.changes import Change, describe_change
from registry.drift.kinds import Kind
from registry.errors import InputError
from registry.model import paths
from registry.model.schema import Schema, fields_by_path
from registry.model.types import Decimal, Float, Integer, Json, Type, describe
from registry.model.units import same_unit
from registry.wording import with_article


def applied(
    state: StreamState | None,
    rules: Rules,
    contract: VersionedSchema | None,
    live: LiveColumns = None,
    same_meaning: Collection[str] = (),
    consumed: int | None = None,
) -> StreamState:
    """Return the state with these rules and this contract, and a column for each of the contract's fields.

    With no `contract`, the present one stays. Raises `InputError` if the table cannot meet the new one.
    A new `bare` file is taken only with the number of messages that were `consumed` before it.
    """
    rules = with_stored_models(with_bare_history(rules, state, consumed), state)
    if state and state.rules.reading != rules.reading:
        if state.started:
            raise InputError(
                "`format` and `envelope` decide what a message's fields are, and rows have landed under the "
                "old ones. To land them again under the new, run `driftgate rebuild` for it with --afresh."
            )
        state = replace(state, contract=None)
    if state:
        check_edit(state, state := with_protection(state, rules.protect))
    after = _with_contract(
        replace(state, rules=rules) if state else StreamState(rules), contract, live, same_meaning
    )
    check_settings(after, state)
    return replace(after, was_split=True) if rules.split else after


def _with_contract(
    state: StreamState, contract: VersionedSchema | None, live: LiveColumns, same_meaning: Collection[str]
) -> StreamState:
    rules = state.rules
    if (shape := with_change_columns(state.shape, rules)) is not state.shape:
        state = replace(state, shape=shape)
    if contract:
        state = state.with_aliases([schema := state.as_read(contract.schema)])
        contract = replace(contract, schema=state.protected(schema))
    old = state.contract
    if contract and (old is None or old.schema.fingerprint != contract.schema.fingerprint):
        state = replace(state, contract=contract, tolerated=frozenset())
        if old:
            _refuse_unstated_unit_moves(old, contract, state)
            _refuse_other_counts(contract, state)
    if same_meaning:
        state = _reworded(state, same_meaning)
    placed = table_contract(state)
    if placed is None:
        return state

    needs = [
        (leaf.path, leaf.type) for leaf in leaves(placed.schema, state.json_paths - state.split_json_paths)
    ]
    needs = [need for need in needs if not state.omits(need[0]) and not _awaits_rebuild(*need, state)]
    semantics = semantics_in(placed.schema)
    growth = grow(with_plaintext_columns(state.shape, semantics, state), needs, semantics, {})
    # Release 0.1.0 did not check inherited units, so the contract in force may have such conflicts.
    inherited = [
        each for each in growth.conflicts if state.contract is old and _is_inherited(each, placed.schema)
    ]
    if conflicts := [each for each in growth.conflicts if each not in inherited]:
        reworded = [change.path for change in conflicts if change.kind == Kind.MEANING_CHANGED]
        advice = (
            f"If only the wording differs, run `driftgate apply --same-meaning {reworded[0]}`."
            if reworded
            else "Keep the field as the table has it, or give the new one another name."
        )
        changes = wording.listed([describe_change(change) for change in conflicts])
        raise InputError(f"the table cannot keep the new contract: {changes}. {advice}")
    if growth.added and len(growth.shape.columns) > rules.caps.total:
        count = len(growth.shape.columns)
        raise InputError(
            f"the contract needs {count} columns. Raise limits.columns, which is {rules.caps.total}."
        )
    shape = adopt(with_text_columns(_with_item_units(growth.shape, inherited), state.text_paths), live)
    # A table that does not fit is left alone here. The first data to arrive opens a hold that says why.
    return state if incompatible_column(state.shape, shape, live) else replace(state, shape=shape)


def _is_inherited(conflict: Change, contract: Schema) -> bool:
    """Tell whether a conflict is about a unit or a meaning that the field does not state itself."""
    field = fields_by_path(contract).get(conflict.path)
    is_annotation = conflict.kind in (Kind.UNIT_CHANGED, Kind.MEANING_CHANGED)
    return is_annotation and field is not None and conflict.after not in (field.unit, field.meaning)


def _with_item_units(shape: Shape, conflicts: Iterable[Change]) -> Shape:
    """Give the items of lists and maps the contract's unit, which is the one in their column's comment."""
    units = {
        each.path: replace(shape.semantics[each.path], unit=each.after)
        for each in conflicts
        if each.kind == Kind.UNIT_CHANGED and each.path != outermost(each.path)
    }
    return replace(shape, semantics=shape.semantics | units) if units else shape


def _awaits_rebuild(path: str, declared: Type, state: StreamState) -> bool:
    """Tell whether the contract has a decimal for a float column, which stays so until `rebuild --afresh`."""
    column = state.shape.by_path.get(path)
    is_float = column is not None and isinstance(item_type(column.type), Float)
    return is_float and isinstance(item_type(declared), Decimal)


def upgraded(stored: Rules, current: Rules) -> Rules:
    """Give stored rules the current verdicts for kinds of change that were added since they were stored."""
    policies = {each.name: each.policy for each in current.consumers}
    consumers = tuple(
        replace(each, policy=each.policy.upgraded(policies.get(each.name, each.policy)))
        for each in stored.consumers
    )
    return replace(stored, policy=stored.policy.upgraded(current.policy), consumers=consumers)


def _refuse_unstated_unit_moves(old: VersionedSchema, new: VersionedSchema, state: StreamState) -> None:
    """Refuse a contract that gives a column another unit while its producers state none."""
    before = semantics_in(placed_contract(state, old.schema).schema)
    for path, semantics in semantics_in(placed_contract(state, new.schema).schema).items():
        stored = state.shape.semantics_of(path)
        known = [*stored.units, *before.get(path, Semantics()).units]
        unit = next((new for new in semantics.units if not any(same_unit(new, each) for each in known)), None)
        if not (unit and stored.unit):
            continue
        is_stated = any(name == "unit" and paths.overlap(path, each) for each, name in state.annotated)
        change, column = Change(path, Kind.UNIT_CHANGED, stored.unit, unit), state.shape.by_path.get(path)
        if column and isinstance(column.type, Json):
            raise InputError(
                f"{describe_change(change)} in the contract, but a view cannot convert a JSON column. "
                "Keep the unit, or give the new field another name."
            )
        if not is_stated:
            raise InputError(
                f"{describe_change(change)} in the contract, but no producer states its unit, so the gate "
                "could not tell which one a record is in. Have producers state it first, or give the new "
                "field another name."
            )


def _refuse_other_counts(contract: VersionedSchema, state: StreamState) -> None:
    """Refuse a contract that would read plain JSON's integers in another unit of time than before."""
    for path, field in fields_by_path(contract.schema).items():
        if isinstance(field.encoded, Integer) and (was := state.counts.get(path, field.type)) != field.type:
            raise InputError(
                f"the contract reads the integers in `{path}` as {with_article(describe(field.type))}, "
                f"but they have landed as {with_article(describe(was))}, "
                "and plain JSON does not say which one a record has. Give the new field another name."
            )


def _reworded(state: StreamState, reworded: Collection[str]) -> StreamState:
    """Record that the contract's new wording of a meaning, at these paths, means the same as the old."""
    contract = state.contract
    fields = fields_by_path(placed_contract(state, contract.schema).schema) if contract else {}
    mappings = tuple(
        SameMeaning(path, stored, When(meaning=fields[path].meaning))
        for path in reworded
        if path in fields and fields[path].meaning and (stored := state.shape.semantics_of(path).meaning)
        if stored != fields[path].meaning
    )
    if not mappings:
        return state
    return replace(state, approvals=(*state.approvals, Approval(None, mappings=mappings)))
