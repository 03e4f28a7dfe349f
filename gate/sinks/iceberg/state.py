"""What the gate keeps in an Iceberg table's metadata: the head, which strings are JSON, and the views."""

from collections.abc import Iterable
from fractions import Fraction

import msgspec
from pyiceberg import types as ice
from pyiceberg.schema import Schema
from pyiceberg.table import Table
from pyiceberg.table.snapshots import ancestors_of

from gate.model.columns import list_of
from gate.model.table import Head, TableColumn, TableName, View
from gate.sinks.base import TableState
from gate.sinks.sql.types import read_type
from registry.errors import InputError
from registry.model.types import Decimal, Json, List, Type

_HEAD = "driftgate.head"
_JSON_FIELDS = "driftgate.json-field-ids"
_VIEWS = "driftgate.views"

# Iceberg's types that the gate writes. Their names mean the same in DuckDB.
_NAMES = "boolean, int, long, float, double, string, binary, date, time, timestamp, timestamptz"
PRIMITIVES = {read_type("duckdb", name): ice.IcebergType.model_validate(name) for name in _NAMES.split(", ")}
_MODEL_TYPES = {type(theirs): ours for ours, theirs in PRIMITIVES.items()}


def read_state(table: Table | None) -> TableState:
    if table is None:
        return TableState(Head(), None)
    return TableState(read_head(table), read_columns(table.schema(), json_fields(table)))


def read_head(table: Table) -> Head:
    """Read the head from the snapshots, so that a rollback restores it; if expired, from the property."""
    summaries = (each.summary for each in ancestors_of(table.current_snapshot(), table.metadata))
    texts = (summary[_HEAD] for summary in summaries if summary is not None)
    number, _, id_ = (next(filter(None, texts), None) or table.properties.get(_HEAD, "0")).partition(":")
    return Head(int(number), id_)


def head_property(head: Head) -> dict[str, str]:
    return {_HEAD: f"{head.number}:{head.id}"}


def read_columns(schema: Schema, json_ids: set[int]) -> tuple[TableColumn, ...]:
    typed = ((f, Json() if f.field_id in json_ids else _model_type(f.field_type)) for f in schema.fields)
    return tuple(TableColumn(field.name, type_, field.doc, field.optional) for field, type_ in typed)


def json_fields(table: Table) -> set[int]:
    """Return the ids of the string columns that hold JSON. Format version 2 has no JSON type."""
    return {int(each) for each in table.properties.get(_JSON_FIELDS, "").split(",") if each}


def json_property(ids: Iterable[int]) -> dict[str, str]:
    return {_JSON_FIELDS: ",".join(map(str, sorted(ids)))}


def read_views(table: Table) -> dict[TableName, View]:
    try:
        text = table.properties.get(_VIEWS, "[]")
        views = msgspec.json.decode(text, type=list[View], dec_hook=lambda _, factor: Fraction(factor))
    except msgspec.DecodeError as error:
        raise InputError(
            f"The property {_VIEWS} of {'.'.join(table.name())} cannot be read: {error}."
            " Remove it, then run `driftgate apply`."
        ) from None
    return {view.name: view for view in views}


def views_property(views: Iterable[View]) -> dict[str, str]:
    return {_VIEWS: msgspec.json.encode(list(views), enc_hook=str).decode()}


def _model_type(type_: ice.IcebergType) -> Type | None:
    if isinstance(type_, ice.DecimalType):
        return Decimal(type_.precision, type_.scale)
    if isinstance(type_, ice.ListType):
        item = _model_type(type_.element_type)
        return None if item is None or isinstance(item, List) or type_.element_required else list_of(item)
    return _MODEL_TYPES.get(type(type_))
