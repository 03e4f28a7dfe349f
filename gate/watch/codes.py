"""Finds a new value in a column that has carried a small set of codes."""

import re
from collections.abc import Collection
from functools import lru_cache

from msgspec.structs import replace

from gate.watch.statistics import LONGEST_CODE, ColumnStats
from registry.model.types import Value

# Each code must have been seen this often, on average, before the set counts as complete.
_REPEATS = 20
_SEVERAL = 2
_RARE, _COMMON = 0.003, 0.02
_DATE = re.compile(r"\d{4}-\d\d")
_NAME = re.compile(r"((^|[._])(code|status|state|type|kind|category)|Code|Status|State|Type|Kind|Category)$")


class CodeSet(Value, frozen=True, array_like=True, gc=False):
    """The distinct values among a column's `seen` values. `known` is None if they are not a set of codes."""

    known: tuple[str, ...] | None = ()
    seen: int = 0


@lru_cache(4096)
def is_named_like_a_code(path: str) -> bool:
    """Return whether an integer column's name marks it as a code, not as a count or a part of a date."""
    return _NAME.search(path) is not None


def new_codes(codes: CodeSet, stats: ColumnStats) -> tuple[str, ...]:
    """Return the values that are not known codes, once the set of codes counts as complete."""
    if not codes.known or codes.seen < _REPEATS * len(codes.known):
        return ()
    return tuple(sorted(set(stats.codes).difference(codes.known)))


def without_stragglers(codes: CodeSet, stats: ColumnStats) -> ColumnStats:
    """Leave out the rare new values of a column that has several rare codes, since more of those will come.

    They are not learned either, so one that becomes common is still news.
    """
    if not (new := new_codes(codes, stats)):
        return stats
    counts, rare = stats.by_code, max(1, _RARE * sum(stats.counts))
    if sum(counts.get(each, 0) <= rare for each in codes.known or ()) < _SEVERAL:
        return stats
    kept = {each: n for each, n in counts.items() if each not in new or n >= _COMMON * sum(stats.counts)}
    return replace(stats, codes=tuple(kept), counts=tuple(kept.values())) if len(new) < _REPEATS else stats


def updated(codes: CodeSet, stats: ColumnStats, most: int) -> CodeSet:
    if codes.known is None:
        return codes
    return accepted(CodeSet(codes.known, codes.seen + stats.rows - stats.nulls), stats.codes, most)


def accepted(codes: CodeSet, values: Collection[str], most: int) -> CodeSet:
    """Add values to the set, which is given up once it is too large or mostly dates and long texts."""
    if codes.known is None or not (new := sorted(set(values).difference(codes.known))):
        return codes
    known = (*codes.known, *new)
    unlike = sum(len(each) > LONGEST_CODE or _DATE.match(each) is not None for each in known)
    return CodeSet(None if len(known) > most or 2 * unlike > len(known) else known, codes.seen)
