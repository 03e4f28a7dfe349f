"""Keeping commits and reads quick: few snapshots, few manifests, few small files."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TypeVar

from pyiceberg.manifest import DataFile, ManifestContent, ManifestFile
from pyiceberg.table import FileScanTask, Table
from pyiceberg.table.snapshots import Operation
from pyiceberg.table.update import RemoveSnapshotsUpdate

from gate.model.table import TableName
from gate.sinks.iceberg import datafiles, expiry, snapshots, state, storage
from gate.sinks.iceberg.catalog import LostRace, Warehouse
from gate.sinks.iceberg.snapshots import Draft, Entries
from gate.sinks.iceberg.transaction import ATTEMPTS, pause

T = TypeVar("T")

# Tidying adds a snapshot of its own, so it waits for this many to expire.
EXPIRED_AT_ONCE = 10

_MERGED_AT_ONCE = 5
_FULL_MANIFEST_FILES = 1000
_SMALL_FILE_BYTES = 8 << 20
_COMPACTED_BYTES_A_CALL = 256 << 20


def maintain(
    warehouse: Warehouse, name: TableName, turn: AbstractContextManager[object], *, compact: bool
) -> None:
    """Everything goes into one snapshot, fenced like a commit. If the race is lost, the next call will do."""
    base = warehouse.load(name)
    if base is None or base.current_snapshot() is None or base.metadata.format_version > 2:
        return
    entries, writer = snapshots.entry_cache(base), datafiles.Writer(base, base.schema())
    try:
        compacted = _compact(base, entries, writer) if compact else set()
    except BaseException:
        storage.discard(base.io, writer.locations)
        raise
    with turn:
        if not _tidy(warehouse, name, entries, compacted, writer.files):
            storage.discard(base.io, writer.locations)
    if compact and (table := warehouse.load(name)):
        expiry.sweep(table)


def _tidy(
    warehouse: Warehouse, name: TableName, entries: Entries, removed: set[str], added: Sequence[DataFile]
) -> bool:
    """Returns whether the table may have taken the `added` files."""
    draft = None
    for attempt in range(ATTEMPTS + 1):
        table = warehouse.load(name)
        if table is None:
            return False
        if draft:
            if draft.was_taken(table) is not False:
                return True
            storage.discard(table.io, draft.locations)
        draft, gone = Draft(table, table.schema()), expiry.expired(table)
        holders = _holders(draft.manifests, entries, removed)
        if holders is None or attempt == ATTEMPTS:
            return False
        small = _small_manifests([each for each in draft.manifests if each not in holders])
        if not removed and not small and len(gone) < EXPIRED_AT_ONCE:
            return False
        draft.merge(holders, entries, removed)
        draft.merge(small, entries)
        draft.add(added)
        updates = draft.finish(Operation.REPLACE, state.head_property(state.read_head(table)))
        if gone:
            updates.append(
                RemoveSnapshotsUpdate.model_validate({"snapshot-ids": [s.snapshot_id for s in gone]})
            )
        try:
            warehouse.commit(table, snapshots.fence(table), updates)
        except LostRace:
            pause(attempt)
            continue
        if gone:
            expiry.condemn(table, gone)
        return True
    return False


def _compact(table: Table, entries: Entries, writer: datafiles.Writer) -> set[str]:
    """Write the rows of small files again, together. Returns the files that this supersedes."""
    manifests = snapshots.current_manifests(table)
    if _has_deletes(manifests):
        return set()
    partitions: defaultdict[str, list[DataFile]] = defaultdict(list)
    for manifest in manifests:
        for file in (entry.data_file for entry in entries(manifest)):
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


def _holders(manifests: list[ManifestFile], entries: Entries, files: set[str]) -> list[ManifestFile] | None:
    """The manifests that list these files. None if some are gone, or rows may have been deleted from them."""
    if not files:
        return []
    held = [files.intersection(entry.data_file.file_path for entry in entries(each)) for each in manifests]
    if _has_deletes(manifests) or set().union(*held) != files:
        return None
    return [manifest for manifest, some in zip(manifests, held, strict=True) if some]


def _small_manifests(manifests: Sequence[ManifestFile]) -> list[ManifestFile]:
    def size(manifest: ManifestFile) -> int:
        return (manifest.added_files_count or 0) + (manifest.existing_files_count or 0)

    data = [each for each in manifests if each.content == ManifestContent.DATA]
    return worth_merging([each for each in data if size(each) < _FULL_MANIFEST_FILES], size)


def worth_merging(items: Sequence[T], size: Callable[[T], int]) -> list[T]:
    """Leaves out what is larger than the rest together, so that each merge at least doubles what it takes."""
    sizes = sorted(map(size, items))
    while sizes and sizes[-1] > sum(sizes[:-1]):
        sizes.pop()
    return [item for item in items if size(item) <= sizes[-1]] if len(sizes) >= _MERGED_AT_ONCE else []


def _has_deletes(manifests: Sequence[ManifestFile]) -> bool:
    return any(manifest.content != ManifestContent.DATA for manifest in manifests)
