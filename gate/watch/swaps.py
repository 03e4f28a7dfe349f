"""Tells when two columns that have drifted have each taken the other's values."""

from collections.abc import Iterator, Sequence

import numpy as np

from gate.model.value_drift import Drift, Evidence, ValueCheck
from gate.watch import causes, sources
from gate.watch.arrays import Floats, percentiles
from gate.watch.measures import QUANTILES
from gate.watch.review import Review

SUBJECT = "swap"
_SIGNS_OF_ONE = (ValueCheck.SCALE, ValueCheck.SIGN, ValueCheck.RELATION, ValueCheck.MAGNITUDE)
_MEDIAN = len(QUANTILES) // 2
_NEARER, _WIDER = 0.4, 5


def check(review: Review, drifts: Sequence[Drift]) -> list[Drift]:
    """A column is in at most one swap: the one that explains its values best."""
    paths, swapped = review.sample.numbers.paths, dict[str, Drift]()
    pairs = [
        (misfit, drift, medians)
        for drift in drifts
        if drift.check in _SIGNS_OF_ONE and drift.path in paths
        for misfit, medians in _partners(review, drift)
    ]
    for _, drift, medians in sorted(pairs, key=lambda each: each[0]):
        if swapped.keys().isdisjoint(medians):
            cause = "`{}` and `{}` are swapped".format(*sorted(medians, key=paths.index))
            for path, after in medians.items():
                swapped[path] = _drift(drift, path, review.usual_quantiles(path)[_MEDIAN], after, cause)
    return list(swapped.values())


def _partners(review: Review, drift: Drift) -> Iterator[tuple[float, dict[str, float]]]:
    """Yield how badly a swap with another column fits, if it does, and the two columns' new medians."""
    (paths, values), usual = review.sample.numbers, review.usual_levels["quantiles"].astype(np.float64)
    row, rows = paths.index(drift.path), sources.rows_of(review.sample, drift.evidence.source)
    now = percentiles(values[row][rows], QUANTILES)
    distances = abs(usual - now).mean(1)
    for other in np.argsort(distances, kind="stable")[:3].tolist():
        if distances[other] < _NEARER * distances[row]:
            theirs = percentiles(values[other][rows], QUANTILES)
            misfit = abs(theirs - usual[row]).mean() / abs(theirs - usual[other]).mean()
            # Each column must also have taken the other's spread.
            widths = np.ptp([[now, usual[other]], [theirs, usual[row]]], axis=2)
            if misfit < _NEARER and (widths.max(1) <= _WIDER * widths.min(1)).all():
                medians = {drift.path: now[_MEDIAN], paths[other]: theirs[_MEDIAN]}
                yield misfit + distances[other] / distances[row], medians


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
