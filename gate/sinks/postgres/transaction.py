"""One commit, step by step, in an open PostgreSQL transaction."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import psycopg
import pyarrow as pa

from gate.model.names import MAX_NAME_BYTES
from gate.model.table import (
    AddColumn,
    Alteration,
    CommentColumn,
    CreateTable,
    Head,
    TableName,
    View,
    WidenColumn,
)
from gate.sinks.base import AlterationRefused, Commit, TableState, conflict
from gate.sinks.postgres import catalog, copy, locks, privileges, row_size
from gate.sinks.postgres.connections import error_message, is_outage
from gate.sinks.postgres.current import PostgresTables
from gate.sinks.postgres.privileges import TableAttributes
from gate.sinks.sql.current import keep_current, plan_tables
from gate.sinks.sql.ddl import ddl
from gate.sinks.sql.deletion import delete_at
from gate.sinks.sql.postgres_casts import PostgresCasts
from gate.sinks.sql.quoting import qualified, quote
from gate.sinks.sql.views import create_view, over_live_columns, published_name
from registry.postgres import Connection

_SHADOW_PREFIX = "_rebuild_"


def prepare(connection: Connection, commit: Commit) -> None:
    """Create the schemas and the table of heads. All streams share them, so this commits by itself."""
    schemas = [catalog.HEADS.schema, commit.table.schema, *(view.name.schema for view in commit.views)]
    schemas += [commit.current.definition.name.schema] if commit.current else []
    if not catalog.missing_schemas(connection, schemas) and catalog.find(connection, catalog.HEADS):
        return
    locks.take(connection, catalog.HEADS)
    for schema in catalog.missing_schemas(connection, schemas):
        connection.execute(f"CREATE SCHEMA {quote('postgres', schema)}")
    if not catalog.find(connection, catalog.HEADS):
        connection.execute(catalog.CREATE_HEADS)
    connection.commit()


def run(connection: Connection, commit: Commit, lock_seconds: float) -> TableState:
    table = commit.table
    locks.take(connection, table)
    if relation := catalog.find(connection, table):
        if not relation.is_table:
            raise AlterationRefused(None, f"{table} is not a table")
        # Nobody may change a column's type between the check and the COPY, which would round to it.
        connection.execute(f"LOCK TABLE {qualified('postgres', table)} IN ROW EXCLUSIVE MODE")
    live = catalog.live_columns(connection, table)
    if TableState(catalog.read_head(connection, table), catalog.table_columns(live)) != commit.expected:
        raise conflict(table)

    # A rebuild repeats a table whose width has been accepted, or that its owner has chosen.
    if commit.replacement is None and not table.name.startswith(_SHADOW_PREFIX):
        _check_row_size(commit)
    views = commit.views if commit.writes_views else ()
    tables = PostgresTables(connection, table)
    plans = plan_tables(tables, commit)
    with _refusing(None):
        altered = [name for name, plan in plans.items() if plan.locks_out_readers]
        kept = _lock_out_readers(connection, commit, views, altered, lock_seconds)
        if commit.replacement is not None:
            _replace(connection, table, commit.replacement)
    for alteration in commit.alterations:
        _alter(connection, table, alteration)
    if commit.alterations or commit.replacement is not None:
        live = catalog.live_columns(connection, table)
    if commit.deleted is not None:
        with _refusing(None):
            _delete(connection, table, commit.deleted)
    if commit.rows is not None and commit.rows.num_rows:
        copy.append(connection, table, commit.rows, live or [])
    keep_current(tables, commit, plans, _refusing)
    columns = catalog.table_columns(live)
    if columns is not None:
        for view in views:
            current = over_live_columns(view, columns)
            with _refusing(_retyped_column(current, commit.alterations)):
                _publish(connection, table, current, kept[view.name])
    catalog.write_head(connection, table, commit.head)
    connection.commit()
    return TableState(commit.head, columns)


def rename(connection: Connection, table: TableName, new: TableName) -> None:
    locks.take(connection, table)
    if not catalog.find(connection, table):
        return
    head = catalog.read_head(connection, table)
    with _refusing(None):
        for schema in catalog.missing_schemas(connection, [new.schema]):
            connection.execute(f"CREATE SCHEMA {quote('postgres', schema)}")
        _move(connection, table, new)
    catalog.delete_head(connection, table)
    if head != Head():
        catalog.write_head(connection, new, head)
    connection.commit()


def _delete(connection: Connection, table: TableName, places: pa.Table) -> None:
    counts = places.set_column(2, "_timestamp", places["_timestamp"].cast(pa.int64()))
    source = (
        "(SELECT p AS _partition, o AS _offset, timestamptz 'epoch' + (t || ' microseconds')::interval"
        " AS _timestamp FROM unnest($1::integer[], $2::bigint[], $3::bigint[]) AS given(p, o, t))"
    )
    arrays = [each.to_pylist() for each in counts.columns]
    psycopg.RawCursor(connection).execute(delete_at("postgres", table, source), arrays)


def _check_row_size(commit: Commit) -> None:
    added = [each.column for each in commit.alterations if isinstance(each, AddColumn)]
    for each in commit.alterations:
        if isinstance(each, CreateTable):
            # The gate's own columns are counted first, so that the refusal names one of the producer's.
            added += sorted(each.columns, key=lambda column: not column.name.startswith("_"))
    if column := row_size.first_overflowing(commit.expected.columns or (), added):
        raise AlterationRefused(
            column.name,
            f"with the column `{column.name}`, a row of short values could exceed PostgreSQL's limit of"
            f" {row_size.MAX_ROW_BYTES:,} bytes. List some objects in `json_columns`, so that each takes one"
            " column. If most values are null, make the columns yourself, and the gate will use them",
        )


def _lock_out_readers(
    connection: Connection, commit: Commit, views: Sequence[View], altered: list[TableName], seconds: float
) -> dict[TableName, TableAttributes | None]:
    """Take every exclusive lock that the commit needs. Return what users have set on each view."""
    kept: dict[TableName, TableAttributes | None] = {}

    def stub_out(view: TableName) -> None:
        kept[view] = _stub_out(connection, view)

    # Readers lock a view before its table. Doing the same keeps clear of deadlocks with them.
    retired = (f"DROP VIEW IF EXISTS {qualified('postgres', name)}" for name in commit.retired_views)
    steps: list[Callable[[], object]] = [partial(connection.execute, each) for each in retired]
    steps += [partial(stub_out, view.name) for view in views]
    changes_columns = any(not isinstance(each, CommentColumn) for each in commit.alterations)
    is_altered = commit.expected.columns is not None and (changes_columns or commit.replacement is not None)
    for table in [*altered, *[commit.table] * is_altered]:
        lock = f"LOCK TABLE {qualified('postgres', table)} IN"
        # This lock blocks no reader. Autovacuum gives way to it after a second, but not to a short attempt.
        connection.execute(f"{lock} SHARE UPDATE EXCLUSIVE MODE")
        steps.append(partial(connection.execute, f"{lock} ACCESS EXCLUSIVE MODE"))
    if steps:
        locks.between_readers(connection, steps, seconds)
    return kept


@contextmanager
def _refusing(column: str | None, *, widening: bool = False) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        if is_outage(error):
            raise
        lossy = widening and isinstance(error, psycopg.DataError)
        raise AlterationRefused(column, error_message(error), lossy=lossy) from None


def _alter(connection: Connection, table: TableName, alteration: Alteration) -> None:
    creates = isinstance(alteration, CreateTable)
    columns = alteration.columns if isinstance(alteration, CreateTable) else (alteration.column,)
    for column in columns:
        if len(column.name.encode()) > MAX_NAME_BYTES:
            raise AlterationRefused(column.name, f"PostgreSQL would cut the name to {MAX_NAME_BYTES} bytes")
    with _refusing(None if creates else columns[0].name, widening=isinstance(alteration, WidenColumn)):
        for statement in ddl("postgres", table, [alteration]):
            connection.execute(statement)


def _replace(connection: Connection, table: TableName, replacement: TableName) -> None:
    locks.take(connection, replacement)
    live = catalog.live_columns(connection, replacement)
    if live is None:
        raise conflict(replacement, "is gone")
    old = privileges.read(connection, table) if catalog.find(connection, table) else None
    if old and old.dependents:
        raise AlterationRefused(None, f"replacing {table} would lose its {', '.join(old.dependents)}")
    connection.execute(f"DROP TABLE IF EXISTS {qualified('postgres', table)}")
    _move(connection, replacement, table)
    if old:
        privileges.restore(connection, "TABLE", table, old, {each.column.name for each in live})
    catalog.delete_head(connection, replacement)


def _move(connection: Connection, table: TableName, new: TableName) -> None:
    if table.schema != new.schema:
        source = qualified("postgres", table)
        connection.execute(f"ALTER TABLE {source} SET SCHEMA {quote('postgres', new.schema)}")
    if table.name != new.name:
        moved = qualified("postgres", TableName(new.schema, table.name))
        connection.execute(f"ALTER TABLE {moved} RENAME TO {quote('postgres', new.name)}")


def _stub_out(connection: Connection, view: TableName) -> TableAttributes | None:
    """Make a view select typed nulls, so that it blocks no change to the table, yet keeps its dependents."""
    live = catalog.live_columns(connection, view)
    if live is None:
        return None
    old = privileges.read(connection, view)
    nulls = ", ".join(f"NULL::{each.sql_type} AS {quote('postgres', each.column.name)}" for each in live)
    connection.execute(f"CREATE OR REPLACE VIEW {qualified('postgres', view)} AS SELECT {nulls} WHERE false")
    return old


def _publish(connection: Connection, table: TableName, view: View, old: TableAttributes | None) -> None:
    create = create_view(PostgresCasts(), table, view)
    connection.execute("SAVEPOINT old_view")
    try:
        connection.execute(create)
    except psycopg.errors.InvalidTableDefinition:  # In place, a view can only gain columns at its end.
        if old and old.dependents:
            lost = ", ".join(old.dependents)
            raise AlterationRefused(None, f"changing the view {view.name} would lose its {lost}") from None
        connection.execute(f"ROLLBACK TO old_view; DROP VIEW {qualified('postgres', view.name)}")
        connection.execute(create)
    if old:
        privileges.restore(connection, "VIEW", view.name, old, set(map(published_name, view.columns)))


def _retyped_column(view: View, alterations: Sequence[Alteration]) -> str | None:
    """Return the widened column, if any, that the view reads and that therefore changes the view."""
    widened = {each.column.name for each in alterations if isinstance(each, WidenColumn)}
    read = [column for column in view.columns if column.name in widened]
    return max(read, key=lambda column: column.type == column.stored).name if read else None
