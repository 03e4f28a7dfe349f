"""The sink that writes to a DuckDB file."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa

from gate.model.fault import Fault
from gate.model.table import Alteration, Head, TableName, View
from gate.sinks.base import AlterationRefused, Commit, Sink, TableState, conflict
from gate.sinks.duckdb import catalog, transaction
from gate.sinks.duckdb.file import CATALOG, STORAGE_VERSION, attached
from gate.sinks.duckdb.lease import Attachment, Lease
from gate.sinks.spool import spooled
from gate.sinks.sql import duckdb_engine
from gate.sinks.sql.ddl import ddl
from gate.sinks.sql.duckdb_casts import DuckDBCasts
from gate.sinks.sql.quoting import qualified
from gate.sinks.sql.views import create_view
from registry.timeouts import CALL_SECONDS


class DuckDBSink(Sink):
    def __init__(self, path: Path, *, call_seconds: float = CALL_SECONDS) -> None:
        self._path = path
        self._seconds = call_seconds
        self._lease = Lease(path, call_seconds)

    def read(self, table: TableName) -> TableState:
        if not self._path.exists():
            return TableState(Head(), None)
        with self._lease.reading(table) as file:
            return _state(file, table)

    def commit(self, commit: Commit) -> TableState:
        columns = 0 if commit.rows is None else commit.rows.num_columns
        with self._lease.writing(columns) as file:
            if _state(file, commit.table) == commit.expected:
                if commit.rows is not None:
                    file.prepare_for(commit.rows)
                state = transaction.run(file.connection, commit)
                if commit.writes_views or commit.retired_views:
                    file.states.clear()
                file.states[catalog.identity(commit.table)] = state
                return state
        raise conflict(commit.table)

    def statements(self, table: TableName, alterations: Sequence[Alteration]) -> list[str]:
        return ddl("duckdb", table, alterations)

    def view_statements(self, table: TableName, views: Sequence[View]) -> list[str]:
        return [create_view(DuckDBCasts(), table, view) for view in views]

    def drop(self, table: TableName) -> None:
        if self._path.exists():
            with self._lease.writing() as file, transaction.transaction(file.connection):
                file.states.clear()
                file.connection.execute(f"DROP TABLE IF EXISTS {qualified('duckdb', table)}")
                catalog.delete_head(file.connection, table)
                file.connection.commit()

    def rename(self, table: TableName, new: TableName) -> None:
        if self.read(table).columns is not None:
            with self._lease.writing() as file:
                file.states.clear()
                if catalog.read_columns(file.connection, new) is not None:
                    raise AlterationRefused(None, f"{new} exists")
                transaction.rename(file.connection, table, new)

    def tables(self, schema: str) -> list[TableName]:
        if not self._path.exists():
            return []
        with self._lease.reading() as file:
            return catalog.list_tables(file.connection, schema)

    def diagnose(self, table: TableName, views: Sequence[TableName]) -> list[Fault]:
        if not self._path.exists():
            return []
        with self._lease.reading() as file:
            tags = f"SELECT tags['storage_version'] FROM duckdb_databases() WHERE database_name = '{CATALOG}'"
            [(version,)] = file.connection.execute(tags).fetchall()
        if version.startswith(("v0.", "v1.")):
            return []
        fix = (
            "For older readers, stop the gate and copy it in DuckDB 2: attach a new file with"
            f" (STORAGE_VERSION '{STORAGE_VERSION}'), and run COPY FROM DATABASE."
        )
        return [Fault(f"DuckDB 1.x cannot open {self._path}.", fix, is_warning=True)]

    def close(self) -> None:
        self._lease.close()

    @spooled
    def query(self, sql: str) -> Iterator[pa.RecordBatchReader]:
        with ExitStack() as stack:
            connection = stack.enter_context(duckdb_engine.scratch_connection())
            if self._path.exists():
                stack.enter_context(attached(connection, self._path, write=False, seconds=self._seconds))
            yield stack.enter_context(duckdb_engine.select(connection, sql))


def _state(file: Attachment, table: TableName) -> TableState:
    key = catalog.identity(table)
    if key not in file.states:
        file.states[key] = catalog.read_state(file.connection, table)
    return file.states[key]
