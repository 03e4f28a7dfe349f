"""Builds an approval from a person's request, and takes a revoked approval out of a stream's state."""

from collections.abc import Container, Iterable, Iterator
from fractions import Fraction

from msgspec.structs import replace

from gate.decide.approval_request import ApprovalRequest
from gate.decide.mappings import (
    AsJson,
    AsText,
    Convert,
    Mapping,
    Move,
    SameMeaning,
    When,
    apply_mappings,
    describe_mapping,
    destination,
)
from gate.decide.matrix import ChangeKey, key_of
from gate.decide.plaintext import with_plaintext_columns
from gate.decide.rejection import Cause, Rejection
from gate.decide.state import Approval, StreamState
from gate.model.columns import column_type, item_type
from gate.model.semantics import conflicts, effective, outermost, semantics_in, value_units
from gate.model.widening import join
from registry import wording
from registry.drift.changes import describe_change
from registry.drift.kinds import Kind, Verdict
from registry.errors import InputError
from registry.model import paths
from registry.model.schema import Schema, fields_by_path
from registry.model.types import Decimal, Field, Float, Integer, Json, List, Scalar, Type, Union, describe
from registry.model.units import conversion_factor, same_meaning, same_unit


def draft(
    hold: int, commit: int, rejection: Rejection, request: ApprovalRequest, state: StreamState
) -> Approval:
    """Return an approval that has the requested mappings, and accepts no change yet."""
    if rejection.alarm and (request.has_mappings or request.as_text):
        raise InputError(
            f"Hold {hold} is about values, and no mapping could tell its records from the others. "
            f"Approve them as they are, or close it with `driftgate reject {hold}`."
        )
    if rejection.cause == Cause.RECORD and not rejection.alarm and (request.as_text or rejection.value_paths):
        if not request.as_text or request.has_mappings:
            options = " ".join(f"--as-text {each}" for each in sorted(rejection.value_paths) or ["PATH"])
            raise InputError(
                f"Hold {hold} is about values that their columns cannot hold. Approve it with {options} "
                f"and no other mapping, or close it with `driftgate reject {hold}`."
            )
    elif rejection.cause in (Cause.RECORD, Cause.TABLE) and not rejection.alarm:
        raise InputError(
            f"Hold {hold} is not about a change, so there is nothing to approve. Fix its cause and run "
            f"`driftgate replay {hold}`, or close it with `driftgate reject {hold}`."
        )
    if rejection.dynamic_key_path is not None and not request.as_json and not request.accept_breaking:
        raise InputError(
            f"Hold {hold} would add a column for every key. "
            f"Add --as-json {rejection.dynamic_key_path or 'PATH'}, "
            "or --accept-breaking if the keys really are fields."
        )
    return Approval(
        hold,
        commit,
        mappings=(
            *_mappings(rejection.schema, request, state),
            *dict.fromkeys(_as_text(path, rejection, state) for path in request.as_text),
        ),
        lifts_caps=rejection.cause == Cause.LIMIT,
        shape_before=state.shape,
        newest_before=state.newest,
        accepted_before=len(state.accepted),
    )


def extended(earlier: Approval, again: Approval) -> Approval:
    """Return the approval in force for a hold that is approved again. Only `--as-text` can be added."""
    old, new = (
        [describe_mapping(each) for each in approval.mappings if not isinstance(each, AsText)]
        for approval in (earlier, again)
    )
    if new and new != old:
        hold = earlier.hold
        raise InputError(
            f"Hold {hold} is approved already, with other mappings. "
            f"Finish it with `driftgate replay {hold}`, or run `driftgate revoke {hold}` first."
        )
    more = (each for each in again.mappings if isinstance(each, AsText) and each not in earlier.mappings)
    return replace(earlier, mappings=(*earlier.mappings, *more))


def changes_to_accept(
    rejections: Iterable[Rejection], approval: Approval, accept_breaking: bool
) -> frozenset[ChangeKey]:
    """Return the changes that still hold the records after mapping. Raise if they may not be accepted."""
    mapped = [each.path for each in approval.mappings if not isinstance(each, AsText)]
    mapped += [each.to for each in approval.mappings if isinstance(each, Move)]
    accepted: set[ChangeKey] = set()
    for rejection in rejections:
        if rejection.cause != Cause.SCHEMA or rejection.matrix is None:
            continue
        for change in rejection.matrix.conflicts:
            raise InputError(
                f"{describe_change(change)}, and no column may hold both. "
                f"Add --convert {change.path}, --same-meaning {change.path} "
                f"or --new-column {change.path}=NAME."
            )
        unmapped = [
            describe_change(finding.change)
            for finding in rejection.matrix.refused
            if finding.verdict == Verdict.BREAKING
            and not any(paths.overlap(finding.change.path, path) for path in mapped)
        ]
        if unmapped and not accept_breaking:
            changes = wording.listed(list(dict.fromkeys(unmapped)))
            raise InputError(f"This is breaking: {changes}. Add a mapping for it, or --accept-breaking.")
        accepted |= {key_of(finding.change) for finding in rejection.matrix.refused}
        accepted |= {key_of(gap) for gap in rejection.matrix.unjudged}
    return frozenset(accepted)


def revoked(state: StreamState, approval: Approval) -> StreamState:
    """Return the state without an approval. Schemas that were accepted after it will be judged again."""
    undone = len(state.accepted) > approval.accepted_before
    return replace(
        state,
        approvals=tuple(
            replace(each, accepted_before=approval.accepted_before, newest_before=approval.newest_before)
            if each.accepted_before > approval.accepted_before
            else each
            for each in state.approvals
            if each.hold != approval.hold
        ),
        revoked=(*state.revoked, approval),
        accepted=state.accepted[: approval.accepted_before],
        newest=approval.newest_before if undone else state.newest,
    )


def _mappings(schema: Schema | None, request: ApprovalRequest, state: StreamState) -> Iterator[Mapping]:
    fields = fields_by_path(schema) if schema else {}
    renames = [_rename(old, new, fields, state) for old, new in request.rename.items()]
    earlier = [each for each in state.mappings if isinstance(each, Move)]
    mapped = apply_mappings(schema, renames) if schema else None
    fields = fields_by_path(effective(mapped.schema)) if mapped else {}
    if mapped:
        state = replace(state, shape=with_plaintext_columns(state.shape, semantics_in(mapped.schema), state))

    def incoming(path: str) -> tuple[str, Field]:
        path = path if path in fields else destination(path, [*earlier, *renames])
        if path not in fields:
            raise InputError(
                f"The held records have no `{path}`. See `driftgate holds ID` for their changes."
            )
        if any(isinstance(fields[each].type, Union) for each in paths.ancestors(path)):
            raise InputError(
                f"`{path}` lies inside a union, where nothing can be mapped. Map the union itself."
            )
        return path, fields[path]

    conversions = [_convert(*incoming(path), factor, state) for path, factor in request.convert.items()]
    # A field that is renamed and converted must not take the old one's place without being converted.
    conditions = {each.path: each.when for each in conversions}
    yield from (replace(each, when=conditions.get(each.to, When())) for each in renames)
    for path in request.same_meaning:
        yield _same_meaning(*incoming(path), state)
    yield from conversions
    for path, name in request.new_column.items():
        yield _new_column(*incoming(outermost(path)), name, fields, state)
    for path in request.as_json:
        if path in state.shape.by_path:  # The column keeps its type; JSON gets a new one.
            move = _new_column(*incoming(path), f"{paths.steps(path)[-1]}_json", fields, state)
            yield from (move, AsJson(move.to))
        else:
            yield _as_json(path, state)


def _rename(old: str, new: str, fields: dict[str, Field], state: StreamState) -> Move:
    shape = state.shape
    if not any(paths.overlap(old, path) for path in shape.by_path):
        raise InputError(f"The table has no `{old}`. Write --rename OLD=NEW, with the table's field first.")
    if new not in fields and new not in shape.by_path:
        raise InputError(f"The held records have no `{new}`. Write --rename OLD=NEW, with their field last.")
    if _container(old, state) != _container(new, state) or paths.overlap(old, new):
        raise InputError(
            f"`{new}` cannot take the place of `{old}`: they lie at different depths of the data."
        )
    return Move(new, old)


def _same_meaning(path: str, incoming: Field, state: StreamState) -> SameMeaning:
    stored = state.shape.semantics_of(path).meaning
    if not stored or not incoming.meaning or same_meaning(stored, incoming.meaning):
        raise InputError(f"The meaning of `{path}` did not change, so --same-meaning has nothing to do.")
    return SameMeaning(path, stored, When(meaning=incoming.meaning))


def _convert(path: str, incoming: Field, factor: Fraction | None, state: StreamState) -> Convert:
    unit = state.shape.semantics_of(path).unit
    target = _stored_type(path, state) or column_type(incoming.type)
    if unit and (other := next((each for each in value_units(incoming) if not same_unit(unit, each)), None)):
        factor = factor or conversion_factor(other, unit)
        if factor is None:
            raise InputError(
                f"There is no exact factor from {other} to {unit}. "
                f"Give one as --convert {path}=FACTOR, or keep the two apart with --new-column {path}=NAME."
            )
        when = When(unit=other)
    elif column_type(incoming.type) != target:
        when = When(type=describe(incoming.type))
    else:
        raise InputError(
            f"`{path}` has the column's unit and type, so a conversion could not tell these records from the "
            "others. Have the producer state its unit."
        )
    elements = [item_type(incoming.type), item_type(target)]
    zones = {getattr(each, "zoned", None) for each in elements}
    numeric = isinstance(elements[1], Integer | Float | Decimal)
    if (
        not all(isinstance(each, Scalar) for each in elements)
        or isinstance(incoming.type, List) != isinstance(target, List)
        or zones == {True, False}
        or (factor not in (None, 1) and not numeric)
    ):
        raise InputError(
            f"`{path}` cannot be converted exactly from {describe(incoming.type)} to {describe(target)}. "
            f"Use --new-column {path}=NAME."
        )
    return Convert(path, str(factor or 1), target, unit, when)


def _new_column(path: str, incoming: Field, name: str, taken: Container[str], state: StreamState) -> Move:
    shape, to = state.shape, paths.child(_container(path, state), name)
    stored = _stored_type(path, state)
    if paths.overlap(to, path) or to in shape.records or to in taken:
        raise InputError(f"`{name}` is taken. Choose another name for the new column.")
    steps = paths.steps(path)
    changed = {
        change.kind: change.after
        for inner, semantics in semantics_in(Schema(incoming)).items()
        for change in conflicts(
            path, shape.semantics_of(paths.join([*steps, *paths.steps(inner)])), semantics
        )
        if change.kind == Kind.UNIT_CHANGED or not outermost(inner)
    }
    unit, meaning = changed.get(Kind.UNIT_CHANGED), changed.get(Kind.MEANING_CHANGED)
    retyped = stored != column_type(incoming.type) or (not stored and path in shape.records)
    by_type = retyped and (not (unit or meaning) or not join(stored or Json(), column_type(incoming.type)))
    when = When(unit, meaning, describe(incoming.type) if by_type else None)
    if when == When():
        raise InputError(
            f"`{path}` has the column's unit, meaning and type, so it needs no column of its own."
        )
    return Move(path, to, when)


def _as_json(path: str, state: StreamState) -> AsJson:
    contract = state.contract
    promised = fields_by_path(contract.schema) if contract else {}
    for consumer in state.rules.consumers:
        for each in promised:
            if each != path and paths.within(each, path) and consumer.reads_path(each):
                raise InputError(
                    f"{consumer.name} reads `{each}`, whose column would stay empty if `{path}` "
                    "landed as JSON. Take it out of the contract or the consumer's `reads` first."
                )
    if _container(path, state):
        raise InputError(f"`{path}` lies inside `{_container(path, state)}`, which lands as JSON already.")
    return AsJson(path)


def _as_text(given: str, rejection: Rejection, state: StreamState) -> AsText:
    """Return the mapping for the column, or the record of columns, that has the values of a path."""
    held = fields_by_path(rejection.schema) if rejection.schema else {}
    columns = state.shape.by_path.keys() | rejection.value_paths
    path = outermost(given)
    if path not in columns:
        path = destination(path, (each for each in state.mappings if isinstance(each, Move)))
    if holder := next((each for each in paths.ancestors(path) if each in state.json_paths), None):
        return AsText(holder)
    if path not in held and not any(paths.within(each, path) for each in columns):
        known = wording.suggestion_or_list(given, sorted(rejection.value_paths or columns), "Choose from")
        raise InputError(f"The table has no column for `{given}`.{known}")
    return AsText(path)


def _stored_type(path: str, state: StreamState) -> Type | None:
    """Return a path's column type or, inside a JSON column, the type that the stream last accepted."""
    if column := state.shape.by_path.get(path):
        return column.type
    accepted = state.newest or state.contract
    field = fields_by_path(accepted.schema).get(path) if accepted else None
    return column_type(field.type) if field and path not in state.shape.records else None


def _container(path: str, state: StreamState) -> str:
    """Return the innermost list, map or JSON column that contains the path, or else the root."""
    inward = [*paths.ancestors(path), path]
    containers = (each for each in inward if each[-1:] in "]}" or (each in state.json_paths and each != path))
    return max(containers, key=len, default=paths.ROOT)
