"""Every use of a private name of PyIceberg. A test fails if an upgrade removes or changes one."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
from pyiceberg.catalog import Catalog
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.io.pyarrow import ArrowScan, _read_all_delete_files
from pyiceberg.schema import Schema
from pyiceberg.table import CreateTableTransaction, FileScanTask, Table
from pyiceberg.table.update import TableRequirement, TableUpdate

Updates = Sequence[TableUpdate]


def commit_once(table: Table, requirements: Sequence[TableRequirement], updates: Updates) -> None:
    """Make one attempt at a commit, whatever the table's properties say about retries.

    PyIceberg's transactions retry on top of the winning commit, which would defeat the head check.
    """
    table._do_commit(tuple(updates), tuple(requirements))


def staged(creation: CreateTableTransaction) -> tuple[Table, Updates]:
    """Return the table that a transaction would create, and the updates that create it."""
    return creation._table, creation._updates


def record_batches(table: Table, schema: Schema, task: FileScanTask) -> Iterator[pa.RecordBatch]:
    """Stream the rows of one data file. The public method holds all of the file's rows in memory."""
    scan = ArrowScan(table.metadata, table.io, schema, AlwaysTrue())
    return scan._record_batches_from_scan_tasks_and_deletes([task], _read_all_delete_files(table.io, [task]))


def rest_catalog(name: str, properties: Mapping[str, Any], seconds: float) -> Catalog:
    """Open a REST catalog whose requests time out, from the first on, so that abandoned calls end."""
    from pyiceberg.catalog.rest import RestCatalog

    class TimedCatalog(RestCatalog):
        def _config_headers(self, session: Any) -> None:
            session.request = partial(session.request, timeout=seconds)
            super()._config_headers(session)

    return TimedCatalog(name, **properties)
