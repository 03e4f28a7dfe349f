"""The sink that writes to an Apache Iceberg catalog."""

import logging
import math
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pyarrow as pa
from pyiceberg.partitioning import PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import Table

from gate.model.current import ROW_KEY
from gate.model.fault import Fault
from gate.model.partitioning import parse_partition
from gate.model.table import Alteration, CommitConflict, Layout, TableColumn, TableName, View
from gate.sinks.base import AlterationRefused, Commit, Sink, TableState
from gate.sinks.iceberg import (
    catalog_views,
    cleanup,
    current,
    grants,
    layout,
    maintenance,
    partitions,
    purge,
    query,
    state,
    transaction,
)
from gate.sinks.iceberg.catalog import CatalogClient
from gate.sinks.iceberg.datafiles import FULL_BYTES
from gate.sinks.iceberg.parquet import EncodedRows
from gate.sinks.iceberg.properties import sqlite_file
from gate.sinks.iceberg.rewrites import Rewrites
from gate.sinks.iceberg.schema_update import SchemaBuilder
from gate.sinks.iceberg.stored_schema import StoredSchema, stored_schema
from gate.sinks.spool import spooled
from gate.sinks.sql.ddl import ddl
from gate.sinks.sql.duckdb_casts import DuckDBCasts
from gate.sinks.sql.views import create_view
from registry import clock
from registry.errors import DriftgateError, InputError, UnavailableError
from registry.timeouts import CALL_SECONDS

log = logging.getLogger("driftgate")

_SWEEP_SECONDS = 3600


@dataclass
class _Known:
    """What this process remembers of a table. `lock` keeps its maintenance out of its commits."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    refreshing: threading.Lock = field(default_factory=threading.Lock)
    stored: StoredSchema = field(default_factory=lambda: StoredSchema(Schema()))
    spec: PartitionSpec | None = None
    overtaken: list[Rewrites] = field(default_factory=list)
    views_written: bool = False
    swept_at: float = -math.inf
    unused_partitions: frozenset[str] = frozenset()


class IcebergSink(Sink):
    """A sink on the catalog that PyIceberg's `properties` describe. The property `name` is its name."""

    def __init__(self, properties: Mapping[str, Any], *, call_seconds: float = CALL_SECONDS) -> None:
        self._client = CatalogClient(properties, call_seconds)
        self._known: defaultdict[TableName, _Known] = defaultdict(_Known)

    def read(self, table: TableName) -> TableState:
        return state.read_state(self._load(table))

    def encode(self, table: TableName, live: TableState, rows: pa.Table) -> EncodedRows | None:
        """Make Parquet of the rows, for the table as this process last saw it."""
        stored, spec = self._known[table].stored, self._known[table].spec
        if spec is None or stored.columns != live.columns or rows.nbytes >= FULL_BYTES:
            return None
        return EncodedRows.of(rows, stored, spec)

    def commit(self, commit: Commit) -> TableState:
        known = self._known[commit.table]
        with self._client.using_files():
            table = transaction.run(self._client, commit, known.lock, known.overtaken)
        before, known.stored, known.spec = known.stored, stored_schema(table), table.spec()
        _warn_of_unused_partitions(commit, known)
        if commit.writes_views or commit.retired_views or before.schema != known.stored.schema:
            known.views_written = False
            if commit.current is None:  # Otherwise they wait for the current table's columns.
                self._write_views(commit.table, table)
        with self._tidying(f"{commit.table} was committed, but not tidied"):
            if commit.replacement is not None:
                self.drop(commit.replacement)
            # A busy stream makes many commits between calls of `maintain`.
            if maintenance.is_due(table):
                maintenance.maintain(self._client, commit.table, known.lock, compact=False)
        return TableState(commit.head, known.stored.columns)

    def statements(self, table: TableName, alterations: Sequence[Alteration]) -> list[str]:
        """Return the alterations as Spark DDL, with the stored names and types of the table as last read."""
        return ddl("spark", table, list(map(SchemaBuilder(self._known[table].stored).as_stored, alterations)))

    def layout_statements(
        self, table: TableName, alterations: Sequence[Alteration], wanted: Layout
    ) -> list[str]:
        layout.check_name(wanted.partition_column)
        found = self._load(table)
        try:
            builder = SchemaBuilder(self._known[table].stored, found.metadata.last_column_id if found else 0)
            builder.alter(alterations)
            before = builder.build()
            after = SchemaBuilder(before, builder.last_id, wanted.partition_column).build()
        except AlterationRefused as error:
            raise InputError(f"{error.reason}.") from None
        layout.check_partitions(wanted, after)
        statements = list(layout.column_statements(table, before, after))
        if wanted.partition_by is not None:
            old = found.spec() if found else partitions.plan_spec((), after)
            statements += layout.spec_statements(
                table, after, old, partitions.plan_spec(wanted.partition_by, after)
            )
        return statements

    def view_statements(self, table: TableName, views: Sequence[View]) -> list[str]:
        return [create_view(DuckDBCasts(), table, view) for view in views]

    def stored_columns(
        self, table: TableName, columns: Sequence[TableColumn], wanted: Layout
    ) -> Sequence[TableColumn]:
        self._load(table)
        try:
            builder = SchemaBuilder(self._known[table].stored, partition_column=wanted.partition_column)
        except AlterationRefused as error:
            raise InputError(f"{error.reason}.") from None
        return list(map(builder.stored_column, columns))

    def stored_views(self, table: TableName) -> list[View]:
        found = self._load(table)
        try:
            return catalog_views.stored_views(self._client, found) if found else []
        except AlterationRefused as error:
            raise InputError(f"{error.reason}. Run `driftgate apply`.") from None

    def drop(self, table: TableName) -> None:
        self._known.pop(table, None)
        if (found := self._client.load(table)) and self._client.drop(table):
            with self._tidying(f"{table} was dropped, but its files are left"):
                cleanup.delete_all(found)

    def drop_shadows(self, table: TableName, prefix: str) -> None:
        """Also delete the files of one that a killed rebuild had not yet created, or not fully dropped."""
        super().drop_shadows(table, prefix)
        with self._client.using_files():
            if found := self._load(table):
                cleanup.delete_folders(found, prefix)

    def rename(self, table: TableName, new: TableName) -> None:
        if self._load(table):
            if self._client.load(new):
                raise AlterationRefused(None, f"{new} exists")
            self._client.rename(table, new)

    def purge(self, table: TableName, current: Sequence[TableName]) -> list[str]:
        self.refresh_current(table)
        with self._client.using_files():
            names = (table, *current) if self._load(table) else ()
            return [note for name in names for note in purge.purge(self._client, name)]

    def tables(self, schema: str) -> list[TableName]:
        return self._client.tables(schema)

    def refresh_current(self, table: TableName) -> None:
        with self._known[table].refreshing, self._client.using_files():
            for attempt in range(transaction.ATTEMPTS):
                if (found := self._load(table)) is None or (wanted := state.read_current(found)) is None:
                    return
                try:
                    current.refresh(self._client, table, wanted)
                except CommitConflict:
                    transaction.back_off(attempt)
                    continue
                except AlterationRefused as error:
                    raise InputError(f"{wanted.definition.name} cannot be written: {error.reason}.") from None
                if not self._known[table].views_written:
                    self._write_views(table, found)
                return
        raise UnavailableError(f"Others keep committing to the current table of {table}. Try again.")

    def maintain(self, table: TableName) -> None:
        known = self._known[table]
        with self._client.using_files():
            maintenance.maintain(self._client, table, known.lock, compact=True)
            if (found := self._load(table)) is None:
                return
            is_sweep_due = clock.monotonic() - known.swept_at >= _SWEEP_SECONDS
            if is_sweep_due or not known.views_written:
                self._write_views(table, found)
            reload = partial(self._client.load, table)
            cleanup.delete_marked(found, reload)
            if is_sweep_due:
                known.swept_at = clock.monotonic()
                cleanup.delete_orphans(found, reload)
        if kept := state.read_current(found):
            with known.refreshing:
                for name in (kept.definition.name, kept.definition.deletes):
                    if any(each.name == ROW_KEY.name for each in self.read(name).columns or ()):
                        self.maintain(name)

    def diagnose(self, table: TableName, views: Sequence[TableName]) -> list[Fault]:
        found = self._client.load(table) if self._has_catalog() else None
        faults = grants.check(self._client, table, found)
        if found and not state.is_placeholder(found):
            faults += layout.spark_faults(table, stored_schema(found))
        return faults

    def close(self) -> None:
        self._client.close()

    @spooled
    def query(self, sql: str) -> Iterator[pa.RecordBatchReader]:
        with self._client.using_files(), query.select(self._client, sql) as reader:
            yield reader

    def _load(self, name: TableName) -> Table | None:
        table = self._client.load(name) if self._has_catalog() else None
        if table is None or state.is_placeholder(table):
            self._known[name].stored = StoredSchema(Schema())
            return None
        self._known[name].stored, self._known[name].spec = stored_schema(table), table.spec()
        return table

    def _has_catalog(self) -> bool:
        """Tell whether the catalog exists. It does not if opening it would create a SQLite file."""
        file = sqlite_file(self._client.connection.properties.get("uri", ""))
        return file is None or file.exists()

    def _write_views(self, name: TableName, table: Table) -> None:
        self._known[name].views_written = False
        with self._tidying(f"The catalog's views of {name} are out of date"):
            catalog_views.publish(self._client, name, table)
            self._known[name].views_written = True

    @contextmanager
    def _tidying(self, consequence: str) -> Iterator[None]:
        """Log a failure of work that follows a commit, since the commit stands."""
        try:
            with self._client.using_files():
                yield
        except (DriftgateError, AlterationRefused) as error:
            log.warning("%s: %s", consequence, error)


def _warn_of_unused_partitions(commit: Commit, known: _Known) -> None:
    wanted = commit.layout.partition_by or ()
    unused = frozenset(map(str, {*map(parse_partition, wanted)} - {*partitions.usable(wanted, known.stored)}))
    for entry in sorted(unused - known.unused_partitions):
        log.warning(
            "%s is not partitioned by %s: it has no such column of a fitting type.", commit.table, entry
        )
    known.unused_partitions = unused
