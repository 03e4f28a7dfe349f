"""Expires old snapshots at once, and deletes their files only when no reader can still need them."""

import json
import uuid
from collections.abc import Sequence
from contextlib import suppress

from pyiceberg.manifest import ManifestEntryStatus
from pyiceberg.table import Table
from pyiceberg.table.refs import MAIN_BRANCH, SnapshotRefType
from pyiceberg.table.snapshots import Snapshot, ancestors_of

from gate.sinks.iceberg import storage
from registry import clock
from registry.errors import InputError

_GRACE_SECONDS = 3600
_ICEBERG_DEFAULT_AGE_MS = 5 * 86_400_000


def expired(table: Table) -> list[Snapshot]:
    """Return the snapshots that the `history.expire` properties expire. Tags and other branches are kept."""
    metadata = table.metadata
    if table.properties.get("gc.enabled", "true").lower() == "false":
        return []
    count = max(1, _number(table, "history.expire.min-snapshots-to-keep", 1))
    age = _number(table, "history.expire.max-snapshot-age-ms", _ICEBERG_DEFAULT_AGE_MS)
    by_id = {snapshot.snapshot_id: snapshot for snapshot in metadata.snapshots}
    kept = set()
    for name, ref in metadata.refs.items():
        is_branch = ref.snapshot_ref_type == SnapshotRefType.BRANCH
        snapshot = by_id.get(ref.snapshot_id)
        for _ in range(count if name == MAIN_BRANCH else len(by_id) if is_branch else 1):
            if snapshot:
                kept.add(snapshot.snapshot_id)
                snapshot = by_id.get(snapshot.parent_snapshot_id or -1)
    cutoff = clock.time() * 1000 - age
    return [each for id_, each in by_id.items() if id_ not in kept and each.timestamp_ms < cutoff]


def mark_for_deletion(table: Table, expiring: Sequence[Snapshot]) -> None:
    """Write a marker that lists the files which only these snapshots, now removed from `table`, used."""
    oldest = list(ancestors_of(table.current_snapshot(), table.metadata))[-1]
    needed = {manifest.manifest_path for manifest in oldest.manifests(table.io)}
    files = set()
    for snapshot in expiring:
        files.add(snapshot.manifest_list)
        for manifest in snapshot.manifests(table.io):
            files.add(manifest.manifest_path)
            if manifest.added_snapshot_id == snapshot.snapshot_id and manifest.deleted_files_count:
                entries = manifest.fetch_manifest_entry(table.io, discard_deleted=False)
                files |= {e.data_file.file_path for e in entries if e.status == ManifestEntryStatus.DELETED}
    marker = f"{_folder(table)}/{clock.time():.0f}-{uuid.uuid4()}.json"
    with table.io.new_output(marker).create(overwrite=True) as stream:
        stream.write(json.dumps(sorted(files - needed)).encode())


def delete_marked(table: Table, *, now: bool = False) -> None:
    """Delete the files that were marked long enough ago."""
    grace = 0 if now else _number(table, "driftgate.delete-after-seconds", _GRACE_SECONDS)
    cutoff = clock.time() + 1 - grace
    folder = _folder(table)
    stamps = {name: name.partition("-")[0] for name in storage.names_in(table.io, folder)}
    markers = [f"{folder}/{name}" for name, at in stamps.items() if at.isdigit() and int(at) <= cutoff]
    if not markers:
        return
    # A tag, a rollback or a restored catalog may have kept a marked file in use.
    live = _reachable(table)
    inside = table.location().rstrip("/") + "/"
    for marker in markers:
        # Another worker may have processed the marker, or died while writing it.
        with suppress(FileNotFoundError, ValueError), table.io.new_input(marker).open() as stream:
            files = set(json.loads(stream.read(len(table.io.new_input(marker))))) - live
            storage.discard(table.io, (f for f in files if f.startswith(inside) and "/../" not in f))
        storage.discard(table.io, [marker])


def _reachable(table: Table) -> set[str]:
    snapshots = table.metadata.snapshots
    manifests = {each.manifest_path: each for snapshot in snapshots for each in snapshot.manifests(table.io)}
    data = {e.data_file.file_path for each in manifests.values() for e in each.fetch_manifest_entry(table.io)}
    return {snapshot.manifest_list for snapshot in snapshots} | manifests.keys() | data


def _number(table: Table, name: str, default: int) -> int:
    try:
        return int(table.properties.get(name, default))
    except ValueError:
        raise InputError(f"The property {name} of {'.'.join(table.name())} must be a whole number.") from None


def _folder(table: Table) -> str:
    return f"{table.location().rstrip('/')}/metadata/expired"
