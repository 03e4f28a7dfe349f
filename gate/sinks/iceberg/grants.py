"""Tries whether the catalog and the warehouse take a table's writes, by requests that change nothing."""

import uuid
from contextlib import suppress
from pathlib import Path

from pyiceberg.catalog import Catalog
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.table import Table, update

from gate.model.fault import Fault
from gate.model.table import CommitConflict, TableName
from gate.runtime.s3_access import try_write
from gate.sinks.iceberg import compat, state
from gate.sinks.iceberg.catalog import CatalogClient
from gate.sinks.iceberg.errors import Denied, Refused
from gate.sinks.iceberg.properties import Properties, is_sql, sqlite_file
from registry.diagnosis import check_writable

_WRITES_OF_NO_ROW = (
    "INSERT INTO iceberg_tables SELECT * FROM iceberg_tables WHERE false",
    "UPDATE iceberg_tables SET metadata_location = metadata_location WHERE false",
    "DELETE FROM iceberg_tables WHERE false",
)


def check(client: CatalogClient, name: TableName, table: Table | None) -> list[Fault]:
    """Raise what would keep the table from being written, or made. Warn of what cannot be tried."""
    properties = client.connection.properties
    if is_sql(properties):
        _check_sql_catalog(client)
    elif table:
        _commit_nothing(client, table)
    elif (table := _stage(client, name)) is None:
        problem = "Writing was not tried, since the catalog cannot try out this table's creation."
        return [Fault(problem, "Run `driftgate doctor` again once the table exists.", is_warning=True)]
    with client.using_files():
        if table:
            _check_folder(table.location(), table.io.properties)
        elif warehouse := properties.get("warehouse"):
            _check_folder(f"{warehouse.rstrip('/')}/{name.schema}", properties)
    return []


def _check_sql_catalog(client: CatalogClient) -> None:
    def write(catalog: Catalog) -> None:
        with catalog.engine.connect() as connection:  # type: ignore[attr-defined]
            for statement in _WRITES_OF_NO_ROW:
                connection.exec_driver_sql(statement)

    if file := sqlite_file(client.connection.properties["uri"]):
        check_writable(file)
    else:
        client.connection.call(write)


def _commit_nothing(client: CatalogClient, table: Table) -> None:
    """Send a commit that must lose. A catalog authorizes a commit before it checks the requirements."""
    another_table = update.AssertTableUUID(uuid=uuid.uuid4())
    with suppress(CommitConflict):
        client.commit(table, [another_table], [update.RemovePropertiesUpdate(removals=["driftgate.doctor"])])


def _stage(client: CatalogClient, name: TableName) -> Table | None:
    """Stage a creation that is never committed. Return None without a namespace, or without staging."""

    def stage(catalog: Catalog) -> Table | None:
        if not catalog.namespace_exists((name.schema,)):
            return None
        creation = catalog.create_table_transaction((name.schema, name.name), state.PLACEHOLDER_SCHEMA)
        return compat.staged(creation)[0]

    try:
        return client.connection.call(stage)
    except Denied:
        raise
    except Refused:
        return None


def _check_folder(location: str, properties: Properties) -> None:
    scheme, netloc, path = PyArrowFileIO.parse_location(location, properties)
    if scheme == "file":
        check_writable(Path(path), is_folder=True)
    elif scheme.startswith("s3"):
        try_write(PyArrowFileIO(properties).fs_by_scheme(scheme, netloc), path)
