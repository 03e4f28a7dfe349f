"""Writes a table's published views to a catalog that has views, for Spark and Trino to read.

The table's properties decide what the views are. The catalog follows after each commit that changes them, and
again at the next maintenance if that failed.
"""

import itertools
from contextlib import suppress
from functools import partial

from msgspec.structs import replace
from pyiceberg import exceptions
from pyiceberg import types as ice
from pyiceberg.catalog import Catalog
from pyiceberg.schema import Schema, assign_fresh_schema_ids
from pyiceberg.table import Table
from pyiceberg.view import View as CatalogView
from pyiceberg.view.metadata import ViewVersion

from gate.model.table import TableName, View
from gate.sinks.base import AlterationRefused
from gate.sinks.iceberg import compat, state
from gate.sinks.iceberg.catalog import CatalogClient
from gate.sinks.iceberg.errors import Refused
from gate.sinks.iceberg.schema_update import iceberg_type
from gate.sinks.iceberg.stored_schema import is_time, model_type, stored_schema
from gate.sinks.sql.engine_casts import EngineCasts
from gate.sinks.sql.views import over_live_columns, published_name, view_query

_DIALECTS = ("spark", "trino")
_OWNER = "driftgate.table"


def stored_views(client: CatalogClient, table: Table) -> list[View]:
    """Return the table's views over the columns that other engines see, in it or in its current table."""
    views = []
    for view in state.read_views(table).values():
        if (source := client.load(view.source) if view.source else table) is None:
            raise AlterationRefused(None, f"the view {view.name} reads {view.source}, which is not made yet")
        stored = stored_schema(source)
        columns = []
        for column in over_live_columns(view, stored.columns).columns:
            field = stored.fields[column.name]
            type_ = model_type(field.field_type) if is_time(column.stored) else column.stored
            name = published_name(column)
            columns.append(replace(column, name=field.name, stored=type_ or column.stored, published_as=name))
        views.append(replace(view, columns=tuple(columns)))
    return views


def publish(client: CatalogClient, name: TableName, table: Table) -> None:
    """Create, replace and drop the catalog's views. One that the gate did not make is left alone."""
    call, foreign = client.connection.call, []
    for view in stored_views(client, table):
        has_views, found = call(partial(_load, name=view.name))
        if not has_views:
            return
        if found is None:
            client.create_schema(view.name.schema)
        elif found.metadata.properties.get(_OWNER) != str(name):
            foreign.append(str(view.name))
            continue
        call(partial(_write, table=name, view=view, found=found))
    for retired in state.read_retired_views(table):
        found = call(partial(_load, name=retired))[1]
        if found and found.metadata.properties.get(_OWNER) == str(name):
            call(partial(_drop, name=retired))
    if foreign:
        raise Refused(f"The catalog has {', '.join(foreign)} already. Drop it, or rename the consumer.")


def _load(catalog: Catalog, name: TableName) -> tuple[bool, CatalogView | None]:
    """Return whether the catalog has views at all, and the view if it exists."""
    try:
        return True, catalog.load_view((name.schema, name.name))
    except (exceptions.NoSuchViewError, exceptions.NoSuchNamespaceError):
        return True, None
    except NotImplementedError:
        return False, None


def _drop(catalog: Catalog, name: TableName) -> None:
    with suppress(exceptions.NoSuchViewError):
        catalog.drop_view((name.schema, name.name))


def _write(catalog: Catalog, table: TableName, view: View, found: CatalogView | None) -> None:
    texts = {dialect: view_query(EngineCasts(dialect), table, view) for dialect in _DIALECTS}
    representations = [{"type": "sql", "dialect": dialect, "sql": sql} for dialect, sql in texts.items()]
    version = ViewVersion.model_validate(
        {"schema-id": 0, "representations": representations, "default-namespace": (table.schema,)}
    )
    schema = _schema(view)
    if found is None:
        with suppress(exceptions.ViewAlreadyExistsError):  # Another worker was quicker.
            catalog.create_view(
                (view.name.schema, view.name.name), schema, version, None, {_OWNER: str(table)}
            )
        return
    metadata = found.metadata
    current = next(each for each in metadata.versions if each.version_id == metadata.current_version_id)
    columns = next(each for each in metadata.schemas if each.schema_id == current.schema_id).fields
    if (current.representations, columns) != (version.representations, schema.fields):
        compat.replace_view(catalog, found, schema, version)


def _schema(view: View) -> Schema:
    new_id = itertools.count(1).__next__
    fields = (
        ice.NestedField(new_id(), published_name(each), iceberg_type(each.type, new_id, times_as_text=True))
        for each in view.columns
    )
    return assign_fresh_schema_ids(Schema(*fields))
