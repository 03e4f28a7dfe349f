"""Gives each change its position: bytes that sort as the changes of one key happened.

A position is the change's order at the source, and then the place of its message, which breaks ties.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.json.parse import decode_exactly
from gate.model.messages import Rows

PLACE_BYTES = 16
# A change's order starts with `ORDERED`. A tombstone has `FIRST` until it is placed after other changes.
FIRST, ORDERED = b"\x00", b"\x01"

_NUMBER = re.compile(r"(-?\d{1,29})(?:\.(\d{1,9}))?", re.ASCII)
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(?:[^.]*\.\d{6}(\d{1,3}))?.*", re.ASCII)
_FIRST_MOMENT = datetime.min.replace(tzinfo=UTC)
_SIGN = np.uint64(2**63)
_PLACE = np.dtype([("file", ">u4"), ("offset", ">u8"), ("partition", ">i4")])


def places(partitions: Rows, offsets: Rows) -> pa.Array:
    """Return each message's place. Files come in the order of their ingestion, and before the topic."""
    found = np.empty(len(offsets), _PLACE)
    found["file"] = np.where(partitions < 0, -partitions, 2**32 - 1)
    found["offset"], found["partition"] = offsets, partitions
    return _as_bytes(found, PLACE_BYTES)


def joined(*parts: pa.Array | bytes) -> pa.Array:
    """Join the parts of each position. It is null if a part is."""
    return pc.binary_join_element_wise(*parts, b"")


def order_of(positions: pa.Array) -> pa.Array:
    return pc.binary_slice(positions, 0, -PLACE_BYTES)


def place_of(positions: pa.Array) -> pa.Array:
    return pc.binary_slice(positions, -PLACE_BYTES, 2**31 - 1)


def partition_of(positions: pa.Array) -> pa.Array:
    return pc.binary_slice(positions, -_PLACE["partition"].itemsize, 2**31 - 1)


def sortable(values: pa.Array) -> pa.Array:
    """Return bytes that sort as a column's values do, even if more bytes follow."""
    if pa.types.is_string(values.type):
        distinct = values.dictionary_encode()
        return pa.array(list(map(_sortable_text, distinct.dictionary.to_pylist())), pa.binary()).take(
            distinct.indices
        )
    if pa.types.is_binary(values.type):
        return joined(pc.replace_substring(values, b"\0", b"\0\xff"), b"\0\0")
    if pa.types.is_decimal(values.type):
        halves = np.frombuffer(values.buffers()[1], np.uint64).reshape(-1, 2)[values.offset :][: len(values)]
        bits = halves[:, ::-1] ^ np.array([_SIGN, 0], np.uint64)
    elif pa.types.is_floating(values.type):
        plain = (values.cast(pa.float64()).fill_null(0).to_numpy() + 0.0).view(np.uint64)
        bits = np.where(plain >= _SIGN, ~plain, plain ^ _SIGN)
    else:
        counts = values.cast(pa.int32()) if pa.types.is_date(values.type) else values
        bits = counts.cast(pa.int64()).fill_null(0).to_numpy().view(np.uint64) ^ _SIGN
    found = _as_bytes(np.ascontiguousarray(bits, ">u8"), 8 * bits.ndim)
    return pc.if_else(values.is_valid(), found, None)


def of_source_fields(sources: pa.Array, names: tuple[str, ...]) -> pa.Array:
    """Return the order that some fields of `_source` give. Each is a whole number or a text."""

    def part(value: Any) -> bytes | None:
        return _sortable_text(str(value)) if type(value) in (int, str) else None

    def order(text: bytes | None) -> bytes | None:
        source = decode_exactly(text) if text else {}
        parts = [each for name in names if (each := part(source.get(name)))]
        return b"".join(parts) if len(parts) == len(names) else None

    return pa.array(map(order, sources.cast(pa.binary()).to_pylist()), pa.binary(), size=len(sources))


def _sortable_text(text: str) -> bytes:
    """Return bytes that sort a number or an ISO 8601 time by its value, and after all other text."""
    if number := _NUMBER.fullmatch(text):
        return b"\1" + (int(number[1] + (number[2] or "").ljust(9, "0")) + 2**127).to_bytes(16)
    if parts := _MOMENT.fullmatch(text):
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            microseconds = (
                moment.replace(tzinfo=moment.tzinfo or UTC) - _FIRST_MOMENT
            ) // datetime.resolution
            return b"\2" + (max(microseconds, 0) * 1000 + int((parts[1] or "").ljust(3, "0"))).to_bytes(16)
    return b"\0" + text.encode().replace(b"\0", b"\0\xff") + b"\0\0"


def _as_bytes(values: np.ndarray, width: int) -> pa.Array:
    buffers = [None, pa.py_buffer(values.tobytes())]
    return pa.Array.from_buffers(pa.binary(width), len(values), buffers).cast(pa.binary())
