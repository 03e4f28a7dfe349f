"""Turns a person's request into mappings, or says why one of them cannot work."""

from collections.abc import Container, Iterator
from fractions import Fraction

from msgspec.structs import replace

from gate.decide.approval_request import ApprovalRequest, Refused
from gate.decide.mappings import (
    AsJson,
    AsText,
    Convert,
    Mapping,
    Move,
    SameMeaning,
    When,
    apply_mappings,
    destination,
    last_move_to,
)
from gate.decide.plaintext import with_plaintext_columns
from gate.decide.rejection import OBSERVED_JSON, Rejection
from gate.decide.state import StreamState
from gate.model.columns import column_type, item_type
from gate.model.semantics import conflicts, effective, outermost, semantics_in, value_units
from gate.model.widening import join
from registry import wording
from registry.drift.kinds import Kind
from registry.errors import InputError
from registry.model import paths
from registry.model.schema import Schema, fields_by_path
from registry.model.types import Decimal, Field, Float, Integer, Json, List, Scalar, Type, Union, describe
from registry.model.units import conversion_factor, same_meaning, same_unit


def requested_mappings(
    rejection: Rejection, request: ApprovalRequest, state: StreamState
) -> tuple[Mapping, ...]:
    texts = dict.fromkeys(_as_text(path, rejection, state) for path in request.as_text)
    return *_mappings(rejection, request, state), *texts


def _mappings(rejection: Rejection, request: ApprovalRequest, state: StreamState) -> Iterator[Mapping]:
    schema, is_observed = rejection.schema, rejection.label == OBSERVED_JSON
    fields = fields_by_path(schema) if schema else {}
    renames = _renames(request.rename, fields, state)
    earlier = [each for each in state.mappings if isinstance(each, Move)]
    mapped = apply_mappings(schema, renames) if schema else None
    fields = fields_by_path(effective(mapped.schema)) if mapped else {}
    if mapped:
        state = replace(state, shape=with_plaintext_columns(state.shape, semantics_in(mapped.schema), state))

    def incoming(path: str) -> tuple[str, Field]:
        path = path if path in fields else destination(path, [*earlier, *renames])
        if path not in fields:
            raise Refused(
                f"The held records have no `{path}`.", "See `driftgate holds ID` for their changes.", ""
            )
        if any(isinstance(fields[each].type, Union) for each in paths.ancestors(path)):
            raise InputError(
                f"`{path}` lies inside a union, where nothing can be mapped. Map the union itself."
            )
        return path, fields[path]

    def origin(given: str) -> When:
        """Limit a mapping to the name by which it was asked for, if an earlier approval has renamed that."""
        move = None if given in fields else last_move_to(incoming(given)[0], earlier)
        return When(moved_from=move.path if move and paths.within(given, move.path) else None)

    def conversion(given: str, factor: Fraction | None) -> Convert:
        (path, field), named = incoming(given), origin(given)
        is_renamed = bool(named.moved_from or last_move_to(path, renames))
        found = _convert(path, field, factor, state, is_renamed=is_renamed)
        if found.when.unit:
            return found
        if is_observed and last_move_to(path, renames):
            return replace(found, when=When())  # The name tells the form: 1250 and 1250.5 are both cents.
        if is_observed and not is_renamed and found.factor != "1":
            _require_other_values(path, field.type, found.type)
        return replace(found, when=replace(named, type=found.when.type))

    conversions = [conversion(given, factor) for given, factor in request.convert.items()]
    # A field that is renamed and converted must not take the old one's place without being converted.
    conditions = {each.path: replace(each.when, moved_from=None) for each in conversions}
    yield from (replace(each, when=conditions.get(each.to, When())) for each in renames)
    for path in request.same_meaning:
        yield _same_meaning(*incoming(path), state)
    yield from conversions
    for path, name in request.new_column.items():
        move = _new_column(*incoming(outermost(path)), name, fields, state)
        yield replace(move, when=replace(move.when, moved_from=origin(outermost(path)).moved_from))
    for path in request.as_json:
        if path in state.shape.by_path and (path in fields or path not in state.json_paths):
            # The column keeps its type; JSON gets a new one.
            move = _new_column(*incoming(path), f"{paths.steps(path)[-1]}_json", fields, state)
            yield from (move, AsJson(move.to))
        else:
            yield _as_json(path, state)


def _renames(new_by_old: dict[str, str], fields: Container[str], state: StreamState) -> list[Move]:
    """Return a move for each rename. A renamed record moves first, and takes its fields along."""
    moves: list[Move] = []
    around = {new: set(paths.ancestors(new)) & set(new_by_old.values()) for new in new_by_old.values()}
    for old, new in sorted(new_by_old.items(), key=lambda pair: len(around[pair[1]])):
        moved = destination(new, moves) if around[new] else new
        if moved != old or new == old:  # Else its record's rename has put it in its place.
            moves.append(_rename(old, new, moved, fields, state))
    return moves


def _rename(old: str, new: str, moved: str, fields: Container[str], state: StreamState) -> Move:
    """`moved` is where `new` is once the records around it have been renamed."""
    shape = state.shape
    if not any(paths.overlap(old, path) for path in shape.by_path):
        raise Refused(
            f"The table has no `{old}`.", "Write --rename OLD=NEW, with the table's field first.", ""
        )
    if new not in fields and new not in shape.by_path:
        raise Refused(
            f"The held records have no `{new}`.", "Write --rename OLD=NEW, with their field last.", ""
        )
    if _container(old, state) != _container(moved, state) or paths.overlap(old, moved):
        raise InputError(
            f"`{new}` cannot take the place of `{old}`: they lie at different depths of the data."
        )
    return Move(moved, old)


def _same_meaning(path: str, incoming: Field, state: StreamState) -> SameMeaning:
    stored = state.shape.semantics_of(path).meaning
    if not stored or not incoming.meaning or same_meaning(stored, incoming.meaning):
        raise Refused(
            f"The meaning of `{path}` did not change,",
            "so --same-meaning has nothing to do.",
            "so leave that box empty.",
        )
    return SameMeaning(path, stored, When(meaning=incoming.meaning))


def _convert(
    path: str, incoming: Field, factor: Fraction | None, state: StreamState, *, is_renamed: bool
) -> Convert:
    unit = state.shape.semantics_of(path).unit
    target = stored_type(path, state) or column_type(incoming.type)
    if unit and (other := next((each for each in value_units(incoming) if not same_unit(unit, each)), None)):
        factor = factor or conversion_factor(other, unit)
        if factor is None:
            raise Refused(
                f"There is no exact factor from {other} to {unit}.",
                f"Give one as --convert {path}=FACTOR, or keep the two apart with --new-column {path}=NAME.",
                "Give one, or land the field in a new column.",
            )
        when = When(unit=other)
    elif column_type(incoming.type) != target or (is_renamed and factor):
        when = When(type=describe(incoming.type))
    elif is_renamed:
        raise Refused(
            f"`{path}` has the column's type and states no other unit, so there is no factor to convert by.",
            f"Give one as --convert {path}=FACTOR.",
            "Give one.",
        )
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
        raise Refused(
            f"`{path}` cannot be converted exactly from {describe(incoming.type)} to {describe(target)}.",
            f"Use --new-column {path}=NAME.",
            "Land it in a new column.",
        )
    return Convert(path, str(factor or 1), target, unit, when)


def _require_other_values(path: str, observed: Type, column: Type) -> None:
    """Refuse to multiply plain JSON's numbers if others that are written alike land as they are."""
    new, old = item_type(observed), item_type(column)
    if isinstance(new, Integer | Decimal) or (isinstance(new, Float) and not isinstance(old, Integer)):
        raise InputError(
            f"The numbers in `{path}` are written like those that have landed, so a conversion could not "
            "tell these records from the others. Have the producer give the field a new name, or a schema "
            "that states its unit."
        )


def _new_column(path: str, incoming: Field, name: str, taken: Container[str], state: StreamState) -> Move:
    shape, to = state.shape, paths.child(_container(path, state), name)
    stored = stored_type(path, state)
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
    for each in sorted(state.omitted):
        if paths.within(each, path):
            raise InputError(
                f"`{each}` is left out of the table, and would come back inside this JSON column."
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


def stored_type(path: str, state: StreamState) -> Type | None:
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
