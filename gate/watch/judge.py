"""Runs the checks on one window's sample, and keeps the one finding that best explains each column."""

import json
from collections.abc import Callable, Sequence

import msgspec
import numpy as np

from gate.model.value_drift import Drift, ValueCheck
from gate.watch import constants, missing_codes, patterns, relations, reported, scale, signs, sources, swaps
from gate.watch.arrays import Floats
from gate.watch.evaluate import Profiles
from gate.watch.onset import split
from gate.watch.profile_marks import profile_marks
from gate.watch.review import Review
from gate.watch.series import Series

Mode = Callable[[Drift], str]

_MARKS = {
    ValueCheck.SIGN: signs.marks,
    ValueCheck.CONSTANT: constants.marks,
    ValueCheck.MISSING_CODE: missing_codes.marks,
    ValueCheck.PATTERN: patterns.marks,
}
# Of a column's findings, the first in this order explains the others.
_BEST_FIRST = (
    "swap",
    "magnitude",
    "epoch",
    "constant",
    "zero",
    "sign",
    "equation",
    "scale",
    "pattern",
    "order",
)
# An event about more columns than this draws the first ones.
_MOST_DRAWN = 24
_MANY_CODES = 3
_FINITE = {"Infinity": 1e308, "-Infinity": -1e308, "NaN": 0.0}


def judge(
    review: Review, others: Sequence[Drift], profiles: Profiles, mode: Mode, *, relate: bool
) -> list[Drift]:
    """Return the news of a window, with the `others` that the checks on profiles have found in its batch.

    `profiles` are the columns' after the batch.
    """
    series = Series(review)
    found = [*constants.check(review), *signs.check(review)]
    fixed = {each.path for each in found if each.check == ValueCheck.CONSTANT}
    found += scale.check(
        review, series, np.array([each in fixed for each in review.sample.numbers.paths], bool)
    )
    found += [*patterns.check(review), *missing_codes.check(review)]
    if relate:
        found += relations.check(review, {each.path for each in (*found, *others)}, series.surprises)
    others = [
        each for each in others if mode(each) == "hold" or not _is_next_in_order(review, each, profiles)
    ]
    if not found and not others:
        return []

    memory = reported.Memory(review.history, review.now)
    news = memory.sift((each for each in found if mode(each) != "off"), lambda each: mode(each) == "hold")
    news = [each for each in news if not _has_jumped(profiles, each.path) or mode(each) == "hold"]
    others = [
        *memory.sift_jumps(each for each in others if mode(each) != "hold"),
        *(each for each in others if mode(each) == "hold"),
    ]
    news = [_located(review, each) for each in (*others, *news)]
    swapped = [each for each in swaps.check(review, news) if mode(each) != "off"]
    memory.sift(swapped, lambda each: False)
    review.history.reported = memory.reported
    best = _best([*swapped, *news], mode)
    drawn = [_drawn(review, each) if at < _MOST_DRAWN else each for at, each in enumerate(best)]
    return _storable(drawn)


def _storable(drifts: Sequence[Drift]) -> list[Drift]:
    """Replace NumPy's numbers, and those that are not finite, since holds and events are JSON."""
    text = json.dumps(msgspec.to_builtins(drifts, enc_hook=np.generic.item))
    return msgspec.convert(json.loads(text, parse_constant=_FINITE.get), list[Drift], str_keys=True)


def _has_jumped(profiles: Profiles, path: str) -> bool:
    return path in profiles and profiles[path].magnitudes.reported is not None


def _is_next_in_order(review: Review, drift: Drift, profiles: Profiles) -> bool:
    """Tell whether a new code is only the next of many by which the records are sorted."""
    if drift.check != ValueCheck.NEW_CODE or not constants.is_sorted_by(review, drift.path):
        return False
    known = profiles[drift.path].code_set.known if drift.path in profiles else ()
    return known is None or len(known) - len(drift.codes) >= _MANY_CODES


def persists(review: Review, drift: Drift) -> bool:
    """Tell whether the drift of an open hold shows in a sample too, however small that is."""
    if drift.check == ValueCheck.SCALE:
        return scale.persists(review.sample, drift)
    if (marks := _marks(review, drift)) is None:
        return False
    before, after = drift.evidence.rates
    if source := drift.evidence.source:
        marks = marks[sources.rows_of(review.sample, source)]
    if any(side.mean > (before + after) / 2 for side in split(marks)):  # It begins or ends in the sample.
        return True
    known = marks[marks == marks]
    return bool(len(known) and known.mean() > before + (after - before) * (0.5 if before > 0.01 else 0.1))


def _marks(review: Review, drift: Drift) -> Floats | None:
    """Return 1 for each record that shows a drift, 0 for one that does not, and NaN if it cannot tell."""
    if drift.check in _MARKS:
        return _MARKS[drift.check](review.measures, drift)
    if drift.check == ValueCheck.RELATION:
        is_swap = drift.evidence.subject == swaps.SUBJECT
        return (
            swaps.marks(review, drift) if is_swap else relations.marks(review.measures, review.before, drift)
        )
    return profile_marks(review, drift)


def _located(review: Review, drift: Drift) -> Drift:
    source = drift.evidence.source
    if not source and (marks := _marks(review, drift)) is not None:
        source = sources.locate(review, marks, drift.evidence.rates[0])
        if not source and drift.check == ValueCheck.CONSTANT:  # The value may be new.
            source = sources.locate(review, marks, 0)
    return drift.with_evidence(
        source=source or sources.new_writer(review), offsets=drift.evidence.offsets or review.offsets()
    )


def _drawn(review: Review, drift: Drift) -> Drift:
    return drift if drift.evidence.segments else sources.drawn(review, drift, _marks(review, drift))


def _best(drifts: Sequence[Drift], mode: Mode) -> list[Drift]:
    """Drop what a better finding in the same column explains, unless only the worse one holds."""
    best: dict[str, Drift] = {}
    for each in sorted(drifts, key=_rank, reverse=True):
        best[each.path] = each
    return [
        each
        for each in drifts
        if each.check in (ValueCheck.NEW_CODE, ValueCheck.NULL_RATE)
        or _rank(each) == _rank(best[each.path])
        or (mode(each) == "hold" and (each.check.reads_profile or mode(best[each.path]) != "hold"))
    ]


def _rank(drift: Drift) -> int:
    kind = drift.check.value
    if drift.check == ValueCheck.RELATION:
        subject = drift.evidence.subject
        kind = "swap" if subject == swaps.SUBJECT else "order" if "` ≤ `" in subject else "equation"
    elif drift.check == ValueCheck.SCALE and drift.evidence.factor is None and " instead of " in drift.cause:
        kind = "zero"  # Another temperature scale changes signs too.
    return _BEST_FIRST.index(kind) if kind in _BEST_FIRST else len(_BEST_FIRST) + (kind != "missing_code")
