"""A loader's table as the loader describes it, and the DDL that takes it from there to a shape (pure)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from gate.decide.alterations import LiveColumns, alterations
from gate.decide.state import StreamState
from gate.model.loader_names import own_spellings
from gate.model.shape import Shape
from gate.model.table import TableColumn, TableName, WidenColumn
from gate.model.widening import as_decimal
from gate.sinks.sql import loader_ddl
from gate.sinks.sql.ddl import ddl
from gate.sinks.sql.loader_resume import Resumed, owner_of, resume
from gate.sinks.sql.loader_types import is_bare_numeric, omits_details, reported_type
from gate.sinks.sql.quoting import qualified
from gate.sinks.sql.types import type_of
from registry.errors import InputError
from registry.model.types import Decimal, Integer, String, Type


@dataclass(frozen=True)
class LoaderTable:
    """A table with the `reported` columns, which is to go from the state `before` to `shape`."""

    dialect: str
    name: TableName
    reported: Mapping[str, str]
    before: StreamState
    shape: Shape

    @cached_property
    def names(self) -> dict[str, str]:
        """The loader's spelling of each of the gate's column names."""
        own = {each.name for each in self.shape.table_columns}
        present = {each if each.lower() in own else owner_of(each) or each for each in self.reported}
        # Snowflake finds a name without quotes only if it is in upper case.
        upper_case = self.dialect == "snowflake" and "".join(present - {loader_ddl.SPARE}).isupper()
        return own_spellings(self.shape, present, upper_case)

    @cached_property
    def live(self) -> LiveColumns:
        """The columns under the gate's names, as they are once unfinished widenings are finished."""
        present = self._resumed.columns
        found = []
        for wanted in self.shape.table_columns:
            if (name := self.names[wanted.name]) in present:
                # A loader reports only types, so assume that it has written the comments that it was given.
                known = self._known.get(wanted.name, wanted)
                type_ = self._type(name, present[name], type_of(known), type_of(wanted))
                found.append(TableColumn(wanted.name, type_, known.comment))
        return tuple(found) if self.reported else None

    def ddl(self, wanted: Sequence[TableColumn]) -> list[str]:
        live = None if self.live is None else self._respelled(self.live)
        wanted = self._respelled(wanted)
        return [
            *self._resumed.ddl,
            *self._digits(wanted),
            *loaders_ddl(self.dialect, self.name, live, wanted),
        ]

    @cached_property
    def _known(self) -> dict[str, TableColumn]:
        return {each.name: each for each in self.before.shape.table_columns}

    @cached_property
    def _resumed(self) -> Resumed:
        known = {self.names[name]: type_of(each) for name, each in self._known.items()}
        return resume(self.dialect, qualified(self.dialect, self.name), self.reported, known)

    @cached_property
    def _is_as_first_made(self) -> bool:
        """Whether the stream has had only one schema, so that no widening can have been missed."""
        return len(self.before.accepted) == 1 and self.before.shape == self.shape

    def _respelled(self, columns: Sequence[TableColumn]) -> list[TableColumn]:
        return [replace(each, name=self.names[each.name]) for each in columns]

    def _type(self, name: str, text: str, known: Type, wanted: Type) -> Type | None:
        if is_bare_numeric(self.dialect, text) and isinstance(wanted, Integer | Decimal | String):
            # `_digits` makes room in it. PostgreSQL casts a numeric to text whatever its digits are.
            return Decimal(38, 9) if isinstance(wanted, String) else wanted
        if not omits_details(self.dialect, text, known):
            return reported_type(self.dialect, text, wanted)
        if self._is_as_first_made:
            return wanted
        raise InputError(
            f"columns: `{text}` is not the whole type of `{name}`, so the gate cannot tell whether it needs "
            "widening. Read the columns with gate.read_columns, or as the page for loaders shows."
        )

    def _digits(self, wanted: Sequence[TableColumn]) -> Iterator[str]:
        """Make room in each bare `numeric`, which may have any digits or no limit."""
        for each in () if self._is_as_first_made else wanted:
            is_bare = is_bare_numeric(self.dialect, self.reported.get(each.name, ""))
            if is_bare and isinstance(each.type, Integer | Decimal):
                yield loader_ddl.ensure_digits(self.name, each.name, as_decimal(each.type))


def loaders_ddl(
    dialect: str, table: TableName, live: LiveColumns, wanted: Sequence[TableColumn]
) -> list[str]:
    """Return the DDL for a loader to run. A spare column names its owner, since the loader may crash."""
    statements = []
    for each in alterations(live, wanted):
        if not (isinstance(each, WidenColumn) and dialect in loader_ddl.DIALECTS):
            statements += ddl(dialect, table, [each])
        elif (spare := loader_ddl.spare_for(each.column.name)).lower() in (c.name.lower() for c in wanted):
            raise InputError(f"Widening `{each.column.name}` needs the name `{spare}`. Rename that field.")
        else:
            statements += loader_ddl.widen(dialect, qualified(dialect, table), each, spare)
    return statements
