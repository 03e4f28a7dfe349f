"""What the sink and the inspector ask of an Iceberg catalog."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import pyarrow as pa
from pyiceberg import exceptions
from pyiceberg.catalog import Catalog
from pyiceberg.partitioning import PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import Table
from pyiceberg.table.update import TableRequirement

from gate.model.table import TableName
from gate.sinks.base import conflict
from gate.sinks.iceberg import compat
from gate.sinks.iceberg.connection import Connection
from gate.sinks.iceberg.errors import Refused
from gate.sinks.iceberg.properties import is_sql
from registry.errors import InputError

_MISSING = (exceptions.NoSuchTableError, exceptions.NoSuchNamespaceError)


class CatalogClient:
    def __init__(self, properties: Mapping[str, Any], call_seconds: float) -> None:
        self.connection = Connection(properties, call_seconds)
        self._call = self.connection.call

    def load(self, name: TableName) -> Table | None:
        def load(catalog: Catalog) -> Table | None:
            # A slow reader may find the metadata file superseded and deleted. So try twice.
            for _ in range(2):
                try:
                    return catalog.load_table((name.schema, name.name))
                except _MISSING:
                    return None
                except FileNotFoundError as error:
                    cause = self.connection.cause(error)
            raise InputError(
                f"The Iceberg catalog lists {name}, but its files are gone ({cause}). The warehouse was"
                " deleted, or the catalog was restored without it. Restore both from the same moment."
            )

        return self._call(load)

    def stage(
        self, name: TableName, schema: Schema, spec: PartitionSpec, properties: dict[str, str]
    ) -> tuple[Table, compat.Updates]:
        """Return a table that does not exist yet, and the updates that create it."""

        def stage(catalog: Catalog) -> tuple[Table, compat.Updates]:
            try:
                creation = catalog.create_table_transaction(
                    (name.schema, name.name), schema, self._location(name), spec, properties=properties
                )
            except exceptions.TableAlreadyExistsError:
                raise conflict(name) from None
            return compat.staged(creation)

        self.create_schema(name.schema)
        return self._call(stage)

    def create(self, name: TableName, schema: Schema, properties: dict[str, str]) -> Table:
        """Create a table at once. Glue's REST endpoint and S3 Tables cannot stage one."""

        def create(catalog: Catalog, location: str | None = None) -> Table:
            try:
                return catalog.create_table((name.schema, name.name), schema, location, properties=properties)
            except exceptions.TableAlreadyExistsError:
                raise conflict(name) from None

        try:
            return self._call(create)
        except Refused:  # Glue's endpoint chooses no location itself.
            namespace = self._call(lambda catalog: catalog.load_namespace_properties((name.schema,)))
            if not (folder := namespace.get("location")):
                raise
        return self._call(partial(create, location=f"{folder.rstrip('/')}/{_path_segment(name.name)}"))

    def create_schema(self, schema: str) -> None:
        def create(catalog: Catalog) -> None:
            if not catalog.namespace_exists((schema,)):
                try:
                    catalog.create_namespace((schema,))
                except Exception:  # Catalogs differ in how they say that another worker was quicker.
                    if not catalog.namespace_exists((schema,)):
                        raise

        self._call(create)

    def commit(self, table: Table, requirements: Sequence[TableRequirement], updates: compat.Updates) -> None:
        """Make one attempt at a commit, and bring `table` up to date. Raise `CommitConflict` if it loses."""

        def commit(catalog: Catalog) -> None:
            table.catalog = catalog  # The one that loaded it may have been closed since.
            try:
                compat.commit_once(table, requirements, updates)
            except (exceptions.CommitFailedException, exceptions.TableAlreadyExistsError, *_MISSING):
                raise conflict(TableName(*table.name()[-2:])) from None

        self._call(commit)

    def drop(self, name: TableName) -> bool:
        """Drop a table, and tell whether its files are left to the caller.

        Polaris and Glue refuse to purge a table, and S3 Tables refuses to drop one without.
        """

        def drop(catalog: Catalog, *, purge: bool) -> None:
            with suppress(*_MISSING):
                (catalog.purge_table if purge else catalog.drop_table)((name.schema, name.name))

        with suppress(Refused):
            self._call(partial(drop, purge=False))
            return True
        self._call(partial(drop, purge=True))
        return False

    def rename(self, name: TableName, new: TableName) -> None:
        def rename(catalog: Catalog) -> None:
            with suppress(*_MISSING):
                catalog.rename_table((name.schema, name.name), (new.schema, new.name))

        self.create_schema(new.schema)
        self._call(rename)

    def schemas(self) -> list[str]:
        return sorted(".".join(each) for each in self._call(lambda catalog: catalog.list_namespaces()))

    def tables(self, schema: str) -> list[TableName]:
        def tables(catalog: Catalog) -> list[TableName]:
            with suppress(*_MISSING):
                return [TableName(schema, each[-1]) for each in sorted(catalog.list_tables((schema,)))]
            return []

        return self._call(tables)

    @contextmanager
    def using_files(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, pa.ArrowException) as error:
            raise self.connection.translated(error, "warehouse") from None

    def close(self) -> None:
        self.connection.close()

    def _location(self, name: TableName) -> str | None:
        """Return a folder for a table whose name has `..` or `#`, or None to let the catalog choose one.

        A SQL catalog would put the name into the path as it is, which could lead out of the warehouse.
        """
        parts, properties = [_path_segment(name.schema), _path_segment(name.name)], self.connection.properties
        if parts == [name.schema, name.name] or not is_sql(properties):
            return None
        return "/".join([properties.get("warehouse", ".").rstrip("/"), *parts])


def _path_segment(name: str) -> str:
    if re.fullmatch(r"[\w-][\w.-]{0,200}", name, re.ASCII):
        return name
    stem = re.sub(r"[^\w-]", "_", name[:50], flags=re.ASCII)
    return f"{stem}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
