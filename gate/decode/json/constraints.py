"""Checks plain JSON records against a contract's constraints, such as `minimum` and `pattern`."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from gate.decode.json.decoder import JsonDecoder
from gate.decode.json.values import Unrepresentable, as_number, as_text
from registry.formats.source import SchemaSource
from registry.model.types import Decimal, Field, List, Map, Record, String, Type, Union

# The policies judge a key that the contract does not list, and `format` is only a note.
_NOT_ENFORCED = ("additionalProperties", "format")


def broken_constraints(contract: Field, rows: Sequence[int], records: Sequence[Any]) -> dict[int, str]:
    """Return, by row, the first constraint that each record breaks."""
    decoder = _decoder(contract)
    reasons = (decoder.why_invalid(_as_landed(record, contract.type)) for record in records)
    return {row: reason for row, reason in zip(rows, reasons, strict=True) if reason}


@lru_cache(maxsize=256)
def _decoder(contract: Field) -> JsonDecoder:
    draft = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return JsonDecoder(SchemaSource("JSON", json.dumps(draft | _schema(contract))))


def _schema(field: Field) -> dict[str, Any]:
    """Return a JSON Schema with a field's constraints and no types, so that it lets other types pass."""
    parts: list[dict[str, Any]] = []
    for keyword, text in field.constraints:
        if keyword not in _NOT_ENFORCED:
            value = json.loads(text)
            several = isinstance(value, list) and keyword != "required"
            parts += ({keyword: each} for each in (value if several else [value]))
    match field.type:
        case String(int(longest)):
            parts.append({"maxLength": longest})
        case Record(fields):
            parts.append({"properties": {each.name: _schema(each) for each in fields}})
        case List(item):
            parts.append({"items": _schema(item)})
        case Map(inner):
            parts.append({"additionalProperties": _schema(inner)})
        case Union(branches):
            kinds = [type(each.type) for each in branches]
            parts += (_schema(each) for each in branches if kinds.count(type(each.type)) == 1)
    return {"allOf": parts} if parts else {}


def _as_landed(value: Any, type_: Type) -> Any:
    """Return a value as its column reads it: text is a number in a decimal, and the reverse in a string."""
    match type_, value:
        case Record(fields), dict():
            listed = (each for each in fields if each.name in value)
            return value | {each.name: _as_landed(value[each.name], each.type) for each in listed}
        case List(item), list():
            return [_as_landed(each, item.type) for each in value]
        case Decimal(), str():
            with suppress(Unrepresentable):
                return as_number(value)
        case String(), _ if value is not None:
            with suppress(Unrepresentable):
                return as_text(value)
    return value
