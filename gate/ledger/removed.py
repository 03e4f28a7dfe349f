"""Records the messages that are neither a row nor a dead letter any more: where they were, and no value."""

import zlib
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from gate.ledger.records import Removal, RemovedMessages
from gate.ledger.tables import archive, removed
from gate.model.messages import MESSAGES, Rows, numbers

COLUMNS = pa.schema(MESSAGES.field(name) for name in ("serial", "partition", "offset", "timestamp"))
# The serial of a row whose message is not in the raw archive.
UNKNOWN_SERIAL = -1


def pack(cause: Removal, messages: pa.Table) -> RemovedMessages:
    """Return the record of one or more messages. Only their `COLUMNS` are kept."""
    content = pa.BufferOutputStream()
    with pa.ipc.new_stream(content, COLUMNS) as writer:
        writer.write_table(messages.select(COLUMNS.names).cast(COLUMNS).combine_chunks())
    serials = numbers(messages, "serial")
    return RemovedMessages(cause, int(serials.min()), int(serials.max()), zlib.compress(content.getvalue()))


def unpack(content: bytes) -> pa.Table:
    return pa.ipc.open_stream(zlib.decompress(content)).read_all()


def read(connection: sa.Connection, stream: str, cause: Removal) -> Iterator[pa.Table]:
    return _read(connection, (removed.c.stream == stream) & (removed.c.cause == cause.value))


def serials_between(connection: sa.Connection, stream: str, first: int, end: int) -> Rows:
    """Return the serial numbers in the range [`first`, `end`) that belong to removed messages."""
    overlaps = (removed.c.last_serial >= first) & (removed.c.first_serial < end)
    tables = _read(connection, (removed.c.stream == stream) & overlaps)
    serials = np.concatenate([np.empty(0, np.int64), *(numbers(each, "serial") for each in tables)])
    return serials[(serials >= first) & (serials < end)]


def forget_expired(connection: sa.Connection, stream: str) -> None:
    """Delete the records of expired messages that no archive file has, since only a rebuild needs them."""
    files = sa.select(archive.c.name).where(
        archive.c.stream == stream,
        archive.c.retired_at.is_(None),
        archive.c.first_serial <= removed.c.last_serial,
        archive.c.first_serial + archive.c.records > removed.c.first_serial,
    )
    expired = (removed.c.stream == stream) & (removed.c.cause == Removal.EXPIRED.value)
    connection.execute(sa.delete(removed).where(expired, ~files.exists()))


def _read(connection: sa.Connection, where: sa.ColumnElement[bool]) -> Iterator[pa.Table]:
    yield from map(unpack, connection.scalars(sa.select(removed.c.content).where(where)).all())
