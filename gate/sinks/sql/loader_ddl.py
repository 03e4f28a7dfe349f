"""The DDL that only loaders need, most of it in Spark, Snowflake and BigQuery."""

from gate.model.columns import item_type
from gate.model.table import TableColumn, TableName, WidenColumn
from gate.model.widening import is_exact
from gate.sinks.sql.quoting import literal, qualified, quote
from gate.sinks.sql.types import type_of, write_type
from registry.model.types import INT64, Decimal, Float, Integer, List, String, Type

DIALECTS = ("spark", "snowflake", "bigquery")
SPARE = "_driftgate_widened"


def spare_for(name: str) -> str:
    """Return the name of a column's widened copy, which says whose it is after the column is dropped."""
    return f"{SPARE}__{name}"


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


def widen(dialect: str, table: str, widening: WidenColumn, spare: str = SPARE) -> list[str]:
    """Widen a column in place, or else by copying it to the column `spare`, which then takes its name."""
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
    definition = f"{quote(dialect, spare)} {type_name}{inline_comment(dialect, column.comment)}"
    return [
        *_guards(dialect, table, name, old, new),
        f"ALTER TABLE {table} ADD COLUMN {definition}",
        *_swap(dialect, table, spare, column.name, old, new),
    ]


def finish(dialect: str, table: str, spare: str, column: str, old: Type, new: Type) -> list[str]:
    """Finish a widening whose spare exists. It is filled again, since rows may have been added."""
    name, copy = quote(dialect, column), quote(dialect, spare)
    guards = _guards(dialect, table, name, old, new)
    if spare.lower() == SPARE:  # It does not name its owner, so it may hold another column's only copy.
        differs = _differ(dialect, copy, _convert(dialect, name, old, new))
        message = f"{SPARE} has values that its column lacks"
        guards.append(_assert_none(dialect, table, f"{copy} IS NOT NULL AND {differs}", message))
    return [*guards, *_swap(dialect, table, spare, column, old, new)]


def merge(dialect: str, table: str, spare: str, column: str, old: Type, new: Type) -> list[str]:
    """Fill a column's nulls from its spare, whose type is `old`, and drop the spare."""
    name, copy = quote(dialect, column), quote(dialect, spare)
    return [
        *_guards(dialect, table, copy, old, new),
        f"UPDATE {table} SET {name} = {_convert(dialect, copy, old, new)} WHERE {name} IS NULL",
        f"ALTER TABLE {table} DROP COLUMN {copy}",
    ]


def rename(dialect: str, table: str, spare: str, column: str) -> str:
    return f"ALTER TABLE {table} RENAME COLUMN {quote(dialect, spare)} TO {quote(dialect, column)}"


def ensure_digits(table: TableName, column: str, least: Decimal) -> str:
    """Return PostgreSQL that widens a `numeric` of unknown digits if it has too few, and never narrows it."""
    schema, name, field = (literal("postgres", each) for each in (table.schema, table.name, column))
    alter = (
        f"ALTER TABLE {qualified('postgres', table)} ALTER COLUMN {quote('postgres', column)} TYPE numeric"
    )
    body = (
        "DECLARE whole int; places int; BEGIN"
        " SELECT numeric_precision - numeric_scale, numeric_scale INTO whole, places"
        " FROM information_schema.columns"
        f" WHERE (table_schema, table_name, column_name) = ({schema}, {name}, {field});"
        f" IF whole < {least.integer_digits} OR places < {least.scale} THEN"
        f" whole := greatest(whole, {least.integer_digits}); places := greatest(places, {least.scale});"
        f" EXECUTE {literal('postgres', alter)} || '(' || whole + places || ',' || places || ')'; END IF; END"
    )
    return f"DO {literal('postgres', body)}"


def _swap(dialect: str, table: str, spare: str, column: str, old: Type, new: Type) -> list[str]:
    name = quote(dialect, column)
    return [
        f"UPDATE {table} SET {quote(dialect, spare)} = {_convert(dialect, name, old, new)} WHERE TRUE",
        f"ALTER TABLE {table} DROP COLUMN {name}",
        rename(dialect, table, spare, column),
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


def _guards(dialect: str, table: str, name: str, old: Type, new: Type) -> list[str]:
    """Return a statement that fails unless every stored value survives a round trip, if one might not."""
    # An engine may print a float with fewer digits than it has.
    is_printed = isinstance(item_type(old), Float) and isinstance(item_type(new), String)
    if is_exact(old, new) and not is_printed:
        return []
    lost = _differ(dialect, _convert(dialect, _convert(dialect, name, old, new), new, old), name)
    if dialect == "spark" and item_type(old) == INT64 and isinstance(item_type(new), Float):
        # The greatest BIGINT becomes 2^63, which Spark casts back to the greatest BIGINT.
        lost += f" OR ARRAY_CONTAINS({name if isinstance(old, List) else f'ARRAY({name})'}, {2**63 - 1})"
    return [_assert_none(dialect, table, lost, "a stored value would not survive")]


def _differ(dialect: str, first: str, second: str) -> str:
    if dialect == "bigquery":  # It cannot compare arrays.
        first, second = f"TO_JSON_STRING({first})", f"TO_JSON_STRING({second})"
    return f"{first} IS DISTINCT FROM {second}"


def _assert_none(dialect: str, table: str, condition: str, message: str) -> str:
    lost = f"(SELECT COUNT(*) FROM {table} WHERE {condition})"
    if dialect == "bigquery":
        return f"ASSERT {lost} = 0 AS '{message}'"
    if dialect == "spark":
        return f"SELECT ASSERT_TRUE({lost} = 0, '{message}')"
    return f"SELECT TO_NUMBER(IFF({lost} = 0, '0', '{message}'))"
