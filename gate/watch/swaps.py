"""Tells when two columns that have drifted have each taken the other's values."""

from collections.abc import Sequence

import numpy as np

from gate.model.value_drift import Drift, Evidence, ValueCheck
from gate.watch import causes, sources
from gate.watch.arrays import Floats, percentiles
from gate.watch.measures import QUANTILES
from gate.watch.review import Review

SUBJECT = "swap"
_SIGNS_OF_ONE = (ValueCheck.SCALE, ValueCheck.SIGN, ValueCheck.RELATION, ValueCheck.MAGNITUDE)
_MEDIAN = len(QUANTILES) // 2
_NEARER = 0.4


def check(review: Review, drifts: Sequence[Drift]) -> list[Drift]:
    (paths, values), usual = review.sample.numbers, review.usual_levels["quantiles"].astype(np.float64)
    swapped: dict[str, Drift] = {}
    for drift in drifts:
        if drift.check not in _SIGNS_OF_ONE or drift.path in swapped or drift.path not in paths:
            continue
        row, rows = paths.index(drift.path), sources.rows_of(review.sample, drift.evidence.source)
        now = percentiles(values[row][rows], QUANTILES)
        distances = abs(usual - now).mean(1)
        for other in np.argsort(distances, kind="stable")[:3].tolist():
            if paths[other] in swapped or not distances[other] < _NEARER * distances[row]:
                continue
            theirs = percentiles(values[other][rows], QUANTILES)
            if abs(theirs - usual[row]).mean() < _NEARER * abs(theirs - usual[other]).mean():
                cause = "`{}` and `{}` are swapped".format(*(paths[each] for each in sorted((row, other))))
                for at, after in ((row, now), (other, theirs)):
                    swapped[paths[at]] = _drift(drift, paths[at], usual[at, _MEDIAN], after[_MEDIAN], cause)
                break
    return list(swapped.values())


def _drift(seen: Drift, path: str, before: float, after: float, cause: str) -> Drift:
    source = seen.evidence.source
    evidence = Evidence(subject=SUBJECT, level=float(after), source=source, offsets=seen.evidence.offsets)
    words = causes.about(before), causes.about(after)
    return Drift(path, ValueCheck.RELATION, *words, cause, source.share if source else 1.0, evidence=evidence)


def marks(review: Review, drift: Drift) -> Floats | None:
    """Mark the values that are nearer to the other column's usual ones than to their own."""
    if (
        drift.path not in review.sample.numbers.paths
        or (values := review.measures.number(drift.path)) is None
    ):
        return None
    own = review.usual_quantiles(drift.path)[_MEDIAN]
    return np.where(values == values, abs(values - drift.evidence.level) < abs(values - own), np.nan)
