"""Alterations as DDL, in each SQL dialect (pure)."""

from collections.abc import Sequence

from gate.model.table import (
    AddColumn,
    Alteration,
    CommentColumn,
    CreateTable,
    TableColumn,
    TableName,
    WidenColumn,
)
from gate.sinks.sql import loader_ddl
from gate.sinks.sql.casts import Casts, SqlCast
from gate.sinks.sql.duckdb_casts import DuckDBCasts
from gate.sinks.sql.postgres_casts import PostgresCasts
from gate.sinks.sql.quoting import literal, qualified, quote
from gate.sinks.sql.types import check_dialect, type_of, write_type
from registry.model.types import List, Type

_CASTS: dict[str, Casts] = {"duckdb": DuckDBCasts(), "postgres": PostgresCasts()}


def ddl(dialect: str, table: TableName, alterations: Sequence[Alteration]) -> list[str]:
    """Return the statements for the alterations, in order. A widening fails rather than change a value."""
    check_dialect(dialect)
    name = qualified(dialect, table)
    return [statement for alteration in alterations for statement in _statements(dialect, name, alteration)]


def _statements(dialect: str, table: str, alteration: Alteration) -> list[str]:
    match alteration:
        case CreateTable(columns):
            create = f"CREATE TABLE {table} ({', '.join(_definition(dialect, c) for c in columns)})"
            return [create, *_comments(dialect, table, columns)]
        case AddColumn(column):
            add = f"ALTER TABLE {table} ADD COLUMN {_definition(dialect, column)}"
            return [add, *_comments(dialect, table, [column])]
        case WidenColumn(column, old) if dialect in _CASTS:
            return [*_retype(dialect, table, column, old), *_comments(dialect, table, [column])]
        case WidenColumn():
            return loader_ddl.widen(dialect, table, alteration)
        case CommentColumn(column):
            return [(_comment if dialect in _CASTS else loader_ddl.comment)(dialect, table, column)]


def _definition(dialect: str, column: TableColumn) -> str:
    text = f"{quote(dialect, column.name)} {write_type(dialect, type_of(column))}"
    return text if dialect in _CASTS else text + loader_ddl.inline_comment(dialect, column.comment)


def _comments(dialect: str, table: str, columns: Sequence[TableColumn]) -> list[str]:
    """Return the COMMENT statements for new columns. Loaders' dialects have the comment in the definition."""
    return [_comment(dialect, table, c) for c in columns if c.comment is not None and dialect in _CASTS]


def _comment(dialect: str, table: str, column: TableColumn) -> str:
    return f"COMMENT ON COLUMN {table}.{quote(dialect, column.name)} IS {literal(dialect, column.comment)}"


def _retype(dialect: str, table: str, column: TableColumn, old: Type) -> list[str]:
    name, cast = quote(dialect, column.name), SqlCast(column.name, old, type_of(column))
    type_name = write_type(dialect, cast.new)
    alter = f"ALTER TABLE {table} ALTER COLUMN {name} TYPE {type_name}"
    if cast.is_plain:
        return [alter]
    if _CASTS[dialect].subquery_in_using or not isinstance(old, List):
        return [f"{alter} USING {_CASTS[dialect].convert(name, cast)}"]
    # Converting a list takes a subquery, so that goes into a function.
    function = f"pg_temp.driftgate_widen({write_type(dialect, old)})"
    body = literal(dialect, f"SELECT {_CASTS[dialect].convert('$1', cast)}")
    return [
        f"CREATE FUNCTION {function} RETURNS {type_name} LANGUAGE sql AS {body}",
        f"{alter} USING pg_temp.driftgate_widen({name})",
        f"DROP FUNCTION {function}",
    ]
