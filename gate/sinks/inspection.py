"""The interface of an inspector, through which the audit reads tables, and what inspectors share."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Protocol

import duckdb

from gate.model.columns import list_of
from gate.model.live_table import CatalogColumn, LiveTable
from gate.model.table import TableName, read_comment
from gate.sinks.sql.types import read_type
from registry.errors import SchemaError
from registry.formats.sql_types import UNBOUNDED_NUMERICS, parse_type
from registry.formats.values import canonical_json
from registry.model.types import Field, Record, Scalar, String, Type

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
        """Copy one snapshot of the rows, as columns c0, c1, ... that each have their `copied_type`.

        A value that its column cannot hold, such as a decimal's NaN, is null there. Its text is then in an
        extra column, which for c0 is named c0_text.
        """

    def close(self) -> None: ...


@lru_cache(maxsize=2**15)
def live_column(
    name: str,
    type_: Type | None,
    sql_type: str,
    nullable: bool | None,
    comment: str | None,
    enum: frozenset[str] | None = None,
) -> CatalogColumn:
    unit, meaning = read_comment(comment) if comment else (None, None)
    return CatalogColumn(name, type_, sql_type, nullable, unit, meaning, enum=enum)


@lru_cache(maxsize=1024)
def known_type(dialect: str, text: str) -> Type | None:
    """Return a column's type for an audit. Unlike `read_type`, this knows uuid, char(3) and hugeint."""
    if type_ := read_type(dialect, text):
        return type_
    if text.endswith("[]"):
        item = known_type(dialect, text.removesuffix("[]"))
        return item and list_of(item)
    with suppress(SchemaError):
        if isinstance(type_ := parse_type(text, UNBOUNDED_NUMERICS), Scalar):
            return type_
    return None


def value_of(type_: Type | None) -> Field | None:
    """Return a nameless field of a type, if the type is known. Unlike a type, a field can be an enum."""
    return Field("", type_, nullable=True) if type_ else None


def enum_of(labels: Iterable[str]) -> Field:
    return Field("", String(), nullable=True, enum=frozenset(map(canonical_json, labels)))


def record_of(members: Sequence[tuple[str, Field | None]]) -> Record | None:
    """Return the record with these members, or None if the type of a member is unknown."""
    fields = tuple(Field(name, value.type, enum=value.enum) for name, value in members if value)
    return Record(fields) if len(fields) == len(members) else None
