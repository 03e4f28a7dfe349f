"""Lists a stream's columns, and the fields inside its lists, maps and JSON columns. No I/O."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gate.decide.contract import placed_consumers, table_contract
from gate.decide.state import StreamState
from gate.model.consumer import Consumer, Downstream, downstream_of
from gate.model.semantics import outermost
from gate.model.shape import Column
from gate.web.console.search import Search
from registry.model import paths
from registry.model.schema import fields_by_path
from registry.model.types import describe


class ColumnRow(NamedTuple):
    """A column, or a field inside the column `name`."""

    name: str
    path: str
    type: str
    unit: str
    meaning: str
    description: str | None
    is_inside: bool
    in_contract: bool
    readers: list[Consumer]
    downstream: Downstream

    @property
    def later_models(self) -> list[str]:
        """The dbt models that depend on the column through its readers."""
        names = {each.name for each in self.readers}
        return [each for each in self.downstream.models if each not in names]

    def matches(self, search: Search) -> bool:
        texts = self.name, self.path, self.type, self.unit, self.meaning, self.description
        return search.finds(
            *texts, *(each.name for each in self.readers), *self.downstream.models, *self.downstream.exposures
        )


def column_rows(state: StreamState, descriptions: Mapping[str, str]) -> Iterator[ColumnRow]:
    shape, contract = state.shape, table_contract(state)
    promised = fields_by_path(contract.schema) if contract else {}
    fields = {**promised, **(fields_by_path(state.newest.schema) if state.newest else {})}
    consumers = list(placed_consumers(state, contract))

    inside = defaultdict(list)
    for path in dict.fromkeys([*fields, *shape.semantics]):
        if path not in shape.by_path:
            holders = (each for each in (paths.ROOT, *paths.ancestors(path)) if each in shape.by_path)
            # A list's items are told with the list.
            if (holder := next(holders, None)) is not None and not path.endswith("[]"):
                inside[holder].append(path)

    def row(column: Column, path: str) -> ColumnRow:
        stated, is_inside = shape.semantics_of(path), path != column.path
        type_ = column.type if not is_inside else fields[path].type if path in fields else None
        meanings = (each.meaning for each in (stated, *stated.branches.values()) if each.meaning)
        return ColumnRow(
            column.name,
            path,
            describe(type_) if type_ else "",
            ", ".join(dict.fromkeys(stated.units)),
            "; ".join(dict.fromkeys(meanings)),
            descriptions.get(path) or descriptions.get(paths.child(outermost(path), paths.Inside.ITEMS)),
            is_inside,
            path in promised,
            [each for each in consumers if each.reads_path(path)],
            downstream_of(consumers, path),
        )

    for column in shape.columns:
        yield from (row(column, path) for path in (column.path, *inside[column.path]))
