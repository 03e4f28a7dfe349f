"""One commit, step by step: plan the schema, write the files, then swap the snapshot in."""

import random
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager

import pyarrow as pa
from pyiceberg.partitioning import PARTITION_FIELD_ID_START, PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import Table, update
from pyiceberg.table.snapshots import Operation, ancestors_of
from pyiceberg.transforms import DayTransform

from gate.model.arrow import arrow_type
from gate.model.casts import widen
from gate.model.table import CommitConflict, TableColumn
from gate.sinks import row_checks
from gate.sinks.base import AlterationRefused, Commit, RowsRefused, conflict
from gate.sinks.iceberg import datafiles, snapshots, state, storage
from gate.sinks.iceberg.catalog import CatalogClient
from gate.sinks.iceberg.compat import Updates
from gate.sinks.iceberg.datafiles import DataFileWriter
from gate.sinks.iceberg.schema_update import SchemaBuilder
from gate.sinks.sql.casts import inexact
from gate.sinks.sql.duckdb_casts import DuckDBCasts
from gate.sinks.sql.duckdb_engine import IN_RANGE
from gate.sinks.sql.views import create_view, over_live_columns
from registry.errors import UnavailableError
from registry.model.types import Json, Timestamp

ATTEMPTS = 10

_NEW_TABLE = {
    "format-version": "2",
    "history.expire.min-snapshots-to-keep": "20",
    "history.expire.max-snapshot-age-ms": "1",
    "write.metadata.delete-after-commit.enabled": "true",
    "write.metadata.previous-versions-max": "20",
}
# No column can take this name, since the gate's are in lower case.
_PARTITION_NAME = "_timestamp_Day"


def run(client: CatalogClient, commit: Commit, lock: AbstractContextManager[object]) -> Table:
    """Run a commit and return the new table. `lock` keeps this process's maintenance out of the swap."""
    table = client.load(commit.table)
    if state.read_state(table) != commit.expected:
        raise conflict(commit.table)
    source = table
    if commit.replacement is not None and (source := client.load(commit.replacement)) is None:
        raise conflict(commit.replacement, "is gone")
    planned = _plan(commit, table, source)
    # DuckDB answers queries on these tables, so its range of dates is theirs.
    if commit.rows and (refused := row_checks.invalid_rows(commit.rows, planned.columns, IN_RANGE)):
        raise RowsRefused(refused)
    views = _views(commit, table, planned.columns)

    if table is None:
        table, updates = _stage(client, commit, planned)
        schema = table.schema()
        renumbered = zip(schema.fields, planned.columns, strict=True)
        json_ids = {field.field_id for field, column in renumbered if column.type == Json()}
    else:
        schema, updates = _evolve(table, planned)
        json_ids = planned.json_ids & {field.field_id for field in schema.fields}
    properties = state.head_property(commit.head) | state.json_property(json_ids) | views
    updates = [*updates, update.SetPropertiesUpdate(updates=properties)]

    rewrites = commit.replacement is not None or bool(planned.retyped)
    writer = DataFileWriter(table, schema)
    try:
        if rewrites and source is not None:
            writer.write(_stored_rows(source, planned.columns))
        if commit.rows is not None:
            writer.write([commit.rows])
    except BaseException:
        storage.discard(table.io, writer.locations)
        raise
    with lock:
        return _swap(client, commit, writer, updates, rewrites=rewrites)


def back_off(attempt: int) -> None:
    time.sleep(random.uniform(0, 0.02 * attempt))


def _plan(commit: Commit, table: Table | None, source: Table | None) -> SchemaBuilder:
    planned = SchemaBuilder(last_id=0)
    if table is not None:
        if table.metadata.format_version > 2:
            raise AlterationRefused(None, f"PyIceberg cannot write the format version of {commit.table}")
        fields = {field.name: field for field in table.schema().fields}
        planned = SchemaBuilder(table.metadata.last_column_id, fields, state.json_fields(table))
    if commit.replacement is not None:
        planned.replace(state.read_state(source).columns or ())
    planned.alter(commit.alterations)
    if not planned.fields:
        raise AlterationRefused(None, f"{commit.table} does not exist, and Iceberg keeps a head in its table")
    return planned


def _views(commit: Commit, table: Table | None, columns: Sequence[TableColumn]) -> dict[str, str]:
    if not commit.writes_views and not commit.retired_views:
        return {}
    kept = state.read_views(table) if table else {}
    views = {name: view for name, view in kept.items() if name not in commit.retired_views}
    for view in commit.views if commit.writes_views else ():
        views[view.name] = over_live_columns(view, columns)
        create_view(DuckDBCasts(), commit.table, views[view.name])  # Fail now, not at the first query.
    return state.views_property(views.values())


def _stage(client: CatalogClient, commit: Commit, planned: SchemaBuilder) -> tuple[Table, Updates]:
    days = []
    if any(each.name == "_timestamp" and isinstance(each.type, Timestamp) for each in planned.columns):
        source_id = planned.fields["_timestamp"].field_id
        days.append(PartitionField(source_id, PARTITION_FIELD_ID_START, DayTransform(), _PARTITION_NAME))
    return client.stage(commit.table, planned.schema, PartitionSpec(*days), dict(_NEW_TABLE))


def _evolve(table: Table, planned: SchemaBuilder) -> tuple[Schema, Updates]:
    old, fields = table.schema(), tuple(planned.fields.values())
    if fields == old.fields:
        return old, []
    uses = {
        **dict.fromkeys(old.identifier_field_ids, "identifier"),
        **{field.source_id: "sort order" for field in table.sort_order().fields},
        **{field.source_id: "partitioning" for spec in table.specs().values() for field in spec.fields},
    }
    remaining = {field.field_id for field in fields}
    for field in old.fields:
        if field.field_id in uses and field.field_id not in remaining:
            raise AlterationRefused(field.name, f"the table's {uses[field.field_id]} uses {field.name}")
    schema_id = max(table.schemas()) + 1
    schema = Schema(*fields, schema_id=schema_id, identifier_field_ids=old.identifier_field_ids)
    make_current = update.SetCurrentSchemaUpdate.model_validate({"schema-id": -1})
    return schema, [update.AddSchemaUpdate(schema=schema), make_current]


def _stored_rows(source: Table, columns: Sequence[TableColumn]) -> Iterator[pa.Table]:
    """Read all rows of `source`, widened to the types of `columns`."""
    before = {column.name: column.type for column in state.read_state(source).columns or ()}
    changed = {c.name: (old, c.type) for c in columns if (old := before.get(c.name)) and c.type != old}
    try:
        tasks = list(source.scan().plan_files())
    except (ValueError, NotImplementedError) as error:  # such as equality deletes
        column = next(iter(changed), None)
        raise AlterationRefused(column, f"the table cannot be rewritten: {error}") from None
    for rows in datafiles.read(source, sorted(tasks, key=lambda task: repr(task.file.partition))):
        for name, (old, new) in changed.items():
            assert new is not None
            values, lost = widen(rows[name].cast(arrow_type(old)), old, new)
            if lost:
                reason = f"{inexact(name, new)}{rows[name][lost[0]]}"
                raise AlterationRefused(name, reason[:500], lossy=True)
            rows = rows.set_column(rows.column_names.index(name), name, values)
        yield rows


def _swap(
    client: CatalogClient, commit: Commit, writer: DataFileWriter, updates: Updates, *, rewrites: bool
) -> Table:
    """Commit the snapshot. After losing to maintenance, which does not move the head, retry on top of it.

    After an outage the files stay, since the commit may have succeeded.
    """
    table = base = writer.table
    entries = snapshots.entry_cache(base)
    for attempt in range(ATTEMPTS):
        builder = snapshots.SnapshotBuilder(table, writer.schema)
        if rewrites:
            builder.clear(entries)
        builder.add(writer.files)
        operation = Operation.OVERWRITE if rewrites else Operation.APPEND
        snapshot = builder.finish(operation, state.head_property(commit.head))
        fence = [update.AssertCreate()] if commit.expected.columns is None else snapshots.fence(table)
        try:
            client.commit(table, fence, [*updates, *snapshot])
            return table
        except CommitConflict:
            back_off(attempt)
        fresh = client.load(commit.table)
        if fresh is None or (committed := builder.was_committed(fresh)) is None:
            raise conflict(commit.table)
        if committed:
            return fresh
        storage.discard(table.io, builder.locations)
        if not _can_retry(commit, base, fresh, rewrites):
            storage.discard(table.io, writer.locations)
            raise conflict(commit.table)
        table = fresh
    storage.discard(table.io, writer.locations)
    raise UnavailableError(f"Others keep committing to {commit.table}. Try again.")


def _can_retry(commit: Commit, base: Table, fresh: Table, rewrites: bool) -> bool:
    old, new = base.metadata, fresh.metadata
    same_table = (old.table_uuid, old.schemas) == (new.table_uuid, new.schemas)
    if not same_table or state.read_state(fresh) != commit.expected:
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
