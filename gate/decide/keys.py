"""Decides on the schema of a stream's keys. If it changes, a row's old and new key may no longer match."""

import decimal
from collections.abc import Iterable

from gate.decide.matrix import Matrix, judge
from gate.decide.rejection import Cause, Rejection
from gate.decide.state import KeySchema, StreamState
from registry.drift.changes import Change, Comparison
from registry.drift.kinds import Kind
from registry.model.schema import digest
from registry.model.types import Field, Record, describe

LABEL = "The key"
PATH = "_key"
TEXT = KeySchema("text")

_JSON_TYPES: dict[type, str] = {str: "string", bool: "boolean", list: "list", dict: "object"}
_JSON_TYPES |= dict.fromkeys((int, float, decimal.Decimal), "number")


def declared_key(root: Field) -> KeySchema:
    if isinstance(root.type, Record):
        return _record((each.name, describe(each.type)) for each in root.type.fields)
    return KeySchema(describe(root.type))


def observed_key(names: Iterable[str], kinds: Iterable[type]) -> KeySchema:
    """Return the schema of a plain JSON object that has these names, and values of these Python types."""
    return _record(zip(names, (_JSON_TYPES.get(each, "null") for each in kinds), strict=True))


def key_rejection(incoming: KeySchema, state: StreamState) -> Rejection | None:
    """Return why keys of this schema are held, or None if it is the stream's own or an approved one."""
    if state.key in (None, incoming):
        return None
    assert state.key
    change = Change(PATH, Kind.TYPE_CHANGED, state.key.text, incoming.text)
    matrix = Matrix(judge("table", state.rules.policy, Comparison((change,), ()), state.approved))
    if matrix.passes:
        return None
    summary = f"The key is held: it changes from {state.key.text} to {incoming.text}."
    if state.key.fields != incoming.fields:
        summary += " If it lands, the current table keeps each older row under its old key too."
    return Rejection(Cause.SCHEMA, digest([PATH, incoming.text]), summary, matrix.status, LABEL, matrix)


def _record(fields: Iterable[tuple[str, str]]) -> KeySchema:
    types = dict(sorted(fields))
    return KeySchema(
        "{" + ", ".join(f"{name}: {type_}" for name, type_ in types.items()) + "}", frozenset(types)
    )
