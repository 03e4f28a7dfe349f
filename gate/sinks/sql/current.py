"""Keeps a current table inside the transaction of a commit, in a database that has transactions."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import pyarrow as pa

from gate.current.layout import ForeignTable, TablePlan, plan_table
from gate.current.stored import DELETE_COLUMNS, Tables
from gate.current.update import update
from gate.decide.alterations import LiveColumns
from gate.model.table import TableColumn, TableName
from gate.sinks.base import AlterationRefused, Commit

# A refill reads the landing table in parts of this many rows.
REFILL_ROWS = 100_000


class SqlTables(Tables, Protocol):
    def columns(self, table: TableName) -> LiveColumns: ...

    def alter(self, table: TableName, plan: TablePlan, *, empty: bool) -> None:
        """Create or alter a table. If it must be `empty`, delete its rows first."""

    def landing_rows(self, columns: Sequence[TableColumn]) -> Iterator[pa.Table]: ...


def plan_tables(tables: SqlTables, commit: Commit) -> dict[TableName, TablePlan]:
    """Plan the DDL of the commit's current table and of its table of deletes, if it has them."""
    if (current := commit.current) is None:
        return {}
    wanted = {current.definition.name: current.columns, current.definition.deletes: DELETE_COLUMNS}
    try:
        return {
            name: plan_table(name, tables.columns(name), columns, commit.alterations)
            for name, columns in wanted.items()
        }
    except ForeignTable as error:
        raise AlterationRefused(None, str(error)) from None


def keep_current(tables: SqlTables, commit: Commit, plans: dict[TableName, TablePlan]) -> None:
    """Apply the commit's rows, which the landing table has by now, or else refill from all of its rows."""
    if (current := commit.current) is None:
        return
    refill = commit.refill or not all(each.is_whole for each in plans.values())
    for name, plan in plans.items():
        tables.alter(name, plan, empty=refill)
    if refill:
        for rows in tables.landing_rows(current.landing_columns):
            update(tables, current, rows)
    elif commit.rows is not None:
        update(tables, current, commit.rows)
