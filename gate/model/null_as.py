"""Finds the value that a consumer's `null_as` gives to a column, also where it names a flattened record."""

import datetime
import json
from collections.abc import Mapping
from typing import Any

import msgspec
import pyarrow as pa

from gate.model.arrow import arrow_type
from gate.model.columns import column_type
from registry.model import paths
from registry.model.types import Binary, Json, List, Time, Type

NullAs = Mapping[str, str | bool | int | float]

_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def stand_in(null_as: NullAs, path: str, type_: Type) -> str | None:
    """Return the text of what a view's column shows for null. A record's value applies only if it fits."""
    owner, text = nearest_value(null_as, path, type_) or (path, None)
    return text if text is None or owner == path or can_hold(type_, text) else None


def nearest_value(null_as: NullAs, path: str, type_: Type) -> tuple[str, str] | None:
    """Return the nearest path with a value for this column, and the value's text.

    A record's value is for every field in it, unless it is a JSON object, which has one for each by name.
    """
    for owner in (path, *reversed(paths.ancestors(path))):
        if (value := null_as.get(owner)) is None:
            continue
        text = str(value).lower() if isinstance(value, bool) else str(value)
        if owner == path or _object(text) is None:
            return owner, text
        if (member := _member(text, paths.steps(path)[len(paths.steps(owner)) :], type_)) is not None:
            return owner, member
    return None


def can_hold(type_: Type, text: str) -> bool:
    """Tell whether a column holds a literal exactly."""
    try:
        if isinstance(type_, List):
            items = json.loads(text, parse_int=str, parse_float=str)
            return isinstance(items, list) and all(
                can_hold(type_.item.type, each if isinstance(each, str) else json.dumps(each))
                for each in items
            )
        if not isinstance(type_, Binary):
            check_literal(text, column_type(type_))
    except ValueError:
        return False
    return True


def check_literal(text: str, type_: Type) -> None:
    """Raise ValueError if a database would refuse or round `text` as a scalar or JSON."""
    if "\0" in text:
        raise ValueError(text)
    if isinstance(type_, Json):
        msgspec.json.decode(text, type=msgspec.Raw)
    elif isinstance(type_, Time):
        datetime.time.fromisoformat(text)
    else:
        pa.scalar(text).cast(arrow_type(type_))


def _member(text: str, steps: list[Any], type_: Type) -> str | None:
    for step in steps:
        text = bytes((_object(text) or {}).get(step, b"null")).decode()
    if text == "null":
        return None
    return json.loads(text) if text.startswith('"') and not isinstance(type_, Json) else text


def _object(text: str) -> dict[str, msgspec.Raw] | None:
    try:
        return _members(text)
    except msgspec.DecodeError:
        return None
