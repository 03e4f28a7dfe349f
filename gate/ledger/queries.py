"""Reads streams, holds, events and files from the ledger."""

from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache

import msgspec
import sqlalchemy as sa

from gate.decide.state import StreamState
from gate.ledger.records import (
    ArchivedFile,
    Entry,
    Hold,
    HoldState,
    IngestedFile,
    LedgerSnapshot,
    LoggedEvent,
    Progress,
)
from gate.ledger.tables import (
    STATE_LOG,
    archive,
    events,
    events_of,
    files,
    holds,
    matching,
    pending,
    renames,
    streams,
)
from gate.model.table import Head

_LARGEST_ID = 2**63 - 1
# Cached, since a wide stream's holds and state are slow to decode, and each console page reads them.
_decode_hold = lru_cache(8)(msgspec.json.Decoder(Hold).decode)
_decode_state = lru_cache(8)(msgspec.json.Decoder(StreamState).decode)
_decode_progress = msgspec.json.Decoder(Progress).decode


def stream_names(connection: sa.Connection) -> list[str]:
    return [name for name in log_names(connection) if not name.endswith(STATE_LOG)]


def log_names(connection: sa.Connection, stream: str | None = None) -> list[str]:
    """Return the names of the hash chains of one stream or of all: their commits' and their states'."""
    names = sorted(connection.scalars(sa.select(streams.c.name)))
    return [name for name in names if stream in (None, name.removesuffix(STATE_LOG))]


def snapshot(connection: sa.Connection, stream: str, last: LedgerSnapshot | None = None) -> LedgerSnapshot:
    """Return the stream as of its last settled entry, reusing the parts of `last` that are unchanged."""
    columns = streams.c.head_number, streams.c.head_id, streams.c.progress, streams.c.knowledge_id
    row = connection.execute(sa.select(*columns).where(streams.c.name == stream)).first()
    if row is None:
        return LedgerSnapshot()
    head = Head(row.head_number, row.head_id)
    if last and last.head == head:
        return last
    if last and last.state_id == row.knowledge_id:
        state = last.state
    else:
        text = connection.scalar(sa.select(streams.c.knowledge).where(streams.c.name == stream))
        state = _decode_state(text) if text else None
    by_key = {each.rejection.key: each for each in list_holds(connection, stream)}
    return LedgerSnapshot(head, _decode_progress(row.progress), state, row.knowledge_id, by_key)


def head(connection: sa.Connection, stream: str) -> Head:
    row = connection.execute(sa.select(*streams.c["head_number", "head_id"]).where(streams.c.name == stream))
    return Head(*row.first() or ())


def ingested_records(connection: sa.Connection, stream: str) -> dict[int, int]:
    """Return how many records of each ingested file have been consumed, by the file's partition."""
    query = sa.select(*files.c["partition", "records"]).where(files.c.stream == stream)
    return {row.partition: row.records for row in connection.execute(query)}


def new_name(connection: sa.Connection, stream: str) -> str | None:
    """Return the present name of a stream that has been renamed."""
    found: str | None = connection.scalar(sa.select(renames.c.new_name).where(renames.c.name == stream))
    return found


def unsettled(connection: sa.Connection) -> set[str]:
    """Return the streams that have a pending entry: a commit is under way, or its worker died."""
    return set(connection.scalars(sa.select(pending.c.stream).distinct()))


def list_holds(connection: sa.Connection, stream: str | None = None, *, closed: bool = False) -> list[Hold]:
    """Return the open holds, oldest first. With `closed`, include the closed holds."""
    wanted = holds.c.content.is_not(None) if closed else holds.c.state == HoldState.OPEN.value
    query = sa.select(holds.c.content).where(wanted, matching(holds.c.stream, stream))
    return [_decode_hold(text) for text in connection.scalars(query.order_by(holds.c.id))]


def find_hold(connection: sa.Connection, id_: int) -> Hold | None:
    text = abs(id_) <= _LARGEST_ID and connection.scalar(sa.select(holds.c.content).where(holds.c.id == id_))
    return _decode_hold(text) if text else None


def log(
    connection: sa.Connection, stream: str | None = None, after: Mapping[str, int] | None = None
) -> Iterator[tuple[str, LoggedEvent]]:
    """Yield each event with its log's name, oldest first. `after` has the last number to skip in each."""
    query = sa.select(*events.c["stream", "number", "body", "hash"]).where(events_of(stream))
    if after:
        query = query.where(events.c.number > sa.case(dict(after), value=events.c.stream, else_=0))
    for name, *logged in connection.execute(query.order_by(events.c.position)):
        yield name, LoggedEvent(*logged)


def events_containing(connection: sa.Connection, stream: str, text: str) -> list[str]:
    """Return the JSON of each of the stream's events that has `text` in it, oldest first."""
    query = sa.select(events.c.body).where(events.c.stream == stream, events.c.body.contains(text))
    return list(connection.scalars(query.order_by(events.c.number)))


def archived(
    connection: sa.Connection, stream: str, start: int = 0, limit: int | None = None
) -> list[ArchivedFile]:
    """Return the stream's archive files in order, from the file that has the serial number `start`."""
    live = (archive.c.stream == stream) & archive.c.retired_at.is_(None)
    query = sa.select(*archive.c[ArchivedFile.__struct_fields__]).order_by(archive.c.first_serial)
    query = query.where(live, archive.c.first_serial + archive.c.records > start)
    return [ArchivedFile(*row) for row in connection.execute(query.limit(limit))]


def ingested(connection: sa.Connection, stream: str, digest: str) -> IngestedFile | None:
    query = sa.select(*files.c[IngestedFile.__struct_fields__])
    row = connection.execute(query.where(files.c.stream == stream, files.c.digest == digest)).first()
    return IngestedFile(*row) if row else None


def ingested_smaller(connection: sa.Connection, stream: str, size: int) -> list[IngestedFile]:
    """Return the ingested files that have fewer bytes than this."""
    query = sa.select(*files.c[IngestedFile.__struct_fields__])
    return [
        IngestedFile(*row)
        for row in connection.execute(query.where(files.c.stream == stream, files.c.size < size))
    ]


def file_names(connection: sa.Connection, stream: str, partitions: Collection[int]) -> dict[int, str]:
    """Return the names of the ingested files that are these partitions."""
    wanted = (files.c.stream == stream) & files.c.partition.in_(partitions)
    return {row.partition: row.name for row in connection.execute(sa.select(files).where(wanted))}


def pending_parents(connection: sa.Connection, stream: str) -> dict[Head, Head]:
    """Return the head of each pending entry, mapped to the head of its parent."""
    texts = connection.scalars(sa.select(pending.c.entry).where(pending.c.stream == stream))
    return {entry.head: entry.parent for entry in (msgspec.json.decode(text, type=Entry) for text in texts)}
