"""Applies an edited `protect` to a stream's state, and says what only a rebuild can mend."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches

from msgspec.structs import replace

from gate.decide.mappings import Convert
from gate.decide.state import Approval, StreamState, VersionedSchema
from gate.model.names import KEY_PREFIX
from gate.model.protection import DROP, HASH, Protection, hashed_type
from gate.model.selectors import WHOLE_KEY, is_beside_value, selector_of
from gate.model.semantics import Semantics
from gate.model.shape import Column, Shape
from gate.model.widening import join
from registry.errors import InputError
from registry.model import paths
from registry.model.types import Json


def with_protection(state: StreamState, protect: Mapping[str, str]) -> StreamState:
    """Return the state as it would be if these fields had been protected from the start.

    A dropped field keeps its column until a rebuild.
    """
    if protect == state.rules.protect:
        return state
    new = replace(state, rules=replace(state.rules, protect=dict(protect)))
    new = new.with_aliases(each.schema for each in (state.contract, state.newest) if each)

    def schema(old: VersionedSchema | None) -> VersionedSchema | None:
        return old and replace(old, schema=new.protected(old.schema))

    def approval(old: Approval) -> Approval:
        mappings = (
            m for m in old.mappings if not (isinstance(m, Convert) and new.protection.mode(m.path) == HASH)
        )
        shape, newest = _hashed_shape(old.shape_before, new), schema(old.newest_before)
        return replace(old, mappings=tuple(mappings), shape_before=shape, newest_before=newest)

    return replace(
        new,
        shape=_hashed_shape(state.shape, new),
        contract=schema(state.contract),
        newest=schema(state.newest),
        approvals=tuple(map(approval, state.approvals)),
        revoked=tuple(map(approval, state.revoked)),
        unprotected=state.unprotected | _landed_unprotected(state, new),
        key_check=state.key_check if new.protection.hashed else None,
    )


def check_edit(old: StreamState, new: StreamState) -> None:
    """Raise `InputError` if the rows that have landed cannot stay beside those of an edited `protect`."""
    if not old.started or old.protection == new.protection:
        return
    if unhashed := no_longer_hashed(old, new):
        raise InputError(
            f"`protect` no longer hashes {_quoted(unhashed)}, and a column cannot mix hashes with "
            "originals. Put it back or, to land the originals again, run `driftgate rebuild` with --afresh."
        )
    stuck = [
        each.path
        for each in old.shape.columns
        if (type_ := new.shape.by_path[each.path].type) != each.type and join(each.type, type_) != type_
    ]
    if stuck or _changes_row_keys(old, new):
        cause = (
            f"the column of {_quoted(stuck)} cannot become text"
            if stuck
            else "it changes the keys of `current`"
        )
        raise InputError(
            f"this `protect` cannot begin with the next row, since {cause}. "
            "`driftgate rebuild` applies it to all rows."
        )


def no_longer_hashed(old: StreamState, new: StreamState) -> list[str]:
    """Return the paths of the hashed fields that would land as originals."""
    hashed = (path for path, mode in old.rules.protect.items() if mode == HASH)
    return [path for path in hashed if new.protection.mode(path) not in (HASH, DROP)]


def newly_hidden(old: StreamState, new: StreamState) -> list[str]:
    """Return the paths of the old columns whose values may no longer be remembered."""
    is_edited = old.protection != new.protection
    return [path for path in old.shape.by_path if new.omits(path) or (is_edited and new.is_protected(path))]


def unprotected_note(state: StreamState, stream: str) -> str | None:
    if not state.unprotected:
        return None
    return (
        f"Rows that landed earlier still have the original values in {_quoted(sorted(state.unprotected))}. "
        f"`driftgate rebuild {stream}` hashes or drops them."
    )


def misspelling_notes(state: StreamState) -> Iterator[str]:
    """Warn of each path of `protect` that no column has, where a similar column is landing unprotected."""
    for path in (each for each in state.rules.protect if not is_beside_value(each)):
        if similar := _meant_instead(state, path):
            advice = f"If you meant `{similar[0]}`, that is not protected."
            yield f"`protect` has `{path}`, which no column has. {advice}"


def _meant_instead(state: StreamState, path: str) -> list[str]:
    if any(map(Protection.of({path: HASH}, state.renames).touches, state.shape.by_path)):
        return []
    others = [each for each in state.shape.by_path if not state.is_protected(each)]
    if state.rules.protect[path] == DROP:
        # A dropped field never has a column, so `phones` or `shop.phone` is no sign that `phone` is wrong.
        others = [each for each in others if path not in each]
    nested = [each for each in others if selector_of(each)[-1:] == selector_of(path)[-1:]]
    return get_close_matches(path, others, cutoff=0.8) or nested


def _hashed_shape(shape: Shape, state: StreamState) -> Shape:
    def column(old: Column) -> Column:
        is_hashed = state.protection.mode(old.path) == HASH
        return replace(old, type=hashed_type(old.type), nanos=None) if is_hashed else old

    semantics = {
        path: Semantics(meaning=each.meaning) if state.protection.mode(path) == HASH else each
        for path, each in shape.semantics.items()
    }
    return replace(shape, columns=tuple(map(column, shape.columns)), semantics=semantics)


def _landed_unprotected(old: StreamState, new: StreamState) -> frozenset[str]:
    """Return the paths of the columns whose rows would be different under the new protection."""
    if not old.started:
        return frozenset()

    def changes(path: str) -> bool:
        before, after = (each.protection.inside(path) for each in (old, new))
        return after.changes_values and (before.hashed, before.dropped) != (after.hashed, after.dropped)

    whole = {
        each.path
        for each in old.shape.columns
        if isinstance(each.type, Json) or new.protection.mode(each.path)
    }
    in_key = (path for path in new.rules.protect if path == WHOLE_KEY or path.startswith(KEY_PREFIX))
    return frozenset(filter(changes, (*whole, *in_key)))


def _changes_row_keys(old: StreamState, new: StreamState) -> bool:
    if (current := new.rules.current) is None:
        return False
    fields = [paths.child(paths.ROOT, KEY_PREFIX + name) for name in (old.key.fields if old.key else ())]
    named = current.key or fields or [WHOLE_KEY]
    return any(
        (old.protection.mode(each) == HASH) != (new.protection.mode(each) in (HASH, DROP)) for each in named
    )


def _quoted(some: list[str]) -> str:
    return ", ".join(f"`{each}`" for each in some)
