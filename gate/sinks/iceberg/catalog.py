"""A client of the Iceberg catalog, which connects on first use and reports failures as outages."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyiceberg import exceptions
from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.partitioning import PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import Table
from pyiceberg.table.update import TableRequirement

from gate.model.table import CommitConflict, TableName
from gate.runtime.lazy import Lazy
from gate.sinks.base import conflict
from gate.sinks.iceberg import compat, storage
from registry.errors import DriftgateError, InputError, UnavailableError
from registry.text import redacted

_SECRET_KEY = re.compile(r"secret|password|token|credential|authorization|key$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(?<=://)[^/@\s:]*:(\S+)@|password=([^&\s]+)")
_REST_SECONDS = 60
_MISSING = (exceptions.NoSuchTableError, exceptions.NoSuchNamespaceError)


class CatalogClient:
    def __init__(self, properties: Mapping[str, Any]) -> None:
        self._properties = _with_defaults(properties)
        self._name = self._properties.pop("name", "default")
        self._catalog = Lazy(self._open)

    def load(self, name: TableName) -> Table | None:
        with self._calling() as catalog:
            # A slow reader may find the metadata file superseded and deleted. So try twice.
            for _ in range(2):
                try:
                    return catalog.load_table((name.schema, name.name))
                except _MISSING:
                    return None
                except FileNotFoundError as error:
                    cause = self._redacted(error)
            raise InputError(
                f"The Iceberg catalog lists {name}, but its files are gone ({cause}). The warehouse was"
                " deleted, or the catalog was restored without it. Restore both from the same moment."
            )

    def stage(
        self, name: TableName, schema: Schema, spec: PartitionSpec, properties: dict[str, str]
    ) -> tuple[Table, compat.Updates]:
        """Return a table that does not exist yet, and the updates that create it."""
        with self._calling() as catalog:
            if not catalog.namespace_exists((name.schema,)):
                try:
                    catalog.create_namespace((name.schema,))
                except Exception:  # Catalogs differ in how they say that another worker was quicker.
                    if not catalog.namespace_exists((name.schema,)):
                        raise
            try:
                creation = catalog.create_table_transaction(
                    (name.schema, name.name), schema, self._location(name), spec, properties=properties
                )
            except exceptions.TableAlreadyExistsError:
                raise conflict(name) from None
            return compat.staged(creation)

    def commit(self, table: Table, requirements: Sequence[TableRequirement], updates: compat.Updates) -> None:
        """Make one attempt at a commit, and bring `table` up to date. Raise `CommitConflict` if it loses."""
        with self._calling():
            try:
                compat.commit_once(table, requirements, updates)
            except (exceptions.CommitFailedException, exceptions.TableAlreadyExistsError, *_MISSING):
                raise conflict(TableName(*table.name()[-2:])) from None

    def purge(self, name: TableName) -> None:
        with self._calling() as catalog, suppress(*_MISSING):
            catalog.purge_table((name.schema, name.name))

    def schemas(self) -> list[str]:
        with self._calling() as catalog:
            return sorted(".".join(namespace) for namespace in catalog.list_namespaces())

    def tables(self, schema: str) -> list[TableName]:
        with self._calling() as catalog, suppress(*_MISSING):
            return [TableName(schema, each[-1]) for each in sorted(catalog.list_tables((schema,)))]
        return []

    @contextmanager
    def using_files(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, pa.ArrowException) as error:
            raise self._unavailable("warehouse", error) from None

    def close(self) -> None:
        self._catalog.close()

    @contextmanager
    def _calling(self) -> Iterator[Catalog]:
        """Yield the catalog, and turn any error into an outage: each kind of catalog raises its own."""
        try:
            yield self._catalog.get()
        except (CommitConflict, DriftgateError):
            raise
        except Exception as error:
            self.close()  # A SQLite file that was replaced must be opened anew.
            raise self._unavailable("catalog", error) from None

    def _open(self) -> Catalog:
        uri = self._properties.get("uri", "")
        if uri.startswith("sqlite:///"):
            Path(uri.removeprefix("sqlite:///")).parent.mkdir(parents=True, exist_ok=True)
        catalog = self._connect()
        compat.set_timeout(catalog, _REST_SECONDS)
        return catalog

    def _connect(self) -> Catalog:
        # Workers that start together race to make a SQL catalog's two tables.
        for _ in range(2 if _is_sql(self._properties) else 0):
            with suppress(Exception):
                return load_catalog(self._name, **self._properties)
        try:
            return load_catalog(self._name, **self._properties)
        except (ValueError, exceptions.NotInstalledError, exceptions.NoSuchPropertyException) as error:
            if isinstance(error, OSError):  # `requests` has errors that are both.
                raise
            cause = self._redacted(error)
            raise InputError(f"landing.iceberg: {cause}. See PyIceberg's catalog properties.") from None

    def _location(self, name: TableName) -> str | None:
        """Return a folder for a table whose name has `..` or `#`, or None to let the catalog choose one.

        A SQL catalog would put the name into the path as it is, which could lead out of the warehouse.
        """
        parts = [_path_segment(name.schema), _path_segment(name.name)]
        if parts == [name.schema, name.name] or not _is_sql(self._properties):
            return None
        return "/".join([self._properties.get("warehouse", ".").rstrip("/"), *parts])

    def _unavailable(self, what: str, error: Exception) -> UnavailableError:
        cause = self._redacted(error)
        return UnavailableError(f"The Iceberg {what} cannot be used: {cause}. Check it, then try again.")

    def _redacted(self, error: Exception) -> str:
        secrets = [value for key, value in self._properties.items() if _SECRET_KEY.search(key)]
        secrets += ["".join(found) for found in _URL_PASSWORD.findall(self._properties.get("uri", ""))]
        text = str(error).strip().partition("\n")[0] or type(error).__name__
        return redacted(text, secrets)[:500].rstrip(".")


def _with_defaults(given: Mapping[str, Any]) -> dict[str, str]:
    properties = {k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in given.items()}
    defaults = {"s3.connect-timeout": "10", "s3.request-timeout": "60"}
    if "s3.endpoint" in properties and "client.region" not in properties:
        defaults["s3.region"] = "us-east-1"  # Or PyIceberg would ask Amazon where the bucket is.
    if _is_sql(properties):
        defaults["py-io-impl"] = f"{storage.__name__}.{storage.DurableFileIO.__name__}"
    if properties.get("uri", "").startswith("sqlite:"):
        defaults["warehouse"] = str(Path("warehouse").absolute())
    return defaults | properties


def _is_sql(properties: Mapping[str, str]) -> bool:
    return properties.get("uri", "").startswith(("sqlite", "postgresql"))


def _path_segment(name: str) -> str:
    if re.fullmatch(r"[\w-][\w.-]{0,200}", name, re.ASCII):
        return name
    stem = re.sub(r"[^\w-]", "_", name[:50], flags=re.ASCII)
    return f"{stem}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
