"""Finds a new value in a column that has carried a small set of codes."""

import re
from collections.abc import Collection

from gate.watch.statistics import LONGEST_CODE, ColumnStats
from registry.model.types import Value

# Each code must have been seen this often, on average, before the set counts as complete.
_REPEATS = 20
_DATE = re.compile(r"\d{4}-\d\d")
_NAME = re.compile(r"((^|[._])(code|status|state|type|kind|category)|Code|Status|State|Type|Kind|Category)$")


class Codes(Value, frozen=True, array_like=True, gc=False):
    """The `known` values among the `seen` so far. None once the column has shown that it has no such set."""

    known: tuple[str, ...] | None = ()
    seen: int = 0


def is_named_like_a_code(path: str) -> bool:
    """Most integers with few values are counts or parts of a date, so an integer needs its name to say so."""
    return _NAME.search(path) is not None


def new_codes(codes: Codes, tally: ColumnStats) -> tuple[str, ...]:
    if not codes.known or codes.seen < _REPEATS * len(codes.known):
        return ()
    return tuple(sorted(set(tally.codes).difference(codes.known)))


def learned(codes: Codes, tally: ColumnStats, most: int) -> Codes:
    if codes.known is None:
        return codes
    return accepted(Codes(codes.known, codes.seen + tally.rows - tally.nulls), tally.codes, most)


def accepted(codes: Codes, values: Collection[str], most: int) -> Codes:
    """Dates and long texts are not codes, but one stray does not end the watch over a settled set."""
    if codes.known is None or not (new := sorted(set(values).difference(codes.known))):
        return codes
    known = (*codes.known, *new)
    unlike = sum(len(each) > LONGEST_CODE or _DATE.match(each) is not None for each in known)
    return Codes(None if len(known) > most or 2 * unlike > len(known) else known, codes.seen)
