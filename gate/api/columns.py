"""Reads a loader's table's columns from its warehouse's catalog."""

from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from typing import Any

from gate.model.check import table_name
from gate.sinks.sql.quoting import literal, qualified, quote
from gate.sinks.sql.types import check_dialect

# The standard `data_type` has no digits on PostgreSQL and Snowflake, and no item type for an array.
_COLUMNS = {
    "duckdb": "SELECT column_name, data_type FROM duckdb_columns() WHERE database_name = current_database()"
    " AND lower(schema_name) = lower({schema}) AND lower(table_name) = lower({name}) ORDER BY column_index",
    "postgres": "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute"
    " WHERE attrelid = to_regclass({text}) AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
    "bigquery": "SELECT column_name, data_type FROM {quoted_schema}.INFORMATION_SCHEMA.COLUMNS"
    " WHERE table_name = {name} AND is_system_defined = 'NO' ORDER BY ordinal_position",
}
# These engines describe only a table that exists. Each query has a table's name in its second column.
_TABLES = {
    "snowflake": "SELECT table_schema, table_name FROM information_schema.tables"
    " WHERE table_schema = {schema} AND table_name = {name}",
    "spark": "SHOW TABLES IN {quoted_schema}",
}


def read_columns(
    query: Callable[[str], Iterable[Sequence[Any]]], table: str, *, dialect: str
) -> dict[str, str]:
    """Return a table's columns as `check` and `admit` take them. A table that does not exist has none.

    `query` runs one statement and returns its rows. `table` is `schema.name`, as the catalog spells it.
    """
    check_dialect(dialect)
    name = table_name(table)
    parts = {
        "schema": literal(dialect, name.schema),
        "name": literal(dialect, name.name),
        "quoted_schema": quote(dialect, name.schema),
        "text": literal(dialect, qualified(dialect, name)),
    }
    if dialect in _COLUMNS:
        return {row[0]: row[1] for row in query(_COLUMNS[dialect].format(**parts))}
    if all(row[1].lower() != name.name.lower() for row in query(_TABLES[dialect].format(**parts))):
        return {}
    # After the columns, Spark describes the partitioning, under headings that have no type.
    rows = takewhile(lambda row: row[1], query(f"DESCRIBE TABLE {qualified(dialect, name)}"))
    return {row[0]: row[1] for row in rows}
