"""An Iceberg catalog, which is opened but never set up."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
from pyiceberg import exceptions
from pyiceberg import types as ice
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.io.pyarrow import ArrowScan, _read_all_delete_files, schema_to_pyarrow
from pyiceberg.table import Table

from gate.model.columns import list_of
from gate.model.live_table import CatalogColumn, LiveTable
from gate.model.table import TableName
from gate.sinks.duckdb.inspection import copied_values
from gate.sinks.iceberg import state
from gate.sinks.iceberg.catalog import Warehouse
from gate.sinks.inspection import known_type, live_column
from registry.errors import InputError, UnavailableError
from registry.model.types import Binary, Field, Json, Map, Record, Timestamp, Type

_SQLITE = "sqlite:///"
_REFUSALS = (exceptions.UnauthorizedError, exceptions.ForbiddenError, exceptions.OAuthError)
_CREDENTIALS = re.compile(r"(?<=://).*@|\?.*")


class IcebergInspector:
    engine = "iceberg"

    def __init__(self, properties: Mapping[str, Any], *, is_landing: bool) -> None:
        uri = str(properties.get("uri", properties.get("type", "")))
        self._warehouse = Warehouse({**properties, "init_catalog_tables": False})
        self._file = Path(uri.removeprefix(_SQLITE)).resolve() if uri.startswith(_SQLITE) else None
        self._is_landing = is_landing
        # One REST server may have several warehouses, and one SQL database several catalogs.
        within = properties.get("warehouse" if uri.startswith("http") else "name")
        address = f"{_SQLITE}{self._file}" if self._file else _CREDENTIALS.sub("", uri)
        self.place = f"iceberg+{address}" + (f"#{within}" if within else "")

    def read(self, tables: Collection[TableName]) -> dict[TableName, LiveTable]:
        if not self._exists():
            return {}
        with self._logged_in():
            loaded = ((name, self._warehouse.load(name)) for name in tables)
            return {name: _live(table) for name, table in loaded if table}

    def tables(self, schema: str) -> list[TableName]:
        with self._logged_in():
            return self._warehouse.tables(schema) if self._exists() else []

    def primary_key(self, table: TableName) -> list[str]:
        return sorted(self._load(table).schema().identifier_field_names())

    def copy(
        self,
        table: TableName,
        columns: Sequence[CatalogColumn],
        into: duckdb.DuckDBPyConnection,
        name: str,
        folder: Path,
    ) -> None:
        loaded = self._load(table)
        ids = {field.name: field.field_id for field in loaded.schema().fields}
        chosen = type(loaded.schema())(*(loaded.schema().find_field(ids[each.name]) for each in columns))
        arrow = schema_to_pyarrow(chosen, include_field_ids=False)
        renamed = pa.schema((f"c{at}", field.type) for at, field in enumerate(arrow))
        failures: list[Exception] = []

        def batches() -> Iterator[pa.RecordBatch]:
            scan = ArrowScan(loaded.metadata, loaded.io, chosen, AlwaysTrue())
            try:
                for task in loaded.scan().plan_files():
                    # The public method would hold all of a file's rows in memory.
                    deletes = _read_all_delete_files(loaded.io, [task])
                    for batch in scan._record_batches_from_scan_tasks_and_deletes([task], deletes):
                        yield pa.record_batch(batch.cast(arrow).columns, schema=renamed)
            except OSError as error:  # DuckDB would pass it on as a fault of the query's.
                failures.append(error)

        into.register("_rows", pa.RecordBatchReader.from_batches(renamed, batches()))
        into.execute(f"CREATE TABLE {name} AS SELECT {copied_values(columns, renamed.names)} FROM _rows")
        into.unregister("_rows")
        with self._warehouse.using_files():
            if failures:
                raise failures[0]

    def close(self) -> None:
        self._warehouse.close()

    def _exists(self) -> bool:
        if self._file is None or self._file.is_file():
            return True
        if self._is_landing:
            return False
        raise InputError(f"There is no Iceberg catalog {self._file}. Check the path.")

    def _load(self, name: TableName) -> Table:
        with self._logged_in():
            if table := self._warehouse.load(name):
                return table
        raise InputError(f"The table {name} has been dropped meanwhile.")

    @contextmanager
    def _logged_in(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(str(error).replace("landing.iceberg", self.place)) from None
        except UnavailableError as error:
            if isinstance(error.__context__, _REFUSALS) or "authentication failed" in str(error):
                raise InputError(f"{self.place} refused the login. Check the credentials.") from None
            if "no such table: iceberg_" in str(error) or "not a database" in str(error):
                if self._is_landing:  # A worker is setting it up.
                    raise
                raise InputError(f"{self._file} is not an Iceberg catalog. Check the path.") from None
            raise


def _live(table: Table) -> LiveTable:
    json_ids = state.json_fields(table)
    columns = (
        live_column(
            each.name,
            Json() if each.field_id in json_ids else _type(each.field_type),
            str(each.field_type) if each.field_type.is_primitive else type(each.field_type).__name__,
            each.optional,
            each.doc,
        )
        for each in table.schema().fields
    )
    return LiveTable("iceberg", tuple(columns))


def _type(theirs: ice.IcebergType) -> Type | None:
    if isinstance(theirs, ice.StructType):
        members = [(each.name, _type(each.field_type)) for each in theirs.fields]
        fields = tuple(Field(name, type_) for name, type_ in members if type_)
        return Record(fields) if len(fields) == len(members) else None
    if isinstance(theirs, ice.ListType):
        item = _type(theirs.element_type)
        return item and list_of(item)
    if isinstance(theirs, ice.MapType):
        value = _type(theirs.value_type)
        return value and Map(Field("", value, nullable=True))
    if isinstance(theirs, ice.FixedType):
        return Binary(len(theirs))
    if isinstance(theirs, ice.TimestamptzNanoType):
        return Timestamp(9, zoned=True)
    return known_type("duckdb", str(theirs))  # Iceberg's other names mean the same there.
