"""A stream's landing and current tables, in an open PostgreSQL transaction."""

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import psycopg
import pyarrow as pa

from gate.current.stored import KEY
from gate.decide.alterations import LiveColumns
from gate.model.arrow import arrow_schema
from gate.model.current import OLD_KEY, POSITION, ROW_KEY
from gate.model.table import Alteration, CreateTable, TableColumn, TableName
from gate.runtime.jobs import not_counted
from gate.sinks.base import AlterationRefused
from gate.sinks.postgres import catalog, copy, query
from gate.sinks.sql.current import next_part
from gate.sinks.sql.ddl import ddl
from gate.sinks.sql.quoting import qualified, quote
from registry.model.types import Json
from registry.postgres import Connection


class PostgresTables:
    dialect = "postgres"

    def __init__(self, connection: Connection, landing: TableName) -> None:
        self.landing = landing
        self._connection = connection
        self._is_reading_landing = False

    def columns(self, table: TableName) -> LiveColumns:
        return catalog.table_columns(catalog.live_columns(self._connection, table))

    def execute(self, statement: str) -> None:
        self._connection.execute(statement)

    def alter(self, table: TableName, alteration: Alteration) -> None:
        for statement in ddl("postgres", table, [alteration]):
            self.execute(statement)
        if isinstance(alteration, CreateTable):
            self.execute(f"CREATE INDEX ON {qualified('postgres', table)} ({ROW_KEY.name})")
            # Without an identity, no row could be deleted if the database publishes all of its tables.
            self.execute(f"ALTER TABLE {qualified('postgres', table)} REPLICA IDENTITY FULL")

    def landing_rows(self, columns: Sequence[TableColumn]) -> Iterator[pa.Table]:
        # PostgreSQL cannot index a table on which a cursor is open, so see first whether a key was updated.
        moved = (
            f"SELECT 1 FROM {qualified('postgres', self.landing)} WHERE {OLD_KEY.name} IS NOT NULL LIMIT 1"
        )
        if self._connection.execute(moved).fetchone():
            self._index_landing([KEY.name, OLD_KEY.name])
        self._is_reading_landing = True
        with self._connection.cursor("landing") as cursor:
            query.load_as_counts(cursor)
            cursor.execute(_select(self.landing, columns))
            rows = None
            # Python's values take several times the memory of Arrow's.
            while page := cursor.fetchmany(next_part(rows) // 4 + 1):
                yield (rows := _table(page, columns))
        self._is_reading_landing = False

    def find(
        self, table: TableName, columns: Sequence[TableColumn], wanted: Mapping[str, pa.Array]
    ) -> pa.Table:
        wanted = {name: values for name, values in wanted.items() if len(values)}
        if not wanted:
            return _table([], columns)
        if table == self.landing and not self._is_reading_landing:
            self._index_landing(list(wanted))
        condition = " OR ".join(f"{_quote(name)} = ANY(${at})" for at, name in enumerate(wanted, 1))
        cursor = self._run(f"{_select(table, columns)} WHERE {condition}", list(wanted.values()))
        return _table(cursor.fetchall(), columns)

    def replace(self, table: TableName, keys: pa.Array, rows: pa.Table, before: bytes | None = None) -> None:
        name = qualified("postgres", table)
        if before is not None:
            self._run(f"DELETE FROM {name} WHERE {POSITION.name} < ANY($1)", [pa.array([before])])
        if len(keys):
            self._run(f"DELETE FROM {name} WHERE {ROW_KEY.name} = ANY($1)", [keys])
        live = catalog.live_columns(self._connection, table) if len(rows) else None
        if live and (error := copy.copy_rows(self._connection, table, rows, live)):
            raise AlterationRefused(None, f"{table} refuses a row: {error}")

    def _run(self, statement: str, arrays: Sequence[pa.Array]) -> psycopg.RawCursor[Any]:
        cursor = psycopg.RawCursor(self._connection)
        query.load_as_counts(cursor)
        return cursor.execute(statement, [each.to_pylist() for each in arrays])

    def _index_landing(self, columns: list[str]) -> None:
        """Index the columns by which a key's history is found. Many streams never read one."""
        for column in columns:
            digest = hashlib.sha256(f"{self.landing}\0{column}".encode()).hexdigest()[:16]
            if catalog.find(self._connection, index := TableName(self.landing.schema, f"_history_{digest}")):
                continue
            some = f" WHERE {OLD_KEY.name} IS NOT NULL" * (column == OLD_KEY.name)
            with not_counted(math.inf):
                self._connection.execute(
                    f"CREATE INDEX {index.name} ON {qualified('postgres', self.landing)}"
                    f" USING hash ({_quote(column)}){some}"
                )


def _select(table: TableName, columns: Sequence[TableColumn]) -> str:
    names = (_quote(each.name) + "::text" * (each.type == Json()) for each in columns)
    return f"SELECT {', '.join(names)} FROM {qualified('postgres', table)}"


def _table(rows: list[Any], columns: Sequence[TableColumn]) -> pa.Table:
    schema = arrow_schema(columns)
    return pa.table(list(zip(*rows, strict=True)), schema=schema) if rows else schema.empty_table()


def _quote(name: str) -> str:
    return quote("postgres", name)
