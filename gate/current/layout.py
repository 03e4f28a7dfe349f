"""Plans the DDL that gives a current table and its table of deletes the columns that they need."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from gate.decide.alterations import LiveColumns, alterations
from gate.model.current import ROW_KEY
from gate.model.table import AddColumn, Alteration, CommentColumn, TableColumn, TableName, WidenColumn


class ForeignTable(Exception):
    """A table that the gate did not make has the name that a current table needs."""

    def __init__(self, name: TableName) -> None:
        super().__init__(f"{name} exists, and the gate did not make it. Rename it, or set `names.current`")


class TablePlan(NamedTuple):
    """The columns to drop from a table, and then its other DDL. Unless it `is_whole`, it must be refilled."""

    dropped: list[str]
    alterations: list[Alteration]
    is_whole: bool

    @property
    def locks_out_readers(self) -> bool:
        return bool(self.dropped) or any(
            isinstance(each, AddColumn | WidenColumn) for each in self.alterations
        )


def plan_table(
    name: TableName,
    live: LiveColumns,
    wanted: Sequence[TableColumn],
    of_landing: Sequence[Alteration],
    removed: Container[str] = (),
) -> TablePlan:
    """Plan a table's DDL. Its rows stay right only if the landing table has just had the same, `of_landing`.

    A column that is not wanted stays, as someone may have added it, unless a rebuild has `removed` it.
    """
    if live is None:
        return TablePlan([], alterations(None, wanted), is_whole=False)
    if all(each.name != ROW_KEY.name for each in live):
        raise ForeignTable(name)
    widened = {each.column.name for each in of_landing if isinstance(each, WidenColumn)}
    added = {each.column.name for each in of_landing if isinstance(each, AddColumn)}
    types = {each.name: each.type for each in wanted}
    retyped = {each.name for each in live if each.type != types.get(each.name, each.type)} - widened
    kept = [
        each for each in live if each.name not in retyped and (each.name in types or each.name not in removed)
    ]
    ddl = alterations(kept, wanted)
    is_whole = all(isinstance(each, WidenColumn | CommentColumn) or _adds(each, added) for each in ddl)
    return TablePlan([each.name for each in live if each not in kept], ddl, is_whole)


def _adds(alteration: Alteration, names: set[str]) -> bool:
    return isinstance(alteration, AddColumn) and alteration.column.name in names
