"""Alterations as DDL, and column types from their SQL names (pure)."""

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
from gate.sinks.sql.casts import Cast, Casts
from gate.sinks.sql.duckdb_casts import DuckDBCasts
from gate.sinks.sql.postgres_casts import PostgresCasts
from gate.sinks.sql.quoting import literal, qualified, quote
from gate.sinks.sql.types import DIALECTS, parse_type, type_of, write_type
from registry.errors import InputError
from registry.model.types import List, Type

_CASTS: dict[str, Casts] = {"duckdb": DuckDBCasts(), "postgres": PostgresCasts()}


def ddl(dialect: str, table: TableName, alterations: Sequence[Alteration]) -> list[str]:
    """The statements, in order. A widening fails rather than change a stored value."""
    _check(dialect)
    write = _statements if dialect in _CASTS else loader_ddl.statements
    return [statement for alteration in alterations for statement in write(dialect, table, alteration)]


def read_type(dialect: str, text: str) -> Type | None:
    """The type that a dialect means by `text`, or None if the model cannot express it."""
    _check(dialect)
    return parse_type(dialect, text)


def _check(dialect: str) -> None:
    if dialect not in DIALECTS:
        raise InputError(f"There is no SQL dialect {dialect!r}. Choose one of {', '.join(DIALECTS)}.")


def _statements(dialect: str, table: TableName, alteration: Alteration) -> list[str]:
    name = qualified(dialect, table)
    match alteration:
        case CreateTable(columns):
            create = f"CREATE TABLE {name} ({', '.join(_definition(dialect, c) for c in columns)})"
            return [create, *_comments(dialect, name, columns)]
        case AddColumn(column):
            add = f"ALTER TABLE {name} ADD COLUMN {_definition(dialect, column)}"
            return [add, *_comments(dialect, name, [column])]
        case WidenColumn(column, old):
            return [*_retype(dialect, name, column, old), *_comments(dialect, name, [column])]
        case CommentColumn(column):
            return [_comment(dialect, name, column)]


def _definition(dialect: str, column: TableColumn) -> str:
    return f"{quote(dialect, column.name)} {write_type(dialect, type_of(column))}"


def _comments(dialect: str, table: str, columns: Sequence[TableColumn]) -> list[str]:
    return [_comment(dialect, table, column) for column in columns if column.comment is not None]


def _comment(dialect: str, table: str, column: TableColumn) -> str:
    return f"COMMENT ON COLUMN {table}.{quote(dialect, column.name)} IS {literal(dialect, column.comment)}"


def _retype(dialect: str, table: str, column: TableColumn, old: Type) -> list[str]:
    name, cast = quote(dialect, column.name), Cast(column.name, old, type_of(column))
    type_name = write_type(dialect, cast.new)
    alter = f"ALTER TABLE {table} ALTER COLUMN {name} TYPE {type_name}"
    if cast.is_plain:
        return [alter]
    if dialect == "duckdb" or not isinstance(old, List):
        return [f"{alter} USING {_CASTS[dialect].convert(name, cast)}"]
    # PostgreSQL allows no subquery in USING, and it takes one to walk a list.
    function = f"pg_temp.driftgate_widen({write_type(dialect, old)})"
    body = literal(dialect, f"SELECT {_CASTS[dialect].convert('$1', cast)}")
    return [
        f"CREATE FUNCTION {function} RETURNS {type_name} LANGUAGE sql AS {body}",
        f"{alter} USING pg_temp.driftgate_widen({name})",
        f"DROP FUNCTION {function}",
    ]
