"""Finds a null rate that is well above any that the column has had lately.

Some columns have bursts by nature, as flight times do in a storm. Those pass, so a rate that has lasted for
three windows is also compared with the highest that has lasted before.
"""

import math

from msgspec.structs import replace

from gate.watch.statistics import ColumnStats
from registry.model.types import Value

PEAK_HALF_LIFE_SECONDS = 120 * 86_400
# A new rate takes this long to gain full weight, or a rolling deploy's slow rise would pass for usual.
FULL_WEIGHT_SECONDS = 3600

_USUAL_WEIGHT = 0.1
# A column that has had bursts must exceed them by this many times their height.
_HEADROOM = 5
_STANDARD_ERRORS = 4
_FEWEST_NULLS = 8


class NullRates(Value, frozen=True, array_like=True, gc=False):
    """A column's null rates, as of the Unix time `at`.

    `peak` is the highest recent rate, `plateau` the highest that lasted, and `latest` the last two windows'.
    """

    usual: float = 0.0
    peak: float = 0.0
    plateau: float = 0.0
    latest: tuple[float, ...] = ()
    at: float = 0.0

    def threshold(self, highest: float, rise: float) -> float:
        """Return the rate at which a burst starts. Most of the way to all null always counts as a burst."""
        return highest + max(rise, min(_HEADROOM * (highest - self.usual), 0.7 * (1 - highest)))


def rate(stats: ColumnStats) -> float:
    return stats.nulls / stats.rows


def is_burst(nulls: NullRates, stats: ColumnStats, rise: float) -> bool:
    """Return whether the null rate passes the threshold, and rose by more than chance would explain."""

    def exceeds(seen: float, highest: float) -> bool:
        threshold = nulls.threshold(highest, rise)
        variance = threshold * (1 - threshold) / stats.rows
        return seen >= threshold and seen - highest >= _STANDARD_ERRORS * math.sqrt(variance)

    if stats.nulls < _FEWEST_NULLS:
        return False
    return exceeds(rate(stats), nulls.peak) or exceeds(min(rate(stats), *nulls.latest), nulls.plateau)


def persists(nulls: NullRates, stats: ColumnStats, burst: float) -> bool:
    """Return whether the null rate is nearer to a burst found earlier than to the usual rate."""
    return rate(stats) >= (nulls.usual + burst) / 2


def updated_while_new(nulls: NullRates, stats: ColumnStats, now: float, weight: float) -> NullRates:
    """Update a new column's rates without delay. `weight` is this window's share of its records so far."""
    seen = rate(stats)
    peak = max(nulls.peak, seen)
    return NullRates(nulls.usual + (seen - nulls.usual) * weight, peak, peak, (*nulls.latest[-1:], seen), now)


def updated(nulls: NullRates, stats: ColumnStats, now: float) -> NullRates:
    """Move the rates towards this window's rate, by more the longer the time since the last window."""
    seen, elapsed = rate(stats), max(0.0, now - nulls.at)
    if not (seen or nulls.peak or nulls.plateau or nulls.usual):  # As with most columns.
        return NullRates(latest=(nulls.latest[-1], seen), at=now)
    weight, decay = min(1.0, elapsed / FULL_WEIGHT_SECONDS), math.exp2(-elapsed / PEAK_HALF_LIFE_SECONDS)
    usual = nulls.usual + (seen - nulls.usual) * weight * _USUAL_WEIGHT

    def highest(old: float, new: float) -> float:
        faded = usual + max(0.0, old - usual) * decay
        return faded + max(0.0, new - faded) * weight

    plateau = highest(nulls.plateau, min(seen, *nulls.latest))
    return NullRates(usual, highest(nulls.peak, seen), plateau, (nulls.latest[-1], seen), now)


def accepted(nulls: NullRates, seen: float) -> NullRates:
    return replace(nulls, peak=max(nulls.peak, seen), plateau=max(nulls.plateau, seen))
