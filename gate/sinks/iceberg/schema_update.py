"""Applies alterations to an Iceberg schema, and finds whether stored rows must be rewritten (pure)."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from msgspec import structs
from pyiceberg import types as ice
from pyiceberg.schema import Schema

from gate.model.columns import column_type, list_of
from gate.model.shape import stored_type
from gate.model.table import AddColumn, Alteration, CommentColumn, CreateTable, TableColumn, WidenColumn
from gate.sinks.base import AlterationRefused
from gate.sinks.iceberg.stored_schema import (
    PARTITION,
    PRIMITIVES,
    RESERVED_NAMES,
    STORED_PARTITION,
    StoredSchema,
    is_time,
    model_type,
)
from gate.sinks.sql.loader_ddl import promotes_in_place
from gate.sinks.sql.types import type_of
from registry.model.types import Decimal, Json, List, String, Time, Type


class SchemaBuilder:
    """A schema being edited. `retyped` names the columns whose stored values Iceberg cannot promote.

    The stored name of `_partition` decides how all columns are stored. Under that very name, as release 0.1.0
    has it, they are stored as the gate has them. Under any other, they are stored so that Spark reads them.
    """

    def __init__(self, stored: StoredSchema, last_id: int = 0, partition_column: str | None = None) -> None:
        self.fields = dict(stored.fields)
        self.retyped: set[str] = set()
        self.last_id = last_id
        self._json_ids, self._time_ids = set(stored.json_ids), set(stored.time_ids)
        present = self.fields[PARTITION].name if PARTITION in self.fields else None
        self._partition_column = partition_column or present or STORED_PARTITION
        self._is_for_spark = self._partition_column != PARTITION
        if present not in (None, self._partition_column):
            self._rename_partition()

    def build(self) -> StoredSchema:
        names = {each.field_id: name for name, each in self.fields.items() if each.name != name}
        ids = frozenset(each.field_id for each in self.fields.values())
        return StoredSchema(Schema(*self.fields.values()), names, ids & self._json_ids, ids & self._time_ids)

    def replace(self, columns: Sequence[TableColumn]) -> None:
        """Replace all columns. One that keeps its name and type keeps its id, which partitioning uses."""
        types = {column.name: column.type for column in self.build().columns}
        kept = {each.name for each in columns if each.name in types and types[each.name] == each.type}
        self.fields = {name: each for name, each in self.fields.items() if name in kept}
        for column in columns:
            if column.name in kept:
                self._edit(column.name, doc=column.comment, required=False)
            else:
                self._add(column)
        self.fields = {column.name: self.fields[column.name] for column in columns}

    def alter(self, alterations: Iterable[Alteration]) -> None:
        for alteration in alterations:
            match alteration:
                case CreateTable(columns):
                    if self.fields:
                        raise AlterationRefused(None, "the table exists already")
                    for column in columns:
                        self._add(column)
                case AddColumn(column):
                    self._add(column)
                case CommentColumn(column):
                    self._edit(column.name, doc=column.comment)
                case WidenColumn(column, old):
                    self._widen(column, old)
        self._check_paths()

    def as_stored(self, alteration: Alteration) -> Alteration:
        """Return an alteration with the names and types that other engines see."""
        if isinstance(alteration, CreateTable):
            return CreateTable(tuple(map(self.stored_column, alteration.columns)))
        return structs.replace(alteration, column=self.stored_column(alteration.column))

    def stored_column(self, column: TableColumn) -> TableColumn:
        field, type_ = self.fields.get(column.name), column.type
        is_text = field.field_id in self._time_ids if field else self._is_for_spark
        if type_ == Json() or (is_text and is_time(type_)):
            type_ = list_of(String()) if isinstance(type_, List) else String()
        name = field.name if field else self._stored_name(column.name)
        return structs.replace(column, name=name, type=type_)

    def _rename_partition(self) -> None:
        wanted = self._partition_column
        if any(
            each.name.lower() == wanted.lower() for name, each in self.fields.items() if name != PARTITION
        ):
            reason = f"the table has a column {wanted} already, so `partition_column` needs another name"
            raise AlterationRefused(None, reason)
        self._edit(PARTITION, name=wanted)
        for column in self.build().columns if self._is_for_spark else ():
            stored = self.fields[column.name]
            if stored.name in RESERVED_NAMES:
                self._edit(column.name, name=self._stored_name(column.name))
            if is_time(model_type(stored.field_type)):
                self._retype(column)

    def _add(self, column: TableColumn) -> None:
        if column.name in self.fields:
            raise AlterationRefused(column.name, f"the table has a column {column.name} already")
        self._put(column, self._stored_name(column.name), required=False)

    def _stored_name(self, name: str) -> str:
        """Return the name with as many underscores after it as make it free."""
        taken = {each.name.lower() for each in self.fields.values()}
        if name == PARTITION:
            name = self._partition_column
        elif self._is_for_spark:
            taken |= {*RESERVED_NAMES, self._partition_column.lower()}
        else:
            taken = {each.name for each in self.fields.values()}
        while name.lower() in taken:
            name += "_"
        return name

    def _put(self, column: TableColumn, name: str, required: bool) -> None:
        field_id, as_text = self._new_id(), self._is_for_spark and is_time(column.type)
        type_ = iceberg_type(type_of(column), self._new_id, times_as_text=as_text)
        self.fields[column.name] = ice.NestedField(field_id, name, type_, required, column.comment)
        if as_text:
            self._time_ids.add(field_id)
        if column.type == Json():
            self._json_ids.add(field_id)

    def _edit(self, column: str, **changes: object) -> None:
        self.fields[column] = self._existing(column).model_copy(update=changes)

    def _widen(self, column: TableColumn, old: Type) -> None:
        before, new = self._existing(column.name), type_of(column)
        if promotes_in_place(stored_type(old), stored_type(new)):
            item_id = itertools.repeat(getattr(before.field_type, "element_id", 0)).__next__
            as_text = before.field_id in self._time_ids
            self._edit(column.name, field_type=iceberg_type(new, item_id, times_as_text=as_text))
        else:
            self._retype(column)
        self._edit(column.name, doc=column.comment or before.doc)

    def _retype(self, column: TableColumn) -> None:
        """Give a column a new id, so that no reader takes the old files' values for its new type."""
        before = self._existing(column.name)
        self._put(column, before.name, before.required)
        self.retyped.add(column.name)

    def _existing(self, column: str) -> ice.NestedField:
        if column not in self.fields:
            raise AlterationRefused(column, f"the table has no column {column}")
        return self.fields[column]

    def _new_id(self) -> int:
        self.last_id += 1
        return self.last_id

    def _check_paths(self) -> None:
        """Refuse a column named `NAME.element` beside a list `NAME`: Iceberg could not load the schema."""
        own = {each.name: name for name, each in self.fields.items()}
        lists = (each.name for each in self.fields.values() if isinstance(each.field_type, ice.ListType))
        paths = Counter([*own, *(f"{name}.element" for name in lists)])
        for path, count in paths.items():
            if count > 1:
                pair = (own[path], own[path.removesuffix(".element")])
                newer = max(pair, key=lambda name: self.fields[name].field_id)
                raise AlterationRefused(newer, f"to Iceberg, {path} already means the items of {pair[1]}")


def iceberg_type(type_: Type, new_id: Callable[[], int], *, times_as_text: bool) -> ice.IcebergType:
    match stored_type(column_type(type_)):
        case List(item):
            item_id = new_id()
            items = iceberg_type(item.type, new_id, times_as_text=times_as_text)
            return ice.ListType(item_id, items, element_required=False)
        case Decimal(precision, scale):
            return ice.DecimalType(precision, scale)
        case Time() if times_as_text:
            return ice.StringType()
        case scalar:
            return PRIMITIVES.get(scalar, ice.StringType())
