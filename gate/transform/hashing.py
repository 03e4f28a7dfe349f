"""Hashes and drops the protected values of decoded messages, of keys and of a table's rows."""

import hashlib
import hmac
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gate.current.placeholders import is_placeholder, marked_placeholders
from gate.decode.json.misfits import text_of
from gate.decode.json.values import to_arrow
from gate.model.current import PLACEHOLDER
from gate.model.protection import Protection
from gate.model.selectors import outermost
from gate.transform.field_values import column_bytes, parsed, parsed_keys, slots, value_bytes
from registry.model.types import Json, Type

_BLOCK_BYTES = 64
_IS_HASH = re.compile(rb"[0-9a-f]{64}").fullmatch
_WRAPPER = "value"


def key_check(key: bytes) -> str:
    """Return what the ledger keeps of `protect_key`, to notice when it changes."""
    return hmac.new(key, b"The check of Driftgate's protect_key", "sha256").hexdigest()[:16]


@dataclass(frozen=True)
class Hasher:
    """HMAC-SHA256 under one key. Debezium's `placeholder` for an unchanged value stays as it is.

    With `once`, so does a text that looks like a hash, since a table may have both originals and hashes.
    """

    key: bytes
    placeholder: str | None = PLACEHOLDER
    once: bool = False

    def __repr__(self) -> str:
        return "Hasher()"

    def hashes(self, values: Iterable[bytes]) -> list[str]:
        # Copying the two states that the key gives takes half the time of `hmac`.
        new_inner, new_outer = self._states
        found = []
        for value in values:
            if self.once and _IS_HASH(value):
                found.append(value.decode())
                continue
            inner, outer = new_inner(), new_outer()
            inner.update(value)
            outer.update(inner.digest())
            found.append(outer.hexdigest())
        return found

    def column(self, values: pa.Array) -> pa.Array:
        """Hash a column of single values, or of lists of them."""
        if pa.types.is_list(values.type):
            offsets = pa.concat_arrays([pa.array([0], pa.int32()), _ends(values)])
            hashed = pa.ListArray.from_arrays(offsets, self.column(values.flatten()), mask=values.is_null())
        else:
            distinct = column_bytes(values).dictionary_encode()
            texts = self.hashes(distinct.dictionary.to_numpy(zero_copy_only=False).tolist())
            hashed = pa.array(texts, pa.string()).take(distinct.indices)
        if self.placeholder and (unchanged := marked_placeholders(values, self.placeholder)).any():
            text = [self.placeholder] if pa.types.is_list(values.type) else self.placeholder
            return pc.if_else(unchanged, pa.scalar(text, hashed.type), hashed)
        return hashed

    def values(self, values: Sequence[Any]) -> list[Any]:
        """Hash parsed values. In a list or an object, each value is hashed alone."""
        if set(map(type, values)) == {str} and not self.placeholder:
            return self.hashes(map(str.encode, values))
        return list(map(self._value, values))

    def _value(self, value: Any) -> Any:
        if value is None:
            return None
        if self.placeholder and is_placeholder(value_bytes(value), self.placeholder):
            return [self.placeholder] if type(value) is list else value
        if type(value) is dict:
            return {name: self._value(each) for name, each in value.items()}
        return list(map(self._value, value)) if type(value) is list else self.hashes([value_bytes(value)])[0]

    @cached_property
    def _states(self) -> tuple[Any, Any]:
        key = hashlib.sha256(self.key).digest() if len(self.key) > _BLOCK_BYTES else self.key
        inner, outer = (bytes(each ^ pad for each in key.ljust(_BLOCK_BYTES, b"\0")) for pad in (0x36, 0x5C))
        return hashlib.sha256(inner).copy, hashlib.sha256(outer).copy


def protect_records(records: Sequence[Any], protection: Protection, hasher: Hasher) -> None:
    """Protect the fields of parsed records, in place."""
    for selector in protection.dropped:
        found = slots(records, selector)
        for holder, name in zip(found.holders, found.names, strict=True):
            del holder[name]
    places = [slots(records, selector) for selector in outermost(protection.hashed)]
    # All are read before any is written, so a value that two selectors select is hashed once.
    for found, hashed in [(each, hasher.values(each.values)) for each in places]:
        for holder, name, value in zip(found.holders, found.names, hashed, strict=True):
            holder[name] = value


def protect_values(values: Sequence[Any], protection: Protection, hasher: Hasher) -> list[Any]:
    """Protect parsed values, which the protection's selectors may also select whole."""
    records = [{_WRAPPER: each} for each in values]
    wrapped = (
        frozenset((_WRAPPER, *each) for each in some) for some in (protection.hashed, protection.dropped)
    )
    protect_records(records, Protection(*wrapped), hasher)
    return [each.get(_WRAPPER) for each in records]


def protect_column(column: pa.Array, type_: Type, new: Type, inside: Protection, hasher: Hasher) -> pa.Array:
    """Protect a column that has the type `type_`, and return it in the type `new`."""
    if not isinstance(type_, Json):
        return hasher.column(column) if () in inside.hashed else column
    if not inside.changes_values:
        return column
    return to_arrow(protect_values(parsed(column), inside, hasher), new)[0]


def protect_keys(
    texts: pa.Array, protection: Protection, hasher: Hasher, *, identify: bool, bare: bool = False
) -> pa.Array:
    """Protect values of `_key`. With `bare`, hash each that is no object.

    If they `identify` rows, one that would lose a field is null instead.
    """
    if () in protection.dropped:
        return pa.nulls(len(texts), pa.string())
    if not protection.changes_values or texts.null_count == len(texts):
        return texts
    result = hasher.column(texts) if bare or () in protection.hashed else texts
    if not pc.any(pc.match_substring(texts, "{")).as_py():
        return result
    keys = {row: key for row, key in enumerate(parsed_keys(texts)) if type(key) is dict}
    rows, objects = list(keys), list(keys.values())
    changed = dict(zip(rows, texts.take(pa.array(rows, pa.int64())).to_pylist(), strict=True)) if bare else {}
    lost = _selected(objects, protection.dropped)
    touched = lost | _selected(objects, protection.hashed)
    for at, key in enumerate(protect_values(objects, protection, hasher) if touched else ()):
        if at in touched:
            changed[rows[at]] = None if identify and at in lost else text_of(key)
    return _replaced(result, changed)


def _selected(records: Sequence[Any], selectors: Iterable[tuple[str | None, ...]]) -> set[int]:
    return {row for each in selectors for row in (slots(records, each).rows if each else range(len(records)))}


def _replaced(texts: pa.Array, changed: Mapping[int, str | None]) -> pa.Array:
    if not changed:
        return texts
    return pa.array([changed.get(row, text) for row, text in enumerate(texts.to_pylist())], pa.string())


def _ends(lists: pa.Array) -> pa.Array:
    return pc.cumulative_sum(lists.value_lengths().fill_null(0))
