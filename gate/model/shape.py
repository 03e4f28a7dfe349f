"""The shape: a table's columns with their units and meanings. It only grows, and no unit ever changes."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import msgspec
from msgspec.structs import replace

from gate.model.columns import STORED_SECOND_DIGITS, has_nanoseconds, item_type
from gate.model.current import CHANGE_COLUMNS
from gate.model.names import column_name
from gate.model.semantics import Semantics, conflicts, merged, without_repeats
from gate.model.table import TableColumn, write_comment
from gate.model.widening import join
from registry.drift.changes import Change
from registry.drift.kinds import Kind
from registry.drift.type_changes import type_changes
from registry.model import paths
from registry.model.paths import Inside
from registry.model.types import (
    INT32,
    INT64,
    Boolean,
    Decimal,
    Float,
    Integer,
    String,
    Time,
    Timestamp,
    Type,
    Value,
    describe,
)

GATE_COLUMNS = (
    TableColumn("_partition", INT32),
    TableColumn("_offset", INT64),
    TableColumn("_timestamp", Timestamp(STORED_SECOND_DIGITS, zoned=True)),
    TableColumn("_key", String()),
    TableColumn("_schema_id", INT32),
    TableColumn("_tombstone", Boolean()),
)


class Column(Value, frozen=True):
    """The column for one path.

    Not every sink stores nanoseconds, so those past the microsecond go in a second column, named `nanos`.
    The column named `text` takes the values that this one cannot hold, if a person has asked for it.
    """

    path: str
    name: str
    type: Type
    nanos: str | None = None
    text: str | None = None

    @property
    def stored_type(self) -> Type:
        return stored_type(self.type)


class Shape(Value, frozen=True, dict=True):
    """A stream's columns, and the unit, meaning and time zone of each path, inside JSON columns too.

    `change_columns` names the gate's columns that the table has for change capture.
    """

    columns: tuple[Column, ...] = ()
    semantics: dict[str, Semantics] = msgspec.field(default_factory=dict)
    change_columns: tuple[str, ...] = ()

    @cached_property
    def by_path(self) -> dict[str, Column]:
        return {column.path: column for column in self.columns}

    @cached_property
    def records(self) -> frozenset[str]:
        """The paths that have columns below them."""
        return frozenset(ancestor for path in self.by_path for ancestor in paths.ancestors(path))

    @cached_property
    def table_columns(self) -> tuple[TableColumn, ...]:
        return (*(each for column in self.columns for each in self.physical(column)), *self.gate_columns)

    @property
    def gate_columns(self) -> tuple[TableColumn, ...]:
        return (*GATE_COLUMNS, *(CHANGE_COLUMNS[name] for name in self.change_columns))

    @property
    def taken_names(self) -> set[str]:
        """The names that no new column may have."""
        return {column.name for column in self.table_columns}.union(self.change_columns and CHANGE_COLUMNS)

    def semantics_of(self, path: str) -> Semantics:
        """Return the unit, meaning and time zone of the values at a path.

        A list or a map shares them with its items, and a column of numbers has the unit of its record.
        """
        return self._of_columns[path] if path in self.by_path else self._semantics_of(path)

    @cached_property
    def _of_columns(self) -> dict[str, Semantics]:
        return {path: self._semantics_of(path) for path in self.by_path}

    def _semantics_of(self, path: str) -> Semantics:
        found = self.semantics.get(path, Semantics())
        outer = path
        while outer[-2:] in ("[]", "{}"):
            found = merged(found, self.semantics.get(outer := outer[:-2], Semantics()))
        if items := self.semantics.get(paths.child(path, Inside.ITEMS)):
            found = merged(found, items)
        column = self.by_path.get(outer)
        if not found.unit and column and isinstance(item_type(column.type), Integer | Float | Decimal):
            records = (self.semantics.get(each) for each in (*paths.ancestors(outer)[::-1], paths.ROOT))
            found = replace(found, unit=next((each.unit for each in records if each and each.unit), None))
        return found

    def physical(self, column: Column) -> Iterator[TableColumn]:
        stated = self.semantics_of(column.path)
        yield TableColumn(column.name, column.stored_type, write_comment(stated.unit, stated.meaning))
        if column.nanos:
            yield TableColumn(
                column.nanos, INT32, write_comment("ns", f"Nanoseconds to add to {column.name}")
            )
        if column.text:
            meaning = f"The values that {column.name} cannot hold, as text"
            yield TableColumn(column.text, String(), write_comment(stated.unit, meaning))


@dataclass(frozen=True)
class Growth:
    """A shape with the columns that some data needs. It may be used only if there are no `conflicts`."""

    shape: Shape
    added: tuple[Column, ...]
    widened: tuple[tuple[Column, Column], ...]
    conflicts: tuple[Change, ...]


def stored_type(type_: Type) -> Type:
    return replace(type_, digits=STORED_SECOND_DIGITS) if isinstance(type_, Time | Timestamp) else type_


def grow(
    shape: Shape,
    needs: Iterable[tuple[str, Type]],
    semantics: Mapping[str, Semantics],
    former_names: Mapping[str, str],
) -> Growth:
    """Add or widen columns so that each path can hold its type. A path in `former_names` gets that name."""
    columns = dict(shape.by_path)
    taken = shape.taken_names | set(former_names.values())
    added, widened = [], []
    found = [
        each for path, new in semantics.items() for each in conflicts(path, shape.semantics_of(path), new)
    ]
    for path, type_ in needs:
        old = columns.get(path)
        if old is None:
            name = former_names.get(path) or column_name(path, taken)
            taken.add(name)
            columns[path] = _with_companion(Column(path, name, type_), taken)
            added.append(columns[path])
        elif (joined := join(old.type, type_)) is None:
            found.append(type_conflict(path, old.type, type_))
        elif joined != old.type:
            columns[path] = _with_companion(replace(old, type=joined), taken)
            widened.append((old, columns[path]))
    stated = {path: merged(shape.semantics.get(path, Semantics()), new) for path, new in semantics.items()}
    grown = replace(shape, columns=tuple(columns.values()), semantics=shape.semantics | stated)
    distinct = without_repeats({(change.path, change.kind): change for change in found})
    return Growth(shape if grown == shape else grown, tuple(added), tuple(widened), tuple(distinct))


def with_text_columns(shape: Shape, text_paths: Collection[str]) -> Shape:
    """Give each column at or below one of `text_paths` a companion for the values that it cannot hold."""
    if not text_paths:
        return shape
    taken = shape.taken_names

    def with_text(column: Column) -> Column:
        if column.text or not any(paths.within(column.path, each) for each in text_paths):
            return column
        taken.add(name := column_name(paths.child(paths.child(paths.ROOT, column.name), "text"), taken))
        return replace(column, text=name)

    columns = tuple(map(with_text, shape.columns))
    return shape if columns == shape.columns else replace(shape, columns=columns)


def type_conflict(path: str, old: Type, new: Type) -> Change:
    return Change(path, next(iter(type_changes(old, new)), Kind.TYPE_CHANGED), describe(old), describe(new))


def _with_companion(column: Column, taken: set[str]) -> Column:
    if column.nanos or not has_nanoseconds(column.type):
        return column
    name = column_name(paths.child(column.path, "nanos"), taken)
    taken.add(name)
    return replace(column, nanos=name)
