"""One commit, step by step: plan the schema, write the files, then swap the snapshot in."""

import random
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager

import pyarrow as pa
from pyiceberg.partitioning import PARTITION_FIELD_ID_START, PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import Table
from pyiceberg.table.snapshots import Operation, ancestors_of
from pyiceberg.table.update import (
    AddSchemaUpdate,
    AssertCreate,
    SetCurrentSchemaUpdate,
    SetPropertiesUpdate,
    TableUpdate,
)
from pyiceberg.transforms import DayTransform

from gate.model.arrow import arrow_type
from gate.model.casts import widen
from gate.model.table import CommitConflict, TableColumn
from gate.sinks import row_checks
from gate.sinks.base import AlterationRefused, Commit, RowsRefused
from gate.sinks.iceberg import datafiles, snapshots, state, storage
from gate.sinks.iceberg.catalog import LostRace, Warehouse
from gate.sinks.iceberg.schema_update import Layout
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


def run(warehouse: Warehouse, commit: Commit, turn: AbstractContextManager[object]) -> Table:
    """Returns the table as committed. `turn` keeps this process's own maintenance out of the last step."""
    table = warehouse.load(commit.table)
    if state.read_state(table) != commit.expected:
        raise _conflict(commit)
    source = table
    if commit.replacement is not None and (source := warehouse.load(commit.replacement)) is None:
        raise CommitConflict(f"{commit.replacement} is gone")
    layout = _plan(commit, table, source)
    # DuckDB answers queries on these tables, so its range of dates is theirs.
    if commit.rows and (refused := row_checks.misfits(commit.rows, layout.columns, IN_RANGE)):
        raise RowsRefused(refused)
    views = _views(commit, table, layout.columns)

    if table is None:
        table, updates = _stage(warehouse, commit, layout)
        schema = table.schema()
        json_ids = {
            f.field_id for f, c in zip(schema.fields, layout.columns, strict=True) if c.type == Json()
        }
    else:
        schema, updates = _evolve(table, layout)
        json_ids = layout.json_ids & {field.field_id for field in schema.fields}
    properties = state.head_property(commit.head) | state.json_property(json_ids) | views
    updates = [*updates, SetPropertiesUpdate(updates=properties)]

    rewrites = commit.replacement is not None or bool(layout.retyped)
    writer = datafiles.Writer(table, schema)
    try:
        if rewrites and source is not None:
            writer.write(_stored_rows(source, layout.columns))
        if commit.rows is not None:
            writer.write([commit.rows])
    except BaseException:
        storage.discard(table.io, writer.locations)
        raise
    with turn:
        return _swap(warehouse, commit, table, schema, updates, writer, rewrites=rewrites)


def pause(attempt: int) -> None:
    time.sleep(random.uniform(0, 0.02 * attempt))


def _plan(commit: Commit, table: Table | None, source: Table | None) -> Layout:
    layout = Layout(last_id=0)
    if table is not None:
        if table.metadata.format_version > 2:
            raise AlterationRefused(None, f"PyIceberg cannot write the format version of {commit.table}")
        layout = Layout.of(table.schema(), state.json_fields(table), table.metadata.last_column_id)
    if commit.replacement is not None:
        layout.replace(state.read_state(source).columns or ())
    layout.alter(commit.alterations)
    if not layout.fields:
        raise AlterationRefused(None, f"{commit.table} does not exist, and Iceberg keeps a head in its table")
    return layout


def _views(commit: Commit, table: Table | None, columns: Sequence[TableColumn]) -> dict[str, str]:
    if not commit.writes_views and not commit.retired_views:
        return {}
    kept = state.read_views(table) if table else {}
    views = {name: view for name, view in kept.items() if name not in commit.retired_views}
    for view in commit.views if commit.writes_views else ():
        views[view.name] = over_live_columns(view, columns)
        create_view(DuckDBCasts(), commit.table, views[view.name])  # Fail now, not at the first query.
    return state.views_property(views.values())


def _stage(warehouse: Warehouse, commit: Commit, layout: Layout) -> tuple[Table, Sequence[TableUpdate]]:
    days = [
        PartitionField(
            layout.fields[c.name].field_id, PARTITION_FIELD_ID_START, DayTransform(), _PARTITION_NAME
        )
        for c in layout.columns
        if c.name == "_timestamp" and isinstance(c.type, Timestamp)
    ]
    try:
        return warehouse.stage(commit.table, layout.schema, PartitionSpec(*days), dict(_NEW_TABLE))
    except LostRace:
        raise _conflict(commit) from None


def _evolve(table: Table, layout: Layout) -> tuple[Schema, Sequence[TableUpdate]]:
    old, fields = table.schema(), tuple(layout.fields.values())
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
    schema = Schema(
        *fields, schema_id=max(table.schemas()) + 1, identifier_field_ids=old.identifier_field_ids
    )
    return schema, [AddSchemaUpdate(schema=schema), SetCurrentSchemaUpdate.model_validate({"schema-id": -1})]


def _stored_rows(source: Table, columns: Sequence[TableColumn]) -> Iterator[pa.Table]:
    """All rows of `source`, with the types of `columns`."""
    before = {column.name: column.type for column in state.read_state(source).columns or ()}
    changed = {c.name: (old, c.type) for c in columns if (old := before.get(c.name)) and c.type != old}
    try:
        tasks = list(source.scan().plan_files())
    except (ValueError, NotImplementedError) as error:  # such as equality deletes
        raise AlterationRefused(
            next(iter(changed), None), f"the table cannot be rewritten: {error}"
        ) from None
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
    warehouse: Warehouse,
    commit: Commit,
    base: Table,
    schema: Schema,
    updates: Sequence[TableUpdate],
    writer: datafiles.Writer,
    *,
    rewrites: bool,
) -> Table:
    """Maintenance moves the snapshot but not the head, so losing to it is no conflict: try again on top.

    After an outage the files stay, since the commit may have been taken.
    """
    table, entries = base, snapshots.entry_cache(base)
    for attempt in range(ATTEMPTS):
        draft = snapshots.Draft(table, schema)
        if rewrites:
            draft.clear(entries)
        draft.add(writer.files)
        operation = Operation.OVERWRITE if rewrites else Operation.APPEND
        snapshot = draft.finish(operation, state.head_property(commit.head))
        fence = [AssertCreate()] if commit.expected.columns is None else snapshots.fence(table)
        try:
            warehouse.commit(table, fence, [*updates, *snapshot])
            return table
        except LostRace:
            pause(attempt)
        fresh = warehouse.load(commit.table)
        if fresh is None or (taken := draft.was_taken(fresh)) is None:
            raise _conflict(commit)
        if taken:
            return fresh
        storage.discard(table.io, draft.locations)
        if not _still_fits(commit, base, fresh, rewrites):
            storage.discard(table.io, writer.locations)
            raise _conflict(commit)
        table = fresh
    storage.discard(table.io, writer.locations)
    raise UnavailableError(f"Others keep committing to {commit.table}. Try again.")


def _still_fits(commit: Commit, base: Table, fresh: Table, rewrites: bool) -> bool:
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


def _conflict(commit: Commit) -> CommitConflict:
    return CommitConflict(f"{commit.table} has changed since it was read")
