"""`Sink` on an Apache Iceberg catalog."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import pyarrow as pa

from gate.model.table import Alteration, TableName, View
from gate.sinks.base import Commit, TableState
from gate.sinks.iceberg import expiry, maintenance, query, state, transaction
from gate.sinks.iceberg.catalog import Warehouse
from gate.sinks.iceberg.schema_update import as_stored
from gate.sinks.spool import spooled
from gate.sinks.sql.ddl import ddl
from gate.sinks.sql.duckdb_casts import DuckDBCasts
from gate.sinks.sql.views import create_view
from registry.errors import DriftgateError

log = logging.getLogger("driftgate")


class IcebergSink:
    """`properties` are PyIceberg's, and `name` is the catalog's."""

    def __init__(self, properties: Mapping[str, Any]) -> None:
        self._warehouse = Warehouse(properties)
        self._turns: defaultdict[TableName, threading.Lock] = defaultdict(threading.Lock)

    def read(self, table: TableName) -> TableState:
        return state.read_state(self._warehouse.load(table))

    def commit(self, commit: Commit) -> TableState:
        turn = self._turns[commit.table]
        with self._warehouse.using_files():
            table = transaction.run(self._warehouse, commit, turn)
        try:
            if commit.replacement is not None:
                self.drop(commit.replacement)
            # Every snapshot slows every commit, and a busy stream makes hundreds between calls of `maintain`.
            if len(expiry.expired(table)) >= 2 * maintenance.EXPIRED_AT_ONCE:
                with self._warehouse.using_files():
                    maintenance.maintain(self._warehouse, commit.table, turn, compact=False)
        except DriftgateError as error:
            log.warning("%s was committed, but not tidied: %s", commit.table, error)
        return TableState(commit.head, state.read_state(table).columns)

    def statements(self, table: TableName, alterations: Sequence[Alteration]) -> list[str]:
        """What Spark would be told. The sink itself speaks to the catalog."""
        return ddl("spark", table, [as_stored(alteration) for alteration in alterations])

    def view_statements(self, table: TableName, views: Sequence[View]) -> list[str]:
        return [create_view(DuckDBCasts(), table, view) for view in views]

    def drop(self, table: TableName) -> None:
        if found := self._warehouse.load(table):
            with self._warehouse.using_files():
                expiry.sweep(found, now=True)
            self._warehouse.purge(table)

    def tables(self, schema: str) -> list[TableName]:
        return self._warehouse.tables(schema)

    def query(self, sql: str) -> AbstractContextManager[pa.RecordBatchReader]:
        return spooled(self._select(sql))

    def maintain(self, table: TableName) -> None:
        with self._warehouse.using_files():
            maintenance.maintain(self._warehouse, table, self._turns[table], compact=True)

    def close(self) -> None:
        self._warehouse.close()

    @contextmanager
    def _select(self, sql: str) -> Iterator[pa.RecordBatchReader]:
        with self._warehouse.using_files(), query.select(self._warehouse, sql) as reader:
            yield reader
