"""Finds a varied column in which one value has taken over, as when a default fills a lost field."""

import numpy as np

from gate.model.value_drift import Drift, Evidence, ValueCheck
from gate.watch import shares, sources
from gate.watch.arrays import Floats, equal_to
from gate.watch.measures import FEWEST_WINDOWS, Measures
from gate.watch.review import Review

# The share of the commonest value, how often the values have come in runs, and how many others are missing.
MODE = np.dtype([("share", shares.SHARE), ("clustered", "<f4"), ("owed", "<f4")])

_ALL = 0.98
_ENOUGH_OWED = 15
# A value that takes over only a part of the records must gain this much, or all of a segment.
_LEAST_RISE = 0.3
_LEAST_RISE_IN_A_SEGMENT = 0.03
# The change log cannot be edited, so it quotes no text that could be a person's.
_DEFAULTS = frozenset(
    {"", "-", "0", "?", "n/a", "na", "nan", "none", "null", "unknown", "undefined", "true", "false"}
)


def check(review: Review) -> list[Drift]:
    sample, measures = review.sample, review.measures
    paths = sample.numbers.paths + sample.texts.paths
    share, count, commonest, is_clustered = (
        np.concatenate([getattr(each, name) for each in (measures.numbers, measures.texts)])
        for name in ("share", "size", "commonest", "is_clustered")
    )
    # A column that is nearly all zeros shows its other values only in the whole sample.
    for row in np.flatnonzero((measures.numbers.commonest == 0) & (measures.numbers.share > 0.9)).tolist():
        count[row] = np.count_nonzero(sample.numbers.values[row] == sample.numbers.values[row])
        share[row] = 1 - measures.logs.size[row] / count[row]
        is_clustered[row] = False
    table = review.before.modes.rows(paths, MODE)[:, 0]
    usual = table["share"]
    is_all = (share == 1) & (1 - usual["high"] > 0.2 * (usual["high"] - usual["low"]))
    table["owed"] = (table["owed"] + (1 - usual["high"]) * count) * is_all
    has_risen = shares.is_unusual(usual, share, count, _LEAST_RISE_IN_A_SEGMENT) & (share > usual["high"])
    unusual = (has_risen | ((table["owed"] > _ENOUGH_OWED) & (usual["windows"] >= FEWEST_WINDOWS))) & (
        table["clustered"] < 0.2
    )
    may_be_all = (
        is_all & ~unusual & (table["owed"] < 3 * (1 - usual["high"]) * count) & (table["clustered"] < 0.2)
    )
    learns, drifts = (
        (count >= shares.FEWEST_VALUES) & ~(may_be_all & (usual["windows"] >= FEWEST_WINDOWS)),
        [],
    )
    for row in np.flatnonzero(unusual).tolist():
        _, before, low, high = usual[row].tolist()
        if review.is_excused(paths[row], ValueCheck.CONSTANT, share[row], low, high):
            continue
        drift = _drift(review, paths[row], commonest[row], before, float(share[row]))
        is_much = share[row] >= _ALL or (share[row] - high > max(_LEAST_RISE, high) and not is_clustered[row])
        if is_much or _fills_a_segment(review, drift):
            learns[row] = False
            drifts.append(drift)
    learns = shares.without_onsets(
        usual, share, learns, lambda row: equal_to(_values(measures, paths[row]), commonest[row])
    )
    shares.learn(usual, share, learns, review.fading)
    table["clustered"] += learns * (is_clustered - table["clustered"]) / np.clip(usual["windows"], 1, 32)
    review.history.modes = review.before.modes.updated(paths, table)
    return drifts


def is_sorted_by(review: Review, path: str) -> bool:
    """Tell whether a column's equal values have come in runs, in most windows."""
    return bool(review.history.modes.rows((path,), MODE)[0, 0]["clustered"] > 0.5)


def _fills_a_segment(review: Review, drift: Drift) -> bool:
    found = marks(review.measures, drift)
    assert found is not None
    others = found[found == found]
    for usual in (0.0, drift.evidence.rates[0]):  # The value may be new, or the commonest of old.
        if len(others) and (source := sources.locate(review, found, usual)):
            return bool(np.nanmean(found[sources.rows_of(review.sample, source)]) >= _ALL)
    return False


def _drift(review: Review, path: str, value: float, before: float, share: float) -> Drift:
    shown, texts = f"{value:.15g}", review.sample.texts
    if path in texts.paths:
        row = texts.paths.index(path)
        text = texts.values[row][review.measures.hashes[row] == value][0].decode(errors="ignore")
        is_known = text.strip().lower() in _DEFAULTS or text in review.before.names.get(path, {}).values()
        shown = f'"{text}"' if is_known else "one value"
    sentence = f"no value used to have more than about {shares.percent(before)} of the records"
    evidence = Evidence(
        sentence, repr(float(value)), rates=(before, share), measure="share of the commonest value"
    )
    after = f"always {shown}" if share == 1 else f"{shown} in {shares.percent(share)} of records"
    cause = "a default that fills a lost field"
    return Drift(path, ValueCheck.CONSTANT, "varied values", after, cause, round(share, 3), evidence=evidence)


def marks(measures: Measures, drift: Drift) -> Floats | None:
    values = _values(measures, drift.path)
    return equal_to(values, float(drift.evidence.subject)) if len(values) else None


def _values(measures: Measures, path: str) -> Floats:
    """Return a column's numbers or the hashes of its texts. A column that is not sampled has none."""
    if path in (texts := measures.sample.texts.paths):
        return measures.for_all_rows(measures.hashes[texts.index(path)])
    return np.empty(0) if (values := measures.number(path)) is None else values
