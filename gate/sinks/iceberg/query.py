"""Runs users' queries in DuckDB, over the Iceberg tables and views that they name."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
import pyarrow as pa
from pyiceberg.table import Table

from gate.model.table import TableName, View
from gate.sinks.base import AlterationRefused
from gate.sinks.iceberg import state
from gate.sinks.iceberg.catalog import CatalogClient
from gate.sinks.iceberg.datafiles import TableStream
from gate.sinks.sql import duckdb_engine
from gate.sinks.sql.duckdb_casts import DuckDBCasts
from gate.sinks.sql.quoting import qualified, quote
from gate.sinks.sql.views import create_view, over_live_columns
from registry.errors import InputError
from registry.model.types import Json

Tables = dict[TableName, Table]
Views = list[tuple[TableName, View]]  # Each view, after the name of the table that it reads.


@contextmanager
def select(client: CatalogClient, sql: str) -> Iterator[pa.RecordBatchReader]:
    with duckdb_engine.scratch_connection() as connection:
        connection.execute("SET threads = 1")  # The rows come from Python, one file at a time.
        try:
            sources = _attach_all(connection, *_resolve(client, _names_in(connection, sql)))
        except duckdb.Error as error:
            raise InputError(f"The query failed: {error}") from error
        try:
            with duckdb_engine.select(connection, sql) as reader:
                yield reader
        except InputError:
            if failure := next(filter(None, (source.failure for source in sources)), None):
                raise failure from None
            raise


def _names_in(connection: duckdb.DuckDBPyConnection, sql: str) -> set[str] | None:
    """Return the qualified names that a query reads, in lower case, or None if it may need every table."""

    def visit(node: Any) -> Iterator[tuple[str, str]]:
        if isinstance(node, dict):
            if node.get("type") in ("BASE_TABLE", "SHOW_REF"):
                yield node.get("schema_name", "").lower(), node.get("table_name", "").lower()
            node = list(node.values())
        for child in node if isinstance(node, list) else ():
            yield from visit(child)

    [(text,)] = connection.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()
    names = set(visit(json.loads(text)))
    if any(schema == "information_schema" or "show_tables" in name for schema, name in names):
        return None
    return {f"{schema}.{name}" for schema, name in names if schema}


def _resolve(client: CatalogClient, names: set[str] | None) -> tuple[Tables, Views]:
    """Load the named tables and views. A view is in its table's properties: likely tables go first."""
    wanted, tables, views = set(names or ()), {}, []
    known = [name for schema in client.schemas() for name in client.tables(schema)] if names != set() else []
    known.sort(key=lambda t: (_lower(t) not in wanted, not any(n.endswith(t.name.lower()) for n in wanted)))
    for name in known:
        if names is not None and not wanted:
            break
        table = client.load(name)
        if table is None:
            continue
        found = [v for v in state.read_views(table).values() if names is None or _lower(v.name) in wanted]
        if found or names is None or _lower(name) in wanted:
            tables[name] = table
            views += [(name, view) for view in found]
            wanted -= {_lower(name), *(_lower(view.name) for view in found)}
    return tables, views


def _attach_all(connection: duckdb.DuckDBPyConnection, tables: Tables, views: Views) -> list[TableStream]:
    sources = [_attach(connection, name, table, n) for n, (name, table) in enumerate(tables.items())]
    for name, view in views:
        try:
            current = over_live_columns(view, state.read_state(tables[name]).columns or ())
        except AlterationRefused as error:
            raise InputError(f"The query failed: {error.reason}. Run `driftgate apply`.") from None
        _create_schema(connection, view.name)
        connection.execute(create_view(DuckDBCasts(), name, current))
    return sources


def _attach(connection: duckdb.DuckDBPyConnection, name: TableName, table: Table, number: int) -> TableStream:
    rows, source = TableStream(table, table.schema()), f"_driftgate_rows_{number}"
    connection.register(source, rows)
    columns = ", ".join(
        f"c{index}{'::JSON' if column.type == Json() else ''} AS {quote('duckdb', column.name)}"
        for index, column in enumerate(state.read_state(table).columns or ())
    )
    _create_schema(connection, name)
    view = qualified("duckdb", name)
    connection.execute(f"CREATE OR REPLACE VIEW {view} AS SELECT {columns} FROM {source}")
    return rows


def _create_schema(connection: duckdb.DuckDBPyConnection, name: TableName) -> None:
    connection.execute(f"CREATE SCHEMA IF NOT EXISTS {quote('duckdb', name.schema)}")


def _lower(name: TableName) -> str:
    return str(name).lower()
