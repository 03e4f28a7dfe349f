"""Tells which schema each message's key has, and reads the old key of a row whose key was updated."""

import base64
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decide.keys import TEXT, declared_key, observed_key
from gate.decide.state import KeySchema
from gate.decode.framing import header_values
from gate.decode.json.numbers import scaled_number
from gate.decode.json.parse import UNREADABLE, decode_exactly, encode
from gate.decode.json.times import count_text
from gate.model.messages import Rows, as_mask
from gate.pipeline.keys import Keys
from registry.model.types import Date, Decimal, Field, Record, Time, Timestamp, Type

OLD_KEY_HEADER = "__debezium.oldkey"


class KeyedRows(NamedTuple):
    """The indexes of the messages whose keys have one `schema`. `root` is its type, if the keys name one."""

    schema: KeySchema
    rows: Rows
    root: Field | None = None


def by_key_schema(keys: Keys, key_format: str) -> Iterator[KeyedRows]:
    """Group the messages that have a key. A plain JSON object's schema is its names and their JSON types."""
    left = as_mask(keys.texts.is_valid())
    for writer, rows in keys.decoded:
        left[rows] = False
        root = writer.versioned.schema.root
        yield KeyedRows(declared_key(root), rows, root)
    objects = np.flatnonzero(left & as_mask(pc.starts_with(keys.texts, "{")) & (key_format != "string"))
    found: defaultdict[tuple[tuple[str, ...], tuple[type, ...]], list[int]] = defaultdict(list)
    for row, text in zip(
        objects.tolist(), keys.texts.take(objects).cast(pa.binary()).to_pylist(), strict=True
    ):
        if type(key := _parsed(text)) is dict:
            found[tuple(key), tuple(map(type, key.values()))].append(row)
    for (names, kinds), alike in found.items():
        left[alike] = False
        yield KeyedRows(observed_key(names, kinds), np.array(alike))
    if left.any():
        yield KeyedRows(TEXT, np.flatnonzero(left))


def old_keys(messages: pa.Table, groups: list[KeyedRows]) -> pa.Array:
    """Return the old keys in Debezium's header, written as `_key` writes a key of their schema."""
    headers = header_values(messages, OLD_KEY_HEADER)
    if headers is None:
        return pa.nulls(len(messages), pa.string())
    has_header, texts = as_mask(headers.is_valid()), dict[int, str | None]()
    for group in groups:
        rows = group.rows[has_header[group.rows]]
        texts |= zip(
            rows.tolist(), (_old_key(each, group) for each in headers.take(rows).to_pylist()), strict=True
        )
    return pa.array(map(texts.get, range(len(messages))), pa.string(), size=len(messages))


def _old_key(header: bytes, group: KeyedRows) -> str | None:
    key = _parsed(header)
    if type(key) is dict and key.keys() == {"schema", "payload"}:
        key = key["payload"]
    if type(key) is not dict:
        return None
    for field in group.root.type.fields if group.root and isinstance(group.root.type, Record) else ():
        if field.name in key:
            key[field.name] = _as_in_key(key[field.name], field.type)
    # A transform may have made the key's one field the whole key.
    if not group.schema.fields and len(key) == 1 and type(key := next(iter(key.values()))) is str:
        return key.replace("\0", "")
    with suppress(TypeError):
        return encode(key).decode()
    return None


def _as_in_key(value: Any, type_: Type) -> Any:
    """Decode a header's value, which is encoded as in Connect's JSON."""
    if type(value) is str and isinstance(type_, Decimal):
        with suppress(ValueError):
            return scaled_number(base64.b64decode(value, validate=True), type_.scale)
    if not (type(value) is int and abs(value) < 2**63 and isinstance(type_, Date | Time | Timestamp)):
        return value
    text = count_text(value, type_)
    if isinstance(type_, Time):
        clock, _, fraction = text.partition(".")
        return f"{clock}.{fraction.ljust(type_.digits, '0')}"
    return text


def _parsed(text: bytes) -> Any:
    with suppress(*UNREADABLE):
        return decode_exactly(text)
    return None
