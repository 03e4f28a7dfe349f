"""A stream's landing and current tables, in an open DuckDB transaction."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import duckdb
import pyarrow as pa

from gate.decide.alterations import LiveColumns
from gate.model.arrow import arrow_schema
from gate.model.current import POSITION, ROW_KEY
from gate.model.table import Alteration, CreateTable, TableColumn, TableName
from gate.sinks.duckdb import catalog
from gate.sinks.sql.current import next_part
from gate.sinks.sql.ddl import ddl
from gate.sinks.sql.quoting import qualified, quote


class DuckDBTables:
    dialect = "duckdb"

    def __init__(self, connection: duckdb.DuckDBPyConnection, landing: TableName) -> None:
        self.landing = landing
        self._connection = connection

    def columns(self, table: TableName) -> LiveColumns:
        return catalog.read_columns(self._connection, table)

    def execute(self, statement: str) -> None:
        self._connection.execute(statement)

    def alter(self, table: TableName, alteration: Alteration) -> None:
        if isinstance(alteration, CreateTable):
            self.execute(f"CREATE SCHEMA IF NOT EXISTS {_quote(table.schema)}")
        for statement in ddl("duckdb", table, [alteration]):
            self.execute(statement)

    def landing_rows(self, columns: Sequence[TableColumn]) -> Iterator[pa.Table]:
        # A query's result cannot be read while other statements run, so each part is a query of its own.
        following = f"SELECT rowid FROM {qualified('duckdb', self.landing)} WHERE rowid >= ? LIMIT 1"
        # Rows that this transaction has added have far greater ids than the others.
        start, rows = 0, None
        while first := self._connection.execute(following, [start]).fetchall():
            start = first[0][0]
            end = start + next_part(rows)
            yield (rows := self._select(self.landing, columns, f"rowid >= {start} AND rowid < {end}"))
            start = end

    def find(
        self, table: TableName, columns: Sequence[TableColumn], wanted: Mapping[str, pa.Array]
    ) -> pa.Table:
        with self._matching(wanted) as condition:
            return self._select(table, columns, condition)

    def replace(self, table: TableName, keys: pa.Array, rows: pa.Table, before: bytes | None = None) -> None:
        name = qualified("duckdb", table)
        if before is not None:
            self._connection.execute(f"DELETE FROM {name} WHERE {POSITION.name} < ?", [before])
        if len(keys):
            with self._matching({ROW_KEY.name: keys}) as condition:
                self._connection.execute(f"DELETE FROM {name} WHERE {condition}")
        if len(rows):
            insert(self._connection, table, rows)

    def _select(self, table: TableName, columns: Sequence[TableColumn], condition: str) -> pa.Table:
        names = ", ".join(_quote(each.name) for each in columns)
        query = f"SELECT {names} FROM {qualified('duckdb', table)} WHERE {condition}"
        return pa.table(self._connection.sql(query)).cast(arrow_schema(columns))

    @contextmanager
    def _matching(self, wanted: Mapping[str, pa.Array]) -> Iterator[str]:
        """Yield the condition that one of some columns has one of its wanted values."""
        views = {f"_driftgate_wanted_{at}": name for at, name in enumerate(wanted) if len(wanted[name])}
        for view, name in views.items():
            self._connection.register(view, pa.table({"value": wanted[name]}).__arrow_c_stream__())
        yield " OR ".join(f"{_quote(name)} IN (FROM {view})" for view, name in views.items()) or "false"
        for view in views:
            self._connection.unregister(view)


def insert(connection: duckdb.DuckDBPyConnection, table: TableName, rows: pa.Table) -> None:
    names = ", ".join(map(_quote, rows.column_names))
    # A bare stream spares DuckDB the import of pyarrow.dataset, and its threads.
    source = rows.rename_columns([f"c{index}" for index in range(rows.num_columns)]).__arrow_c_stream__()
    connection.register("_driftgate_rows", source)
    connection.execute(f"INSERT INTO {qualified('duckdb', table)} ({names}) FROM _driftgate_rows")
    connection.unregister("_driftgate_rows")


def _quote(name: str) -> str:
    return quote("duckdb", name)
