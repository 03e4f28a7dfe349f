"""The interface of a sink: what the commit protocol asks of a warehouse."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

import pyarrow as pa

from gate.model.current import CurrentTable
from gate.model.fault import Fault
from gate.model.table import Alteration, CommitConflict, Head, Layout, TableColumn, TableName, View
from registry.errors import InputError


@dataclass(frozen=True)
class TableState:
    """A table's head (the zero head before any commit) and its columns (None if it does not exist)."""

    head: Head
    columns: tuple[TableColumn, ...] | None


@dataclass(frozen=True)
class Commit:
    """One transaction's work: replace, alter, delete, append, update `current`, publish, move the head.

    `rows` holds some of the table's columns, by name; the others are null. `replacement` is a table
    whose columns and rows take the place of this table's, and which is gone afterwards. `views` are
    all the gate's views of the table: they are written when `publish` is set or a column is altered.

    If the stream has a `current` table, the commit applies its rows to that, or with `refill`, all rows.
    A sink may leave this to `refresh_current`. The rows at the places in `deleted` are deleted.
    `encoded` is what `Sink.encode` has made of `rows`, if anything.

    A table's first commit should create it. One that leaves no table still moves the head on DuckDB and
    PostgreSQL; Iceberg keeps the head in the table, and raises `AlterationRefused`.
    """

    table: TableName
    expected: TableState
    head: Head
    alterations: Sequence[Alteration] = ()
    rows: pa.Table | None = None
    views: Sequence[View] = ()
    publish: bool = False
    retired_views: Sequence[TableName] = ()
    replacement: TableName | None = None
    layout: Layout = field(default_factory=Layout)
    current: CurrentTable | None = None
    refill: bool = False
    deleted: pa.Table | None = None
    encoded: object = None

    @property
    def writes_views(self) -> bool:
        return self.publish or bool(self.alterations) or self.replacement is not None


def conflict(table: TableName, problem: str = "has changed since it was read") -> CommitConflict:
    return CommitConflict(f"{table} {problem}")


class AlterationRefused(Exception):
    """The sink could not apply an alteration. Nothing was written.

    `column` is None if the table as a whole is the problem. `reason` names the blocker. `lossy` means
    that a stored value would not survive.
    """

    def __init__(self, column: str | None, reason: str, *, lossy: bool = False) -> None:
        super().__init__(reason)
        self.column = column
        self.reason = reason
        self.lossy = lossy


class RowsRefused(Exception):
    """The rows at these indexes cannot be stored exactly; all the others can. Nothing was written."""

    def __init__(self, reasons: dict[int, str]) -> None:
        super().__init__(f"{len(reasons)} rows were refused")
        self.reasons = reasons


class Sink(Protocol):
    """A warehouse that the gate writes to. Threads may share it.

    Any method may block for a bounded time and raise `UnavailableError`.
    """

    def read(self, table: TableName) -> TableState:
        """Return the table's head and live columns, as of one moment."""

    def encode(self, table: TableName, live: TableState, rows: pa.Table) -> object:
        """Do what can be done for the rows' commit before the stream is locked, in memory. No I/O."""
        return None

    def commit(self, commit: Commit) -> TableState:
        """Do all of the commit or none of it, and only if the table is still as expected.

        Raises `Conflict`, `AlterationRefused` or `RowsRefused`. After `UnavailableError` the outcome
        is unknown until the head is read again.
        """

    def statements(self, table: TableName, alterations: Sequence[Alteration]) -> list[str]:
        """Return the alterations as DDL, for people to read. No I/O."""

    def layout_statements(
        self, table: TableName, alterations: Sequence[Alteration], wanted: Layout
    ) -> list[str]:
        """Return what a layout changes after the alterations, as DDL. A wrong one raises `InputError`."""
        if wanted != Layout():
            raise InputError("`partition_by` and `partition_column` are for Iceberg only. Remove them.")
        return []

    def stored_columns(
        self, table: TableName, columns: Sequence[TableColumn], wanted: Layout
    ) -> Sequence[TableColumn]:
        """Return columns with the names and types that other engines see, or will once they are made."""
        return columns

    def stored_views(self, table: TableName) -> list[View]:
        """Return the published views over the columns that other engines see."""
        raise InputError("This warehouse has the published views itself. Only Iceberg needs their DDL.")

    def view_statements(self, table: TableName, views: Sequence[View]) -> list[str]:
        """Return the views as SQL, for people to read. No I/O."""

    def drop(self, table: TableName) -> None:
        """Remove a rebuild's shadow table and its head. The table need not exist."""

    def drop_shadows(self, table: TableName, prefix: str) -> None:
        """Remove the shadow tables beside a table, whose names start with `prefix`."""
        for each in self.tables(table.schema):
            if each.name.startswith(prefix):
                self.drop(each)

    def rename(self, table: TableName, new: TableName) -> None:
        """Give a table and its head another name, which must be free. The table need not exist."""

    def purge(self, table: TableName, current: Sequence[TableName]) -> list[str]:
        """Remove what a table and its `current` tables keep of deleted rows. Describe any that must stay."""
        return []

    def tables(self, schema: str) -> list[TableName]:
        """List the tables in a schema."""

    def query(self, sql: str) -> AbstractContextManager[pa.RecordBatchReader]:
        """Run a statement that only reads. A wrong one raises `InputError`."""

    def maintain(self, table: TableName) -> None:
        """Do housekeeping that changes no row and no head. A database that does its own needs none."""

    def refresh_current(self, table: TableName) -> None:
        """Bring a landing table's current table up to date, if this sink does not do so in each commit."""

    def diagnose(self, table: TableName, views: Sequence[TableName]) -> list[Fault]:
        """Return what would keep the gate, or other engines, from using a table. This changes nothing."""
        return []

    def close(self) -> None: ...
