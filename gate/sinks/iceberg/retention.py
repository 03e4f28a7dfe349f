"""Decides which snapshots to keep (pure).

Every snapshot slows every commit, so the default keeps a day at a coarse grain. The newest snapshots are all
kept, since another engine's compaction or delete can commit only if it finds each one since it began.
"""

from collections.abc import Iterator, Mapping

from pyiceberg.table import Table
from pyiceberg.table.refs import MAIN_BRANCH, SnapshotRefType
from pyiceberg.table.snapshots import Snapshot

from registry.errors import InputError

UNBROKEN_SNAPSHOTS = 300

_AGE, _COUNT = "history.expire.max-snapshot-age-ms", "history.expire.min-snapshots-to-keep"
_HOUR_MS = 3_600_000
_GRAIN_MS = _HOUR_MS // 2
# The extra hour leaves a snapshot that is at least a day old. Any other age is obeyed without thinning.
_THINNED_AGE_MS = 25 * _HOUR_MS
_ICEBERG_DEFAULT_AGE_MS = 5 * 24 * _HOUR_MS

DEFAULTS = {_COUNT: "20", _AGE: str(_THINNED_AGE_MS)}
# Each snapshot of a current table may be a whole copy, so it keeps only those that a query may still read.
FOR_CURRENT = {_COUNT: "5", _AGE: str(10 * 60_000)}
_DEFAULTS_OF_0_1 = {_COUNT: "20", _AGE: "1"}


def upgraded(properties: Mapping[str, str]) -> dict[str, str]:
    """Return the properties to set on a table that still has the retention of release 0.1.0."""
    return DEFAULTS if _DEFAULTS_OF_0_1.items() <= properties.items() else {}


def may_delete(table: Table) -> bool:
    return table.properties.get("gc.enabled", "true").lower() != "false"


def expired(table: Table, now: float) -> list[Snapshot]:
    """Return the snapshots that `main`'s retention, or else the table's, expires. Other refs are kept."""
    main = table.metadata.refs.get(MAIN_BRANCH)
    if main is None or not may_delete(table):
        return []
    count = main.min_snapshots_to_keep or max(1, number(table, _COUNT, 1))
    age = main.max_snapshot_age_ms or number(table, _AGE, _ICEBERG_DEFAULT_AGE_MS)
    by_id = {snapshot.snapshot_id: snapshot for snapshot in table.metadata.snapshots}
    lineage = list(_ancestors(main.snapshot_id, by_id))
    kept = set(lineage[:count])
    for name, ref in table.metadata.refs.items():
        if name != MAIN_BRANCH:
            is_branch = ref.snapshot_ref_type == SnapshotRefType.BRANCH
            kept.update(_ancestors(ref.snapshot_id, by_id) if is_branch else [ref.snapshot_id])

    young = [each for each in by_id.values() if each.timestamp_ms >= now * 1000 - age]
    if age == _THINNED_AGE_MS and main.max_snapshot_age_ms is None:
        young = _thinned(young)
    kept.update(each.snapshot_id for each in young)
    return [each for id_, each in by_id.items() if id_ not in kept]


def number(table: Table, name: str, default: int) -> int:
    try:
        return int(table.properties.get(name, default))
    except ValueError:
        raise InputError(f"The property {name} of {'.'.join(table.name())} must be a whole number.") from None


def _thinned(snapshots: list[Snapshot]) -> list[Snapshot]:
    """Keep the newest snapshots, the first of each half hour, and those that wait to be published."""
    newest_first = sorted(snapshots, key=lambda each: (each.sequence_number, each.timestamp_ms), reverse=True)
    firsts = {each.timestamp_ms // _GRAIN_MS: each for each in newest_first}
    staged = [each for each in snapshots if each.summary is not None and each.summary["wap.id"]]
    return [*newest_first[:UNBROKEN_SNAPSHOTS], *firsts.values(), *staged]


def _ancestors(snapshot_id: int | None, by_id: Mapping[int, Snapshot]) -> Iterator[int]:
    while snapshot_id is not None and snapshot_id in by_id:
        yield snapshot_id
        snapshot_id = by_id[snapshot_id].parent_snapshot_id
