"""Finds a null rate that is well above any that the column has had lately."""

import math

from msgspec.structs import replace

from gate.watch.tally import Tally
from registry.model.types import Value

PEAK_HALF_LIFE_SECONDS = 30 * 86_400
# A rate is believed no faster than this, or a rolling deploy would teach its own fault step by step.
BELIEVED_SECONDS = 3600

_USUAL_WEIGHT = 0.1
# A column that has had bursts must outdo them by this many times their height.
_HEADROOM = 3.0
_STANDARD_ERRORS = 4


class Nulls(Value, frozen=True, array_like=True):
    """The column's `usual` null rate and its recent `peak`, as of the Unix time `at`."""

    usual: float = 0.0
    peak: float = 0.0
    at: float = 0.0

    def threshold(self, rise: float) -> float:
        """However restless the column is, going most of the way to all null is a burst."""
        restless = min(_HEADROOM * (self.peak - self.usual), 0.7 * (1 - self.peak))
        return self.peak + max(rise, restless)


def rate(tally: Tally) -> float:
    return tally.nulls / tally.rows


def is_burst(nulls: Nulls, tally: Tally, rise: float) -> bool:
    """The rate must pass the threshold, and be further from the peak than chance would take it."""
    threshold = nulls.threshold(rise)
    if not tally.nulls or rate(tally) < threshold:
        return False
    chance = _STANDARD_ERRORS * math.sqrt(threshold * (1 - threshold) / tally.rows)
    return tally.nulls >= 2 * _STANDARD_ERRORS and rate(tally) - nulls.peak >= chance


def learned(nulls: Nulls, tally: Tally, now: float, *, first_share: float | None) -> Nulls:
    """While the column is new, `first_share` is the tally's share of all its records so far."""
    seen = rate(tally)
    if first_share is not None:
        return Nulls(nulls.usual + (seen - nulls.usual) * first_share, max(nulls.peak, seen), now)
    elapsed = max(0.0, now - nulls.at)
    belief = min(1.0, elapsed / BELIEVED_SECONDS)
    usual = nulls.usual + (seen - nulls.usual) * belief * _USUAL_WEIGHT
    peak = usual + (nulls.peak - usual) * 0.5 ** (elapsed / PEAK_HALF_LIFE_SECONDS)
    return Nulls(usual, max(usual, peak + max(0.0, seen - peak) * belief), now)


def accepted(nulls: Nulls, seen: float) -> Nulls:
    return replace(nulls, peak=max(nulls.peak, seen))
