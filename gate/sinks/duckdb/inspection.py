"""The inspector of a DuckDB file, which it attaches read-only for the length of each call."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import duckdb

from gate.model.live_table import CatalogColumn, LiveTable
from gate.model.table import TableName
from gate.sinks.duckdb import catalog
from gate.sinks.duckdb.file import CATALOG, attach, attached, detach
from gate.sinks.inspection import (
    Inspector,
    ScratchTable,
    enum_of,
    known_type,
    live_column,
    record_of,
    value_of,
)
from gate.sinks.scratch_copy import copied_values
from gate.sinks.sql import duckdb_engine
from gate.sinks.sql.quoting import qualified, quote
from registry.errors import InputError, UnavailableError
from registry.model.types import Field, List, Map
from registry.timeouts import CALL_SECONDS

_IN_FILE = f"database_name = '{CATALOG}'"
_COLUMNS = (
    "SELECT schema_name, table_name, column_name, data_type,"
    f" CASE WHEN table_oid IN (SELECT table_oid FROM duckdb_tables() WHERE {_IN_FILE}) THEN is_nullable END,"
    f" comment FROM duckdb_columns() WHERE {_IN_FILE} ORDER BY table_oid, column_index"
)


class DuckDBInspector(Inspector):
    engine = "duckdb"

    def __init__(self, path: Path, *, is_landing: bool, call_seconds: float = CALL_SECONDS) -> None:
        self._seconds = call_seconds
        self._path = Path(os.path.realpath(path))
        self._is_landing = is_landing
        self.location = f"duckdb:///{self._path}"

    def read(self, tables: Collection[TableName]) -> dict[TableName, LiveTable]:
        if self._is_landing and not self._path.exists():
            return {}
        found: defaultdict[tuple[str, str], list[CatalogColumn]] = defaultdict(list)
        with duckdb_engine.connect(threads="1") as connection:
            with self._attached(connection):
                rows = connection.execute(_COLUMNS).fetchall()
            value_in = cache(partial(_value, connection))
            for schema, table, name, sql_type, nullable, comment in rows:
                type_, enum = (value.type, value.enum) if (value := value_in(sql_type)) else (None, None)
                found[schema, table].append(live_column(name, type_, sql_type, nullable, comment, enum))
        folded = {catalog.identity(TableName(*name)): columns for name, columns in found.items()}
        named = ((table, folded.get(catalog.identity(table))) for table in tables)
        return {table: LiveTable(self.engine, tuple(columns)) for table, columns in named if columns}

    def tables(self, schema: str) -> list[TableName]:
        if self._is_landing and not self._path.exists():
            return []
        with duckdb_engine.connect(threads="1") as connection, self._attached(connection):
            return catalog.list_tables(connection, schema)

    def primary_key(self, table: TableName) -> list[str]:
        with duckdb_engine.connect(threads="1") as connection, self._attached(connection):
            return catalog.primary_key(connection, table)

    def copy(self, table: TableName, columns: Sequence[CatalogColumn], into: ScratchTable) -> None:
        values = copied_values(columns, [quote("duckdb", column.name) for column in columns])
        with self._attached(into.connection):
            into.create(values, qualified("duckdb", table))

    @contextmanager
    def _attached(self, connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
        if not self._path.is_file():
            raise InputError(f"There is no DuckDB file {self._path}. Check the path.")
        # Queueing creates a lock file, so queue only for a file that a gate's workers use.
        if self._is_landing or Path(f"{self._path}.turn").exists():
            with attached(connection, self._path, write=False, seconds=self._seconds):
                yield
            return
        try:
            attach(connection, self._path, write=False)
        except duckdb.Error as error:
            if "not a valid DuckDB" in str(error):
                raise InputError(f"{self._path} is not a DuckDB file. Check the path.") from None
            raise UnavailableError(f"The DuckDB file {self._path} cannot be opened: {error}") from None
        try:
            yield
        finally:
            detach(connection)


def _value(connection: duckdb.DuckDBPyConnection, text: str) -> Field | None:
    try:
        return value_of(known_type("duckdb", text)) or _nested(connection.sqltype(text))
    except duckdb.Error:  # An extension's type.
        return None


def _nested(theirs: Any) -> Field | None:
    if theirs.id == "enum":
        return enum_of(dict(theirs.children)["values"])
    if theirs.id in ("list", "array", "map"):
        inner = _nested(dict(theirs.children)["value" if theirs.id == "map" else "child"])
        return inner and value_of(Map(inner) if theirs.id == "map" else List(inner))
    if theirs.id == "struct":
        return value_of(record_of([(name, _nested(member)) for name, member in theirs.children]))
    return value_of(known_type("duckdb", str(theirs)))
