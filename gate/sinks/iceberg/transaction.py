"""One commit, step by step: plan the schema, write the files, then swap the snapshot in."""

import dataclasses
import random
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager

import pyarrow as pa
from pyiceberg.table import Table, update
from pyiceberg.table.snapshots import Operation, ancestors_of

from gate.model.arrow import arrow_type
from gate.model.casts import widen
from gate.model.table import CommitConflict, CreateTable, TableColumn
from gate.sinks.base import AlterationRefused, Commit, RowsRefused, conflict
from gate.sinks.iceberg import datafiles, deletion, snapshots, state, storage, table_update
from gate.sinks.iceberg.catalog import CatalogClient
from gate.sinks.iceberg.compat import Updates
from gate.sinks.iceberg.datafiles import DataFileWriter
from gate.sinks.iceberg.errors import Denied, Refused
from gate.sinks.iceberg.parquet import EncodedRows, refused_rows
from gate.sinks.iceberg.rewrites import Rewrites
from gate.sinks.iceberg.stored_schema import StoredSchema, stored_schema
from gate.sinks.iceberg.table_update import TableUpdate
from gate.sinks.sql.casts import inexact
from gate.sinks.sql.duckdb_casts import DuckDBCasts
from gate.sinks.sql.views import create_view, over_live_columns
from registry.errors import UnavailableError

ATTEMPTS = 10


def run(
    client: CatalogClient, commit: Commit, lock: AbstractContextManager[object], overtaken: list[Rewrites]
) -> Table:
    """Run a commit and return the new table. `lock` keeps this process's maintenance out of the swap.

    `overtaken` passes the files of a long commit that has lost on to its retry.
    """
    table = client.load(commit.table)
    if state.read_state(table) != commit.expected:
        raise conflict(commit.table)
    source, replacement = table, None
    if commit.replacement is not None:
        source = client.load(commit.replacement)
        if (replacement := state.read_state(source).columns) is None:
            raise conflict(commit.replacement, "is gone")
    planned = table_update.plan(commit, table, replacement)
    columns = planned.stored.columns
    encoded = commit.encoded if isinstance(commit.encoded, EncodedRows) else None
    is_checked = encoded is not None and encoded.stored.columns == columns
    if commit.rows and not is_checked and (refused := refused_rows(commit.rows, columns)):
        raise RowsRefused(refused)
    views = _views(commit, table, columns)
    if table is None:
        table, planned = _create(client, commit, planned, replacement)
    properties = state.head_property(commit.head) | planned.stored.properties | views
    if commit.current != state.read_current(table):
        properties |= state.current_property(commit.current)
    updates = [*planned.updates, update.SetPropertiesUpdate(updates=properties)]

    writer = DataFileWriter(table, planned.stored.schema, planned.spec)
    rewritten = Rewrites(commit, writer, overtaken)
    try:
        if commit.deleted is not None:
            deletion.write_without(table, commit.deleted, rewritten)
        if planned.rewrites and source is not None:
            _copy(source, planned.stored, rewritten)
        if encoded and encoded.suits(planned.stored, planned.spec):
            for file in encoded.files:
                writer.store(file)
        elif commit.rows is not None:
            writer.write([planned.stored.to_stored(commit.rows)])
    except BaseException:
        storage.discard(table.io, writer.locations)
        raise
    with lock:
        return _swap(client, commit, writer, updates, rewritten, rewrites=planned.rewrites)


def back_off(attempt: int) -> None:
    time.sleep(random.uniform(0, 0.02 * attempt))


def _views(commit: Commit, table: Table | None, columns: Sequence[TableColumn]) -> dict[str, str]:
    if not commit.writes_views and not commit.retired_views:
        return {}
    kept = state.read_views(table) if table else {}
    views = {name: view for name, view in kept.items() if name not in commit.retired_views}
    for view in commit.views if commit.writes_views else ():
        views[view.name] = over_live_columns(view, columns)
        create_view(DuckDBCasts(), commit.table, views[view.name])  # Fail now, not at the first query.
    retired = {*(state.read_retired_views(table) if table else ()), *commit.retired_views} - views.keys()
    return state.views_property(views.values(), retired)


def _create(
    client: CatalogClient, commit: Commit, planned: TableUpdate, replacement: Sequence[TableColumn] | None
) -> tuple[Table, TableUpdate]:
    """Stage the table's creation. If the catalog cannot, create a placeholder for the commit to fill."""
    properties = {"format-version": "2"} | table_update.NEW_TABLE | table_update.FOR_OTHER_WRITERS
    try:
        table, updates = client.stage(commit.table, planned.stored.schema, planned.spec, properties)
    except Denied:
        raise
    except Refused:
        table = client.create(commit.table, state.PLACEHOLDER_SCHEMA, properties | state.PLACEHOLDER)
        return table, table_update.plan(commit, table, replacement)
    stored = planned.stored.renumbered(table.schema())
    return table, dataclasses.replace(planned, stored=stored, spec=table.spec(), updates=updates)


def _copy(source: Table, target: StoredSchema, rewritten: Rewrites) -> None:
    """Write all rows of `source` anew, widened to the types of `target`."""
    stored, columns = stored_schema(source), target.columns
    before = {column.name: column.type for column in stored.columns}
    changed = {c.name: (old, c.type) for c in columns if (old := before.get(c.name)) and c.type != old}
    try:
        tasks = list(source.scan().plan_files())
    except (ValueError, NotImplementedError) as error:  # such as equality deletes
        column = next(iter(changed), None)
        raise AlterationRefused(column, f"the table cannot be rewritten: {error}") from None
    tasks = sorted(rewritten.resume(tasks), key=lambda task: repr(task.file.partition))

    def widened(rows: pa.Table) -> pa.Table:
        for name, (old, new) in changed.items():
            assert new is not None
            values, lost = widen(rows[name].cast(arrow_type(old)), old, new)
            if lost:
                reason = f"{inexact(name, new)}{rows[name][lost[0]]}"
                raise AlterationRefused(name, reason[:500], lossy=True)
            rows = rows.set_column(rows.column_names.index(name), name, values)
        return target.to_stored(rows)

    rewritten.replace(tasks, map(widened, map(stored.from_stored, datafiles.read(source, tasks))))


def _swap(
    client: CatalogClient,
    commit: Commit,
    writer: DataFileWriter,
    updates: Updates,
    rewritten: Rewrites,
    *,
    rewrites: bool,
) -> Table:
    """Commit the snapshot. After losing to maintenance, which does not move the head, retry on top of it.

    After an outage the files stay, since the commit may have succeeded.
    """
    table = base = writer.table
    entries, replaced = snapshots.entry_cache(base), rewritten.replaced
    for attempt in range(ATTEMPTS):
        builder = snapshots.SnapshotBuilder(table, writer.schema, writer.spec)
        if rewrites:
            builder.clear(entries)
        elif replaced:
            builder.remove(entries, replaced)
        builder.add(writer.files)
        operation = Operation.OVERWRITE if rewrites or replaced else Operation.APPEND
        snapshot = builder.finish(operation, state.head_property(commit.head))
        if writer.is_stale:
            storage.discard(table.io, [*builder.locations, *writer.locations])
            raise UnavailableError(f"A commit to {commit.table} took so long that its files may be gone.")
        try:
            client.commit(table, snapshots.fence(table), [*updates, *snapshot])
            return table
        except CommitConflict:
            back_off(attempt)
        except Refused as refusal:
            fresh = client.load(commit.table)  # A client's own retry may be what was refused.
            if fresh and builder.was_committed(fresh):
                return fresh
            if fresh is None or builder.was_committed(fresh) is False:
                storage.discard(table.io, [*builder.locations, *writer.locations])
            raise _blamed(refusal, commit) from None
        fresh = client.load(commit.table)
        if fresh is None or (committed := builder.was_committed(fresh)) is None:
            raise conflict(commit.table)
        if committed:
            return fresh
        storage.discard(table.io, builder.locations)
        if not _can_retry(commit, base, fresh, rewrites):
            rewritten.give_way()
            raise conflict(commit.table)
        table = fresh
    storage.discard(table.io, writer.locations)
    raise UnavailableError(f"Others keep committing to {commit.table}. Try again.")


def _blamed(refusal: Refused, commit: Commit) -> Exception:
    """Blame a refusal on the commit's altered column, so that only the records that need it are held."""
    altered = [each.column.name for each in commit.alterations if not isinstance(each, CreateTable)]
    if isinstance(refusal, Denied) or not altered:
        return refusal
    named = sorted((name for name in altered if name in str(refusal)), key=len)
    return AlterationRefused(named[-1] if named else altered[0], str(refusal))


def _can_retry(commit: Commit, base: Table, fresh: Table, rewrites: bool) -> bool:
    old, new = base.metadata, fresh.metadata
    same_table = (old.table_uuid, old.schemas) == (new.table_uuid, new.schemas)
    if not same_table or old.partition_specs != new.partition_specs:
        return False
    if state.read_state(fresh) != commit.expected or state.was_purged(base, fresh):
        return False
    if commit.deleted is not None:  # Its rows may be in other files now.
        return False
    if not rewrites:
        return True
    # A rewrite holds the rows of `base`, so since then they may only have moved between files.
    for snapshot in ancestors_of(fresh.current_snapshot(), new):
        if snapshot.snapshot_id == old.current_snapshot_id:
            return True
        if snapshot.summary is None or snapshot.summary.operation != Operation.REPLACE:
            break
    return False
