"""Turns parsed JSON records from rows into columns of Python values."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, compress, repeat
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from registry.model import paths
from registry.model.paths import Inside

MAX_DEPTH = 64
# Reading every key of every record beats a walk through the records unless most keys are missing.
_SPARSE = 8


class JsonColumn(NamedTuple):
    """The Python values at one path, and the row of each.

    `kinds` are the values' types, if known. `shared` is whether most objects that could have the key do.
    """

    path: str
    rows: Sequence[int]
    values: Sequence[Any]
    too_deep: bool = False
    kinds: set[type] | None = None
    shared: bool = False

    def with_gaps(self, array: pa.Array, count: int) -> pa.Array:
        """Spread an array of these values over `count` rows, with nulls in the rows that have no value."""
        if len(self.rows) == count:
            return array
        picks = np.full(count, -1)
        picks[self.rows] = np.arange(len(self.rows))
        return array.take(pa.array(picks, mask=picks < 0))


def flatten(
    column: JsonColumn,
    is_leaf: Callable[[str], bool],
    is_new: Callable[[str], bool] = lambda path: False,
    depth: int = 0,
) -> Iterator[JsonColumn]:
    """Yield a column for each path below `column`. An object at a path that `is_leaf` stays one value.

    Objects at a path that `is_new` are flattened, and also come whole as a column of their own.
    """
    kinds = set(map(type, column.values))
    if dict not in kinds or is_leaf(column.path):
        yield column._replace(kinds=kinds)
        return
    if len(kinds) > 1:
        others = only(column, lambda value: value is not None and type(value) is not dict)
        if others.rows:
            yield others
        column = only(column, lambda value: type(value) is dict)
    if depth == MAX_DEPTH:
        yield column._replace(too_deep=True)
        return
    if is_new(column.path):
        yield column._replace(kinds={dict})
    for inner in _members(column):
        yield from flatten(inner, is_leaf, is_new, depth + 1)


def only(column: JsonColumn, wanted: Callable[[Any], bool]) -> JsonColumn:
    keep = list(map(wanted, column.values))
    return JsonColumn(column.path, list(compress(column.rows, keep)), list(compress(column.values, keep)))


def below(column: JsonColumn, path: str) -> JsonColumn:
    """Return the values at a path inside a column's objects."""
    for key in map(str, paths.steps(path)[len(paths.steps(column.path)) :]):
        objects = only(column, lambda value: type(value) is dict)
        column = JsonColumn(paths.child(column.path, key), objects.rows, values_at(key, objects.values))
    return column._replace(kinds=set(map(type, column.values)) or {NoneType})


def slots(value: Any, route: Sequence[str | Inside]) -> Iterator[tuple[Any, Any]]:
    """Yield the container and the key or index of each value at the path `route`."""
    step = route[0]
    keys: list[Any] = []
    if step is Inside.ITEMS and isinstance(value, list):
        keys = list(range(len(value)))
    elif step is not Inside.ITEMS and isinstance(value, dict):
        keys = list(value) if step is Inside.VALUES else [step] if step in value else []
    for key in keys:
        yield from slots(value[key], route[1:]) if route[1:] else [(value, key)]


def values_at(key: str, records: Sequence[dict[str, Any]]) -> list[Any]:
    return list(map(dict.get, records, repeat(key)))


def _members(column: JsonColumn) -> Iterator[JsonColumn]:
    """Split a column of JSON objects into a column for each key. It is quickest if all have the same keys."""
    records = column.values
    every_key = list(chain.from_iterable(records))
    first = list(records[0])
    if len(every_key) == len(first) * len(records) and every_key == first * len(records):
        every_value = list(chain.from_iterable(map(dict.values, records)))
        for place, key in enumerate(first):
            yield JsonColumn(
                paths.child(column.path, key), column.rows, every_value[place :: len(first)], shared=True
            )
        return
    keys = Counter(every_key)
    if len(keys) * len(records) <= _SPARSE * len(every_key):
        for key, count in keys.items():
            shared = 2 * count > len(records)
            yield JsonColumn(
                paths.child(column.path, key), column.rows, values_at(key, records), shared=shared
            )
        return
    members: defaultdict[str, tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))
    for row, record in zip(column.rows, records, strict=True):
        for key, value in record.items():
            rows, values = members[key]
            rows.append(row)
            values.append(value)
    for key, (rows, values) in members.items():
        yield JsonColumn(paths.child(column.path, key), rows, values, shared=2 * len(rows) > len(records))
