"""A table as a catalog describes it. The ledger stores it as JSON, so attribute names are permanent."""

from typing import Any

from gate.model.current import CHANGE_COLUMNS, OLD_KEY, POSITION, ROW_KEY, SOURCE
from gate.model.shape import GATE_COLUMNS
from registry.formats.sql_types import UNBOUNDED
from registry.model import paths
from registry.model.types import Binary, Decimal, String, Time, Timestamp, Type, Value, describe

GATE_NAMES = frozenset(column.name for column in GATE_COLUMNS)


class CatalogColumn(Value, frozen=True, gc=False):
    """A column that a table has, or should have.

    `type` is None if the model cannot express `sql_type`. `nullable` is None if it is unknown, or
    if either will do. `path` and `required` are those of the contract's field. `enum` is as in `Field`.
    """

    name: str
    type: Type | None
    sql_type: str = ""
    nullable: bool | None = True
    unit: str | None = None
    meaning: str | None = None
    path: str | None = None
    required: bool = False
    enum: frozenset[str] | None = None

    @property
    def field_path(self) -> str:
        return paths.child(paths.ROOT, self.name) if self.path is None else self.path

    @property
    def type_name(self) -> str:
        return self.sql_type if self.type is None else with_sql_names(describe(self.type))


class LiveTable(Value, frozen=True):
    """A table's columns, in order. `engine` names its backend, and `hidden` the unreadable columns."""

    engine: str
    columns: tuple[CatalogColumn, ...]
    hidden: tuple[str, ...] = ()

    @property
    def by_name(self) -> dict[str, CatalogColumn]:
        return {column.name: column for column in self.columns}

    @property
    def is_landing(self) -> bool:
        """Tell whether the table has all of the gate's own columns, and so was made by a gate."""
        return self.by_name.keys() >= GATE_NAMES

    @property
    def gate_names(self) -> frozenset[str]:
        """The names of the gate's own columns in this table, if the gate has made it."""
        names = self.by_name.keys()
        has_changes = OLD_KEY.name in names or ROW_KEY.name in names or names >= {SOURCE.name, POSITION.name}
        return GATE_NAMES.union(CHANGE_COLUMNS if has_changes else ()) if self.is_landing else frozenset()

    @property
    def data_columns(self) -> list[CatalogColumn]:
        own = self.gate_names
        return [column for column in self.columns if column.name not in own]

    @property
    def gaps(self) -> list[str]:
        """Return the reasons why the table cannot be checked in full."""
        unknown = (column for column in self.columns if column.type is None)
        gaps = [f"`{c.name}` has the type {c.sql_type}, which Driftgate does not know" for c in unknown]
        return gaps + [f"this login may not read `{name}`" for name in self.hidden]


def with_sql_names(text: str) -> str:
    """Respell the types in a description: an unbounded decimal is `numeric`."""
    return text.replace(describe(UNBOUNDED), "numeric")


def columns_json(table: LiveTable) -> list[dict[str, Any]]:
    return [
        {
            "name": column.name,
            "position": position,
            "type": column.type and column.type_name,
            "sql_type": column.sql_type,
            "nullable": column.nullable,
            **dict(zip(("length", "precision", "scale"), _sizes(column.type), strict=True)),
            "unit": column.unit,
            "meaning": column.meaning,
        }
        for position, column in enumerate(table.columns, 1)
    ]


def _sizes(type_: Type | None) -> tuple[int | None, int | None, int | None]:
    match type_:
        case String(length) | Binary(length):
            return length, None, None
        case Decimal(precision, scale) if type_ != UNBOUNDED:
            return None, precision, scale
        case Time(digits) | Timestamp(digits):
            return None, None, digits
        case _:
            return None, None, None
