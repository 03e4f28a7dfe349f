"""Runs users' queries in DuckDB, over the Iceberg tables and views that they name."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb
import pyarrow as pa
from pyiceberg.table import ALWAYS_TRUE, Table

from gate.model.table import TableName, View
from gate.sinks.base import AlterationRefused
from gate.sinks.iceberg import state
from gate.sinks.iceberg.catalog import CatalogClient
from gate.sinks.iceberg.datafiles import TableStream
from gate.sinks.iceberg.query_plan import Node, need_of
from gate.sinks.iceberg.stored_schema import StoredSchema, stored_schema
from gate.sinks.sql import duckdb_engine
from gate.sinks.sql.duckdb_casts import DuckDBCasts
from gate.sinks.sql.quoting import qualified, quote
from gate.sinks.sql.types import write_type
from gate.sinks.sql.views import create_view, over_live_columns
from registry.errors import InputError
from registry.model.types import Json

_SOURCE = "_driftgate_rows_"

Tables = dict[TableName, Table]
Views = list[tuple[TableName, View]]  # Each view, after the name of the table that it reads.


@contextmanager
def select(client: CatalogClient, sql: str) -> Iterator[pa.RecordBatchReader]:
    with duckdb_engine.scratch_connection() as connection:
        connection.execute("SET threads = 1")  # The rows come from Python, one file at a time.
        try:
            tables, views = _resolve(client, _names_in(connection, sql))
            plan = _plan(sql, tables, views)
            sources = [_attach(connection, sql, n, each, plan) for n, each in enumerate(tables.items())]
            _create_views(connection, tables, views)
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
        if table is None or state.is_placeholder(table):
            continue
        found = [v for v in state.read_views(table).values() if names is None or _lower(v.name) in wanted]
        if found or names is None or _lower(name) in wanted:
            tables[name] = table
            views += [(view.source or name, view) for view in found]
            wanted -= {_lower(name), *(_lower(view.name) for view in found)}
    for source in {source for source, _ in views} - tables.keys():
        if (table := client.load(source)) is None:
            raise InputError(f"The query failed: {source} is not made yet. Run `driftgate run --until-idle`.")
        tables[source] = table
    return tables, views


def _plan(sql: str, tables: Tables, views: Views) -> Node | None:
    """Return DuckDB's plan of the query on empty copies of the tables, or None if it gives none."""
    with duckdb_engine.connect(
        disabled_optimizers="statistics_propagation,late_materialization"
    ) as connection:
        for number, (name, table) in enumerate(tables.items()):
            stored = stored_schema(table)
            connection.register("_empty", TableStream(table, list(stored.fields)).arrow.empty_table())
            connection.execute(f"CREATE TABLE {_SOURCE}{number} AS FROM _empty")
            _create_table_view(connection, sql, number, name, stored, range(len(stored.fields)))
        _create_views(connection, tables, views)
        connection.execute("SET enable_external_access = false")
        [(text,)] = connection.execute("SELECT json_serialize_plan(?, optimize := true)", [sql]).fetchall()
    plan: Node = json.loads(text)
    return None if plan["error"] else plan


def _create_views(connection: duckdb.DuckDBPyConnection, tables: Tables, views: Views) -> None:
    for name, view in views:
        try:
            current = over_live_columns(view, state.read_state(tables[name]).columns or ())
        except AlterationRefused as error:
            raise InputError(f"The query failed: {error.reason}. Run `driftgate apply`.") from None
        _create_schema(connection, view.name)
        connection.execute(create_view(DuckDBCasts(), name, current))


def _attach(
    connection: duckdb.DuckDBPyConnection,
    sql: str,
    number: int,
    named: tuple[TableName, Table],
    plan: Node | None,
) -> TableStream:
    name, table = named
    stored = stored_schema(table)
    names = list(stored.fields)
    need = plan and need_of(plan, f"{_SOURCE}{number}", stored)
    # Rows are counted in one of the gate's own columns, which come last.
    untyped = {index for index, column in enumerate(stored.columns) if column.type is None}
    read = sorted((need.columns or {len(names) - 1}) | untyped) if need else range(len(names))
    rows = TableStream(table, [names[index] for index in read], need.rows if need else ALWAYS_TRUE)
    connection.register(f"{_SOURCE}{number}", rows)
    _create_table_view(connection, sql, number, name, stored, read)
    return rows


def _create_table_view(
    connection: duckdb.DuckDBPyConnection,
    sql: str,
    number: int,
    name: TableName,
    stored: StoredSchema,
    read: Sequence[int],
) -> None:
    """Show the source as the table. Columns that are not `read` are null, and stored names work if used."""
    values = {index: f"c{position}" for position, index in enumerate(read)}
    words = set(re.findall(r"\w+", sql.lower())) - {each.lower() for each in stored.fields}
    columns, aliases = [], []
    for index, (column, field) in enumerate(zip(stored.columns, stored.schema.fields, strict=True)):
        value = values.get(index, "NULL")
        if column.type and (index not in values or column.type == Json()):
            value = f"CAST({value} AS {write_type('duckdb', column.type)})"
        columns.append(f"{value} AS {quote('duckdb', column.name)}")
        if field.name.lower() in words:
            aliases.append(f"{value} AS {quote('duckdb', field.name)}")
    _create_schema(connection, name)
    select = f"SELECT {', '.join(columns + aliases)} FROM {_SOURCE}{number}"
    connection.execute(f"CREATE OR REPLACE VIEW {qualified('duckdb', name)} AS {select}")


def _create_schema(connection: duckdb.DuckDBPyConnection, name: TableName) -> None:
    connection.execute(f"CREATE SCHEMA IF NOT EXISTS {quote('duckdb', name.schema)}")


def _lower(name: TableName) -> str:
    return str(name).lower()
