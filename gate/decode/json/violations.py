"""Checks plain JSON records against the contract: required fields, nulls, enums and types inside JSON."""

import decimal
import json
from collections.abc import Container, Iterator
from typing import Any

from gate.decode.json.columns import JsonColumn, only, values_at
from gate.decode.json.numbers import read_fraction
from gate.decode.json.parse import as_printed_float
from gate.decode.json.values import observe, to_arrow
from gate.model.casts import number_text
from gate.model.columns import column_type
from registry.drift.changes import Change
from registry.drift.kinds import Kind
from registry.drift.type_changes import type_changes
from registry.model import paths
from registry.model.paths import Inside
from registry.model.types import Field, List, Map, Record, Scalar, Type, describe

Violation = tuple[int, Change]

_Scalar = str | int | float | decimal.Decimal


def violations(
    field: Field, column: JsonColumn, json_paths: Container[str], in_json: bool = False
) -> Iterator[Violation]:
    """Yield each row of `column` that violates the contract's `field`, and how. The caller checks nulls.

    Types are checked only inside the columns at `json_paths`. Any other value must fit its own column.
    """
    type_ = field.type
    container = {Record: dict, Map: dict, List: list}.get(type(type_))
    if in_json and isinstance(type_, Scalar):
        yield from _retyped(type_, column, to_arrow(column.values, column_type(type_))[1])
    in_json = in_json or column.path in json_paths
    if container and set(map(type, column.values)) != {container}:
        if in_json:
            strays = [index for index, value in enumerate(column.values) if type(value) is not container]
            yield from _retyped(type_, column, strays)
        column = only(column, lambda value: type(value) is container)
    if field.enum is not None:
        yield from _new_values(field.enum, column)

    if isinstance(type_, Record):
        for inner in type_.fields:
            if in_json or _asks_something(inner, paths.child(column.path, inner.name), json_paths):
                yield from _member(inner, column, json_paths, in_json)
    elif isinstance(type_, List | Map):
        inner, step = (type_.item, Inside.ITEMS) if isinstance(type_, List) else (type_.value, Inside.VALUES)
        rows = [row for row, value in zip(column.rows, column.values, strict=True) for _ in value]
        items = [item for value in column.values for item in (value if container is list else value.values())]
        inside = JsonColumn(paths.child(column.path, step), rows, items)
        if not inner.nullable:
            yield from ((row, _nulled(inside.path)) for row in only(inside, lambda item: item is None).rows)
        yield from violations(inner, inside, json_paths, in_json)


def _asks_something(field: Field, path: str, json_paths: Container[str]) -> bool:
    if field.required or not field.nullable or field.enum is not None:
        return True
    match field.type:
        case Record(fields) if path not in json_paths:
            return any(_asks_something(each, paths.child(path, each.name), json_paths) for each in fields)
        case List(item) if path not in json_paths and isinstance(item.type, Scalar):
            return not item.nullable or item.enum is not None
        case _:
            return not isinstance(field.type, Scalar)


def _member(
    field: Field, records: JsonColumn, json_paths: Container[str], in_json: bool
) -> Iterator[Violation]:
    name = field.name
    column = JsonColumn(paths.child(records.path, name), records.rows, values_at(name, records.values))
    if (field.required or not field.nullable) and None in column.values:
        missing = Change(column.path, Kind.REMOVED_REQUIRED, describe(field.type), None)
        for row, record in zip(records.rows, records.values, strict=True):
            if name not in record:
                if field.required:
                    yield row, missing
            elif record[name] is None and not field.nullable:
                yield row, _nulled(column.path)
    yield from violations(field, column, json_paths, in_json)


def _nulled(path: str) -> Change:
    return Change(path, Kind.NONNULLABLE_TO_NULLABLE, "not null", "nullable")


def _retyped(promised: Type, column: JsonColumn, indexes: list[int]) -> Iterator[Violation]:
    for index in indexes:
        if found := observe(column.values[index], promised):
            for kind in type_changes(promised, found):
                yield column.rows[index], Change(column.path, kind, describe(promised), describe(found))


def _new_values(enum: frozenset[str], column: JsonColumn) -> Iterator[Violation]:
    listed = (json.loads(text, parse_float=read_fraction) for text in enum)
    known = {_enum_key(value) for value in listed if isinstance(value, _Scalar)}
    for row, value in zip(column.rows, column.values, strict=True):
        if isinstance(value, _Scalar) and (key := _enum_key(value)) not in known:
            text = json.dumps(key, ensure_ascii=False) if isinstance(key, str) else number_text(key[1])
            yield row, Change(column.path, Kind.ENUM_VALUES_ADDED, None, text[:200])


def _enum_key(value: Any) -> str | tuple[bool, Any]:
    """Return what makes two values the same: `7` is `7.0`, but `1` is not `true`."""
    return value if type(value) is str else (type(value) is bool, as_printed_float(value))
