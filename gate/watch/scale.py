"""Finds numbers that a factor or another zero has shifted, and times that are in another zone."""

import math

import numpy as np

from gate.model.value_drift import Drift, Evidence, Segment, ValueCheck
from gate.watch import causes, clocks, sources
from gate.watch.arrays import PARTS, Array, logarithms, percentiles
from gate.watch.history import KEY_END
from gate.watch.measures import QUANTILES
from gate.watch.onset import Change, split
from gate.watch.review import Review
from gate.watch.sample import Sample
from gate.watch.series import Series, Step

_MEDIAN = len(QUANTILES) // 2
_CLOCK_WORDS = {
    clocks.LAG: "against Kafka's own time",
    clocks.TIME_OF_DAY: "in the day",
    clocks.GAP: "than where the records before left off",
}


def check(review: Review, series: Series, frozen: Array) -> list[Drift]:
    """`frozen` marks the numbers that another drift has made meaningless."""
    drifts, taken = list[Drift](), []
    for step in series.found():
        path, _, clock = series.keys[step.row].partition(KEY_END)
        if not clock and frozen[step.row]:
            continue
        if not step.source and not step.is_exact:
            review.changes.append(Change(series.values(step.row), step.size))
        if (
            drift := _of_times(review, path, clock, step)
            if clock
            else _of_numbers(review, series, path, step)
        ):
            taken.append(step)
            if not any(drift.covers(each) for each in drifts if each.path == path):
                drifts.append(drift.with_evidence(source=step.source, offsets=review.offsets(step.run)))
    series.learn(taken, frozen)
    return drifts


def _of_numbers(review: Review, series: Series, path: str, step: Step) -> Drift | None:
    rows = sources.rows_of(review.sample, step.source)
    before = review.usual_quantiles(path) * sources.usual_factor(review, step.source, path)
    after = percentiles(review.sample.numbers.values[step.row][rows], QUANTILES)
    moved = (logarithms(np.sort(abs(after))) - logarithms(np.sort(abs(before)))) / PARTS
    # A few far-off values, such as placeholders, move a mean but not the quantiles.
    if not step.source and not step.is_exact and not np.nansum(moved) / len(moved) / step.size > 0.5:
        return None
    unit, factor = review.shape.semantics_of(path).unit, None
    cause = None if step.is_exact else causes.of_scale_and_zero(before, after, step.size, path, unit)
    if cause is None and (
        step.source
        or step.is_exact
        or series.steps.keeps_width[step.row]
        or np.ptp(moved[2:-2]) < abs(step.size)
    ):
        factor, cause = causes.of_factor(step.size, step.doubt + 0.005, path, unit)
    usual = f"{max(0.001, math.expm1(min(step.doubt / 2.5, 5))):.1%}"
    sentence = f"its level usually moves by about {usual} from one window to the next"
    if step.is_exact:
        sentence = "the values that it often has have all moved by one factor"
    elif step.source:
        size = f"{math.exp(min(step.size, 700)):.3g}"
        sentence = f"that is {size} times what the other records at the same moment lead one to expect"
    median = before[_MEDIAN] * factor if factor else after[_MEDIAN]
    return Drift(
        path,
        ValueCheck.SCALE,
        causes.about(before[_MEDIAN]),
        causes.about(median),
        cause or "another unit or meaning in a part of the records",
        step.source.share if step.source else 1.0,
        evidence=Evidence(sentence, step=round(step.size, 4), level=round(step.level, 4), factor=factor),
    )


def _of_times(review: Review, path: str, clock: str, step: Step) -> Drift | None:
    if (hours := clocks.zone_offset(step.size, step.doubt)) is None:
        return None
    moved = f"{abs(hours):g} hour{'s' * (abs(hours) != 1)} {'later' if hours > 0 else 'earlier'}"
    source, sentence = step.source, f"its times are {moved} {_CLOCK_WORDS[clock]}"
    share = source.share if source else 1.0
    segments = [
        Segment(source.words.removeprefix("only in ") if source else "all records", share, (0,), (hours,))
    ]
    segments += [Segment("the other records", round(1 - share, 3), (0,), (0,))] if source else []
    level = round(step.level, 4) if clock == clocks.LAG else 0.0
    evidence = Evidence(
        sentence, "time", hours, level, measure="hours from the usual", segments=tuple(segments)
    )
    cause = f"a local time at UTC{hours:+g} sent as UTC, or UTC sent as a local time"
    return Drift(path, ValueCheck.SCALE, "its usual times", moved, cause, share, evidence=evidence)


def persists(sample: Sample, drift: Drift) -> bool:
    """Tell whether a step that was found earlier may show in these records too, however few they are."""
    evidence, is_time = drift.evidence, bool(drift.evidence.subject)
    block = sample.times if is_time else sample.numbers
    if drift.path not in block.paths:
        return False
    row = block.paths.index(drift.path)
    parts = clocks.lags(sample)[row] if is_time else logarithms(block.values[row])
    rows = sources.rows_of(sample, evidence.source)
    values = parts[rows & (parts == parts)] / PARTS
    if not len(values):
        return (
            is_time and bool(rows.any()) and sample.origins.partition[-1] < 0
        )  # A file cannot show its end.
    back = (evidence.level - values) / evidence.step
    if sorted(round(side.mean) for side in split(back)) == [0, 1]:  # It begins or ends among them.
        return True
    doubt = 2 * back.std() / math.sqrt(len(back))
    return bool(-max(1.0, doubt) < back.mean() < max(0.5, doubt))
