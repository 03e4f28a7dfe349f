"""What a query takes from the tables that it reads. All names are in lower case."""

from collections.abc import Iterator
from typing import NamedTuple

from registry.model.types import Value

EVERY_COLUMN = "*"


class Use(NamedTuple):
    """A column of a table, which is `schema.name` or `name`. Of several tables, it may be another's."""

    table: str
    column: str
    is_certain: bool = True


class Star(NamedTuple):
    """All columns of a table but the `excluded`, passed on under their own names."""

    table: str
    excluded: frozenset[str] = frozenset()


class Usage(Value, frozen=True):
    """The columns behind each of a query's `outputs`, and behind the `conditions` that choose its rows.

    An output whose name the query does not give is called `EVERY_COLUMN`.
    `unknown` says why the query could not be followed. It is then taken to use every column.
    """

    outputs: tuple[tuple[str, frozenset[Use]], ...] = ()
    stars: tuple[Star, ...] = ()
    conditions: frozenset[Use] = frozenset()
    tables: frozenset[str] = frozenset()
    unknown: str | None = None

    def uses(self) -> Iterator[Use]:
        """Yield every use. A star is a use of `EVERY_COLUMN`."""
        yield from self.conditions
        yield from (use for _, uses in self.outputs for use in uses)
        yield from (Use(each.table, EVERY_COLUMN) for each in self.stars)
