"""Runs all the checks on one batch: those on each column's profile, and those on samples of whole records."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from gate.model.shape import Column
from gate.model.value_drift import Drift, ValueCheck
from gate.watch import judge, onset, small_batches, swaps
from gate.watch.arrays import Floats
from gate.watch.evaluate import CheckResult, Profiles, Watch
from gate.watch.history import History
from gate.watch.records import WatchedRows, watched_rows
from gate.watch.review import Review
from gate.watch.sample import Sample, take_samples
from gate.watch.small_batches import StoredSample

# A large batch is judged in a few windows. A new stream's is cut finer, so that one file gives a history.
_LARGE_WINDOW, _MOST_WINDOWS = 40_000, 4
_SMALL_WINDOW, _FIRST_WINDOWS = 250, 8
# A quarter of a window is sampled, within these bounds. The lower one falls for a wide table.
_SAMPLED, _LEAST_SAMPLED, _CELLS = (2048, 4096), 512, 65_536
_JUMP = 25
_MOST_CUTS = 3

Earlier = Callable[[], tuple[History, Sequence[StoredSample]]]


@dataclass(frozen=True)
class Outcome:
    """The drifts to report or to hold, and what to store. What is None is unchanged.

    A batch that fills no window leaves its `sample` for later. A new `history` has used up all samples.
    """

    reported: Sequence[Drift] = ()
    held: Sequence[Drift] = ()
    profiled: CheckResult = field(default_factory=CheckResult)
    history: History | None = None
    sample: StoredSample | None = None


@dataclass(frozen=True)
class BatchWatch:
    """`earlier` reads the history and the waiting samples, which a small batch does not need."""

    watch: Watch
    earlier: Earlier
    labels: Mapping[int, str] = field(default_factory=dict)

    def check(self, table: pa.Table) -> Outcome:
        watch = self.watch
        if not (rows := watched_rows(table, watch.state)).records:
            return Outcome()
        with np.errstate(all="ignore"):  # No value is too large, too small or too odd to land.
            is_full = rows.records + watch.waiting >= watch.checks.window_records
            lasting = [
                each
                for each in watch.open_drifts
                if not each.check.reads_profile and self._mode(each) == "hold"
            ]
            history, waiting = self.earlier() if is_full or lasting else (History(), ())
            samples = self._samples(rows, history if is_full else None)
            profiled = watch.check(rows, _items(samples))
            reviews = (
                [Review(each, history, watch.state.shape, watch.now) for each in samples] if lasting else []
            )
            lasting = [each for each in lasting if any(judge.persists(review, each) for review in reviews)]
            if not is_full:
                held = [*profiled.held, *lasting]
                kept = small_batches.stored(samples[0]) if watch.waiting < _SAMPLED[0] else None
                return Outcome(held=held) if held else Outcome(profiled=profiled, sample=kept)
            if waiting:
                samples[0] = small_batches.joined(waiting, samples[0], self._is_watched)
            history, drifts = self._judged(samples, history, profiled)
        news = (each for each in drifts if not any(_is_held_already(each, old) for old in lasting))
        if held := [*lasting, *(each for each in news if self._mode(each) == "hold")]:
            return Outcome(held=held)
        return Outcome(drifts, (), profiled, history)

    def _samples(self, rows: WatchedRows, history: History | None) -> list[Sample]:
        count = min(rows.records // _LARGE_WINDOW, _MOST_WINDOWS)
        if history and history.windows < _FIRST_WINDOWS:
            count = min(rows.records // _SMALL_WINDOW, _FIRST_WINDOWS)
        count = max(count, 1)
        least = max(_LEAST_SAMPLED, min(_SAMPLED[0], _CELLS // max(1, len(self._columns))))
        size = max(least, min(rows.records // count // 4, _SAMPLED[1]))
        current = self.watch.state.rules.current
        samples = take_samples(rows, self._columns, self.labels, count=count, size=size)
        return [each.without_text(current.placeholder) if current else each for each in samples]

    def _judged(
        self, samples: Sequence[Sample], history: History, profiled: CheckResult
    ) -> tuple[History, list[Drift]]:
        watch, drifts, profiles = self.watch, list[Drift](), profiled.profiles or self.watch.profiles
        if watch.state.rules.protect and any(map(watch.state.is_protected, history.modes.keys)):
            history = history.without(watch.state.is_protected)
        for sample in samples:
            others = [*profiled.held, *profiled.reported] if sample is samples[-1] else []
            history, found = self._window(sample, history, others, profiles)
            drifts += [each for each in found if not any(map(each.covers, drifts))]
        return history, drifts

    def _window(
        self, sample: Sample, history: History, others: Sequence[Drift], profiles: Profiles
    ) -> tuple[History, list[Drift]]:
        """Judge one window. If a change is only in a part of it, judge that again, to get its size right."""
        watch, checks = self.watch, self.watch.checks
        relate = any(each.relation != "off" for each in (checks, *checks.columns.values()))
        is_learning = history.records < checks.learn_records
        review = Review(sample, history, watch.state.shape, watch.now, is_learning=is_learning)
        found = judge.judge(review, others, profiles, self._mode, relate=relate)
        for _ in range(_MOST_CUTS):
            if not (rows := onset.changed_rows(review.changes)):
                break
            part = review.part(rows)
            again = judge.judge(part, others, profiles, self._mode, relate=relate)
            paths = {each.path for each in again if not each.check.reads_profile}
            rest = [each for each in found if each.path not in paths]
            if not paths or not all(_is_explained(each, part.history) for each in rest):
                break
            kept = [each for each in rest if each.check.reads_profile]
            review, found = part, [*(each for each in again if each.path in paths), *kept]
        return review.history, found

    def _mode(self, drift: Drift) -> str:
        checks = self.watch.checks.of(drift.path)
        # A jump that the settings of `magnitude` let pass is not reported under another name.
        if drift.check == ValueCheck.SCALE and not drift.evidence.subject:
            factor = math.exp(min(abs(drift.evidence.step), 700))
            if _JUMP < factor < (math.inf if checks.magnitude == "off" else checks.min_factor - 5):
                return "off"
        return checks.mode(drift.check)

    @cached_property
    def _columns(self) -> list[Column]:
        checks = self.watch.checks
        return [each for each in self.watch.columns if not checks.columns or not checks.of(each.path).is_off]

    def _is_watched(self, path: str) -> bool:
        return not self.watch.checks.of(path).is_off and not self.watch.state.is_protected(path)


def _is_held_already(drift: Drift, held: Drift) -> bool:
    """Tell whether a drift is in the held one's column, or breaks the same relation."""
    is_relation = drift.check == held.check == ValueCheck.RELATION and held.evidence.subject != swaps.SUBJECT
    return drift.path == held.path or (is_relation and drift.evidence.subject == held.evidence.subject)


def _is_explained(drift: Drift, part: History) -> bool:
    """Tell whether nothing is lost if a part of a window does not show this drift of the whole.

    A relation may be broken in both, and blamed on another column.
    """
    broken = (path for each in part.relations if each.moved for path in each.paths)
    return drift.check.reads_profile or (drift.check == ValueCheck.RELATION and drift.path in broken)


def _items(samples: Sequence[Sample]) -> dict[str, Floats]:
    """Return the numbers from inside lists, by path."""
    inside = [
        {path: row for path, row in zip(*each.numbers, strict=True) if "[]" in path} for each in samples
    ]
    return {
        path: np.concatenate(
            [own.get(path, np.full(len(each), np.nan)) for own, each in zip(inside, samples, strict=True)]
        )
        for path in inside[-1]
    }
