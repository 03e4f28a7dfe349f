"""What the checks need of a database."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import duckdb

from gate.model.columns import MAX_DECIMAL_DIGITS, list_of
from gate.model.live_table import CatalogColumn, LiveTable
from gate.model.table import TableName, read_comment
from gate.sinks.sql.types import read_type
from registry.errors import SchemaError
from registry.formats.sql_types import parse_type
from registry.model.types import Decimal, Json, List, Scalar, String, Type

# Where `copy` puts its tables.
WORK = "_driftgate_work"


class Inspector(Protocol):
    """`place` tells it from others, and holds no secret. Any method may raise `UnavailableError`."""

    engine: str
    place: str

    def read(self, tables: Collection[TableName]) -> dict[TableName, LiveTable]:
        """Those of the tables and views that exist, from the catalog alone."""

    def tables(self, schema: str) -> list[TableName]: ...

    def primary_key(self, table: TableName) -> list[str]: ...

    def copy(
        self,
        table: TableName,
        columns: Sequence[CatalogColumn],
        into: duckdb.DuckDBPyConnection,
        name: str,
        folder: Path,
    ) -> None:
        """Makes the table `name` from one snapshot of the rows, with columns c0, c1, ... of `copied_type`.

        `folder` is for temporary files.
        """

    def close(self) -> None: ...


@lru_cache(maxsize=2**15)
def live_column(
    name: str, type_: Type | None, sql_type: str, nullable: bool | None, comment: str | None
) -> CatalogColumn:
    unit, meaning = read_comment(comment) if comment else (None, None)
    return CatalogColumn(name, type_, sql_type, nullable, unit, meaning)


@lru_cache(maxsize=1024)
def known_type(dialect: str, text: str) -> Type | None:
    """Beyond what a sink can write, this knows what a contract can name: uuid, char(3), hugeint."""
    if type_ := read_type(dialect, text):
        return type_
    if text.endswith("[]"):
        item = known_type(dialect, text.removesuffix("[]"))
        return item and list_of(item)
    with suppress(SchemaError):
        if isinstance(type_ := parse_type(text), Scalar):
            return type_
    return None


def copied_type(column: CatalogColumn) -> Type:
    """Numbers of more digits than DuckDB has go as text, and so does what has no type in the model."""
    match column.type:
        case None | String():
            return String()
        case Decimal(precision) if precision > MAX_DECIMAL_DIGITS or column.sql_type == "numeric":
            return String()
        case List(item) if isinstance(item.type, Scalar):
            return list_of(copied_type(CatalogColumn("", item.type, column.sql_type.removesuffix("[]"))))
        case _:
            return column.type if isinstance(column.type, Scalar) else Json()
