"""Finds a change in the share of a column's numbers that are negative."""

import numpy as np

from gate.model.value_drift import Drift, Evidence, ValueCheck
from gate.watch import shares
from gate.watch.arrays import Floats, counts, level_of, ratio
from gate.watch.measures import FEWEST_WINDOWS, Measures, named_like_ids
from gate.watch.onset import Change
from gate.watch.review import Review

SIGN = np.dtype([("share", shares.SHARE), ("odd", "<f4")])

_LEAST_SHARE = 0.01
_FEWEST_VALUES = 4
_ENOUGH_ODD = 5
# Values that keep their size are within a factor of four of the usual ones.
_SAME_SIZE = 1.4


def check(review: Review) -> list[Drift]:
    (paths, values), count = review.sample.numbers, review.measures.logs.size
    table = review.before.signs.rows(paths, SIGN)[:, 0]
    usual, negatives = table["share"], counts(values < 0)
    share = np.minimum(ratio(negatives, count), 1)
    # In a column that has had one sign only, a few values of the other add up over some windows.
    is_odd = (usual["low"] == usual["high"]) & (usual["low"] % 1 == 0) & (usual["windows"] >= FEWEST_WINDOWS)
    is_odd &= (abs(share - usual["low"]) >= _LEAST_SHARE) & (count > 0)
    table["odd"] = (table["odd"] + abs(negatives - usual["low"] * count)) * is_odd
    is_gone = (share == 0) & (usual["low"] * count > 15) & (usual["low"] > 0.3 * usual["high"])
    unusual = shares.is_unusual(usual, share, count, _LEAST_SHARE) | (is_gone & (usual["windows"] >= 8))
    unusual |= table["odd"] >= _ENOUGH_ODD
    learns, drifts = (count >= _FEWEST_VALUES) & (unusual | ~is_odd), []
    for row in np.flatnonzero(unusual & ~named_like_ids(paths)).tolist():
        _, before, low, high = usual[row].tolist()
        excused = review.is_excused(paths[row], ValueCheck.SIGN, share[row], low, high)
        if not excused and not _crosses_zero(review, row, before, share[row]):
            learns[row] = False
            drifts.append(_drift(paths[row], before, float(share[row])))
            review.changes.append(Change(_negatives(values[row]), share[row] - before))
    shares.learn(usual, share, learns, review.fading)
    review.history.signs = review.before.signs.updated(paths, table)
    return drifts


def _crosses_zero(review: Review, row: int, before: float, share: float) -> bool:
    """Tell whether the values have wandered over zero, as temperatures and balances do, and not flipped."""
    values, usual = review.sample.numbers.values[row], review.usual_levels[row]
    if review.measures.numbers.is_ordered[row]:
        return True
    if usual["error"][1] < max(3 * usual["noise"], 0.04) ** 2:  # Its level does not wander.
        return False
    others = values[values < 0 if share > before else values > 0]
    is_smaller = level_of(others) < usual["predicted"][0] - min(_SAME_SIZE, 0.3 + 2 * usual["width"])
    return bool(is_smaller or (abs(share - before) < 0.5 and 0.001 < before < 0.999))


def _drift(path: str, before: float, after: float) -> Drift:
    cause = "refunds or debits sent with a minus sign" if after > before else "a sign that is left out"
    factor = None
    if abs(before + after - 1) < 0.1:
        factor, cause = -1.0, "the opposite sign convention"
    subject, rates = (
        ("negative", (before, after)) if after > before else ("positive", (1 - before, 1 - after))
    )
    measure = f"share of values that are {subject}"
    evidence = Evidence(subject=subject, rates=rates, factor=factor, measure=measure)
    words = f"{shares.percent(before)} negative", f"{shares.percent(after)} negative"
    return Drift(path, ValueCheck.SIGN, *words, cause, round(abs(after - before), 3), evidence=evidence)


def marks(measures: Measures, drift: Drift) -> Floats | None:
    if (values := measures.number(drift.path)) is None:
        return None
    return _negatives(values if drift.evidence.subject == "negative" else -values)


def _negatives(values: Floats) -> Floats:
    return np.where(abs(values) > 0, values < 0, np.nan)
