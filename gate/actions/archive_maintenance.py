"""Maintains the raw archive: merges small files, and deletes orphans and those past `raw_keep_days`."""

import logging
from collections.abc import Iterator, Sequence
from datetime import datetime

import pyarrow as pa

from gate.archive import Archive
from gate.commit.committer import Committer
from gate.commit.pending import PendingCommit
from gate.commit.plan import CommitBase
from gate.config.streams import Stream
from gate.ledger import archive_files, dead_letters, queries, renames
from gate.ledger.records import ArchivedFile
from gate.services import Services
from registry import clock
from registry.errors import InputError

log = logging.getLogger("driftgate")

DAY_SECONDS = 86_400
# A rebuild may still be reading a file that has just been merged into another.
GRACE_SECONDS = 600
# Compressed sizes. A merged file is read whole, and may be twenty times as large in memory.
SMALL_BYTES = 256 * 2**10
MERGED_BYTES = 2 * 2**20
MERGED_RECORDS = 250_000
FEWEST_MERGED = 16
# A file expires with its newest message, so merging must not keep older ones for long.
MERGED_SECONDS = 3600


def maintain_archive(services: Services, stream: Stream, *, sweep: bool = True) -> list[str]:
    """Expire and merge a stream's files. With `sweep`, also list them all to find orphans.

    Return the files that have now expired. A later call deletes them.
    """
    archive, own_days = services.archive, stream.settings.raw_keep_days
    keep_days = services.config.raw_keep_days if own_days is None else own_days
    if archive is None or _is_erasing(services, stream):
        return []
    committer, now = services.committer(stream), clock.time()
    expired = [] if keep_days is None else _expire(services, committer, now - keep_days * DAY_SECONDS)
    if sweep:
        _sweep(services, archive, stream.name, now - DAY_SECONDS)
    edits = committer.snapshot().progress.edits
    for group in _groups(_files(services, stream)):
        readable = dict(_read(archive, group))
        for run in _groups(list(readable)):
            _merge(services, archive, committer, run, [readable[file] for file in run], edits)
    with services.ledger.reading() as connection:
        names = archive_files.names(connection, stream.name, now - GRACE_SECONDS)
    for name in names:
        archive.delete(name)
    if names:
        with services.ledger.writing() as connection:
            archive_files.forget(connection, stream.name, now - GRACE_SECONDS)
    return expired


def list_files(services: Services, stream: str) -> list[tuple[str, datetime]]:
    """List the files in a stream's folders, also under its former names, and whether whole or not."""
    with services.ledger.reading() as connection:
        names = [stream, *renames.former_names(connection, stream)]
    archive = services.archive
    return [each for name in names for each in archive.list(name, partial=True)] if archive else []


def _is_erasing(services: Services, stream: Stream) -> bool:
    """Tell whether an erasure is under way. A long one outlasts its lock, and starts again if files move."""
    state = services.snapshot(stream).state
    return bool(state and state.erasures and state.erasures.is_unfinished)


def _files(services: Services, stream: Stream) -> list[ArchivedFile]:
    with services.ledger.reading() as connection:
        return queries.archived(connection, stream.name)


def _expire(services: Services, committer: Committer, before: float) -> list[str]:
    name = committer.stream.name

    def expired(open_holds: set[int]) -> list[str]:
        with services.ledger.reading() as connection:
            return [
                file.name
                for file in queries.archived(connection, name)
                if file.written_at < before
                and not any(
                    each.hold in open_holds
                    for each in dead_letters.between(connection, name, file.first_serial, file.end)
                )
            ]

    def prepare(base: CommitBase) -> PendingCommit | None:
        pending = committer.new_pending(base)
        pending.retired = expired(set(pending.holds))
        return pending if pending.retired else None

    is_due = expired({hold.id for hold in committer.snapshot().holds.values()})
    return pending.retired if is_due and (pending := committer.commit(prepare)) else []


def _sweep(services: Services, archive: Archive, name: str, before: float) -> None:
    """Delete the orphans, which a worker leaves if it dies between writing a file and staging its entry."""
    listed = list_files(services, name)
    with services.ledger.reading() as connection:
        known = set(archive_files.names(connection, name))
        settled = name not in queries.unsettled(connection)
    for stray, written in listed:
        if known and settled and stray not in known and written.timestamp() < before:
            archive.delete(stray)


def _groups(files: Sequence[ArchivedFile]) -> Iterator[list[ArchivedFile]]:
    """Yield the runs of small, consecutive files that are worth merging."""
    group: list[ArchivedFile] = []
    for file in (*files, None):
        joins = (
            file
            and group
            and file.size < SMALL_BYTES
            and file.first_serial == group[-1].end
            and file.end - group[0].first_serial <= MERGED_RECORDS
            and file.written_at - group[0].written_at <= MERGED_SECONDS
            and sum(each.size for each in group) < MERGED_BYTES
        )
        if not joins:
            if len(group) >= FEWEST_MERGED:
                yield group
            group = []
        if file and file.size < SMALL_BYTES:
            group.append(file)


def _read(archive: Archive, files: Sequence[ArchivedFile]) -> Iterator[tuple[ArchivedFile, pa.Table]]:
    """Yield each file with its messages. One that is lost or damaged is left out, with a warning."""
    for file in files:
        try:
            yield file, archive.read(file.name)
        except InputError as error:
            log.warning("%s", error)


def _merge(
    services: Services,
    archive: Archive,
    committer: Committer,
    group: list[ArchivedFile],
    read: list[pa.Table],
    edits: int,
) -> None:
    messages = pa.concat_tables(read).unify_dictionaries()
    written = archive.write(committer.stream.name, messages)
    merged = ArchivedFile(
        written.name,
        group[0].first_serial,
        group[-1].end - group[0].first_serial,
        written.size,
        group[-1].written_at,
    )

    def prepare(base: CommitBase) -> PendingCommit | None:
        # An erasure is an edit, and deletes the files that are not committed yet.
        if base.snapshot.progress.edits != edits or not set(group) <= set(_files(services, committer.stream)):
            return None
        pending = committer.new_pending(base)
        pending.archived, pending.retired = [merged], [file.name for file in group]
        return pending

    if committer.commit(prepare) is None:  # Another worker was quicker.
        archive.delete(merged.name)
