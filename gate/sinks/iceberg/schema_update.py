"""Applies alterations to an Iceberg schema, and finds whether stored rows must be rewritten (pure)."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from msgspec import structs
from pyiceberg import types as ice
from pyiceberg.schema import Schema

from gate.model.columns import column_type
from gate.model.shape import stored_type
from gate.model.table import AddColumn, Alteration, CommentColumn, CreateTable, TableColumn, WidenColumn
from gate.sinks.base import AlterationRefused
from gate.sinks.iceberg.state import PRIMITIVES, read_columns
from gate.sinks.sql.loader_ddl import promotes_in_place
from gate.sinks.sql.types import type_of
from registry.model.types import Decimal, Json, List, String, Type


@dataclass
class SchemaBuilder:
    """A schema being edited. `retyped` names the columns whose stored values Iceberg cannot promote."""

    last_id: int
    fields: dict[str, ice.NestedField] = field(default_factory=dict)
    json_ids: set[int] = field(default_factory=set)
    retyped: set[str] = field(default_factory=set)

    @property
    def schema(self) -> Schema:
        return Schema(*self.fields.values())

    @property
    def columns(self) -> tuple[TableColumn, ...]:
        return read_columns(self.schema, self.json_ids)

    def replace(self, columns: Sequence[TableColumn]) -> None:
        """Replace all columns. One that keeps its name and type keeps its id, which partitioning uses."""
        old = {column.name: (column.type, self.fields[column.name]) for column in self.columns}
        self.fields = {}
        for column in columns:
            type_, kept = old.get(column.name, (None, None))
            if kept and type_ == column.type:
                self.fields[column.name] = kept
                self._edit(column, doc=column.comment, required=False)
            else:
                self._add(column)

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
                    self._edit(column, doc=column.comment)
                case WidenColumn(column, old):
                    self._widen(column, old)
        self._check_paths()

    def _add(self, column: TableColumn) -> None:
        if column.name in self.fields:
            raise AlterationRefused(column.name, f"the table has a column {column.name} already")
        self._put(column, required=False)

    def _put(self, column: TableColumn, required: bool) -> None:
        field_id = self._new_id()
        type_ = _iceberg_type(type_of(column), self._new_id)
        self.fields[column.name] = ice.NestedField(field_id, column.name, type_, required, column.comment)
        if column.type == Json():
            self.json_ids.add(field_id)

    def _edit(self, column: TableColumn, **changes: object) -> None:
        self.fields[column.name] = self._existing(column).model_copy(update=changes)

    def _widen(self, column: TableColumn, old: Type) -> None:
        before, new = self._existing(column), type_of(column)
        if promotes_in_place(stored_type(old), stored_type(new)):
            item_id = getattr(before.field_type, "element_id", 0)
            self._edit(column, field_type=_iceberg_type(new, itertools.repeat(item_id).__next__))
        else:  # A new id keeps any reader from taking the old files' values for the new type.
            self._put(column, before.required)
            self.retyped.add(column.name)
        self._edit(column, doc=column.comment or before.doc)

    def _existing(self, column: TableColumn) -> ice.NestedField:
        if column.name not in self.fields:
            raise AlterationRefused(column.name, f"the table has no column {column.name}")
        return self.fields[column.name]

    def _new_id(self) -> int:
        self.last_id += 1
        return self.last_id

    def _check_paths(self) -> None:
        """Refuse a column named `NAME.element` beside a list `NAME`: Iceberg could not load the schema."""
        lists = (name for name, each in self.fields.items() if isinstance(each.field_type, ice.ListType))
        paths = Counter([*self.fields, *(f"{name}.element" for name in lists)])
        for path, count in paths.items():
            if count > 1:
                pair = (path, path.removesuffix(".element"))
                newer = max(pair, key=lambda name: self.fields[name].field_id)
                raise AlterationRefused(newer, f"to Iceberg, {path} already means the items of {pair[1]}")


def as_stored(alteration: Alteration) -> Alteration:
    """Return the alteration with its JSON columns as strings, which is how other engines see them."""

    def stored(column: TableColumn) -> TableColumn:
        return structs.replace(column, type=String()) if column.type == Json() else column

    if isinstance(alteration, CreateTable):
        return CreateTable(tuple(map(stored, alteration.columns)))
    return structs.replace(alteration, column=stored(alteration.column))


def _iceberg_type(type_: Type, new_id: Callable[[], int]) -> ice.IcebergType:
    match stored_type(column_type(type_)):
        case List(item):
            return ice.ListType(new_id(), _iceberg_type(item.type, new_id), element_required=False)
        case Decimal(precision, scale):
            return ice.DecimalType(precision, scale)
        case scalar:
            return PRIMITIVES.get(scalar, ice.StringType())
