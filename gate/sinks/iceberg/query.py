"""Users' queries, run by DuckDB over the Iceberg tables and views that they name."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
import pyarrow as pa
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.table import Table

from gate.model.table import TableName, View
from gate.sinks.base import AlterationRefused
from gate.sinks.iceberg import datafiles, state
from gate.sinks.iceberg.catalog import Warehouse
from gate.sinks.sql import duckdb_engine
from gate.sinks.sql.duckdb_casts import DuckDBCasts
from gate.sinks.sql.quoting import qualified, quote
from gate.sinks.sql.views import create_view, over_live_columns
from registry.errors import InputError
from registry.model.types import Json


class _Rows:
    """One snapshot of a table, which DuckDB may scan any number of times."""

    def __init__(self, table: Table) -> None:
        self.failure: OSError | None = None
        self._table = table
        schema = schema_to_pyarrow(table.schema(), include_field_ids=False)
        self._schema = pa.schema((f"c{index}", field.type) for index, field in enumerate(schema))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self._schema, self._batches()).__arrow_c_stream__()

    def _batches(self) -> Iterator[pa.RecordBatch]:
        try:
            for rows in datafiles.read(self._table, self._table.scan().plan_files()):
                for batch in rows.to_batches():
                    yield pa.record_batch(batch.columns, schema=self._schema)
        except OSError as error:  # DuckDB would pass it on as a fault of the query's.
            self.failure = error
            raise


@contextmanager
def select(warehouse: Warehouse, sql: str) -> Iterator[pa.RecordBatchReader]:
    with duckdb_engine.scratch_connection() as connection:
        connection.execute("SET threads = 1")  # The rows come from Python, one file at a time.
        try:
            sources = _attach_all(connection, *_resolve(warehouse, _names_in(connection, sql)))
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
    """The qualified names that a query reads, in lower case. None if it may need all there are."""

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


def _resolve(
    warehouse: Warehouse, names: set[str] | None
) -> tuple[dict[TableName, Table], list[tuple[TableName, View]]]:
    """A view is kept in its table's properties. It is looked for first where its name suggests."""
    wanted, tables, views = set(names or ()), {}, []
    known = (
        [name for schema in warehouse.schemas() for name in warehouse.tables(schema)]
        if names != set()
        else []
    )
    known.sort(key=lambda t: (_lower(t) not in wanted, not any(n.endswith(t.name.lower()) for n in wanted)))
    for name in known:
        if names is not None and not wanted:
            break
        table = warehouse.load(name)
        if table is None:
            continue
        found = [v for v in state.read_views(table).values() if names is None or _lower(v.name) in wanted]
        if found or names is None or _lower(name) in wanted:
            tables[name] = table
            views += [(name, view) for view in found]
            wanted -= {_lower(name), *(_lower(view.name) for view in found)}
    return tables, views


def _attach_all(
    connection: duckdb.DuckDBPyConnection, tables: dict[TableName, Table], views: list[tuple[TableName, View]]
) -> list[_Rows]:
    sources = [_attach(connection, name, table, n) for n, (name, table) in enumerate(tables.items())]
    for name, view in views:
        try:
            current = over_live_columns(view, state.read_state(tables[name]).columns or ())
        except AlterationRefused as error:
            raise InputError(f"The query failed: {error.reason}. Run `driftgate apply`.") from None
        _create_schema(connection, view.name)
        connection.execute(create_view(DuckDBCasts(), name, current))
    return sources


def _attach(connection: duckdb.DuckDBPyConnection, name: TableName, table: Table, number: int) -> _Rows:
    rows, source = _Rows(table), f"_driftgate_rows_{number}"
    connection.register(source, rows)
    columns = ", ".join(
        f"c{index}{'::JSON' if column.type == Json() else ''} AS {quote('duckdb', column.name)}"
        for index, column in enumerate(state.read_state(table).columns or ())
    )
    _create_schema(connection, name)
    connection.execute(
        f"CREATE OR REPLACE VIEW {qualified('duckdb', name)} AS SELECT {columns} FROM {source}"
    )
    return rows


def _create_schema(connection: duckdb.DuckDBPyConnection, name: TableName) -> None:
    connection.execute(f"CREATE SCHEMA IF NOT EXISTS {quote('duckdb', name.schema)}")


def _lower(name: TableName) -> str:
    return str(name).lower()
