"""Gives each row the key that identifies it, which is the same bytes however its message spelled it."""

import base64
import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.json.parse import UNREADABLE, decode_exactly
from gate.decode.json.values import Unrepresentable, as_number, to_arrow
from gate.model.casts import number_text
from gate.model.table import TableColumn
from registry.model.types import Binary, String, Time, Timestamp

# PostgreSQL cannot index a long key, so a longer one is replaced by its hash.
_LONGEST = 200
# A text that is no object, or an object of one whole number or one plain string, has only one spelling.
_HAS_ONE_SPELLING = r'(?s)^([^{\s].*|\{"\w+":(-?[1-9]\d*|"[^"\\]*")\})$'
_NANOSECONDS = re.compile(r"(.*:\d\d\.\d{6})(\d{3})(Z?)")
_encode = msgspec.json.Encoder(order="sorted", enc_hook=str).encode


def of_messages(texts: pa.Array, renamed: Mapping[str, str]) -> pa.Array:
    """Return the row keys for values of `_key`. Order of fields, spaces and surplus zeros do not count."""
    is_other = pc.invert(pc.match_substring_regex(texts, _HAS_ONE_SPELLING)).fill_null(False)
    for name in renamed:
        is_other = pc.or_(is_other, pc.starts_with(texts, f'{{"{name}":').fill_null(False))
    keys = texts.cast(pa.binary())
    if is_other.true_count:
        others = keys.filter(is_other).dictionary_encode()
        spelled = pa.array([_canonical(each, renamed) for each in others.dictionary.to_pylist()], pa.binary())
        keys = pc.replace_with_mask(keys, is_other, spelled.take(others.indices))
    return _shortened(keys)


def of_columns(columns: list[pa.Array]) -> pa.Array:
    """Return the row keys for the values of the key's columns. A row that has none of them has no key."""
    texts = [each if pa.types.is_binary(each.type) else each.cast(pa.string()) for each in columns]
    parts = [_with_length(each.cast(pa.binary())) for each in texts]
    keys = pc.binary_join_element_wise(*parts, b",", null_handling="replace")
    return _shortened(pc.if_else(pc.equal(pc.binary_length(keys), len(parts) - 1), None, keys))


def columns_in(
    texts: pa.Array, columns: tuple[TableColumn, ...], renamed: Mapping[str, str]
) -> list[pa.Array]:
    """Read the key's columns from values of `_key`, for a message that has nothing else, as a tombstone."""
    distinct = texts.dictionary_encode()
    found = [
        dict(_members(_as_record(text, columns[0], renamed))) for text in distinct.dictionary.to_pylist()
    ]
    return [
        to_arrow([_decoded(each.get(column.name), column) for each in found], column.type or String())[
            0
        ].take(distinct.indices)
        for column in columns
    ]


def _as_record(text: str, first: TableColumn, renamed: Mapping[str, str]) -> dict[str, Any]:
    """Return a key's fields. One that is no object is the value of the first column."""
    value: Any = text
    with suppress(*UNREADABLE):
        value = decode_exactly(text.encode())
    if isinstance(value, dict):
        return {renamed.get(name, name): each for name, each in value.items()}
    return {first.name: text if isinstance(first.type, String) and type(value) is not str else value}


def _members(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield a key's values by the names of their columns, with a time's nanoseconds apart."""
    for name, value in ((prefix + name.lower(), value) for name, value in record.items()):
        if type(value) is dict:
            yield from _members(value, f"{name}__")
        else:
            yield name, value
        if type(value) is str and (parts := _NANOSECONDS.fullmatch(value)):
            yield f"{name}__nanos", int(parts[2])


def _decoded(value: Any, column: TableColumn) -> Any:
    if type(value) is str and isinstance(column.type, Time | Timestamp):
        return _NANOSECONDS.sub(r"\1\3", value)
    if type(value) is str and isinstance(column.type, Binary):
        with suppress(ValueError):
            return base64.b64decode(value, validate=True)
    return value


def _canonical(text: bytes, renamed: Mapping[str, str]) -> bytes:
    with suppress(*UNREADABLE):
        if isinstance(value := decode_exactly(text), dict):
            return _encode({renamed.get(name, name): _without_zeros(each) for name, each in value.items()})
    return text


def _without_zeros(value: Any) -> Any:
    if type(value) is dict:
        return {name: _without_zeros(each) for name, each in value.items()}
    if type(value) is list:
        return list(map(_without_zeros, value))
    if value is None or isinstance(value, int | str):
        return value
    with suppress(Unrepresentable):
        whole, _, fraction = number_text(as_number(value)).partition(".")
        return msgspec.Raw(f"{whole}.{fraction.rstrip('0')}".removesuffix("."))
    return value


def _with_length(values: pa.Array) -> pa.Array:
    lengths = pc.binary_length(values).cast(pa.string()).cast(pa.binary())
    return pc.binary_join_element_wise(lengths, values, b":")


def _shortened(keys: pa.Array) -> pa.Array:
    is_long = pc.greater(pc.binary_length(keys), _LONGEST).fill_null(False)
    hashes = [b"\0" + hashlib.sha256(each).digest() for each in keys.filter(is_long).to_pylist()]
    return pc.replace_with_mask(keys, is_long, pa.array(hashes, pa.binary())) if hashes else keys
