"""Every use of a private name of PyIceberg. A test fails if an upgrade removes or changes one."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any
from urllib.parse import quote

import pyarrow as pa
from pyiceberg.catalog import Catalog
from pyiceberg.expressions import AlwaysTrue, BooleanExpression
from pyiceberg.expressions.visitors import inclusive_projection
from pyiceberg.io.pyarrow import ArrowScan, _read_all_delete_files
from pyiceberg.partitioning import PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import (
    CommitTableResponse,
    CreateTableTransaction,
    FileScanTask,
    ManifestGroupPlanner,
    Table,
)
from pyiceberg.table.metadata import TableMetadata
from pyiceberg.table.update import TableRequirement, TableUpdate
from pyiceberg.transforms import TruncateTransform
from pyiceberg.view import View
from pyiceberg.view.metadata import ViewVersion

Updates = Sequence[TableUpdate]


def commit_once(table: Table, requirements: Sequence[TableRequirement], updates: Updates) -> None:
    """Make one attempt at a commit, whatever the table's properties say about retries.

    PyIceberg's transactions retry on top of the winning commit, which would defeat the head check.
    """
    table._do_commit(tuple(updates), tuple(requirements))


def staged(creation: CreateTableTransaction) -> tuple[Table, Updates]:
    """Return the table that a transaction would create, and the updates that create it."""
    return creation._table, creation._updates


def plan_files(table: Table, rows: BooleanExpression) -> Iterable[FileScanTask]:
    """Return the files that may have such rows. The public method fails on a partition that is null."""

    class Planner(ManifestGroupPlanner):
        def _build_residual_evaluator(self, spec_id: int) -> Any:
            return ManifestGroupPlanner(table.metadata, table.io)._build_residual_evaluator(spec_id)

        def _build_partition_projection(self, spec_id: int) -> BooleanExpression:
            # `truncate` overflows at a type's least values, so those files are skipped by their bounds alone.
            fields = table.specs()[spec_id].fields
            exact = (each for each in fields if not isinstance(each.transform, TruncateTransform))
            return inclusive_projection(table.schema(), PartitionSpec(*exact))(rows)

    snapshot = table.current_snapshot()
    return Planner(table.metadata, table.io, rows).plan_files(
        snapshot.manifests(table.io) if snapshot else []
    )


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


def sql_catalog(name: str, properties: Mapping[str, Any]) -> Catalog:
    """Open a SQL catalog that neither parses nor copies a table's whole history again for each commit."""
    from pyiceberg.catalog.sql import SqlCatalog

    newest: dict[tuple[str, ...], tuple[str, TableMetadata]] = {}  # A metadata file never changes.

    def remember(identifier: tuple[str, ...], location: str, metadata: TableMetadata) -> None:
        history = {key: _Immutables(getattr(metadata, key)) for key in ("snapshots", "snapshot_log")}
        newest[identifier] = location, metadata.model_copy(update=history)

    class CachingCatalog(SqlCatalog):
        def _convert_orm_to_iceberg(self, orm_table: Any) -> Table:
            identifier = (*Catalog.identifier_to_tuple(orm_table.table_namespace), orm_table.table_name)
            location, metadata = newest.get(identifier, (None, None))
            if metadata and location and location == orm_table.metadata_location:
                files = self._load_file_io(metadata.properties, location)
                if files.new_input(location).exists():
                    return Table(identifier, metadata, location, files, self)
            table = super()._convert_orm_to_iceberg(orm_table)
            remember(identifier, table.metadata_location, table.metadata)
            return table

        def commit_table(self, table: Table, *arguments: Any) -> CommitTableResponse:
            response = super().commit_table(table, *arguments)
            remember(table.name(), response.metadata_location, response.metadata)
            return response

    return CachingCatalog(name, **properties)


class _Immutables(list[Any]):
    """A list whose items never change, so that a deep copy can share them."""

    def __add__(self, more: list[Any]) -> "_Immutables":
        return _Immutables([*self, *more])

    def __deepcopy__(self, memo: object) -> "_Immutables":
        return _Immutables(self)


def replace_view(catalog: Any, view: View, schema: Schema, version: ViewVersion) -> None:
    """Give a REST catalog's view a new version. PyIceberg could only drop it, and its grants with it."""
    added = version.model_copy(update={"schema_id": -1})  # The schema that was added last.
    body = {
        "requirements": [{"type": "assert-view-uuid", "uuid": view.metadata.view_uuid}],
        "updates": [
            {"action": "add-schema", "schema": json.loads(schema.model_dump_json())},
            {"action": "add-view-version", "view-version": json.loads(added.model_dump_json())},
            {"action": "set-current-view-version", "view-version-id": -1},
        ],
    }
    namespace, name = (quote(each, safe="") for each in view.name()[-2:])
    url = catalog.url("namespaces/{namespace}/views/{name}", namespace=namespace, name=name)
    catalog._session.post(url, data=json.dumps(body).encode()).raise_for_status()
