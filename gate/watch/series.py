"""Follows the levels of a window's numbers and times, over time and side by side, and finds their steps."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gate.model.value_drift import Source
from gate.watch import clocks, sources
from gate.watch.arrays import PARTS, Array, Floats
from gate.watch.contrasts import Values
from gate.watch.history import KEY_END, Segments
from gate.watch.levels import LEVEL, Levels, Steps
from gate.watch.measures import FEWEST_WINDOWS, QUANTILES, Moments, named_like_ids
from gate.watch.recent_values import RecentValues, Shift
from gate.watch.review import Review
from gate.watch.side_by_side import Comparison, Difference

# A factor of 1.1 must count even if it is measured a little low.
_LEAST_STEP = 0.07
_FEWEST_VALUES = 16
_STANDS_OUT = 0.35
_BACKFILL_SECONDS = 7 * 86_400
# A column that takes the same step as another, at the same time, needs less evidence of its own.
_COMPANION = 0.6


class Step(NamedTuple):
    """The series at `row` has moved by `size`, give or take `doubt`, to `level`, for `run` windows.

    A step `is_exact` if the values that repeat show it, and not the level.
    """

    row: int
    size: float
    doubt: float
    level: float
    run: int
    source: Source | None = None
    difference: Difference | None = None
    is_exact: bool = False


class Series:
    """The `keys` are the numbers' paths, and then the times' lags, times of day and gaps."""

    def __init__(self, review: Review) -> None:
        self._review, sample, before = review, review.sample, review.before
        self._numbers = len(sample.numbers.paths)
        moments, compared = review.measures.logs, sample.numbers.paths
        if sample.times.paths:
            lags = Moments.of(clocks.lags(sample))
            moments = Moments(*map(np.concatenate, zip(moments, lags, strict=True)))
            compared += clocks.keys_of(sample, clocks.LAG)
        self.keys = compared + clocks.keys_of(sample, clocks.TIME_OF_DAY) + clocks.keys_of(sample, clocks.GAP)
        self._usual = before.levels.rows(self.keys, LEVEL)[:, 0]
        least = np.repeat(
            [_LEAST_STEP, *clocks.LEAST_HOURS.values()], [self._numbers, *[len(sample.times.paths)] * 3]
        )
        self._judged = np.ones(len(self.keys), bool)
        self._judged[: self._numbers] = review.measures.is_quantity

        self._comparisons = [
            Comparison(by, known, sources.ids_of(sample, by), compared, before.windows)
            for by, known in zip(sources.DIMENSIONS, (before.schemas, before.partitions), strict=True)
        ]
        review.history.schemas = Segments(self._comparisons[0].ids, self._comparisons[0].came)
        self._recent = RecentValues(review, self._comparisons)
        self._compare(moments, least[: len(compared)])
        level = moments.level - sum(each.expected for each in self._comparisons)
        level = np.concatenate(
            [np.where(moments.size >= _FEWEST_VALUES, level, np.nan), self._clock_levels()]
        )
        noise, width = np.zeros((2, len(self.keys)))
        count = np.append(moments.size, np.ones(len(self.keys) - len(compared)))
        noise[: len(compared)] = moments.noise
        width[: len(compared)] = np.sqrt(moments.variance)
        self._moments, is_present = moments, level == level
        level = np.where(is_present, level, self._usual["predicted"][:, 0])
        self.steps = Steps(self._usual, Levels(level, count, noise, width, least, is_present), review.stretch)

    def _compare(self, moments: Moments, least: Floats) -> None:
        several = [each for each in self._comparisons if len(each.present) > 1]
        usual = self._usual[: len(least)]
        drift = np.sqrt(np.maximum(usual["error"][:, 0] - 2 * usual["noise"] ** 2, 0), dtype=np.float64)
        for each in several:
            values = moments.deviations
            for other in several:
                if other is not each:
                    values = (values - other.usual_parts()) * moments.valid
            each.compare(Values(values, moments.valid, self._review.sample.origins.seconds, drift, least))

    def _clock_levels(self) -> Floats:
        sample, history = self._review.whole, self._review.history
        if not sample.times.paths:
            return np.empty(0)
        read = np.array([clocks.read(each) for each in sample.times.values])
        last = self._usual["predicted"][len(self.keys) - 2 * len(read) :, 0].reshape(2, -1)
        ends = history.clocks.rows(sample.times.paths, np.dtype("<f8"))[:, 0]
        history.clocks = history.clocks.updated(sample.times.paths, np.nan_to_num(read[:, 2]).astype("<f8"))
        # The lag behind Kafka's time says nothing of a file or a backfill.
        is_old = (sample.origins.partition[-1] < 0) | (
            sample.origins.seconds[-1] - read[:, 2] > _BACKFILL_SECONDS
        )
        gaps = np.where((ends != 0) & is_old, (read[:, 1] - ends) / 3600, np.nan)
        return np.concatenate([last[0] + (read[:, 0] - last[0] + 12) % 24 - 12, last[1] + gaps])

    def found(self) -> Iterator[Step]:
        """Yield each series' step, with the segment that explains it best, if one does."""
        replaced = list(self._of_commonest())
        if self._review.is_learning:
            return
        over_time = self.steps.strength * (not self._review.is_elsewhere)
        side_by_side = np.zeros(len(self.keys))
        side_by_side[: len(self._moments.level)] = np.maximum(*(each.strength for each in self._comparisons))
        strength = np.maximum(over_time, side_by_side) * self._judged
        exact = {each.row: each for each in (*map(self._of_shift, self._recent.shifts()), *replaced)}
        yield from exact.values()
        if strength.max(initial=0) < 1:
            return
        rows = [row for row in np.flatnonzero(strength >= _COMPANION).tolist() if row not in exact]
        steps = [self._step(row, over_time[row], side_by_side[row]) for row in rows]
        certain = [each for each in steps if strength[each.row] >= 1]
        for each in steps:
            if strength[each.row] >= 1 or any(self._are_alike(each, other) for other in certain[:20]):
                yield each

    def values(self, row: int) -> Floats:
        """Return a series' value in each record, less their mean. Only numbers and lags have any."""
        if row >= len(self._moments.level):
            return np.empty(0)
        return np.where(self._moments.valid[row], self._moments.deviations[row] / PARTS, np.nan)

    def _of_shift(self, shift: Shift) -> Step:
        row, size, doubt, run, comparison, places = shift
        level = float(self._moments.level[row])
        if comparison is None or places is None:
            return Step(row, size, doubt, level, run, is_exact=True)
        source = sources.source_of(self._review, comparison.by, [comparison.ids[each] for each in places])
        level += size * (1 - source.share)
        return Step(row, size, doubt, level, run, source, Difference(places, size, source.share), True)

    def _of_commonest(self) -> Iterator[Step]:
        """Yield a step where one value has always stood out, and another has taken its place.

        The other values of such a column may vary too much for its mean to show that.
        """
        variety, usual = self._review.measures.numbers, self._usual[: self._numbers]
        commonest, stands_out = variety.commonest.astype(np.float32), variety.share > _STANDS_OUT
        is_same = commonest == usual["commonest"]
        is_replaced = (
            stands_out & (usual["streak"] >= np.clip(usual["windows"] / 2, FEWEST_WINDOWS, 32)) & ~is_same
        )
        for row in np.flatnonzero(
            is_replaced & (variety.share < 1) & ~named_like_ids(self._review.sample.numbers.paths)
        ):
            size = round(float(np.log(commonest[row] / usual["commonest"][row])), 4)
            is_gone = np.mean(variety.ordered[row].astype(np.float32) == usual["commonest"][row]) < 0.05
            if is_gone and _LEAST_STEP < abs(size) < np.inf and not self._review.is_elsewhere:
                yield Step(int(row), size, 0.0, float(self._moments.level[row]), 1, is_exact=True)
        usual["streak"] = np.where(is_same, usual["streak"] + (stands_out & (variety.share < 1)), 0)
        usual["commonest"] = commonest

    def _are_alike(self, first: Step, second: Step) -> bool:
        is_near = abs(first.size - second.size) < 0.25 * abs(second.size)
        return is_near and first.source == second.source and max(first.row, second.row) < self._numbers

    def _step(self, row: int, over_time: float, side_by_side: float) -> Step:
        steps = self.steps
        if side_by_side >= _COMPANION:
            comparison = max(
                self._comparisons, key=lambda each: each.strength[row] * (1.1 if each.by == "schema" else 1)
            )
            difference = comparison.difference(row, float(steps.step[row]))
            if over_time < 1 or difference.size * difference.share / steps.step[row] > 0.5:
                ids = [comparison.ids[place] for place in difference.places]
                source = sources.source_of(self._review, comparison.by, ids)
                doubt = 0.55 * abs(difference.size) / side_by_side
                level = steps.seen.level[row] + difference.size * (1 - difference.share)
                return Step(row, difference.size, doubt, level, comparison.run(row), source, difference)
        run = int(steps.run[row])
        doubt = 2.5 * max(steps.typical[row], steps.noise[row], 1e-4)
        level = self._moments.level[row] if row < len(self._moments.level) else 0.0
        return Step(row, float(steps.size[row]), float(doubt), float(level), run)

    def learn(self, taken: list[Step], frozen: Array) -> None:
        """Take in the window. The series that have `taken` a step go on from there."""
        review, steps, compared = self._review, self.steps, len(self._moments.level)
        moved, frozen = (
            np.zeros(len(self.keys), bool),
            np.append(frozen, np.zeros(len(self.keys) - len(frozen), bool)),
        )
        for each in taken:
            if each.difference and each.source:
                self._comparisons[sources.DIMENSIONS.index(each.source.by)].move(each.row, each.difference)
                frozen[each.row], self._usual["waiting"][each.row], self._usual["waited"][each.row] = (
                    True,
                    0,
                    0,
                )
            else:
                moved[each.row] = True
        has_stepped = np.isin(np.arange(self._numbers), [each.row for each in taken]) if taken else moved
        self._recent.learn(has_stepped[: self._numbers], frozen)
        ignored = (moved | frozen | ~self._judged)[:compared]
        quantiles = np.zeros((len(self.keys), len(QUANTILES)))
        expected = sum(each.expected[: self._numbers, None] for each in self._comparisons)
        quantiles[: self._numbers] = review.measures.quantiles * np.exp(-np.clip(expected, -20, 20)).round(4)
        steps.learn(
            self._judged & (not review.is_elsewhere and not review.is_learning),
            moved,
            frozen,
            quantiles,
            review.fading,
        )
        review.history.levels = review.before.levels.updated(self.keys, self._usual)
        review.history.schemas, review.history.partitions = (
            each.learned(ignored) for each in self._comparisons
        )

    def surprises(self) -> dict[str, tuple[float, float]]:
        """Return, by path, how far a level is from its prediction, and how far it typically is."""
        typical = np.maximum(np.maximum(self.steps.typical, self.steps.noise), 0.003)
        found = zip(self.keys, self.steps.step.tolist(), typical.tolist(), strict=True)
        ranked = sorted(found, key=lambda each: (KEY_END not in each[0], abs(each[1]) / each[2]))
        return {key.partition(KEY_END)[0]: (step, usual) for key, step, usual in ranked}
