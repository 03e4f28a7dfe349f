"""Resolves a name in a SELECT to the columns that it may stand for, among the sources in scope."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import TypeAlias

from gate.dbt.usage import EVERY_COLUMN, Usage, Use

Uses: TypeAlias = frozenset[Use]
Named: TypeAlias = Mapping[str, Usage]
# The sources of a SELECT by their aliases, and then those of each SELECT around it.
Scopes: TypeAlias = tuple[Named, ...]


def possible_uses(parts: list[str], scopes: Scopes) -> Uses:
    """Return what a name stands for if it is a column's, which it need not be."""
    return frozenset(each._replace(is_certain=False) for each in resolve(parts, scopes, rows=False))


def resolve(parts: list[str], scopes: Scopes, rows: bool = True) -> Iterator[Use]:
    """Yield what a dotted name may stand for: a source's column, a field of a column, or a whole row."""
    for sources in scopes:
        for at, name in enumerate(parts):
            if name in sources and parts[at + 1 :]:
                column = parts[at + 1]
                yield from (
                    all_uses(sources[name]) if column == EVERY_COLUMN else column_uses(sources[name], column)
                )
                yield from (
                    possible_uses(parts[:1], scopes) if at else ()
                )  # The source's name may be a field's.
                return
    name, is_settled = parts[0], False
    for sources in scopes:
        listed = [uses for each in sources.values() for output, uses in each.outputs if output == name]
        tables = [star.table for each in sources.values() for star in each.stars if name not in star.excluded]
        is_named_later = any(
            output == name for each in scopes[1:2] for own in each.values() for output, _ in own.outputs
        )
        is_certain = len(tables) == 1 and not (listed or is_settled or is_named_later)
        yield from chain(*listed, (Use(table, name, is_certain) for table in tables if table))
        if not listed:
            yield from chain(*(_unnamed(each) for alias, each in sources.items() if alias))
        if rows and name in sources and not listed:
            yield from all_uses(sources[name])
        if listed and not tables and "" not in sources:
            return
        is_settled |= bool(listed or tables)


def column_uses(source: Usage, name: str) -> Uses:
    listed = [uses for output, uses in source.outputs if output == name]
    tables = [each.table for each in source.stars if name not in each.excluded]
    is_certain = len(tables) == 1 and not listed
    return frozenset(Use(table, name, is_certain) for table in tables if table).union(
        *listed or [_unnamed(source)]
    )


def _unnamed(source: Usage) -> Uses:
    return frozenset(each for output, uses in source.outputs if output == EVERY_COLUMN for each in uses)


def all_uses(usage: Usage) -> Uses:
    return frozenset(each for each in usage.uses() if each.table)
