"""Computes a stream's state for the start of a rebuild, and for its end."""

from collections.abc import Collection

from msgspec.structs import replace

from gate.decide.apply_config import applied
from gate.decide.approval_request import WHOLE_RECORD
from gate.decide.contract import table_contract
from gate.decide.current import named_paths
from gate.decide.epochs import merged_from
from gate.decide.models import with_stored_models
from gate.decide.state import StreamState, VersionedSchema
from gate.model.columns import item_type, leaves
from gate.model.rules import Rules
from gate.model.shape import Shape, grow, with_text_columns
from gate.model.widening import join
from registry.errors import InputError
from registry.model import paths
from registry.model.types import Decimal, Float, List, String, Type


def at_start(state: StreamState, without: Collection[str], with_: Collection[str]) -> StreamState:
    """Return the state with the shape from before the first revoked approval, less the omitted paths."""
    for path in without:
        has_column = any(paths.within(column, path) for column in state.shape.by_path)
        if not has_column and not state.omits(path):
            raise InputError(
                f"The table has no column at or below `{path}`, so there is nothing to leave out."
            )
        if outer := [each for each in state.json_paths if each != path and paths.within(path, each)]:
            raise InputError(
                f"`{path}` also lands inside the JSON column of `{outer[0] or WHOLE_RECORD}`. A rebuild "
                "cannot edit that. Revoke the approval that made that column, or leave out all of it."
            )
        for setting, named in named_paths(state):
            if paths.within(named, path):
                raise InputError(f"`current.{setting}` needs `{named}`. Change that setting first.")
        for consumer in state.rules.consumers:
            if not consumer.reads_everything and consumer.reads_path(path):
                place = "the model, compile and apply" if consumer.dbt else "the consumer's `reads`"
                raise InputError(f"{consumer.name} reads `{path}`. Take it out of {place} first.")
    for path in set(with_) - state.omitted:
        raise InputError(f"`{path}` is not left out, so there is nothing to bring back.")

    state = replace(state, omitted=(state.omitted | set(without)) - set(with_))
    first = min(state.revoked, key=lambda each: each.commit, default=None)
    before = first.shape_before if first else state.shape
    kept = Shape(
        tuple(column for column in before.columns if not state.omits(column.path)),
        {path: each for path, each in before.semantics.items() if not state.omits(path)},
        state.shape.change_columns,
    )
    state = replace(state, shape=kept)
    return applied(state, state.rules, None) if first or with_ else state


def starting_over(state: StreamState, rules: Rules, contract: VersionedSchema | None) -> StreamState:
    """Return the state for landing all messages under another `format` or `envelope`.

    They then have other fields, so no decision carries over, except what is omitted or erased.
    """
    rules = with_stored_models(rules, state)
    inner = {path.removeprefix("payload.") for path in state.omitted}
    inner |= {path.removeprefix(side) for path in inner for side in ("before.", "after.")}
    kept = StreamState(
        rules,
        omitted=state.omitted | inner,
        aliases=state.renames,
        key_check=state.key_check,
        erasures=state.erasures,
    )
    return applied(kept, rules, contract)


def with_declared_types(state: StreamState) -> StreamState:
    """Give the declared type back to each column that became text, or is a float in place of a decimal.

    The contract declares a field's type, or else the newest schema. Rows may widen the column again.
    """
    sources = (each.schema for each in (state.newest, table_contract(state)) if each)
    declared = {leaf.path: leaf.type for schema in sources for leaf in leaves(schema, state.json_paths)}
    columns = tuple(
        replace(each, type=declared[each.path])
        if each.path in declared and _stands_in_for(each.type, declared[each.path])
        else each
        for each in state.shape.columns
    )
    return replace(state, shape=replace(state.shape, columns=columns))


def _stands_in_for(column: Type, declared: Type) -> bool:
    if isinstance(column, List) != isinstance(declared, List):
        return False
    stored, wanted = item_type(column), item_type(declared)
    if isinstance(stored, String):
        return wanted != stored and join(stored, wanted) == stored
    return isinstance(stored, Float) and isinstance(wanted, Decimal)


def at_end(rebuilt: StreamState, current: StreamState, untouched: int | None) -> StreamState:
    """Merge the rebuilt state with the `current` one, which workers may have grown during the rebuild."""
    shape, accepted = rebuilt.shape, rebuilt.accepted
    if not current.revoked:
        needs = [(each.path, each.type) for each in current.shape.columns if not rebuilt.omits(each.path)]
        if untouched == 0:  # Every row was judged afresh, so a declared type that is left holds them all.
            now = shape.by_path
            needs = [
                (at, type_) for at, type_ in needs if not (at in now and _stands_in_for(type_, now[at].type))
            ]
        semantics = {path: each for path, each in current.shape.semantics.items() if not rebuilt.omits(path)}
        grown = grow(shape, needs, semantics, column_names(current)).shape
        shape = with_text_columns(grown, rebuilt.text_paths)
        accepted = tuple(dict.fromkeys((*current.accepted, *accepted)))
    return replace(
        rebuilt,
        shape=shape,
        accepted=accepted,
        newest=rebuilt.newest if current.revoked else current.newest,
        annotated=rebuilt.annotated | current.annotated,
        additions=current.additions,
        views=current.views,
        revoked=(),
        unprotected=frozenset(),
        aliases=rebuilt.aliases | current.aliases,
        epochs=current.epochs if untouched is None else merged_from(rebuilt.epochs, untouched, shape),
        # A later revocation must not bring back a column that this rebuild has removed.
        approvals=tuple(
            replace(each, shape_before=_common(each.shape_before, shape)) for each in rebuilt.approvals
        ),
    )


def column_names(state: StreamState) -> dict[str, str]:
    return {column.path: column.name for column in state.shape.columns}


def _common(earlier: Shape, now: Shape) -> Shape:
    """Return the earlier shape's columns that the table still has, each no wider than it is now."""
    columns = tuple(
        each if join(each.type, current.type) == current.type else current
        for each in earlier.columns
        if (current := now.by_path.get(each.path))
    )
    return Shape(columns, {path: each for path, each in now.semantics.items() if path in earlier.semantics})
