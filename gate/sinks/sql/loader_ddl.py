"""Comments and widenings in Spark, Snowflake and BigQuery, the dialects of loaders' tables."""

from gate.model.table import TableColumn, WidenColumn
from gate.sinks.sql.quoting import literal, quote
from gate.sinks.sql.types import type_of, write_type
from registry.model.types import Decimal, Float, Integer, List, String, Type

_SPARE = "_driftgate_widened"


def promotes_in_place(old: Type, new: Type) -> bool:
    """Tell whether Iceberg and Delta tables can make this widening without a rewrite."""
    match old, new:
        case List(), List():
            return promotes_in_place(old.item.type, new.item.type)
        case (Integer(before), Integer(after)) | (Float(before), Float(after)):
            return after >= before
        case Decimal(), Decimal():
            return new.scale == old.scale and new.precision >= old.precision
        case _:
            return old == new


def inline_comment(dialect: str, text: str | None) -> str:
    """Return the clause that adds a comment to a column's definition."""
    if text is None:
        return ""
    quoted = literal(dialect, text)
    return f" OPTIONS (description = {quoted})" if dialect == "bigquery" else f" COMMENT {quoted}"


def comment(dialect: str, table: str, column: TableColumn) -> str:
    alter = f"ALTER TABLE {table} ALTER COLUMN {quote(dialect, column.name)}"
    if dialect == "bigquery":
        return f"{alter} SET OPTIONS (description = {literal(dialect, column.comment)})"
    return f"{alter} COMMENT {literal(dialect, column.comment or '')}"


def widen(dialect: str, table: str, widening: WidenColumn) -> list[str]:
    column, old, new = widening.column, widening.old, type_of(widening.column)
    name, type_name = quote(dialect, column.name), write_type(dialect, new)
    comments = [] if column.comment is None else [comment(dialect, table, column)]
    if write_type(dialect, old) == type_name:
        return comments
    if promotes_in_place(old, new) and (dialect == "spark" or not isinstance(new, List)):
        if isinstance(new, List):
            name, type_name = f"{name}.element", write_type(dialect, new.item.type)
        verb = "TYPE" if dialect == "spark" else "SET DATA TYPE"
        alter = f"ALTER TABLE {table} ALTER COLUMN {name} {verb} {type_name}"
        return [alter, *comments]
    spare = quote(dialect, _SPARE)
    return [
        *([_guard(dialect, table, name, old, new)] if widening.lossy else []),
        f"ALTER TABLE {table} ADD COLUMN {spare} {type_name}{inline_comment(dialect, column.comment)}",
        f"UPDATE {table} SET {spare} = {_convert(dialect, name, old, new)} WHERE TRUE",
        f"ALTER TABLE {table} DROP COLUMN {name}",
        f"ALTER TABLE {table} RENAME COLUMN {spare} TO {name}",
    ]


def _convert(dialect: str, value: str, old: Type, new: Type) -> str:
    cast = f"CAST({value} AS {write_type(dialect, new)})"
    if isinstance(old, List) and isinstance(new, List):
        item = _convert(dialect, "item", old.item.type, new.item.type)
        if dialect == "bigquery":
            return f"ARRAY(SELECT {item} FROM UNNEST({value}) AS item WITH OFFSET AS n ORDER BY n)"
        return f"CAST(TRANSFORM({value}, item -> {item}) AS {write_type(dialect, new)})"
    if isinstance(old, Float | Decimal) and isinstance(new, String):
        group = "$1" if dialect == "spark" else "\\1"
        return f"REGEXP_REPLACE({cast}, '[.]0*$|([.][0-9]*[1-9])0+$', {literal(dialect, group)})"
    return cast


def _guard(dialect: str, table: str, name: str, old: Type, new: Type) -> str:
    """Return a statement that fails unless every stored value survives a round trip to the new type."""
    back = _convert(dialect, _convert(dialect, name, old, new), new, old)
    if dialect == "bigquery":  # It cannot compare arrays.
        back, name = f"TO_JSON_STRING({back})", f"TO_JSON_STRING({name})"
    lost = f"(SELECT COUNT(*) FROM {table} WHERE {back} IS DISTINCT FROM {name})"
    message = "a stored value would not survive"
    if dialect == "bigquery":
        return f"ASSERT {lost} = 0 AS '{message}'"
    if dialect == "spark":
        return f"SELECT ASSERT_TRUE({lost} = 0, '{message}')"
    return f"SELECT TO_NUMBER(IFF({lost} = 0, '0', '{message}'))"
