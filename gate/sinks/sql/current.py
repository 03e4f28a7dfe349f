"""Keeps a current table inside the transaction of a commit, in a database that has transactions."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

import pyarrow as pa

from gate.current.layout import ForeignTable, TablePlan, plan_table
from gate.current.stored import DELETE_COLUMNS, Tables
from gate.current.update import update
from gate.decide.alterations import LiveColumns
from gate.model.table import Alteration, CreateTable, TableColumn, TableName
from gate.sinks.base import AlterationRefused, Commit
from gate.sinks.sql.quoting import qualified, quote

_PART_BYTES, _MOST_ROWS = 32 << 20, 125_000


class SqlTables(Tables, Protocol):
    dialect: str

    def columns(self, table: TableName) -> LiveColumns: ...

    def execute(self, statement: str) -> None: ...

    def alter(self, table: TableName, alteration: Alteration) -> None: ...

    def landing_rows(self, columns: Sequence[TableColumn]) -> Iterator[pa.Table]: ...


def plan_tables(tables: SqlTables, commit: Commit) -> dict[TableName, TablePlan]:
    """Plan the DDL of the commit's current table and of its table of deletes, if it has them."""
    if (current := commit.current) is None:
        return {}
    wanted = {current.definition.name: current.columns, current.definition.deletes: DELETE_COLUMNS}
    removed = {each.name for each in commit.expected.columns or ()} if commit.replacement else ()
    try:
        return {
            name: plan_table(name, tables.columns(name), columns, commit.alterations, removed)
            for name, columns in wanted.items()
        }
    except ForeignTable as error:
        raise AlterationRefused(None, str(error)) from None


def keep_current(
    tables: SqlTables,
    commit: Commit,
    plans: dict[TableName, TablePlan],
    refusing: Callable[[str | None], AbstractContextManager[None]],
) -> None:
    """Apply the commit's rows, which the landing table has by now, or else refill from all of its rows.

    `refusing` turns the database's errors into `AlterationRefused`, for a column or for the whole table.
    """
    if (current := commit.current) is None:
        return
    refill = commit.refill or not all(each.is_whole for each in plans.values())
    for name, plan in plans.items():
        with refusing(None):
            for column in plan.dropped:
                table = qualified(tables.dialect, name)
                tables.execute(f"ALTER TABLE {table} DROP COLUMN {quote(tables.dialect, column)}")
        for each in plan.alterations:
            with refusing(None if isinstance(each, CreateTable) else each.column.name):
                tables.alter(name, each)
    with refusing(None):
        if not refill:
            update(tables, current, commit.rows or pa.table({}))
            return
        for name in plans:  # Unlike TRUNCATE, this lets readers go on.
            tables.execute(f"DELETE FROM {qualified(tables.dialect, name)}")
        for rows in tables.landing_rows(current.landing_columns):
            update(tables, current, rows)


def next_part(last: pa.Table | None) -> int:
    """Return how many rows of the landing table a refill reads next, judging their size by the last ones."""
    return min(len(last) * _PART_BYTES // (last.nbytes + 1) + 1, 8 * len(last), _MOST_ROWS) if last else 200
