"""Stages a commit's ledger entry where no reader sees it, and settles it once the sink has committed."""

from collections.abc import Iterable

import msgspec
import sqlalchemy as sa
from msgspec.structs import asdict

from gate.ledger import erasures, queries, traffic, value_profiles
from gate.ledger.dead_letters import PackedChunk
from gate.ledger.records import ArchivedFile, Entry, HoldState, Progress, to_json
from gate.ledger.tables import archive, events, files, holds, letters, pending, removed, replays, streams
from gate.ledger.upsert import upsert
from gate.model.table import CommitConflict, Head
from registry import clock

_RESERVED = "reserved"
_IDS_AT_ONCE = 500
_FROZEN_SECONDS = 15
_decode_entry = msgspec.json.Decoder(Entry).decode


def reserve_hold(connection: sa.Connection, stream: str, key: str) -> int:
    """Return the id for a hold that is about to open. A hold whose approval was revoked keeps its id."""
    unused = holds.c.state.in_([_RESERVED, HoldState.REVOKED.value])
    query = sa.select(sa.func.min(holds.c.id)).where(holds.c.stream == stream, holds.c.key == key, unused)
    insert = sa.insert(holds).values(stream=stream, key=key, state=_RESERVED).returning(holds.c.id)
    return int(connection.scalar(query) or connection.scalar(insert))


def stage(connection: sa.Connection, stream: str, entry: Entry, dead_letters: Iterable[PackedChunk]) -> None:
    """Store a pending entry and its dead letters. Raise `CommitConflict` if its parent is not the head."""
    if locked_head(connection, stream) != entry.parent:
        raise CommitConflict(f"{stream} has moved on")
    head = entry.head
    staged = {"stream": stream, "id": head.id, "number": head.number, "entry": to_json(entry)}
    connection.execute(sa.insert(pending), staged)
    for chunk in dead_letters:
        row = chunk._asdict() | {"stream": stream, "pending": head.id, "content": bytes(chunk.content)}
        connection.execute(sa.insert(letters), row)


def settle(connection: sa.Connection, stream: str, head: Head) -> None:
    """Apply the pending entry that the head names, and drop the entries that lost to it. Idempotent."""
    settled = locked_head(connection, stream)
    outdated = (pending.c.stream == stream) & (pending.c.number <= head.number)
    candidates = list(map(_decode_entry, connection.scalars(sa.select(pending.c.entry).where(outdated))))
    winner = next((each for each in candidates if each.head == head and each.parent == settled), None)
    if winner is None:
        return
    connection.execute(sa.delete(pending).where(outdated))
    for entry in candidates:
        own_chunks = letters.c.pending == entry.head.id
        if entry is winner:
            connection.execute(sa.update(letters).where(own_chunks).values(pending=None))
            _apply(connection, stream, entry)
        else:
            connection.execute(sa.delete(letters).where(own_chunks))
            for file in entry.archived:
                _record_archive_file(connection, stream, file, retired_at=clock.time())


def locked_head(connection: sa.Connection, stream: str) -> Head:
    """Lock the stream's row, which is created if it is missing, and return the settled head."""
    if connection.dialect.name == "postgresql":  # A frozen worker must not keep the row from the others.
        connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = '{_FROZEN_SECONDS}s'")
    query = sa.select(streams.c.head_number, streams.c.head_id).where(streams.c.name == stream)
    while (row := connection.execute(query.with_for_update()).first()) is None:
        if queries.new_name(connection, stream):
            raise CommitConflict(f"{stream} has been renamed")
        first = {"name": stream, "head_number": 0, "head_id": "", "knowledge_id": ""}
        upsert(connection, streams, [first | {"progress": to_json(Progress())}])
    return Head(*row)


def _apply(connection: sa.Connection, stream: str, entry: Entry) -> None:
    values = {"head_number": entry.head.number, "head_id": entry.head.id, "progress": to_json(entry.progress)}
    if entry.state:
        values |= {"knowledge": to_json(entry.state), "knowledge_id": entry.head.id}
    connection.execute(sa.update(streams).where(streams.c.name == stream).values(values))
    for hold in entry.holds:
        update = sa.update(holds).where(holds.c.id == hold.id)
        connection.execute(update.values(state=hold.state.value, content=to_json(hold)))
    for start in range(0, len(entry.released), _IDS_AT_ONCE):
        ids = entry.released[start : start + _IDS_AT_ONCE]
        connection.execute(sa.delete(letters).where(letters.c.id.in_(ids)))
    for name in entry.retired:
        connection.execute(sa.update(archive).where(archive.c.name == name).values(retired_at=clock.time()))
    ingested = [asdict(file) | {"stream": stream} for file in entry.ingested]
    upsert(connection, files, ingested, replace=("partition", "name", "records", "size"))
    if entry.replay:
        connection.execute(sa.insert(replays), asdict(entry.replay) | {"stream": stream})
    for each in entry.removed:
        connection.execute(sa.insert(removed), asdict(each) | {"stream": stream, "cause": each.cause.value})
    erasures.write(connection, stream, entry.hashes)
    if logged := [asdict(each) | {"stream": stream, "published": False} for each in entry.events]:
        connection.execute(sa.insert(events), logged)
    for archived in entry.archived:
        _record_archive_file(connection, stream, archived, retired_at=None)
    value_profiles.write(connection, stream, entry.value_profiles)
    if entry.traffic:
        traffic.record(connection, stream, entry.traffic)


def _record_archive_file(
    connection: sa.Connection, stream: str, file: ArchivedFile, retired_at: float | None
) -> None:
    """Add a file to the archive's index. Attempts at one commit may share a file; it is live if any wins."""
    row = asdict(file) | {"stream": stream, "retired_at": retired_at}
    upsert(connection, archive, [row], replace=tuple(row) if retired_at is None else ())
