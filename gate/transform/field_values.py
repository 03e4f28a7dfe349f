"""Finds the values of a field in decoded messages, whether they are parsed records or Arrow columns."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import compress, repeat
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.base import Decoded
from gate.decode.json.misfits import text_of
from gate.decode.json.parse import UNREADABLE, decode_exactly
from gate.decode.json.times import to_texts
from gate.model.casts import number_texts
from gate.model.messages import Rows, as_mask
from gate.model.selectors import Selector, covers, overlaps, selector_of


class Slots(NamedTuple):
    """Some places in parsed records: the index of each one's record, its object and its key in that."""

    rows: Sequence[int]
    holders: Sequence[dict[str, Any]]
    names: Sequence[str]

    @property
    def values(self) -> list[Any]:
        return list(map(getitem, self.holders, self.names))


class Found(NamedTuple):
    """Some values as bytes, none of them null, and the index of each one's message."""

    rows: Rows
    texts: pa.Array


def slots(records: Sequence[Any], selector: Selector) -> Slots:
    """Return the places that a selector of at least one step selects."""
    found = _members(range(len(records)), records, selector[0])
    for step in selector[1:]:
        found = _members(found.rows, found.values, step)
    return found


def values_at(decoded: Decoded, json_paths: Collection[str], selector: Selector) -> Iterator[Found]:
    """Yield each single value at or below a selector. The columns at `json_paths` hold JSON text."""
    if decoded.records is not None:
        yield _in_records(decoded.records, selector)
    for path, column in decoded.columns.items():
        own = selector_of(path)
        if path in json_paths and overlaps(selector, own):
            yield _in_records(parsed(column), selector[len(own) :])
        elif covers(selector, own):
            yield in_column(column)
    for path, misfits in decoded.misfits.items():
        if covers(selector, selector_of(path)):
            yield _leaves(list(misfits), list(misfits.values()))


def in_column(column: pa.Array) -> Found:
    rows = np.arange(len(column))
    if pa.types.is_list(column.type):
        rows, column = np.repeat(rows, column.value_lengths().fill_null(0).to_numpy()), column.flatten()
    if column.null_count:
        rows, column = rows[as_mask(column.is_valid())], column.drop_null()
    return Found(rows, column_bytes(column))


def column_bytes(column: pa.Array) -> pa.Array:
    """Return the UTF-8 text of a column of single values. Bytes stay as they are."""
    if pa.types.is_temporal(column.type) or pa.types.is_struct(column.type):
        column = to_texts(column)
    elif not pa.types.is_binary(column.type):
        column = number_texts(column)
    return column.cast(pa.binary())


def value_bytes(value: Any) -> bytes:
    """Return what `column_bytes` does, for a single parsed value."""
    return value if type(value) is bytes else (text_of(value) or "").encode()


def parsed(texts: pa.Array) -> list[Any]:
    """Parse a column of JSON text. A value that is no JSON stays text."""
    return [text and _parsed(text) for text in texts.cast(pa.binary()).to_pylist()]


def parsed_keys(texts: pa.Array) -> list[Any]:
    """Parse those values of `_key` that are objects. The others are None."""
    return parsed(pc.if_else(pc.match_substring_regex(texts, r"^\s*\{"), texts, None))


def joined(parts: Sequence[Iterable[Found]]) -> Found:
    """Return one text for each message that has a value in every part."""
    by_row = [{row: text for each in part for row, text in _pairs(each)} for part in parts]
    rows = sorted(set(by_row[0]).intersection(*by_row[1:]))
    texts = [b"\0".join(each[row] for each in by_row) for row in rows]
    return Found(np.array(rows, np.int64), pa.array(texts, pa.binary()))


def _pairs(found: Found) -> Iterator[tuple[int, bytes]]:
    return zip(found.rows.tolist(), found.texts.to_pylist(), strict=True)


def _parsed(text: bytes) -> Any:
    with suppress(*UNREADABLE):
        return decode_exactly(text)
    return text.decode()


def _in_records(records: Sequence[Any], selector: Selector) -> Found:
    if not selector:
        return _leaves(range(len(records)), records)
    found = slots(records, selector)
    return _leaves(found.rows, found.values)


def _leaves(rows: Sequence[int], values: Sequence[Any]) -> Found:
    if set(map(type, values)) != {str}:
        pairs = [each for each in _unnested(rows, values, (list, dict)) if each[1] is not None]
        rows, values = [row for row, _ in pairs], [value_bytes(value) for _, value in pairs]
    return Found(np.asarray(rows, np.int64), pa.array(values, pa.binary()))


def _members(rows: Sequence[int], values: Sequence[Any], step: str | None) -> Slots:
    if set(map(type, values)) != {dict}:
        pairs = [each for each in _unnested(rows, values, (list,)) if type(each[1]) is dict]
        rows, values = [row for row, _ in pairs], [value for _, value in pairs]
    if step is None:
        every = [(row, holder, name) for row, holder in zip(rows, values, strict=True) for name in holder]
        return Slots(*zip(*every, strict=True)) if every else Slots((), (), ())
    own_rows, holders, names = list[int](), list[dict[str, Any]](), list[str]()
    for name in sorted(each for each in set[str]().union(*values) if each.casefold() == step):
        has = list(map(dict.__contains__, values, repeat(name)))
        own_rows += compress(rows, has)
        holders += compress(values, has)
        names += repeat(name, len(holders) - len(names))
    return Slots(own_rows, holders, names)


def _unnested(rows: Sequence[int], values: Sequence[Any], kinds: tuple[type, ...]) -> list[tuple[int, Any]]:
    """Put their members in the place of the lists or objects among the values, at any depth."""
    pairs = list(zip(rows, values, strict=True))
    for row, value in pairs:
        if type(value) in kinds:
            pairs += zip(repeat(row), value.values() if type(value) is dict else value)
    return [each for each in pairs if type(each[1]) not in kinds]
