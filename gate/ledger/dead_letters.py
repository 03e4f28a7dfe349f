"""Stores dead letters whole, in compressed chunks, and reads them back."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from gate.ledger.tables import letters
from gate.model.messages import Rows, numbers

_SETTLED = letters.c.pending.is_(None)
_OPTIONS = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
_CHUNK_BYTES = 16 * 2**20


class PackedChunk(NamedTuple):
    """A chunk to store: one hold's messages and reasons as an Arrow stream. `size` is uncompressed bytes."""

    hold: int
    published: bool
    first_serial: int
    last_serial: int
    records: int
    size: int
    content: bytes | pa.Buffer


class Chunk(NamedTuple):
    """A stored chunk of dead letters, without its content."""

    id: int
    hold: int
    published: bool
    records: int
    size: int


def pack(hold: int, messages: pa.Table, *, published: bool) -> Iterator[PackedChunk]:
    """Split a hold's messages into compressed chunks."""
    step = max(1, len(messages) * _CHUNK_BYTES // max(1, messages.nbytes))
    for start in range(0, len(messages), step):
        some = messages.slice(start, step)
        content = pa.BufferOutputStream()
        with pa.ipc.new_stream(content, some.schema, options=_OPTIONS) as writer:
            writer.write_table(some)
        serials = numbers(some, "serial")
        first, last = int(serials.min()), int(serials.max())
        yield PackedChunk(hold, published, first, last, len(some), some.nbytes, content.getvalue())


def read(connection: sa.Connection, ids: Collection[int]) -> pa.Table | None:
    """Return the chunks' messages in order of arrival, or None if the chunks have been deleted."""
    found = connection.scalars(sa.select(letters.c.content).where(letters.c.id.in_(ids)))
    tables = [pa.ipc.open_stream(content).read_all() for content in found]
    return pa.concat_tables(tables).sort_by("serial") if tables else None


def of_hold(connection: sa.Connection, hold: int, limit: int | None = None) -> list[Chunk]:
    return _chunks(connection, letters.c.hold == hold, limit)


def unpublished(connection: sa.Connection, stream: str) -> list[Chunk]:
    return _chunks(connection, (letters.c.stream == stream) & (letters.c.published == sa.false()))


def between(connection: sa.Connection, stream: str, first: int, end: int) -> list[Chunk]:
    """Return the chunks that may have a message with a serial number in the range [`first`, `end`)."""
    overlaps = (letters.c.last_serial >= first) & (letters.c.first_serial < end)
    return _chunks(connection, (letters.c.stream == stream) & overlaps)


def serials_between(connection: sa.Connection, stream: str, first: int, end: int) -> Rows:
    """Return the serial numbers in the range [`first`, `end`) that belong to dead letters."""
    tables = (read(connection, [chunk.id]) for chunk in between(connection, stream, first, end))
    serials = np.concatenate([np.empty(0, np.int64), *(numbers(each, "serial") for each in tables if each)])
    return serials[(serials >= first) & (serials < end)]


def _chunks(
    connection: sa.Connection, where: sa.ColumnElement[bool], limit: int | None = None
) -> list[Chunk]:
    query = sa.select(*letters.c[Chunk._fields]).where(where, _SETTLED)
    return [Chunk(*row) for row in connection.execute(query.order_by(letters.c.first_serial).limit(limit))]
