"""The types and the SQL with which inspectors copy a table's values to a scratch DuckDB, exactly."""

import json
import re
from collections.abc import Sequence

from gate.model.columns import MAX_DECIMAL_DIGITS, list_of
from gate.model.live_table import CatalogColumn
from gate.sinks.sql.quoting import literal
from registry.model.schema import walk
from registry.model.types import Decimal, Field, Json, List, Map, Record, Scalar, String, Type

_TAGGED = re.compile(r"\b(UNION|VARIANT)\b")
# These turn DuckDB's `-1 month 2 days` into PostgreSQL's `-1 mons +2 days`.
_INTERVAL_SPELLINGS = (("month", "mon"), (r"(-1 [a-z]+)", r"\1s"), (r"(-\d+ [a-z]+ )(\d)", r"\1+\2"))


def copied_type(column: CatalogColumn) -> Type:
    """Return a column's type in a scratch copy. Unknown types and numbers too wide for DuckDB are text."""
    match column.type:
        case None | String():
            return String()
        case Decimal(precision) if precision > MAX_DECIMAL_DIGITS:
            return String()
        case List(item) if isinstance(item.type, Scalar):
            return list_of(copied_type(CatalogColumn("", item.type)))
        case _:
            return column.type if isinstance(column.type, Scalar) else Json()


def copied_values(columns: Sequence[CatalogColumn], values: Sequence[str]) -> str:
    """Return a select list that casts DuckDB values to each column's `copied_type`."""

    def copied(column: CatalogColumn, value: str) -> str:
        if column.sql_type in ("INTERVAL", "INTERVAL[]"):
            return _as_postgres_prints(value, column.sql_type)
        # As plain text, a union's 1 and its '1' would be alike.
        is_tagged = column.type is None and _TAGGED.search(column.sql_type)
        value = f"to_json({value})" if is_tagged else value
        match copied_type(column):
            case Json():
                return _json_text(value, column.type or Json())
            case String():
                return f"CAST({value} AS VARCHAR)"
            case List(Field(type=String())):
                return f"CAST({value} AS VARCHAR[])"
            case _:
                return value

    return ", ".join(f"{copied(*pair)} AS c{at}" for at, pair in enumerate(zip(columns, values, strict=True)))


def _as_postgres_prints(value: str, sql_type: str) -> str:
    """Return SQL for a DuckDB interval, or a list of them, as the text that a copy from PostgreSQL has."""
    if sql_type.endswith("[]"):
        # PostgreSQL quotes only the items that have a space.
        text = _as_postgres_prints("item", "INTERVAL")
        item = (
            f"coalesce(CASE WHEN contains({text}, ' ') THEN '\"' || {text} || '\"' ELSE {text} END, 'NULL')"
        )
        return f"'{{' || array_to_string(list_transform({value}, lambda item: {item}), ',') || '}}'"
    text = f"CAST({value} AS VARCHAR)"
    for pattern, replacement in _INTERVAL_SPELLINGS:
        text = f"regexp_replace({text}, '{pattern}', '{replacement}', 'g')"
    return text


def _json_text(value: str, type_: Type, depth: int = 0) -> str:
    """Return SQL for a DuckDB value as JSON. `to_json` would round the numbers of JSON inside the value."""
    if not any(each.type == Json() for _, each in walk(Field("", type_))):
        return f"to_json({value})"
    item = f"item{depth}"

    def inner(part: str, field: Field) -> str:
        return f"coalesce(CAST({_json_text(part, field.type, depth + 1)} AS VARCHAR), 'null')"

    match type_:
        case List(field):
            brackets, parts = "[]", f"list_transform({value}, lambda {item}: {inner(item, field)})"
        case Map(field):
            entry = f"concat(to_json(CAST({item}.key AS VARCHAR)), ':', {inner(f'{item}.value', field)})"
            brackets, parts = "{}", f"list_transform(map_entries({value}), lambda {item}: {entry})"
        case Record(fields):
            names = (literal("duckdb", f"{json.dumps(each.name)}:") for each in fields)
            values = (inner(f"struct_extract_at({value}, {at})", each) for at, each in enumerate(fields, 1))
            members = map(" || ".join, zip(names, values, strict=True))
            brackets, parts = "{}", f"[{', '.join(members)}]"
        case _:
            return value
    text = f"concat('{brackets[0]}', array_to_string({parts}, ','), '{brackets[1]}')"
    return f"CASE WHEN {value} IS NOT NULL THEN {text} END"
