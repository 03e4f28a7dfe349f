"""Published views as SQL."""

import json
from collections.abc import Sequence
from fractions import Fraction

import msgspec

from gate.model.columns import column_type
from gate.model.current import OP
from gate.model.envelope import ROW_OPS
from gate.model.null_as import check_literal
from gate.model.table import TableColumn, TableName, View, ViewColumn
from gate.sinks.base import AlterationRefused
from gate.sinks.sql.casts import Casts, SqlCast
from gate.sinks.sql.quoting import literal, qualified, quote
from registry.errors import InputError
from registry.model.types import Binary, List, Type, describe
from registry.wording import with_article


def create_view(casts: Casts, table: TableName, view: View) -> str:
    return f"CREATE OR REPLACE VIEW {qualified(casts.dialect, view.name)} AS {view_query(casts, table, view)}"


def view_query(casts: Casts, table: TableName, view: View) -> str:
    dialect = casts.dialect
    columns = (f"{_expression(casts, c)} AS {quote(dialect, published_name(c))}" for c in view.columns)
    condition = casts.not_tombstone.format(quote(dialect, "_tombstone"))
    if view.only_rows:
        condition += (
            f" AND {quote(dialect, OP.name)} IN ({', '.join(literal(dialect, op) for op in ROW_OPS)})"
        )
    return f"SELECT {', '.join(columns)} FROM {qualified(dialect, view.source or table)} WHERE {condition}"


def published_name(column: ViewColumn) -> str:
    return column.published_as or column.name


def over_live_columns(view: View, columns: Sequence[TableColumn]) -> View:
    """Return the view with its stored types taken from the live table. Refuse it if a column is missing."""
    live = {column.name: column.type for column in columns}
    if not view.columns:
        raise AlterationRefused(None, f"the view {view.name} would have no columns")
    for name in ("_tombstone", *(column.name for column in view.columns)):
        if name not in live:
            raise AlterationRefused(name, f"the view {view.name} needs the column {name}, which is missing")
    current = (msgspec.structs.replace(c, stored=live[c.name] or c.stored) for c in view.columns)
    return msgspec.structs.replace(view, columns=tuple(current))


def _expression(casts: Casts, column: ViewColumn) -> str:
    factor = Fraction(1) if column.factor is None else column.factor
    cast = SqlCast(column.name, column.stored, column.type, column.rounds, factor)
    value = casts.convert(quote(casts.dialect, column.name), cast)
    if column.null_as is not None:
        try:
            value = f"coalesce({value}, {_constant(casts, column.null_as, column.type)})"
        except ValueError:
            raise InputError(
                f"null_as for {column.name} is {column.null_as!r}, "
                f"which is not {with_article(describe(column.type))}. Give a value of the column's type."
            ) from None
    return casts.plain(value, column.type)


def _constant(casts: Casts, text: str, type_: Type) -> str:
    """Return `text` as a SQL constant. Raise ValueError if the database would refuse or round it."""
    match type_:
        case List(item):
            items = json.loads(text, parse_int=str, parse_float=str)
            if not isinstance(items, list):
                raise ValueError(text)
            texts = (each if isinstance(each, str) else json.dumps(each) for each in items)
            listed = ", ".join(_constant(casts, each, item.type) for each in texts)
            return casts.plain(casts.array(listed), type_)
        case Binary():
            return casts.constant(text, type_)
        case _:
            check_literal(text, column_type(type_))
            return casts.constant(text, type_)
