"""The interface of an inspector, through which the audit reads tables, and what inspectors share."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Protocol

import duckdb

from gate.model.columns import MAX_DECIMAL_DIGITS, list_of
from gate.model.live_table import CatalogColumn, LiveTable
from gate.model.table import TableName, read_comment
from gate.sinks.sql.types import read_type
from registry.errors import SchemaError
from registry.formats.sql_types import parse_type
from registry.model.types import Decimal, Field, Json, List, Record, Scalar, String, Type

# The scratch DuckDB database that rows are copied into.
WORK = "_driftgate_work"


class ScratchTable(NamedTuple):
    """A DuckDB table that is yet to be created, and a folder for temporary files."""

    connection: duckdb.DuckDBPyConnection
    name: str
    folder: Path

    def create(self, values: str, source: str) -> None:
        self.connection.execute(f"CREATE TABLE {self.name} AS SELECT {values} FROM {source}")


class Inspector(Protocol):
    """Read-only access to any table of a warehouse. Any method may raise `UnavailableError`.

    `engine` is the backend's name. `location` identifies the warehouse, and holds no secret.
    """

    engine: str
    location: str

    def read(self, tables: Collection[TableName]) -> dict[TableName, LiveTable]:
        """Describe those of the tables and views that exist, reading only the catalog."""

    def tables(self, schema: str) -> list[TableName]: ...

    def primary_key(self, table: TableName) -> list[str]: ...

    def copy(self, table: TableName, columns: Sequence[CatalogColumn], into: ScratchTable) -> None:
        """Copy one snapshot of the rows, as columns c0, c1, ... that each have their `copied_type`."""

    def close(self) -> None: ...


@lru_cache(maxsize=2**15)
def live_column(
    name: str, type_: Type | None, sql_type: str, nullable: bool | None, comment: str | None
) -> CatalogColumn:
    unit, meaning = read_comment(comment) if comment else (None, None)
    return CatalogColumn(name, type_, sql_type, nullable, unit, meaning)


@lru_cache(maxsize=1024)
def known_type(dialect: str, text: str) -> Type | None:
    """Return a column's type for an audit. Unlike `read_type`, this knows uuid, char(3) and hugeint."""
    if type_ := read_type(dialect, text):
        return type_
    if text.endswith("[]"):
        item = known_type(dialect, text.removesuffix("[]"))
        return item and list_of(item)
    with suppress(SchemaError):
        if isinstance(type_ := parse_type(text), Scalar):
            return type_
    return None


def record_of(members: Sequence[tuple[str, Type | None]]) -> Record | None:
    """Return the record with these members, or None if the type of a member is unknown."""
    fields = tuple(Field(name, type_) for name, type_ in members if type_)
    return Record(fields) if len(fields) == len(members) else None


def copied_type(column: CatalogColumn) -> Type:
    """Return a column's type in a scratch copy. Unknown types and numbers too wide for DuckDB are text."""
    match column.type:
        case None | String():
            return String()
        case Decimal(precision) if precision > MAX_DECIMAL_DIGITS or column.sql_type == "numeric":
            return String()
        case List(item) if isinstance(item.type, Scalar):
            return list_of(copied_type(CatalogColumn("", item.type, column.sql_type.removesuffix("[]"))))
        case _:
            return column.type if isinstance(column.type, Scalar) else Json()


def copied_values(columns: Sequence[CatalogColumn], values: Sequence[str]) -> str:
    """Return a select list that casts DuckDB values to each column's `copied_type`."""

    def copied(column: CatalogColumn, value: str) -> str:
        match copied_type(column):
            case Json():
                return value if column.type == Json() else f"to_json({value})"
            case String():
                return f"CAST({value} AS VARCHAR)"
            case List(Field(type=String())):
                return f"CAST({value} AS VARCHAR[])"
            case _:
                return value

    return ", ".join(f"{copied(*pair)} AS c{at}" for at, pair in enumerate(zip(columns, values, strict=True)))
