"""Decides on the schema of a stream's keys. If it changes, a row's old and new key may no longer match."""

import decimal
from collections.abc import Iterable

from gate.decide.mappings import Move
from gate.decide.matrix import Matrix, judge
from gate.decide.rejection import Cause, Rejection
from gate.decide.state import KeySchema, StreamState
from registry.drift.changes import Change, Comparison
from registry.drift.kinds import Kind
from registry.model import paths
from registry.model.schema import digest
from registry.model.types import Field, Record, describe

LABEL = "The key"
PATH = "_key"
TEXT = KeySchema("text")

_NULL = "null"
_JSON_TYPES: dict[type, str] = {str: "string", bool: "boolean", list: "list", dict: "object"}
_JSON_TYPES |= dict.fromkeys((int, float, decimal.Decimal), "number")
# A whole number is the same key in each of these types.
_NUMBERS = {"int32", "int64", "number"}


def declared_key(root: Field) -> KeySchema:
    if isinstance(root.type, Record):
        return KeySchema("record", {each.name: describe(each.type) for each in root.type.fields})
    return KeySchema(describe(root.type))


def observed_key(names: Iterable[str], kinds: Iterable[type]) -> KeySchema:
    """Return the schema of a plain JSON object that has these names, and values of these Python types."""
    return KeySchema(
        "record", dict(zip(names, (_JSON_TYPES.get(each, _NULL) for each in kinds), strict=True))
    )


def renamed_fields(state: StreamState) -> dict[str, str]:
    """Return, by the producer's name, the table's name for each field of the key that an approval renames."""
    named = state.rules.current.key if state.rules.current else ()
    known = {*(state.key.fields if state.key else ()), *(str(paths.steps(each)[0]) for each in named)}
    moves = (
        (paths.steps(each.path), paths.steps(each.to)) for each in state.mappings if isinstance(each, Move)
    )
    return {str(old[0]): str(new[0]) for old, new in moves if len(old) == len(new) == 1 and new[0] in known}


def key_rejection(incoming: KeySchema, state: StreamState) -> Rejection | None:
    """Return why keys of this schema are held, or None if it is the stream's own or an approved one."""
    renamed, known = renamed_fields(state), state.key
    incoming = KeySchema(
        incoming.type, {renamed.get(name, name): each for name, each in incoming.fields.items()}
    )
    if known is None or all(old == new or _NULL in (old, new) for old, new in _types(known, incoming)):
        return None
    change = Change(PATH, Kind.TYPE_CHANGED, _described(known), _described(incoming))
    matrix = Matrix(judge("table", state.rules.policy, Comparison((change,), ()), state.approved))
    if matrix.passes:
        return None
    summary = f"The key is held: it changes from {change.before} to {change.after}."
    if not all(old == new or {old, new} <= _NUMBERS for old, new in _types(known, incoming)):
        summary += " If it lands, the current table may keep each older row under its old key too."
    return Rejection(Cause.SCHEMA, digest([PATH, change.after]), summary, matrix.status, LABEL, matrix)


def _types(old: KeySchema, new: KeySchema) -> list[tuple[str, str]]:
    """Pair the types of two keys, and of each field. A field that one of them lacks has the type ""."""
    names = old.fields | new.fields
    return [(old.type, new.type), *((old.fields.get(name, ""), new.fields.get(name, "")) for name in names)]


def _described(key: KeySchema) -> str:
    fields = ", ".join(f"{name}: {type_}" for name, type_ in sorted(key.fields.items()))
    return f"{{{fields}}}" if fields else key.type
