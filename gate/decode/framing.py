"""Splits a batch into groups of messages that name the same writer schema."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any, Protocol, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.model.messages import Rows, contiguous
from registry.formats.source import SchemaSource

VALUE_HEADER = "__value_schema_id"
KEY_HEADER = "__key_schema_id"
_ID_BYTES = 5
_GUID_BYTES = 17

# A registry's id, a registry's GUID, or a schema that came with the data.
SchemaReference: TypeAlias = int | uuid.UUID | SchemaSource


class Unframed(Enum):
    """Why a message names no schema."""

    TOMBSTONE = "tombstone"
    PLAIN = "plain"
    BAD_HEADER = "bad header"
    BAD_INDEXES = "bad message indexes"


@dataclass(frozen=True)
class Group:
    """The `rows` of a batch that name one schema, and their `payloads`: the values without their framing.

    With a `branch`, the schema is a union, and the payloads are those of its branch with that index.
    With a `message`, the schema is a Protobuf file, and the payloads are its message with that full name.
    `header_tail` is what follows the schema's id, if that came in a header.
    """

    schema: SchemaReference | Unframed
    rows: Rows
    payloads: pa.Array
    branch: int | None = None
    message: str | None = None
    header_tail: bytes | None = None


class Framing(Protocol):
    """A way in which messages name their writer schema."""

    def split(self, messages: pa.Table) -> list[Group]:
        """Put every message in exactly one group. Groups are in the order of their first messages."""


class ConfluentFraming:
    """Confluent's framing: an id or a GUID, in a header or before the value.

    A record from an Avro container file has that file's schema. Any other value is plain JSON.
    """

    def split(self, messages: pa.Table) -> list[Group]:
        values, unclaimed = contiguous(messages["value"]), np.ones(len(messages), dtype=bool)
        groups: list[Group] = []

        def claim(
            schema: SchemaReference | Unframed, rows: Rows, prefix: int = 0, tail: bytes | None = None
        ) -> None:
            if len(rows := rows[unclaimed[rows]]):
                unclaimed[rows] = False
                own = values.take(rows) if schema is Unframed.TOMBSTONE else _take(values, rows)
                payloads = pc.binary_slice(own, prefix, 2**31 - 1) if prefix else own
                groups.append(Group(schema, rows, payloads, header_tail=tail))

        if values.null_count:
            claim(Unframed.TOMBSTONE, _where(values.is_null()))
        if messages["writer"].null_count < len(messages):
            for text, rows in rows_by_value(contiguous(messages["writer"])):
                claim(SchemaSource("AVRO", text), rows)
        if (headers := header_values(messages, VALUE_HEADER)) is not None:
            for header, rows in rows_by_value(headers):
                schema, length = read_frame(header) or (Unframed.BAD_HEADER, 0)
                claim(schema, rows, tail=header[length:])
        for prefix, rows in frames(values) if unclaimed.any() else ():
            if frame := read_frame(prefix):
                claim(frame[0], rows, frame[1])
        claim(Unframed.PLAIN, np.flatnonzero(unclaimed))
        return sorted(groups, key=lambda group: group.rows[0])


CONFLUENT: Framing = ConfluentFraming()


def frames(values: pa.Array) -> Iterator[tuple[bytes, Rows]]:
    """Yield each distinct prefix that may be a schema's id or GUID, with the indexes of the values."""
    for magic, size in ((b"\x00", _ID_BYTES), (b"\x01", _GUID_BYTES)):
        if pc.any(framed := pc.starts_with(values, magic)).as_py():
            yield from rows_by_value(pc.if_else(framed, pc.binary_slice(values, 0, size), None))


def read_frame(data: bytes) -> tuple[int | uuid.UUID, int] | None:
    """Return the schema id or GUID that the bytes start with, and the length of that prefix."""
    if data[:1] == b"\x00" and len(data) >= _ID_BYTES:
        return int.from_bytes(data[1:_ID_BYTES], signed=True), _ID_BYTES
    if data[:1] == b"\x01" and len(data) >= _GUID_BYTES:
        return uuid.UUID(bytes=data[1:_GUID_BYTES]), _GUID_BYTES
    return None


def header_values(messages: pa.Table, name: str) -> pa.Array | None:
    """Return each message's last header with this name, or None if no message has such a header."""
    if messages["headers"].null_count == len(messages):
        return None
    headers = contiguous(messages["headers"])
    flat = headers.flatten()
    found = _where(pc.equal(flat.field("key"), name))
    if not len(found):
        return None
    picks = np.full(len(messages), -1)
    picks[pc.list_parent_indices(headers).to_numpy()[found]] = found
    return flat.field("value").take(pa.array(picks, mask=picks < 0))


def _take(values: pa.Array, rows: Rows) -> pa.Array:
    """Return some values that are not null. If only tombstones lie between, nothing is copied."""
    _, bounds, data = values.buffers()
    offsets = np.frombuffer(bounds, np.int32)[values.offset :]
    if (offsets[rows[:-1] + 1] != offsets[rows[1:]]).any():
        return values.take(rows)
    kept = np.append(offsets[rows], offsets[rows[-1] + 1])
    return pa.Array.from_buffers(values.type, len(rows), [None, pa.py_buffer(kept), data])


def _where(mask: pa.Array) -> Rows:
    return np.flatnonzero(mask.to_numpy(zero_copy_only=False))


def rows_by_value(array: pa.Array) -> list[tuple[Any, Rows]]:
    """Return each distinct value that is not null, with the rows that have it."""
    encoded = array if pa.types.is_dictionary(array.type) else array.dictionary_encode()
    codes = encoded.indices.fill_null(-1).to_numpy()
    order = np.argsort(codes, kind="stable")
    edges = np.searchsorted(codes[order], np.arange(len(encoded.dictionary) + 1))
    return [
        (value, order[edges[code] : edges[code + 1]])
        for code, value in enumerate(encoded.dictionary.to_pylist())
    ]
