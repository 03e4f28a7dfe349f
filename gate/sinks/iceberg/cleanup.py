"""Deletes the files of expired snapshots once no reader can still need them, and the gate's orphan files."""

import json
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from pyiceberg.manifest import ManifestEntryStatus
from pyiceberg.table import Table
from pyiceberg.table.snapshots import Snapshot

from gate.sinks.iceberg import retention, storage
from gate.sinks.iceberg.stored_schema import PARTITION
from registry import clock

Reload = Callable[[], Table | None]

# A file that no snapshot lists after this long is an orphan. A commit gives up after half of it.
ORPHAN_SECONDS = 86_400

_GRACE_SECONDS = 3600
_GATE = "gate-"


def file_name(table: Table, ending: str) -> str:
    """Return a name for a new file. It tells the gate's files from other engines', and from other tables'."""
    return f"{_prefix(table)}{uuid.uuid4()}{ending}"


def mark_for_deletion(table: Table, expiring: Sequence[Snapshot]) -> None:
    """Write a marker that lists the files which may have gone out of use with these snapshots."""
    files = set()
    for snapshot in expiring:
        manifests = (manifest.manifest_path for manifest in snapshot.manifests(table.io))
        files |= {snapshot.manifest_list, *manifests, *_removed_by(table, snapshot)}
    _write_marker(table, files)


def delete_marked(table: Table, reload: Reload) -> None:
    """Delete the files that were marked long enough ago. Those that are still in use are marked again."""
    grace = retention.number(table, "driftgate.delete-after-seconds", _GRACE_SECONDS)
    ages = {marker: clock.time() + 1 - at for marker, at in _markers(table).items()}
    # Finding what is in use reads every manifest, so wait until several markers are due.
    if not retention.may_delete(table) or not ages or max(ages.values()) < grace * 1.25:
        return
    due = [marker for marker, age in ages.items() if age >= grace]
    marked = set(_marked(table, due))
    if (fresh := _reloaded(table, reload)) is None:
        return
    in_use = _reachable(fresh)
    _discard_inside(table, marked - in_use)
    if marked & in_use:
        _write_marker(table, marked & in_use)
    storage.discard(table.io, due)


def delete_orphans(table: Table, reload: Reload) -> None:
    """Delete the files that a worker wrote for this table and never committed."""
    if not retention.may_delete(table):
        return
    cutoff, prefix = clock.time() - ORPHAN_SECONDS, _prefix(table)
    old = [
        location
        for location, modified in storage.files_in(table.io, table.location(), recursive=True).items()
        if prefix in _base_name(location) and modified < cutoff
    ]
    if old and (fresh := _reloaded(table, reload)):
        # A file that a snapshot removed is marked when that snapshot expires, and has its grace from then.
        removed = (each for snapshot in fresh.metadata.snapshots for each in _removed_by(fresh, snapshot))
        known = set(map(_base_name, (*_reachable(fresh), *removed, *_marked(table, _markers(table)))))
        storage.discard(table.io, (location for location in old if _base_name(location) not in known))


def own_and_marked(table: Table) -> set[str]:
    """Return the files that the gate has written for a table, and those that its markers list."""
    listed, markers = storage.files_in(table.io, table.location(), recursive=True), _markers(table)
    own = {location for location in listed if _prefix(table) in _base_name(location)}
    inside = table.location().rstrip("/") + "/"
    marked = {each for each in _marked(table, markers) if each.startswith(inside) and "/../" not in each}
    return (own | marked) - markers.keys()


def delete_unused(table: Table, files: Iterable[str]) -> None:
    """Delete at once those of the files that no snapshot lists. A failure raises."""
    in_use = set(map(_base_name, _reachable(table)))
    for location in files:
        if _base_name(location) not in in_use:
            with suppress(FileNotFoundError):
                table.io.delete(location)


def delete_folders(table: Table, prefix: str) -> None:
    """Delete the files in the folders beside a table's whose names start with `prefix`."""
    for folder in storage.folders_in(table.io, table.location().rstrip("/").rpartition("/")[0]):
        if _base_name(folder).startswith(prefix):
            storage.discard(table.io, storage.files_in(table.io, folder, recursive=True))


def delete_all(table: Table) -> None:
    """Delete the files of a table that has been dropped."""
    markers = _markers(table)
    metadata = [table.metadata_location, *(each.metadata_file for each in table.metadata.metadata_log)]
    _discard_inside(table, {*_reachable(table), *_marked(table, markers), *markers, *metadata})
    listed = storage.files_in(table.io, table.location(), recursive=True)
    storage.discard(table.io, (location for location in listed if _prefix(table) in _base_name(location)))


def _reloaded(table: Table, reload: Reload) -> Table | None:
    """Load the table again once the files are chosen, as it may have come to use some since it was loaded."""
    fresh = reload()
    return fresh if fresh and fresh.metadata.table_uuid == table.metadata.table_uuid else None


def _reachable(table: Table) -> set[str]:
    snapshots = table.metadata.snapshots
    manifests = {each.manifest_path: each for snapshot in snapshots for each in snapshot.manifests(table.io)}
    data = {e.data_file.file_path for each in manifests.values() for e in each.fetch_manifest_entry(table.io)}
    return {snapshot.manifest_list for snapshot in snapshots} | manifests.keys() | data


def _removed_by(table: Table, snapshot: Snapshot) -> Iterator[str]:
    for manifest in snapshot.manifests(table.io):
        if manifest.added_snapshot_id == snapshot.snapshot_id and manifest.deleted_files_count:
            entries = manifest.fetch_manifest_entry(table.io, discard_deleted=False)
            yield from (e.data_file.file_path for e in entries if e.status == ManifestEntryStatus.DELETED)


def _discard_inside(table: Table, files: Iterable[str]) -> None:
    inside = table.location().rstrip("/") + "/"
    storage.discard(table.io, (each for each in files if each.startswith(inside) and "/../" not in each))


def _write_marker(table: Table, files: set[str]) -> None:
    marker = f"{_folder(table)}/{clock.time():.0f}-{file_name(table, '.json')}"
    with table.io.new_output(marker).create(overwrite=True) as stream:
        stream.write(json.dumps(sorted(files)).encode())


def _markers(table: Table) -> dict[str, int]:
    """Return the time at which each of this table's markers was written.

    A table that was renamed keeps its folder, and a new one of the old name may share it. The markers of
    release 0.1.0 name no table, so they count only for a table that it could have made.
    """
    could_be_old = any(PARTITION in schema.column_names for schema in table.metadata.schemas)
    markers = {}
    for marker in storage.files_in(table.io, _folder(table)):
        at, _, name = _base_name(marker).partition("-")
        is_own = name.startswith(_prefix(table)) if name.startswith(_GATE) else could_be_old
        if is_own and at.isdigit():
            markers[marker] = int(at)
    return markers


def _marked(table: Table, markers: Iterable[str]) -> Iterator[str]:
    for marker in markers:
        # Another worker may have processed the marker, or died while writing it.
        with suppress(FileNotFoundError, ValueError), table.io.new_input(marker).open() as stream:
            yield from json.loads(stream.read(len(table.io.new_input(marker))))


def _folder(table: Table) -> str:
    return f"{table.location().rstrip('/')}/metadata/expired"


def _prefix(table: Table) -> str:
    return f"{_GATE}{table.metadata.table_uuid.hex[-12:]}-"


def _base_name(location: str) -> str:
    return location.rpartition("/")[2]
