"""Finds a null rate that is well above any that the column has had lately.

Some columns have bursts by nature, as flight times do in a storm. Those pass, so a rate that has lasted for
three windows is also compared with the highest that has lasted before.
"""

import math

from msgspec.structs import replace

from gate.watch.statistics import ColumnStats
from registry.model.types import Value

PEAK_HALF_LIFE_SECONDS = 120 * 86_400
# A rate is believed no faster than this, or a rolling deploy would teach its own fault step by step.
BELIEVED_SECONDS = 3600

_USUAL_WEIGHT = 0.1
# A column that has had bursts must outdo them by this many times their height.
_HEADROOM = 5
_STANDARD_ERRORS = 4
_FEWEST_NULLS = 8


class Nulls(Value, frozen=True, array_like=True, gc=False):
    """Null rates as of the Unix time `at`.

    `peak`: the highest of late. `plateau`: the highest that has lasted. `latest`: the last two windows'.
    """

    usual: float = 0.0
    peak: float = 0.0
    plateau: float = 0.0
    latest: tuple[float, ...] = ()
    at: float = 0.0

    def threshold(self, highest: float, rise: float) -> float:
        """However restless the column is, going most of the way to all null is a burst."""
        return highest + max(rise, min(_HEADROOM * (highest - self.usual), 0.7 * (1 - highest)))


def rate(tally: ColumnStats) -> float:
    return tally.nulls / tally.rows


def is_burst(nulls: Nulls, tally: ColumnStats, rise: float) -> bool:
    """The rate must pass a threshold, and be further from what is known than chance would take it."""

    def exceeds(seen: float, highest: float) -> bool:
        threshold = nulls.threshold(highest, rise)
        variance = threshold * (1 - threshold) / tally.rows
        return seen >= threshold and seen - highest >= _STANDARD_ERRORS * math.sqrt(variance)

    seen = rate(tally)
    return tally.nulls >= _FEWEST_NULLS and (
        exceeds(seen, nulls.peak) or exceeds(min(seen, *nulls.latest), nulls.plateau)
    )


def goes_on(nulls: Nulls, tally: ColumnStats, burst: float) -> bool:
    """Whether these values, however few, are nearer to a burst that has been found than to the usual."""
    return rate(tally) >= (nulls.usual + burst) / 2


def started(nulls: Nulls, tally: ColumnStats, now: float, weight: float) -> Nulls:
    """While the column is new, all is believed. `weight` is the tally's share of its records so far."""
    seen = rate(tally)
    peak = max(nulls.peak, seen)
    return Nulls(nulls.usual + (seen - nulls.usual) * weight, peak, peak, (*nulls.latest[-1:], seen), now)


def learned(nulls: Nulls, tally: ColumnStats, now: float) -> Nulls:
    seen, elapsed = rate(tally), max(0.0, now - nulls.at)
    belief, memory = min(1.0, elapsed / BELIEVED_SECONDS), math.exp2(-elapsed / PEAK_HALF_LIFE_SECONDS)
    usual = nulls.usual + (seen - nulls.usual) * belief * _USUAL_WEIGHT

    def highest(old: float, new: float) -> float:
        faded = usual + max(0.0, old - usual) * memory
        return faded + max(0.0, new - faded) * belief

    plateau = highest(nulls.plateau, min(seen, *nulls.latest))
    return Nulls(usual, highest(nulls.peak, seen), plateau, (nulls.latest[-1], seen), now)


def accepted(nulls: Nulls, seen: float) -> Nulls:
    return replace(nulls, peak=max(nulls.peak, seen), plateau=max(nulls.plateau, seen))
