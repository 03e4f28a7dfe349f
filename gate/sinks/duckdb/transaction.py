"""One commit, step by step, on an attached DuckDB file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import duckdb
import pyarrow as pa

from gate.model.table import CommentColumn, CreateTable, Head, TableColumn, TableName, WidenColumn
from gate.sinks import row_checks
from gate.sinks.base import AlterationRefused, Commit, RowsRefused, TableState, conflict
from gate.sinks.duckdb import catalog
from gate.sinks.duckdb.current import DuckDBTables, insert
from gate.sinks.sql.current import keep_current, plan_tables
from gate.sinks.sql.ddl import ddl
from gate.sinks.sql.deletion import delete_at
from gate.sinks.sql.duckdb_casts import DuckDBCasts
from gate.sinks.sql.duckdb_engine import IN_RANGE
from gate.sinks.sql.quoting import qualified, quote
from gate.sinks.sql.views import create_view, over_live_columns

_BAD_VALUE = (duckdb.DataError, duckdb.InvalidInputException, duckdb.ConstraintException)
_BAD_DDL = (
    duckdb.CatalogException,
    duckdb.DependencyException,
    duckdb.BinderException,
    duckdb.ParserException,
    duckdb.NotImplementedException,
)


def run(connection: duckdb.DuckDBPyConnection, commit: Commit) -> TableState:
    """Run a commit in one transaction. The caller has checked that the table is as the commit expects."""
    with transaction(connection):
        columns = _alter(connection, commit)
        if commit.deleted is not None:
            _delete(connection, commit.table, commit.deleted)
        rows = commit.rows if commit.rows is not None else pa.table({})
        refused = row_checks.invalid_rows(rows, columns or (), IN_RANGE) if rows.num_rows else {}
        if not refused and (not rows.num_rows or _append(connection, commit.table, rows) is None):
            _keep_current(connection, commit)
            _publish(connection, commit, columns)
            catalog.write_head(connection, commit.table, commit.head, first=commit.expected.head == Head())
            connection.commit()
            return TableState(commit.head, columns)

    def attempt(some: pa.Table) -> str | None:
        with transaction(connection):  # DuckDB has no savepoints.
            _alter(connection, commit)
            return _append(connection, commit.table, some)

    raise RowsRefused(row_checks.bisect(rows, attempt, refused))


@contextmanager
def transaction(connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """Begin a transaction, and roll back whatever the block has not committed."""
    connection.begin()
    try:
        yield
    finally:
        with suppress(duckdb.TransactionException):
            connection.rollback()


def _alter(connection: duckdb.DuckDBPyConnection, commit: Commit) -> tuple[TableColumn, ...] | None:
    table = commit.table
    if commit.replacement is None and not commit.alterations:
        return commit.expected.columns
    dependents = catalog.dependents(connection, table)
    _create_schema(connection, table)
    if commit.replacement is not None:
        if dependents:
            raise AlterationRefused(None, f"replacing {table} would lose its {', '.join(dependents)}")
        _replace(connection, table, commit.replacement)
    for alteration in commit.alterations:
        column = None if isinstance(alteration, CreateTable) else alteration.column.name
        try:
            for statement in ddl("duckdb", table, [alteration]):
                connection.execute(statement)
        except _BAD_VALUE as error:
            lossy = isinstance(alteration, WidenColumn)
            raise AlterationRefused(column, _error_message(error), lossy=lossy) from error
        except _BAD_DDL as error:
            blockers = f" ({table} has {', '.join(dependents)})" if dependents else ""
            raise AlterationRefused(column, _error_message(error) + blockers) from error
    return catalog.read_columns(connection, table)


def _replace(connection: duckdb.DuckDBPyConnection, table: TableName, replacement: TableName) -> None:
    columns = catalog.read_columns(connection, replacement)
    if columns is None:
        raise conflict(replacement, "is gone")
    name, source = qualified("duckdb", table), qualified("duckdb", replacement)
    statements = [f"DROP TABLE IF EXISTS {name}"]
    if replacement.schema == table.schema:
        statements.append(f"ALTER TABLE {source} RENAME TO {quote('duckdb', table.name)}")
    else:  # DuckDB cannot move a table to another schema.
        statements += [f"CREATE TABLE {name} AS FROM {source}", f"DROP TABLE {source}"]
        statements += ddl("duckdb", table, [CommentColumn(column) for column in columns if column.comment])
    _execute_ddl(connection, statements)
    catalog.delete_head(connection, replacement)


def rename(connection: duckdb.DuckDBPyConnection, table: TableName, new: TableName) -> None:
    with transaction(connection):
        head = catalog.read_state(connection, table).head
        _create_schema(connection, new)
        _replace(connection, new, table)
        if head != Head():
            catalog.write_head(connection, new, head, first=True)
        connection.commit()


def _delete(connection: duckdb.DuckDBPyConnection, table: TableName, places: pa.Table) -> None:
    connection.register("_driftgate_places", places.__arrow_c_stream__())
    _execute_ddl(connection, [delete_at("duckdb", table, "_driftgate_places")])
    connection.unregister("_driftgate_places")


def _append(connection: duckdb.DuckDBPyConnection, table: TableName, rows: pa.Table) -> str | None:
    """Insert the rows. Return DuckDB's error message if it refused a value."""
    try:
        insert(connection, table, rows)
    except _BAD_VALUE as error:
        return _error_message(error)
    return None


def _keep_current(connection: duckdb.DuckDBPyConnection, commit: Commit) -> None:
    tables = DuckDBTables(connection, commit.table)
    keep_current(tables, commit, plan_tables(tables, commit), _refusing)


@contextmanager
def _refusing(column: str | None) -> Iterator[None]:
    try:
        yield
    except (*_BAD_VALUE, *_BAD_DDL) as error:
        raise AlterationRefused(
            column, f"the current table cannot follow: {_error_message(error)}"
        ) from error


def _publish(
    connection: duckdb.DuckDBPyConnection, commit: Commit, columns: Sequence[TableColumn] | None
) -> None:
    _execute_ddl(connection, [f"DROP VIEW IF EXISTS {qualified('duckdb', v)}" for v in commit.retired_views])
    if commit.writes_views and columns is not None:
        for view in commit.views:
            _create_schema(connection, view.name)
            create = create_view(DuckDBCasts(), commit.table, over_live_columns(view, columns))
            _execute_ddl(connection, [create])


def _create_schema(connection: duckdb.DuckDBPyConnection, table: TableName) -> None:
    if table.schema.lower() != "main":
        _execute_ddl(connection, [f"CREATE SCHEMA IF NOT EXISTS {quote('duckdb', table.schema)}"])


def _execute_ddl(connection: duckdb.DuckDBPyConnection, statements: Sequence[str]) -> None:
    try:
        for statement in statements:
            connection.execute(statement)
    except _BAD_DDL as error:
        raise AlterationRefused(None, _error_message(error)) from error


def _error_message(error: duckdb.Error) -> str:
    return str(error).partition("\n\nLINE")[0][:500]
