"""Leaves a table only its current snapshot and that snapshot's files, so that deleted rows are gone."""

import uuid

from pyiceberg.manifest import ManifestContent
from pyiceberg.table import Table, update
from pyiceberg.table.refs import MAIN_BRANCH, SnapshotRefType
from pyiceberg.table.snapshots import Operation, ancestors_of

from gate.model.table import CommitConflict, TableName
from gate.sinks.iceberg import cleanup, retention, snapshots, state
from gate.sinks.iceberg.catalog import CatalogClient
from gate.sinks.iceberg.transaction import ATTEMPTS, back_off
from registry.errors import UnavailableError
from registry.wording import listed


def purge(client: CatalogClient, name: TableName) -> list[str]:
    """Purge a table, and return a sentence on whatever its owner has told it to keep.

    The files are listed before the commit, and that commit makes any other that is under way start again.
    So no file that is deleted here can come into use.
    """
    marked: set[int] = set()  # Marking reads every manifest, so a retry must not repeat it.
    for attempt in range(ATTEMPTS):
        if (table := client.load(name)) is None or table.current_snapshot() is None:
            return []
        if not retention.may_delete(table):
            return [f"The old snapshots of {name}, since its property gc.enabled is false."]
        kept = _kept_snapshots(table)
        unmarked = {each.snapshot_id for each in table.snapshots()} - kept - marked
        cleanup.mark_for_deletion(table, [each for each in table.snapshots() if each.snapshot_id in unmarked])
        marked |= unmarked
        suspects = cleanup.own_and_marked(table)
        try:
            client.commit(table, snapshots.fence(table), _updates(table, kept))
        except CommitConflict:
            back_off(attempt)
            continue
        cleanup.delete_unused(table, suspects)
        refs = [f"`{each}`" for each in table.refs() if each != MAIN_BRANCH]
        return [f"The tags and branches of {name}: {listed(refs)}. Drop them, and erase again."] * bool(refs)
    raise UnavailableError(f"Others keep committing to {name}. Try again.")


def _kept_snapshots(table: Table) -> set[int]:
    kept = set()
    for name, ref in table.refs().items():
        if name != MAIN_BRANCH:
            lineage = ancestors_of(table.snapshot_by_id(ref.snapshot_id), table.metadata)
            is_branch = ref.snapshot_ref_type == SnapshotRefType.BRANCH
            kept |= {each.snapshot_id for each in lineage} if is_branch else {ref.snapshot_id}
    return kept


def _updates(table: Table, kept: set[int]) -> list[update.TableUpdate]:
    builder = snapshots.SnapshotBuilder(table, table.schema(), table.spec())
    # The entry of a removed file still has the bounds of its values.
    with_removed = (each for each in builder.manifests if each.deleted_files_count != 0)
    data = [each for each in with_removed if each.content == ManifestContent.DATA]
    builder.merge(data, snapshots.entry_cache(table))
    expired = [each.snapshot_id for each in table.snapshots() if each.snapshot_id not in kept]
    return [
        *builder.finish(Operation.REPLACE, state.carried_summary(table)),
        *[update.RemoveSnapshotsUpdate.model_validate({"snapshot-ids": expired})] * bool(expired),
        update.SetPropertiesUpdate(updates={state.PURGE: uuid.uuid4().hex}),
    ]
