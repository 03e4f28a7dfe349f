"""What the checks on samples share while they judge one window."""

import math
from collections import defaultdict
from copy import copy
from functools import cached_property

import numpy as np

from gate.model.shape import Shape
from gate.model.value_drift import ValueCheck
from gate.watch.arrays import Array, Floats
from gate.watch.history import HALF_LIFE_SECONDS, History
from gate.watch.levels import LEVEL
from gate.watch.magnitude import SETTLES_SECONDS
from gate.watch.measures import Measures
from gate.watch.onset import Change
from gate.watch.sample import Sample

_AVERAGED = 16
_STARTS = 4


class Review:
    """One window, the history `before` it, and the `history` after it, which each check brings up to date.

    A worker that catches up, or takes over, reads partitions in another mix than usual. Such a window stands
    for only a `coverage` of the stream. If it `is_elsewhere`, its level says nothing of a change.
    While a stream `is_learning`, whatever comes is usual. The checks note the means' `changes`.
    """

    def __init__(
        self, sample: Sample, before: History, shape: Shape, now: float, *, is_learning: bool = False
    ) -> None:
        self.whole, self.sample, self.measures = sample, sample, Measures(sample)
        self.before, self.history, self.shape, self.now = before, copy(before), shape, now
        self.fading = round(math.exp2(-max(0.0, now - before.at) / HALF_LIFE_SECONDS), 6)
        self.history.windows += 1
        self.history.records += sample.records
        self.history.at = now
        self.is_learning, self.stretch = is_learning, sample.records / max(1, before.longest)
        self.history.longest = max(before.longest, sample.records)
        self.changes: list[Change] = []
        self._compare_mix()

    def part(self, rows: slice) -> "Review":
        """Return a new review of some rows of the sample, with the `whole` window's offsets and mix."""
        part = Review(self.whole, self.before, self.shape, self.now, is_learning=self.is_learning)
        part.sample = self.sample.part(rows)
        part.measures = Measures(part.sample)
        return part

    def _compare_mix(self) -> None:
        before, history, origins = self.before, self.history, self.sample.origins
        # All files count as one partition, and a snapshot's rows as partitions of their own.
        groups = np.maximum(origins.partition, -1) * 2 + origins.is_snapshot
        sizes = np.bincount(groups + 2)
        ids = np.flatnonzero(sizes) - 2
        firsts = (groups == ids[:, None]).argmax(1)
        mix = dict(zip(ids.tolist(), (sizes[ids + 2] / len(groups)).tolist(), strict=True))
        overlap = sum(min(share, before.mix.get(id_, 0)) for id_, share in mix.items())
        unseen = sum(share for id_, share in mix.items() if id_ not in before.mix)
        grown = sum(max(0.0, share - before.largest_mix.get(id_, 0)) for id_, share in mix.items())
        self.coverage = overlap if grown > 0.2 else 1.0
        history.seconds = float(origins.seconds[len(groups) // 2])
        self.is_elsewhere = unseen > 0.25 or (overlap < 0.7 and history.seconds < before.seconds)
        weight = 1 / min(history.windows, _AVERAGED)
        history.mix = {
            id_: before.mix.get(id_, 0) * (1 - weight) + mix.get(id_, 0) * weight for id_ in before.mix | mix
        }
        history.largest_mix = {
            id_: max(before.largest_mix.get(id_, 0), mix.get(id_, 0)) for id_ in history.mix
        }
        starts = dict(zip(origins.partition[firsts].tolist(), origins.offset[firsts].tolist(), strict=True))
        history.starts = (starts, *before.starts)[:_STARTS]

    def offsets(self, run: int = 1) -> dict[int, int]:
        """Return each partition's first sampled offset in the last `run` windows."""
        return {partition: at for each in self.history.starts[:run] for partition, at in each.items()}

    def is_excused(self, path: str, check: ValueCheck, share: float, low: float, high: float) -> bool:
        """Tell whether an unusual share is to be learned: it has lasted, or the partitions may explain it."""
        if self.coverage < 1 and share * self.coverage <= high and (1 - share) * self.coverage <= 1 - low:
            return True
        return self.is_learning or self.coverage < 0.05 or check in self._settled.get(path, ())

    @cached_property
    def _settled(self) -> dict[str, set[ValueCheck]]:
        found = defaultdict(set)
        for each in self.before.reported:
            if each.window == self.before.windows and self.now - each.first >= SETTLES_SECONDS:
                found[each.drift.path].add(each.drift.check)
        return found

    @cached_property
    def usual_levels(self) -> Array:
        """What was known of each column of numbers before this window."""
        return self.before.levels.rows(self.sample.numbers.paths, LEVEL)[:, 0]

    def usual_quantiles(self, path: str) -> Floats:
        found: Floats = self.usual_levels["quantiles"][self.sample.numbers.paths.index(path)].astype(float)
        return found
