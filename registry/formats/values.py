"""Helpers for the JSON values inside schemas, and for the annotations that all formats share."""

import json
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from registry.errors import SchemaError
from registry.formats.limits import fault
from registry.model.types import Field, String, Type
from registry.model.units import same_meaning, same_unit
from registry.wording import shortened

_SHOWN_CHARACTERS = 60
_SAME = {"unit": same_unit, "meaning": same_meaning}
_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode


class Spelled(float):
    """A YAML number that keeps its text, because it may be meant as text: 1.10 or 12e3."""

    def __init__(self, text: str) -> None:
        self.text = text


def canonical_json(value: Any) -> str:
    """Return the same text for equal JSON values: keys are sorted, and 1.0 is 1."""
    return _encode(_whole_numbers(value))


def _whole_numbers(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, list):
        return [_whole_numbers(item) for item in value]
    if isinstance(value, dict):
        return {key: _whole_numbers(item) for key, item in value.items()}
    return value


def literal(value: Any, type_: Type) -> str:
    """Return a value as canonical JSON. In a text field, an unquoted 404, 1.10 or true means that text."""
    if isinstance(type_, String) and isinstance(value, int | float):
        value = value.text if isinstance(value, Spelled) else json.dumps(value)
    return canonical_json(value)


def shown(value: Any) -> str:
    """Return a value as JSON that is short enough for an error message."""
    return shortened(_encode(value), _SHOWN_CHARACTERS)


def annotated(field: Field, node: Mapping[str, Any], path: str) -> Field:
    """Return the field with the unit, meaning and deprecation that `node` states, which override its own.

    If the two units differ, nobody can tell which is true, so the overridden one is kept as unjudged.
    """
    if unit := _annotation(node, "unit", path):
        if field.unit and not same_unit(unit, field.unit):
            field = replace(
                field, unjudged=tuple(sorted({*field.unjudged, ("unit", canonical_json(field.unit))}))
            )
        field = replace(field, unit=unit)
    if meaning := _annotation(node, "meaning", path):
        field = replace(field, meaning=meaning)
    deprecated = node.get("deprecated") not in (None, False, "", "false")
    return replace(field, deprecated=True) if deprecated else field


def check_annotations(node: Mapping[str, Any], path: str) -> None:
    for name in _SAME:
        _annotation(node, name, path)


def readable_annotations(node: dict[str, Any]) -> dict[str, Any]:
    """Return a node whose faulty unit or meaning is replaced by its JSON, so that a change still shows."""
    for name in _SAME:
        try:
            _annotation(node, name, "")
        except SchemaError:
            stated = {key: node[key] for key in (name, f"x-{name}") if key in node}
            node = node | dict.fromkeys(stated, canonical_json(stated))
    return node


def _annotation(node: Mapping[str, Any], name: str, path: str) -> str | None:
    texts = []
    for key in (name, f"x-{name}"):
        value = node.get(key)
        if value is not None and not isinstance(value, str):
            raise fault(path, f"`{key}` must be text, not {shown(value)}.")
        if value and value.strip():
            texts.append(value.strip())
    if len(texts) == 2 and not _SAME[name](*texts):
        raise fault(path, f"`{name}` is {shown(texts[0])} but `x-{name}` is {shown(texts[1])}. Keep one.")
    return texts[0] if texts else None


def is_integer(value: Any) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def is_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def check_aliases(node: Mapping[str, Any], path: str) -> None:
    if not is_names(node.get("aliases", [])):
        raise fault(path, f"`aliases` must be a list of names, not {shown(node['aliases'])}.")
