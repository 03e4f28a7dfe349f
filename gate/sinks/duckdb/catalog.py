"""Reads the catalog of an attached DuckDB file, and reads and writes the heads that the gate keeps in it."""

import string

import duckdb

from gate.model.table import Head, TableColumn, TableName
from gate.sinks.base import TableState
from gate.sinks.duckdb.file import CATALOG
from gate.sinks.sql.quoting import literal
from gate.sinks.sql.types import read_type

_HEADS = "_driftgate.heads"
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def read_state(connection: duckdb.DuckDBPyConnection, table: TableName) -> TableState:
    try:
        row = connection.execute(f"SELECT number, id FROM {_HEADS} WHERE {_key(table)}").fetchone()
    except duckdb.CatalogException:  # The first commit creates the table of heads.
        row = None
    return TableState(Head(*row) if row else Head(), read_columns(connection, table))


def read_columns(connection: duckdb.DuckDBPyConnection, table: TableName) -> tuple[TableColumn, ...] | None:
    rows = connection.execute(
        "SELECT column_name, data_type, comment, is_nullable, column_default IS NOT NULL"
        f" FROM duckdb_columns() WHERE {_is(table)} ORDER BY column_index"
    ).fetchall()
    return tuple(TableColumn(name, read_type("duckdb", type_), *rest) for name, type_, *rest in rows) or None


def write_head(connection: duckdb.DuckDBPyConnection, table: TableName, head: Head, *, first: bool) -> None:
    # No primary key: there is one writer, and an index would be loaded and saved with every commit.
    number, id_ = head.number, literal("duckdb", head.id)
    if not first:
        connection.execute(f"UPDATE {_HEADS} SET number = {number}, id = {id_} WHERE {_key(table)}")
        return
    delete_head(connection, table)
    connection.execute(
        f"INSERT INTO {_HEADS} VALUES ({_folded(table.schema)}, {_folded(table.name)}, {number}, {id_})"
    )


def delete_head(connection: duckdb.DuckDBPyConnection, table: TableName) -> None:
    connection.execute(
        f"CREATE SCHEMA IF NOT EXISTS _driftgate; CREATE TABLE IF NOT EXISTS {_HEADS}"
        " (table_schema VARCHAR, table_name VARCHAR, number BIGINT, id VARCHAR);"
        f" DELETE FROM {_HEADS} WHERE {_key(table)}"
    )


def list_tables(connection: duckdb.DuckDBPyConnection, schema: str) -> list[TableName]:
    rows = connection.execute(f"SELECT table_name FROM duckdb_tables() WHERE {_in(schema)} ORDER BY 1")
    return [TableName(schema, name) for (name,) in rows.fetchall()]


def primary_key(connection: duckdb.DuckDBPyConnection, table: TableName) -> list[str]:
    keys = f"duckdb_constraints() WHERE {_is(table)} AND constraint_type = 'PRIMARY KEY'"
    row = connection.execute(f"SELECT constraint_column_names FROM {keys}").fetchone()
    return row[0] if row else []


def dependents(connection: duckdb.DuckDBPyConnection, table: TableName) -> list[str]:
    """List the indexes and constraints that users have put on a table."""
    rows = connection.execute(
        f"SELECT 'index ' || index_name FROM duckdb_indexes() WHERE {_is(table)} UNION ALL"
        f" SELECT 'constraint ' || constraint_text FROM duckdb_constraints() WHERE {_is(table)}"
        " AND constraint_type <> 'NOT NULL' ORDER BY 1"
    ).fetchall()
    return [name for (name,) in rows]


def identity(table: TableName) -> tuple[str, str]:
    """Return a key that is equal for names that DuckDB treats as one: it ignores ASCII letter case."""
    return table.schema.translate(_ASCII_LOWER), table.name.translate(_ASCII_LOWER)


def _folded(name: str) -> str:
    return literal("duckdb", name.translate(_ASCII_LOWER))


def _same_name(column: str, name: str) -> str:
    return f"translate({column}, '{string.ascii_uppercase}', '{string.ascii_lowercase}') = {_folded(name)}"


def _key(table: TableName) -> str:
    return f"table_schema = {_folded(table.schema)} AND table_name = {_folded(table.name)}"


def _in(schema: str) -> str:
    return f"database_name = '{CATALOG}' AND {_same_name('schema_name', schema)}"


def _is(table: TableName) -> str:
    # `translate` is exact but slow, and would otherwise run for every column of every table.
    roughly = f"lower(table_name) = lower({literal('duckdb', table.name)})"
    return f"{roughly} AND {_in(table.schema)} AND {_same_name('table_name', table.name)}"
