"""How a table stores the gate's columns: under which names, and which strings are JSON or times.

Spark fails on a table that has a reserved name or a `time` column, so those are stored otherwise. The table's
properties record this by field id, and the rest of the gate sees only its own names and types.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg import types as ice
from pyiceberg.schema import Schema
from pyiceberg.table import Table

from gate.model.arrow import arrow_type
from gate.model.columns import item_type, list_of
from gate.model.table import TableColumn
from gate.sinks.sql.types import read_type
from registry.errors import InputError
from registry.model.types import INT32, Decimal, Json, List, String, Time, Type

PARTITION = "_partition"
STORED_PARTITION = "_kafka_partition"
# The metadata columns of Iceberg's specification that its Java library adds to every table or change log.
RESERVED_NAMES = frozenset(
    {PARTITION, "_file", "_pos", "_deleted", "_spec_id", "_row_id", "_last_updated_sequence_number"}
    | {"_change_type", "_change_ordinal", "_commit_snapshot_id"}
)

_NAMES = "driftgate.column-names"
_JSON_FIELDS = "driftgate.json-field-ids"
_TIME_FIELDS = "driftgate.time-field-ids"

# Iceberg's types that the gate writes. Their names mean the same in DuckDB.
_TYPES = "boolean, int, long, float, double, string, binary, date, time, timestamp, timestamptz"
PRIMITIVES = {read_type("duckdb", name): ice.IcebergType.model_validate(name) for name in _TYPES.split(", ")}
_MODEL_TYPES = {type(theirs): ours for ours, theirs in PRIMITIVES.items()}


@dataclass(frozen=True)
class StoredSchema:
    """A table's schema. `names` has the gate's name for each field that is stored under another."""

    schema: Schema
    names: Mapping[int, str] = field(default_factory=dict)
    json_ids: frozenset[int] = frozenset()
    time_ids: frozenset[int] = frozenset()

    @cached_property
    def fields(self) -> dict[str, ice.NestedField]:
        """The stored fields, by the gate's names."""
        return {self.names.get(each.field_id, each.name): each for each in self.schema.fields}

    @cached_property
    def columns(self) -> tuple[TableColumn, ...]:
        return tuple(TableColumn(name, self.type_of(f), f.doc, f.optional) for name, f in self.fields.items())

    @property
    def properties(self) -> dict[str, str]:
        found = {_JSON_FIELDS: ",".join(map(str, sorted(self.json_ids)))}
        if self.names:
            found[_NAMES] = msgspec.json.encode(dict(self.names)).decode()
        if self.time_ids:
            found[_TIME_FIELDS] = ",".join(map(str, sorted(self.time_ids)))
        return found

    def type_of(self, stored: ice.NestedField) -> Type | None:
        type_ = model_type(stored.field_type)
        if stored.field_id in self.time_ids:
            return list_of(Time(6)) if isinstance(type_, List) else Time(6)
        return Json() if stored.field_id in self.json_ids else type_

    def renumbered(self, schema: Schema) -> "StoredSchema":
        """Return this schema with the ids that a catalog has given its fields."""
        ids = {old.field_id: new.field_id for old, new in zip(self.schema.fields, schema.fields, strict=True)}
        json_ids, time_ids = (frozenset(map(ids.__getitem__, of)) for of in (self.json_ids, self.time_ids))
        return StoredSchema(schema, {ids[id_]: name for id_, name in self.names.items()}, json_ids, time_ids)

    def to_stored(self, rows: pa.Table) -> pa.Table:
        """Give rows the stored names and types. A time becomes `HH:MM:SS.ffffff`."""
        stored = {}
        for name, values in zip(rows.column_names, rows.columns, strict=True):
            if (each := self.fields[name]).field_id in self.time_ids:
                is_list = isinstance(each.field_type, ice.ListType)
                values = values.cast(arrow_type(list_of(String()) if is_list else String()))
            stored[each.name] = values
        return pa.table(stored)

    def from_stored(self, rows: pa.Table) -> pa.Table:
        """Give rows the gate's names and types."""
        own = {}
        for name, each in self.fields.items():
            if each.name in rows.column_names:
                values = rows[each.name]
                own[name] = _times(values.combine_chunks()) if each.field_id in self.time_ids else values
        return pa.table(own)


def stored_schema(table: Table) -> StoredSchema:
    schema, properties = table.schema(), table.properties
    by_name = {each.name: each for each in schema.fields}
    try:
        recorded = msgspec.json.decode(properties.get(_NAMES, "{}"), type=dict[int, str])
        json_ids, time_ids = (
            frozenset(int(each) for each in properties.get(key, "").split(",") if each)
            for key in (_JSON_FIELDS, _TIME_FIELDS)
        )
    except (ValueError, msgspec.DecodeError) as error:
        raise InputError(
            f"A `driftgate.` property of {'.'.join(table.name())} cannot be read: {error}."
            " Restore it from the table's previous metadata file."
        ) from None
    # Someone may have renamed the column in another engine, or made the table there.
    theirs = by_name.get(STORED_PARTITION)
    if theirs and _NAMES not in properties and model_type(theirs.field_type) == INT32:
        recorded = {theirs.field_id: PARTITION}
    ids = {each.field_id for each in schema.fields}
    # A column that someone has added under one of the gate's names takes that name.
    names = {
        id_: name
        for id_, name in recorded.items()
        if id_ in ids and (name not in by_name or recorded.get(by_name[name].field_id, name) != name)
    }
    return StoredSchema(schema, names, json_ids & ids, time_ids & ids)


def is_time(type_: Type | None) -> bool:
    return type_ is not None and isinstance(item_type(type_), Time)


def model_type(type_: ice.IcebergType) -> Type | None:
    if isinstance(type_, ice.DecimalType):
        return Decimal(type_.precision, type_.scale)
    if isinstance(type_, ice.ListType):
        item = model_type(type_.element_type)
        return None if item is None or isinstance(item, List) or type_.element_required else list_of(item)
    return _MODEL_TYPES.get(type(type_))


def _times(texts: pa.Array) -> pa.Array:
    if pa.types.is_nested(texts.type):
        return type(texts).from_arrays(texts.offsets, _times(texts.values), mask=texts.is_null())
    on_first_day = pc.binary_join_element_wise("1970-01-01", texts.cast(pa.string()), " ")
    return on_first_day.cast(pa.timestamp("us")).cast(pa.time64("us"))
