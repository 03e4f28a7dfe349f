"""Compares the shape with the live table, to find the DDL that it needs and the columns that block it."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gate.model.columns import has_nanoseconds
from gate.model.rules import Rules
from gate.model.shape import Column, Shape
from gate.model.table import (
    AddColumn,
    Alteration,
    CommentColumn,
    CreateTable,
    Layout,
    TableColumn,
    WidenColumn,
    read_comment,
)
from gate.model.widening import holds, is_exact, join
from registry.model.types import Type, Value, describe
from registry.model.units import same_meaning, same_unit

LiveColumns = Sequence[TableColumn] | None


class BlockedAlteration(Value, frozen=True):
    """DDL that cannot be applied: `column` cannot become `type`, or with no column, nothing can land.

    If `lossy`, the cause is a stored value that the new type would alter.
    """

    reason: str
    column: str | None = None
    type: Type | None = None
    lossy: bool = False


class AlterationBlocked(Exception):
    """A widening would alter a value earlier in the same batch, so the batch must be routed again."""

    def __init__(self, blocked_alteration: BlockedAlteration) -> None:
        super().__init__(blocked_alteration.reason)
        self.blocked_alteration = blocked_alteration


def adopt(shape: Shape, live: LiveColumns) -> Shape:
    """Return the shape with the wider type of each column that someone has widened in the live table."""
    types = {column.name: column.type for column in live or ()}

    def followed(column: Column) -> Column:
        found = types.get(column.name)
        wider = (
            found and found != column.type and not has_nanoseconds(column.type) and holds(found, column.type)
        )
        return replace(column, type=found) if wider else column

    columns = tuple(map(followed, shape.columns))
    return shape if columns == shape.columns else replace(shape, columns=columns)


def incompatible_column(known: Shape, wanted: Shape, live: LiveColumns) -> BlockedAlteration | None:
    """Return why the first live column that cannot take the `wanted` shape cannot, or None.

    A narrower column is compatible only if it is in the `known` shape, since the gate widens only its own.
    """
    own = {column.name for column in known.table_columns if known.columns}
    wanted_by_name = {column.name: column for column in wanted.table_columns}
    for column in live or ():
        reason = _why_incompatible(column, wanted_by_name.get(column.name), column.name in own)
        if reason:
            return BlockedAlteration(f"the table's column `{column.name}` {reason}", column.name)
    return None


def _why_incompatible(live: TableColumn, wanted: TableColumn | None, may_widen: bool) -> str | None:
    if not live.nullable and (wanted or not live.has_default):
        return "is NOT NULL"
    if wanted is None or wanted.type is None:
        return None
    if live.type is None:
        return f"has a type that the gate cannot write, and {describe(wanted.type)} is needed"
    if live.type != wanted.type and not (may_widen and join(live.type, wanted.type) == wanted.type):
        return f"is {describe(live.type)}, and {describe(wanted.type)} is needed"
    if live.comment == wanted.comment:
        return None
    (unit, meaning), (wanted_unit, wanted_meaning) = read_comment(live.comment), read_comment(wanted.comment)
    if unit and wanted_unit and not same_unit(unit, wanted_unit):
        return f"is in {unit}, not {wanted_unit}"
    if meaning and wanted_meaning and not same_meaning(meaning, wanted_meaning):
        return f"means {meaning!r}, not {wanted_meaning!r}"
    return None


def layout_of(rules: Rules) -> Layout:
    return Layout(rules.partition_by, rules.partition_column)


def alterations(live: LiveColumns, wanted: Sequence[TableColumn]) -> list[Alteration]:
    if live is None:
        return [CreateTable(tuple(wanted))]
    by_name = {column.name: column for column in live}
    return [each for column in wanted for each in _alter(by_name.get(column.name), column)]


def _alter(live: TableColumn | None, wanted: TableColumn) -> Iterator[Alteration]:
    if live is None:
        yield AddColumn(wanted)
        return
    if live == wanted:
        return
    # Keep a free-text comment that a person wrote.
    if wanted.comment is None or (live.comment and read_comment(live.comment) == (None, None)):
        wanted = replace(wanted, comment=live.comment)
    if live.type and wanted.type and live.type != wanted.type and join(live.type, wanted.type) == wanted.type:
        yield WidenColumn(wanted, live.type, lossy=not is_exact(live.type, wanted.type))
    if live.comment != wanted.comment:
        yield CommentColumn(wanted)
