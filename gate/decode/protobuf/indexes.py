"""Reads Confluent's message indexes, which say which of a file's messages a payload is.

They are zigzag varints: their count, and then each message's position in the one before. A lone 0 stands
for the file's first message.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.buffers import Integers
from gate.decode.framing import rows_by_value
from registry.formats.protobuf.linked import LinkedFile, MessageType
from registry.formats.protobuf.messages import message_at
from registry.formats.protobuf.tokens import MAX_NESTING

_LONGEST_VARINT = 3


def read_indexes(
    file: LinkedFile, framed: pa.Array, *, in_header: bool
) -> Iterator[tuple[MessageType | None, Integers, int]]:
    """Yield each message that some values' indexes name, those values' positions, and the indexes' length.

    Some clients write no indexes, which is clear enough if the file has just one message at its top level.
    """
    unnamed = np.ones(len(framed), bool)
    for message, rows, length in _named(file, framed, np.arange(len(framed)), b""):
        unnamed[rows] = False
        yield message, rows, length
    if len(file.messages) == 1:
        sizes = pc.binary_length(framed).to_numpy()
        # No message starts with a byte below 8, so such a byte is part of indexes that are wrong.
        lacks = sizes == 0 if in_header else np.array(pc.greater_equal(framed, b"\x08"))
        if len(rows := np.flatnonzero(unnamed & lacks)):
            unnamed[rows] = False
            yield file.messages[0], rows, 0
    if unnamed.any():
        yield None, np.flatnonzero(unnamed), 0


def _named(
    file: LinkedFile, values: pa.Array, rows: Integers, prefix: bytes
) -> Iterator[tuple[MessageType, Integers, int]]:
    """Sort values that start with `prefix` by their next byte, as long as the indexes lead somewhere."""
    for byte, own in rows_by_value(pc.binary_slice(values, len(prefix), len(prefix) + 1)):
        numbers = _numbers(prefix + byte) if byte else None
        if numbers is None:
            continue
        count, *indexes = [1, 0] if numbers == [0] else numbers
        message = message_at(file, indexes)
        if message and len(indexes) == count:
            yield message, rows[own], len(prefix) + 1
        elif message or not indexes:
            yield from _named(file, values.take(own), rows[own], prefix + byte)


def _numbers(data: bytes) -> list[int] | None:
    """Return the whole numbers in some bytes, or None if one is negative or far too large."""
    numbers, value, size = list[int](), 0, 0
    for byte in data:
        value, size = value | (byte & 0x7F) << 7 * size, size + 1
        if value & 1 or size > _LONGEST_VARINT or (not numbers and byte > 2 * MAX_NESTING):
            return None
        if byte < 0x80:
            numbers.append(value >> 1)
            value = size = 0
    return numbers
