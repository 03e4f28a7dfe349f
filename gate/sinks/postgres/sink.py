"""The sink that writes to a PostgreSQL database."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import psycopg
import pyarrow as pa

from gate.model.fault import Fault
from gate.model.names import MAX_NAME_BYTES
from gate.model.table import Alteration, Head, TableName, View
from gate.sinks.base import Commit, Sink, TableState
from gate.sinks.postgres import catalog, grants, locks, query, transaction
from gate.sinks.postgres.connections import LOCK_SECONDS, SNAPSHOT, Server, Timeouts
from gate.sinks.spool import spooled
from gate.sinks.sql.ddl import ddl
from gate.sinks.sql.postgres_casts import PostgresCasts
from gate.sinks.sql.quoting import qualified
from gate.sinks.sql.views import create_view
from registry.errors import InputError, UnavailableError
from registry.postgres import Connection
from registry.timeouts import CALL_SECONDS


class PostgresSink(Sink):
    def __init__(
        self, url: str, timeouts: Timeouts | None = None, *, call_seconds: float = CALL_SECONDS
    ) -> None:
        self._server = Server(
            url, timeouts or Timeouts(lock_seconds=min(LOCK_SECONDS, call_seconds)), call_seconds
        )

    def read(self, table: TableName) -> TableState:
        _check_name(table)
        with self._server.transaction(SNAPSHOT) as connection:
            return catalog.read_state(connection, table)

    def commit(self, commit: Commit) -> TableState:
        for name in (commit.table, *(view.name for view in commit.views)):
            _check_name(name)
        if commit.writes_views or commit.refill or commit.expected.head == Head():
            with self._server.transaction() as connection:
                transaction.prepare(connection, commit)
        with self._writing(commit.table) as connection:
            return transaction.run(connection, commit, self._server.timeouts.lock_seconds)

    def statements(self, table: TableName, alterations: Sequence[Alteration]) -> list[str]:
        return ddl("postgres", table, alterations)

    def view_statements(self, table: TableName, views: Sequence[View]) -> list[str]:
        return [create_view(PostgresCasts(), table, view) for view in views]

    def drop(self, table: TableName) -> None:
        _check_name(table)
        with self._writing(table) as connection:
            locks.take(connection, table)
            connection.execute(f"DROP TABLE IF EXISTS {qualified('postgres', table)}")
            catalog.delete_head(connection, table)
            connection.commit()

    def rename(self, table: TableName, new: TableName) -> None:
        _check_name(new)
        with self._writing(table) as connection:
            transaction.rename(connection, table, new)

    def purge(self, table: TableName, current: Sequence[TableName]) -> list[str]:
        """Take new statistics, since `pg_stats` shows some of each column's values."""
        for name in (table, *current):
            with self._writing(name) as connection:
                if catalog.find(connection, name):
                    connection.execute(f"ANALYZE {qualified('postgres', name)}")
                    connection.commit()
        return []

    def tables(self, schema: str) -> list[TableName]:
        with self._server.transaction(SNAPSHOT) as connection:
            return catalog.list_tables(connection, schema)

    def diagnose(self, table: TableName, views: Sequence[TableName]) -> list[Fault]:
        with self._server.transaction(SNAPSHOT) as connection:
            return list(grants.faults(connection, table, views))

    def close(self) -> None:
        self._server.close()

    @spooled
    def query(self, sql: str) -> Iterator[pa.RecordBatchReader]:
        # Even a query that only reads can leave a session with locks, so this one is not used again.
        session = self._server.transaction(SNAPSHOT, reuse=False)
        with session as connection, query.select(connection, sql) as reader:
            yield reader

    @contextmanager
    def _writing(self, table: TableName) -> Iterator[Connection]:
        timeouts = self._server.timeouts
        with self._server.transaction() as connection:
            try:
                yield connection
            except psycopg.errors.LockNotAvailable:
                connection.rollback()
                locks.terminate_frozen_holders(connection, table, timeouts.idle_seconds)
                raise UnavailableError(
                    f"Another PostgreSQL session has kept {table} locked for {timeouts.lock_seconds:g}"
                    " seconds. If this goes on, look for a long transaction in pg_stat_activity."
                ) from None


def _check_name(table: TableName) -> None:
    """Refuse a name that PostgreSQL would truncate, which would give one table two heads."""
    if any(len(part.encode()) > MAX_NAME_BYTES or "\0" in part for part in (table.schema, table.name)):
        raise InputError(
            f"PostgreSQL cannot name a table {str(table)!r}. Choose names of at most {MAX_NAME_BYTES} bytes."
        )
