"""Keeps commits and reads quick by expiring snapshots, and merging manifests and small files."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TypeVar

from pyiceberg.manifest import DataFile, ManifestContent, ManifestFile
from pyiceberg.table import FileScanTask, Table
from pyiceberg.table.snapshots import Operation
from pyiceberg.table.update import RemoveSnapshotsUpdate

from gate.model.table import CommitConflict, TableName
from gate.sinks.iceberg import cleanup, datafiles, retention, snapshots, state, storage
from gate.sinks.iceberg.catalog import CatalogClient
from gate.sinks.iceberg.datafiles import DataFileWriter
from gate.sinks.iceberg.snapshots import Entries, SnapshotBuilder
from gate.sinks.iceberg.transaction import ATTEMPTS, back_off
from registry import clock

T = TypeVar("T")

# Maintenance adds a snapshot of its own, so it waits for this many to expire.
EXPIRED_AT_ONCE = 10

_DUE_EVERY = 20
_MERGED_AT_ONCE = 5
_FULL_MANIFEST_FILES = 1000
_SMALL_FILE_BYTES = 8 << 20
_COMPACTED_BYTES_A_CALL = 256 << 20


def maintain(
    client: CatalogClient, name: TableName, lock: AbstractContextManager[object], *, compact: bool
) -> None:
    """Maintain a table in one snapshot, fenced like a commit. After a conflict, the next call tries again."""
    base = client.load(name)
    if base is None or base.current_snapshot() is None or base.metadata.format_version > 2:
        return
    entries = snapshots.entry_cache(base)
    writer = DataFileWriter(base, base.schema(), base.spec())
    try:
        compacted = _compact(base, entries, writer) if compact else set()
    except BaseException:
        storage.discard(base.io, writer.locations)
        raise
    with lock:
        if not _commit(client, name, entries, compacted, writer):
            storage.discard(base.io, writer.locations)


def is_due(table: Table) -> bool:
    """Tell whether it is a commit's turn to merge manifests and expire snapshots."""
    return (table.metadata.next_sequence_number() or len(table.metadata.snapshots)) % _DUE_EVERY == 0


def _commit(
    client: CatalogClient, name: TableName, entries: Entries, removed: set[str], writer: DataFileWriter
) -> bool:
    """Commit the maintenance snapshot. Return whether the table may now use the writer's files."""
    builder = None
    for attempt in range(ATTEMPTS + 1):
        table = client.load(name)
        if table is None:
            return False
        if builder:
            if builder.was_committed(table) is not False:
                return True
            storage.discard(table.io, builder.locations)
        builder = SnapshotBuilder(table, table.schema(), table.spec())
        expiring = retention.expired(table, clock.time())
        # Rows of the compacted files may have been deleted meanwhile.
        if removed and _last_delete(builder.manifests) != _last_delete(
            snapshots.current_manifests(writer.table)
        ):
            return False
        affected = _manifests_listing(builder.manifests, entries, removed)
        if (
            affected is None
            or attempt == ATTEMPTS
            or writer.is_stale
            or state.was_purged(writer.table, table)
        ):
            return False
        small = _small_manifests([each for each in builder.manifests if each not in affected])
        if not removed and not small and len(expiring) < EXPIRED_AT_ONCE:
            return False
        builder.merge(affected, entries, removed)
        builder.merge(small, entries)
        builder.add(writer.files)
        updates = builder.finish(Operation.REPLACE, state.head_property(state.read_head(table)))
        if expiring:
            ids = [snapshot.snapshot_id for snapshot in expiring]
            updates.append(RemoveSnapshotsUpdate.model_validate({"snapshot-ids": ids}))
        try:
            client.commit(table, snapshots.fence(table), updates)
        except CommitConflict:
            back_off(attempt)
            continue
        if expiring:
            cleanup.mark_for_deletion(table, expiring)
        return True
    return False


def _compact(table: Table, entries: Entries, writer: DataFileWriter) -> set[str]:
    """Write the rows of small files again, together. Return the files that this supersedes."""
    if table.properties.get("driftgate.compact", "true").lower() == "false":
        return set()
    manifests = snapshots.current_manifests(table)
    last_delete = _last_delete(manifests)
    partitions: defaultdict[str, list[DataFile]] = defaultdict(list)
    for manifest in manifests:
        # A delete file applies only to data files that are no newer than itself.
        for file in (e.data_file for e in entries(manifest) if (e.sequence_number or 0) > last_delete):
            if file.file_size_in_bytes < _SMALL_FILE_BYTES and not datafiles.is_full(file):
                partitions[f"{file.spec_id} {file.partition!r}"].append(file)
    compacted, budget = set(), _COMPACTED_BYTES_A_CALL
    for files in partitions.values():
        chosen = []
        for file in worth_merging(files, lambda file: file.file_size_in_bytes):
            if budget > 0:
                chosen.append(file)
                budget -= file.file_size_in_bytes
        if len(chosen) > 1:
            writer.write(datafiles.read(table, map(FileScanTask, chosen)))
            compacted |= {file.file_path for file in chosen}
    return compacted


def _manifests_listing(
    manifests: list[ManifestFile], entries: Entries, files: set[str]
) -> list[ManifestFile] | None:
    """Return the manifests that list these files, or None if a file is gone."""
    if not files:
        return []
    held = [files.intersection(entry.data_file.file_path for entry in entries(each)) for each in manifests]
    if set().union(*held) != files:
        return None
    return [manifest for manifest, some in zip(manifests, held, strict=True) if some]


def _small_manifests(manifests: Sequence[ManifestFile]) -> list[ManifestFile]:
    def size(manifest: ManifestFile) -> int:
        return (manifest.added_files_count or 0) + (manifest.existing_files_count or 0)

    data = [each for each in manifests if each.content == ManifestContent.DATA]
    return worth_merging([each for each in data if size(each) < _FULL_MANIFEST_FILES], size)


def worth_merging(items: Sequence[T], size: Callable[[T], int]) -> list[T]:
    """Choose items to merge. One larger than the rest together is left out, so a merge doubles sizes."""
    sizes = sorted(map(size, items))
    while sizes and sizes[-1] > sum(sizes[:-1]):
        sizes.pop()
    return [item for item in items if size(item) <= sizes[-1]] if len(sizes) >= _MERGED_AT_ONCE else []


def _last_delete(manifests: Sequence[ManifestFile]) -> int:
    """Return the sequence number of the newest delete file, or -1."""
    return max(
        (each.sequence_number for each in manifests if each.content != ManifestContent.DATA), default=-1
    )
