"""The inspector of an Iceberg catalog. It never creates the catalog's file or tables."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb
from pyiceberg import types as ice
from pyiceberg.table import Table

from gate.model.columns import list_of
from gate.model.live_table import CatalogColumn, LiveTable
from gate.model.table import TableName
from gate.sinks.iceberg import LOCAL_CATALOG, state
from gate.sinks.iceberg.catalog import CatalogClient
from gate.sinks.iceberg.datafiles import TableStream
from gate.sinks.iceberg.errors import Denied
from gate.sinks.iceberg.properties import SQLITE, sqlite_file
from gate.sinks.iceberg.stored_schema import stored_schema
from gate.sinks.inspection import (
    Inspector,
    ScratchTable,
    known_type,
    live_column,
    record_of,
    value_of,
)
from gate.sinks.scratch_copy import copied_values
from registry.errors import InputError, UnavailableError
from registry.model.types import Binary, Field, Map, Timestamp, Type
from registry.timeouts import CALL_SECONDS

_CREDENTIALS = re.compile(r"(?<=://).*@|\?.*")


class IcebergInspector(Inspector):
    engine = "iceberg"

    def __init__(
        self, properties: Mapping[str, Any], *, is_landing: bool, call_seconds: float = CALL_SECONDS
    ) -> None:
        self._client = CatalogClient({**properties, "init_catalog_tables": False}, call_seconds)
        if LOCAL_CATALOG in properties:
            properties = self._client.connection.properties
        uri = str(properties.get("uri", properties.get("type", "")))
        self._file = file.resolve() if (file := sqlite_file(uri)) else None
        self._is_landing = is_landing
        # One REST server may have several warehouses, and one SQL database several catalogs.
        within = properties.get("warehouse" if uri.startswith("http") else "name")
        address = f"{SQLITE}{self._file}" if self._file else _CREDENTIALS.sub("", uri)
        self.location = f"iceberg+{address}" + (f"#{within}" if within else "")

    def read(self, tables: Collection[TableName]) -> dict[TableName, LiveTable]:
        if not self._exists():
            return {}
        with self._logged_in():
            loaded = ((name, self._client.load(name)) for name in tables)
            return {name: _live(table) for name, table in loaded if table and not state.is_placeholder(table)}

    def tables(self, schema: str) -> list[TableName]:
        with self._logged_in():
            return self._client.tables(schema) if self._exists() else []

    def primary_key(self, table: TableName) -> list[str]:
        stored = stored_schema(self._load(table))
        ids = stored.schema.identifier_field_ids
        return sorted(stored.names.get(id_) or str(stored.schema.find_column_name(id_)) for id_ in ids)

    def copy(self, table: TableName, columns: Sequence[CatalogColumn], into: ScratchTable) -> None:
        loaded = self._load(table)
        rows = TableStream(loaded, [each.name for each in columns])
        into.connection.register("_rows", rows)
        with self._client.using_files():
            try:
                into.create(copied_values(columns, rows.arrow.names), "_rows")
            except duckdb.Error as error:
                raise rows.failure or error from None
        into.connection.unregister("_rows")

    def close(self) -> None:
        self._client.close()

    def _exists(self) -> bool:
        if self._file is None or self._file.is_file():
            return True
        if self._is_landing:
            return False
        raise InputError(f"There is no Iceberg catalog {self._file}. Check the path.")

    def _load(self, name: TableName) -> Table:
        with self._logged_in():
            if table := self._client.load(name):
                return table
        raise InputError(f"The table {name} has been dropped meanwhile.")

    @contextmanager
    def _logged_in(self) -> Iterator[None]:
        try:
            yield
        except Denied as error:
            raise InputError(f"{self.location} refused the login. {error}") from None
        except InputError as error:
            raise InputError(str(error).replace("landing.iceberg", self.location)) from None
        except UnavailableError as error:
            if "no such table: iceberg_" in str(error) or "not a database" in str(error):
                if self._is_landing:  # A worker is setting it up.
                    raise
                raise InputError(f"{self._file} is not an Iceberg catalog. Check the path.") from None
            raise


def _live(table: Table) -> LiveTable:
    stored, columns = stored_schema(table), []
    for name, each in stored.fields.items():
        theirs = each.field_type
        type_ = stored.type_of(each) if each.field_id in stored.json_ids | stored.time_ids else _type(theirs)
        sql_type = str(theirs) if theirs.is_primitive else type(theirs).__name__
        columns.append(live_column(name, type_, sql_type, each.optional, each.doc))
    return LiveTable("iceberg", tuple(columns))


def _type(theirs: ice.IcebergType) -> Type | None:
    if isinstance(theirs, ice.StructType):
        return record_of([(each.name, value_of(_type(each.field_type))) for each in theirs.fields])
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
