"""The graph of a dbt project's models, column by column. No I/O."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from gate.dbt.manifest import Model
from gate.dbt.usage import EVERY_COLUMN, Usage
from registry.drift.policies import Policy


class Lineage:
    """A set of models is an integer with a bit for each, since one column may reach thousands."""

    def __init__(self, models: list[tuple[Model, Usage]], policies: Mapping[str, Policy]) -> None:
        self.policies = policies
        self._models = models
        self._readers: defaultdict[str, list[int]] = defaultdict(list)
        for at, (_, usage) in enumerate(models):
            for table in usage.tables:
                self._readers[table].append(at)
        self._reached: dict[tuple[int, str], int] = {}
        self._fed = cache(self._outputs_by_column)

    def readers(self, table: str) -> list[tuple[Model, Usage]]:
        """Return the models that read a table, which is `schema.name` in lower case."""
        return [self._models[at] for at in self._reading(table)]

    def downstream(self, reader: Model, table: str, column: str) -> tuple[list[str], list[str]]:
        """Return the other models, and the exposures, that depend on a table's column through one reader."""
        at = next(each for each in self._reading(table) if self._models[each][0] is reader)
        outputs = self._affected(at, table, column)
        reached = 0 if outputs is None else self._reach([(at, each) for each in outputs]) | 1 << at
        models = [self._models[each][0] for each in _members(reached)]
        names = sorted(each.name for each in models if each is not reader)
        return names, sorted({name for each in models for name in each.exposures})

    def _reading(self, table: str) -> list[int]:
        return sorted({at for name in spellings(table) for at in self._readers.get(name, ())})

    def _affected(self, at: int, table: str, column: str) -> set[str] | None:
        """Return a model's outputs that depend on a column, or None if the model does not use it."""
        usage, names = self._models[at][1], spellings(table)
        if column == EVERY_COLUMN:  # Which rows there are has changed, and so even a count has.
            return {EVERY_COLUMN}
        fed = self._fed(at)
        found = {
            output
            for name in names
            for each in (column, EVERY_COLUMN)
            for output in fed.get((name, each), ())
        }
        found |= {column for star in usage.stars if star.table in names and column not in star.excluded}
        return ({EVERY_COLUMN} if EVERY_COLUMN in found else found - {""}) if found else None

    def _outputs_by_column(self, at: int) -> dict[tuple[str, str], list[str]]:
        usage, fed = self._models[at][1], defaultdict(list)
        for output, uses in (*usage.outputs, (EVERY_COLUMN, usage.conditions)):
            for use in uses:
                fed[use.table, use.column].append(output)
        return fed

    def _reach(self, starts: list[tuple[int, str]]) -> int:
        """Return the models that depend on any of these outputs. A chain may be too long to recurse."""
        pending: list[tuple[tuple[int, str], list[tuple[int, str]] | None]] = [
            (each, None) for each in starts
        ]
        while pending:
            output, following = pending.pop()
            if following is not None:
                self._reached[output] |= _union(self._reached[each] for each in following)
            elif output not in self._reached:
                table = self._models[output[0]][0].table
                found = {
                    at: self._affected(at, table, output[1]) for at in self._reading(table) if at != output[0]
                }
                self._reached[output] = _union(
                    1 << at for at, outputs in found.items() if outputs is not None
                )
                following = [(at, each) for at, outputs in found.items() for each in outputs or ()]
                pending += [(output, following), *((each, None) for each in following)]
        return _union(self._reached[each] for each in starts)


def spellings(table: str) -> tuple[str, str]:
    """Return how a query may name a table: with its schema, or without."""
    return table, table.partition(".")[2]


def _union(sets: Iterable[int]) -> int:
    found = 0
    for each in sets:
        found |= each
    return found


def _members(bits: int) -> Iterator[int]:
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest
