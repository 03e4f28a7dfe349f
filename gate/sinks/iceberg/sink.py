"""The sink that writes to an Apache Iceberg catalog."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from gate.model.table import Alteration, TableName, View
from gate.sinks.base import Commit, Sink, TableState
from gate.sinks.iceberg import expiry, maintenance, query, state, transaction
from gate.sinks.iceberg.catalog import CatalogClient
from gate.sinks.iceberg.schema_update import as_stored
from gate.sinks.spool import spooled
from gate.sinks.sql.ddl import ddl
from gate.sinks.sql.duckdb_casts import DuckDBCasts
from gate.sinks.sql.views import create_view
from registry.errors import DriftgateError

log = logging.getLogger("driftgate")


class IcebergSink(Sink):
    """A sink on the catalog that PyIceberg's `properties` describe. The property `name` is its name."""

    def __init__(self, properties: Mapping[str, Any], *, call_seconds: float = 20) -> None:
        self._client = CatalogClient(properties, call_seconds)
        self._locks: defaultdict[TableName, threading.Lock] = defaultdict(threading.Lock)

    def read(self, table: TableName) -> TableState:
        return state.read_state(self._client.load(table))

    def commit(self, commit: Commit) -> TableState:
        lock = self._locks[commit.table]
        with self._client.using_files():
            table = transaction.run(self._client, commit, lock)
        try:
            if commit.replacement is not None:
                self.drop(commit.replacement)
            # Every snapshot slows every commit, and a busy stream makes hundreds between calls of `maintain`.
            if len(expiry.expired(table)) >= 2 * maintenance.EXPIRED_AT_ONCE:
                with self._client.using_files():
                    maintenance.maintain(self._client, commit.table, lock, compact=False)
        except DriftgateError as error:
            log.warning("%s was committed, but not tidied: %s", commit.table, error)
        return TableState(commit.head, state.read_state(table).columns)

    def statements(self, table: TableName, alterations: Sequence[Alteration]) -> list[str]:
        """Return the alterations as Spark DDL. The sink itself calls the catalog."""
        return ddl("spark", table, [as_stored(alteration) for alteration in alterations])

    def view_statements(self, table: TableName, views: Sequence[View]) -> list[str]:
        return [create_view(DuckDBCasts(), table, view) for view in views]

    def drop(self, table: TableName) -> None:
        if found := self._client.load(table):
            with self._client.using_files():
                expiry.delete_marked(found, now=True)
            self._client.purge(table)

    def tables(self, schema: str) -> list[TableName]:
        return self._client.tables(schema)

    def maintain(self, table: TableName) -> None:
        with self._client.using_files():
            maintenance.maintain(self._client, table, self._locks[table], compact=True)

    def close(self) -> None:
        self._client.close()

    @spooled
    def query(self, sql: str) -> Iterator[pa.RecordBatchReader]:
        with self._client.using_files(), query.select(self._client, sql) as reader:
            yield reader
