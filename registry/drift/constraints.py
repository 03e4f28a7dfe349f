"""Tells whether the constraints on a field's values were loosened or tightened."""

import json
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from msgspec.structs import replace

from registry.drift.changes import Change
from registry.drift.kinds import Kind
from registry.model.types import Field, Record, String

_EXCLUSIVE = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}
_CLOSED = "additionalProperties"

_Constraint = tuple[str, str]


def constraint_changes(path: str, old: Field, new: Field) -> Iterator[Change]:
    """Yield at most one loosening and one tightening. Each names all the constraints that moved that way."""
    if old.constraints == new.constraints and (old.enum is not None or new.enum is None):
        return
    before, after = _constraints(old), _constraints(new)
    moved: dict[Kind, list[str]] = defaultdict(list)
    for name in sorted(before.keys() | after.keys()):
        if before.get(name) != after.get(name) and (name != _CLOSED or _is_open(old) != _is_open(new)):
            tighter = _implies(after.get(name), before.get(name))
            moved[Kind.CONSTRAINT_TIGHTENED if tighter else Kind.CONSTRAINT_LOOSENED].append(name)
    if old.enum is None and new.enum is not None:
        after["enum"] = ("enum", f"[{','.join(sorted(new.enum))}]")
        moved[Kind.CONSTRAINT_TIGHTENED].append("enum")
    for kind, names in moved.items():
        yield Change(path, kind, _text(before, names), _text(after, names))


def length_as_constraint(field: Field) -> Field:
    """Return a text field with its greatest length moved from its type to its constraints."""
    if not isinstance(field.type, String) or field.type.max_length is None:
        return field
    limit = ("maxLength", str(field.type.max_length))
    return replace(field, type=String(), constraints=(*field.constraints, limit))


def _constraints(field: Field) -> dict[str, _Constraint]:
    return {_EXCLUSIVE.get(keyword, keyword): (keyword, value) for keyword, value in field.constraints}


def _is_open(field: Field) -> bool:
    """Return whether a field allows unlisted properties. An Avro record is closed without a keyword."""
    return (not isinstance(field.type, Record) or field.type.open) and _CLOSED not in dict(field.constraints)


def _text(rules: dict[str, _Constraint], names: list[str]) -> str:
    return ", ".join(" ".join(rules.get(name, ("no", name))) for name in names)


def _implies(new: _Constraint | None, old: _Constraint | None) -> bool:
    """Return whether the new constraint provably implies the old. No pattern implies a different one."""
    if new is None or old is None:
        return old is None
    keyword = _EXCLUSIVE.get(new[0], new[0])
    after, before = json.loads(new[1]), json.loads(old[1])
    if keyword.startswith(("min", "max")):
        sign = 1 if keyword.startswith("min") else -1
        return (sign * after, new[0] in _EXCLUSIVE) >= (sign * before, old[0] in _EXCLUSIVE)
    if keyword == "multipleOf":
        steps = [Fraction(str(step)) for step in _each(after)]
        return all(any(step % Fraction(str(wanted)) == 0 for step in steps) for wanted in _each(before))
    return set(_each(after)) >= set(_each(before))


def _each(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
