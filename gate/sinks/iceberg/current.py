"""Refreshes a current table from the snapshots that its landing table has gained since the last time.

Iceberg has no transaction over two tables. So the landing table's properties describe its current table,
whose own snapshot has a watermark: the last snapshot of the landing table that it reflects. A refresh that
fails or loses to another changes nothing that readers see, and the next one does its work.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext

import pyarrow as pa
from pyiceberg.manifest import ManifestEntryStatus
from pyiceberg.table import FileScanTask, Table
from pyiceberg.table.snapshots import Operation, Snapshot, ancestors_of

from gate.current.layout import ForeignTable, plan_table
from gate.current.stored import DELETE_COLUMNS
from gate.current.update import update
from gate.decide.alterations import alterations
from gate.model.arrow import arrow_schema
from gate.model.current import CurrentTable
from gate.model.table import AddColumn, Head, Layout, TableColumn, TableName
from gate.sinks.base import Commit, conflict
from gate.sinks.iceberg import retention, state, table_update, transaction
from gate.sinks.iceberg.catalog import CatalogClient
from gate.sinks.iceberg.current_files import EditedFiles, Files, IcebergTables
from gate.sinks.iceberg.stored_schema import stored_schema
from registry.errors import InputError
from registry.model.schema import digest

# The new rows that are merged at once. Each such round reads the keys of the whole current table.
_ROUND_BYTES = 64 << 20
_CREATED = Head(1)
_KEEP_ROWS = (Operation.APPEND, Operation.REPLACE)


def refresh(client: CatalogClient, name: TableName, current: CurrentTable) -> None:
    """Refresh the current table if it is behind. A lost race raises `CommitConflict`."""
    definition = current.definition
    # The deletes are committed before the rows. So in this order, no table is behind one loaded before it.
    table, deletes, landing = (client.load(each) for each in (definition.name, definition.deletes, name))
    if landing is None or state.read_current(landing) != current:
        raise conflict(name)
    newest = landing.current_snapshot()
    known = state.read_state(table).columns
    since = _appends_since(landing, _watermark(table, current)) if deletes else None
    if newest is None or since == []:
        return
    # A column that the landing table has gained since is null in all older rows.
    try:
        plan = plan_table(definition.name, known, current.columns, [*map(AddColumn, current.columns)])
    except ForeignTable as error:
        raise InputError(f"{error}.") from None
    refill = since is None or not plan.is_whole or bool(plan.dropped)
    edited = {
        definition.deletes: _edit(client, definition.deletes, deletes, DELETE_COLUMNS, refill),
        definition.name: _edit(client, definition.name, table, current.columns, refill),
    }
    files = (
        Files.of(landing) if refill else Files(landing, stored_schema(landing), _added(landing, since or ()))
    )
    tables = IcebergTables(name, landing, edited)
    schema = arrow_schema(current.landing_columns)
    for rows in _rounds(files.read(files.tasks, schema.names)):
        update(tables, current, rows.select(schema.names).cast(schema))
    head = state.head_property(state.read_head(landing))
    is_first = state.read_head(edited[definition.name].table) == _CREATED
    properties = retention.FOR_CURRENT if is_first else {}
    if edited[definition.deletes].is_changed or is_first:
        edited[definition.deletes].commit(client, head | properties, head)
    watermark = {state.WATERMARK: f"{newest.snapshot_id}:{digest(definition)}"}
    edited[definition.name].commit(client, head | properties, head | watermark)


def _watermark(table: Table | None, current: CurrentTable) -> int | None:
    """Return the last snapshot of the landing table that a current table of this definition reflects."""
    for snapshot in ancestors_of(table.current_snapshot(), table.metadata) if table else ():
        if snapshot.summary is not None and (watermark := snapshot.summary[state.WATERMARK]):
            snapshot_id, _, definition = watermark.partition(":")
            return int(snapshot_id) if definition == digest(current.definition) else None
    return None


def _appends_since(landing: Table, watermark: int | None) -> list[Snapshot] | None:
    """Return the appends after a snapshot, oldest first. None if it is gone, or rows have changed since."""
    found: list[Snapshot] = []
    for snapshot in ancestors_of(landing.current_snapshot(), landing.metadata):
        if snapshot.snapshot_id == watermark:
            return found[::-1]
        if snapshot.summary is None or snapshot.summary.operation not in _KEEP_ROWS:
            return None
        if snapshot.summary.operation == Operation.APPEND:
            found.append(snapshot)
        if watermark is not None and snapshot.parent_snapshot_id == watermark:
            return found[::-1]
    return None


def _added(landing: Table, appends: Iterable[Snapshot]) -> Iterator[FileScanTask]:
    for snapshot in appends:
        for manifest in snapshot.manifests(landing.io):
            if manifest.added_snapshot_id == snapshot.snapshot_id:
                entries = manifest.fetch_manifest_entry(landing.io)
                yield from (
                    FileScanTask(each.data_file)
                    for each in entries
                    if each.status == ManifestEntryStatus.ADDED
                )


def _edit(
    client: CatalogClient, name: TableName, table: Table | None, columns: Sequence[TableColumn], refill: bool
) -> EditedFiles:
    """Begin to edit a table, which is first created if need be, and which ends up with these columns."""
    layout, live = Layout(partition_by=()), state.read_state(table)
    if table is None or live.columns is None:
        creation = Commit(name, live, _CREATED, alterations(None, columns), layout=layout)
        transaction.run(client, creation, nullcontext(), [])
        # That returns a staged table, whose next commit would try to create it again.
        live = state.read_state(table := client.load(name))
        if table is None or live.head != _CREATED:
            raise conflict(name)
    ddl = [] if refill else alterations(live.columns, columns)
    planned = table_update.plan(Commit(name, live, live.head, ddl), table, columns if refill else None)
    return EditedFiles(table, planned, empty=refill)


def _rounds(pieces: Iterable[pa.Table]) -> Iterator[pa.Table]:
    waiting: list[pa.Table] = []
    size = 0
    for piece in pieces:
        waiting.append(piece)
        if (size := size + piece.nbytes) >= _ROUND_BYTES:
            yield pa.concat_tables(waiting).combine_chunks()
            waiting, size = [], 0
    if waiting:
        yield pa.concat_tables(waiting).combine_chunks()
