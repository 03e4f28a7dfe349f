"""`Sink` on a DuckDB file."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa

from gate.decide.table import Alteration, TableName, View
from gate.sinks.base import Commit, Head, TableState
from gate.sinks.dialects import ddl
from gate.sinks.duckdb import catalog, engine, transaction
from gate.sinks.duckdb.file import attached
from gate.sinks.spool import spooled
from gate.sinks.sql.duckdb_casts import DuckDBCasts
from gate.sinks.sql.quoting import qualified
from gate.sinks.sql.views import create_view
from registry.errors import UnavailableError

_SETTINGS = {"threads": "1"}


class DuckDBSink:
    def __init__(self, path: Path) -> None:
        self._path = path
        # Starting an engine costs more than a small commit, so one is kept. It holds no file while idle.
        self._idle: list[duckdb.DuckDBPyConnection] = []
        self._lock = threading.Lock()

    def read(self, table: TableName) -> TableState:
        if not self._path.exists():
            return TableState(Head(), None)
        with self._open(write=False) as connection:
            return catalog.read_state(connection, table)

    def commit(self, commit: Commit) -> TableState:
        with self._open(write=True) as connection:
            return transaction.run(connection, commit)

    def statements(self, table: TableName, alterations: Sequence[Alteration]) -> list[str]:
        return ddl("duckdb", table, alterations)

    def view_statements(self, table: TableName, views: Sequence[View]) -> list[str]:
        return [create_view(DuckDBCasts(), table, view) for view in views]

    def drop(self, table: TableName) -> None:
        if self._path.exists():
            with self._open(write=True) as connection, transaction.transaction(connection):
                connection.execute(f"DROP TABLE IF EXISTS {qualified('duckdb', table)}")
                catalog.delete_head(connection, table)
                connection.commit()

    def tables(self, schema: str) -> list[TableName]:
        if not self._path.exists():
            return []
        with self._open(write=False) as connection:
            return catalog.list_tables(connection, schema)

    def query(self, sql: str) -> AbstractContextManager[pa.RecordBatchReader]:
        return spooled(self._select(sql))

    def maintain(self, table: TableName) -> None:
        """Nothing to do: DuckDB tidies the file as it checkpoints."""

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    @contextmanager
    def _select(self, sql: str) -> Iterator[pa.RecordBatchReader]:
        with ExitStack() as stack:
            connection = stack.enter_context(engine.scratch_connection())
            if self._path.exists():
                stack.enter_context(attached(connection, self._path, write=False))
            yield stack.enter_context(engine.select(connection, sql))

    @contextmanager
    def _open(self, *, write: bool) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._lock:
            connection = (
                self._idle.pop()
                if self._idle
                else engine.connect(**_SETTINGS, temp_directory=f"{self._path}.tmp")
            )
        try:
            if write:
                self._path.parent.mkdir(parents=True, exist_ok=True)
            with attached(connection, self._path, write=write):
                yield connection
        except BaseException as error:
            connection.close()  # A failed write can leave an engine unusable.
            if isinstance(error, duckdb.Error | OSError):
                raise UnavailableError(f"The DuckDB file {self._path} cannot be used: {error}") from error
            raise
        with self._lock:
            self._idle.append(connection)
