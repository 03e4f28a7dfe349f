"""Finds numbers that have jumped in magnitude, as they do when some producers change their unit.

A jump needs enough values well outside the range that the column has had. It is then measured by asking
which share of the usual values, multiplied by which factor, would best explain what arrived. Weather, sales
and long tails put values outside the range too, but the best explanation for those is a small factor.
"""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from gate.model.value_drift import is_same_shift
from gate.watch.statistics import BINS_PER_DECADE, Bins, ColumnStats, added
from registry.model.types import Value

# A jump that is still there after this long becomes the column's usual magnitude.
SETTLES_SECONDS = 7 * 86_400
# A jump that has been gone for this long is reported again if it comes back.
REARMS_SECONDS = 86_400

_FEWEST_KNOWN = 100
_FEWEST_OUTSIDE = 6
# In a column with a long tail, only this part of the values that have jumped may show outside its range.
_VISIBLE_SHARE = 0.1
_MARGIN = 3
_TAIL = 0.005
_MOST_COUNTED = 50_000
_SHARES = np.array([0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1])
_BLUR = np.array([0.02, 0.05, 0.18, 0.5, 0.18, 0.05, 0.02])
_UNEXPLAINED = 1e-4
_BIN_OF_60 = 18


class Jump(NamedTuple):
    """A change in magnitude: `share` of the values have moved by `shift` bins."""

    shift: int
    share: float


class ReportedJump(Value, frozen=True, array_like=True):
    """A jump that has been reported, and the Unix times at which it was first and last seen."""

    shift: int
    first: float
    last: float


class Magnitudes(Value, frozen=True, array_like=True, gc=False):
    """A histogram of a column's usual magnitudes. `bounds` are its lowest and highest well-filled bins."""

    bins: Bins = msgspec.field(default_factory=dict)
    bounds: tuple[int, int] | None = msgspec.field(name="reach", default=None)
    reported: ReportedJump | None = msgspec.field(name="told", default=None)

    @property
    def typical(self) -> float:
        return float(10 ** (_nth(self.bins, sum(self.bins.values()) / 2) / BINS_PER_DECADE))

    def has_reported(self, jump: Jump) -> bool:
        return self.reported is not None and is_same_shift(self.reported.shift, jump.shift)


def find_jump(
    usual: Magnitudes, stats: ColumnStats, *, is_integer: bool, factor: float, share: float
) -> Jump | None:
    """Return a jump by at least `factor`, up or down, in at least `share` of the values, if there is one."""
    if usual.bounds is None:
        return None
    below, above = _outside(usual.bounds, stats.bins)
    is_visible = (below or above) and max(below, above) >= _enough(stats.bins, _VISIBLE_SHARE * share)
    if not is_visible or sum(usual.bins.values()) < _FEWEST_KNOWN:
        return None
    jump = _best_fit(usual.bins, stats.bins, upward=above > below)
    if jump.share < share or abs(jump.shift) < round(math.log10(factor) * BINS_PER_DECADE):
        return None
    # Minutes, hours and days of the month wrap around to small numbers.
    wraps = jump.shift < 0 and usual.bounds[1] <= _BIN_OF_60
    return None if is_integer and (wraps or _is_counting(usual, stats)) else jump


def persists(usual: Magnitudes, stats: ColumnStats, shift: int, share: float) -> bool:
    """Return whether a jump that was found earlier shows in these values too, however few they are."""
    outside = _outside(usual.bounds, stats.bins)[shift > 0] if usual.bounds else 0
    return outside > 0 and outside >= _VISIBLE_SHARE * share * sum(stats.bins.values())


def updated(
    usual: Magnitudes, stats: ColumnStats, now: float, share: float, *, keep_outliers: bool
) -> Magnitudes:
    """Add values without a jump to the histogram. Outliers may begin a jump, so they can be left out."""
    if not stats.bins:
        return usual
    bins, bounds, enough = stats.bins, usual.bounds, _enough(stats.bins, share)
    if sum(bins.values()) >= 2 * enough:
        bounds = _widened(bounds, bins, enough)
    if bounds and not keep_outliers:
        low, high = bounds[0] - _MARGIN, bounds[1] + _MARGIN
        if (min(bins) < low or max(bins) > high) and sum(usual.bins.values()) >= _FEWEST_KNOWN:
            bins = {each: n for each, n in bins.items() if low <= each <= high}
    bins = added(usual.bins, bins)
    total = sum(bins.values())
    bounds = _widened(bounds, bins, total * _TAIL)
    if total > _MOST_COUNTED:
        bins = {each: (count + 1) // 2 for each, count in bins.items()}
    is_recent = usual.reported and now - usual.reported.last < REARMS_SECONDS
    return Magnitudes(bins, bounds, usual.reported if is_recent else None)


def with_jump(usual: Magnitudes, stats: ColumnStats, jump: Jump, now: float, share: float) -> Magnitudes:
    """Record a jump. The values enter the histogram only once the jump has lasted for `SETTLES_SECONDS`."""
    if not usual.reported or not usual.has_reported(jump):
        return accepted(usual, jump.shift, now)
    if now - usual.reported.first < SETTLES_SECONDS:
        return replace(usual, reported=replace(usual.reported, last=now))
    emptied = Magnitudes(bounds=usual.bounds if jump.share < 1 else None)
    return updated(emptied, stats, now, share, keep_outliers=True)


def accepted(usual: Magnitudes, shift: int, now: float) -> Magnitudes:
    return replace(usual, reported=ReportedJump(shift, now, now))


def _enough(bins: Bins, share: float) -> float:
    """Return how many values make up `share` of the bins, or the minimum that counts as evidence."""
    return max(_FEWEST_OUTSIDE, share * sum(bins.values()))


def _outside(bounds: tuple[int, int], bins: Bins) -> tuple[int, int]:
    """Count the values that lie well below the bounds, and those well above."""
    low, high = bounds[0] - _MARGIN, bounds[1] + _MARGIN
    if not bins or (min(bins) >= low and max(bins) <= high):
        return 0, 0
    return sum(n for each, n in bins.items() if each < low), sum(n for each, n in bins.items() if each > high)


def _nth(bins: Bins, rank: float, order: Iterable[int] = ()) -> int:
    """Return the bin that has the value of this rank, from the lowest up or in another `order`."""
    for each in order or sorted(bins):
        if (rank := rank - bins[each]) <= 0:
            break
    return each


def _widened(bounds: tuple[int, int] | None, bins: Bins, rank: float) -> tuple[int, int]:
    """Widen the bounds to the values of this rank from either end."""
    order = sorted(bins)
    if bounds and bounds[0] <= order[0] and order[-1] <= bounds[1]:
        return bounds
    low, high = _nth(bins, rank, order), _nth(bins, rank, reversed(order))
    return (min(bounds[0], low), max(bounds[1], high)) if bounds else (low, high)


def _best_fit(usual: Bins, seen: Bins, *, upward: bool) -> Jump:
    """Return the jump whose mixture of usual and shifted values best explains the values seen."""
    first, last = min(*usual, *seen), max(*usual, *seen)
    span = last - first + len(_BLUR)
    density = np.zeros(3 * span)
    density[np.array(list(usual)) - first + span] = list(usual.values())
    density = np.convolve(density / density.sum(), _BLUR, "same")
    indexes, counts = np.array(list(seen)) - first + span, np.array(list(seen.values()))
    shifts, shares = np.arange(1, span) * (1 if upward else -1), _SHARES[:, None, None]
    mixture = (1 - shares) * density[indexes] + shares * density[indexes - shifts[:, None]]
    likelihood = (np.log(mixture + _UNEXPLAINED) * counts).sum(axis=2)
    best_share, best_shift = np.unravel_index(likelihood.argmax(), likelihood.shape)
    return Jump(int(shifts[best_shift]), float(_SHARES[best_share]))


def _is_counting(usual: Magnitudes, stats: ColumnStats) -> bool:
    """Return whether the values look like a counter: they rise from the usual range and leave no gap."""
    assert usual.bounds is not None
    steps = sorted({usual.bounds[1], *stats.bins})
    starts_there = steps[0] >= _nth(usual.bins, sum(usual.bins.values()) / 2)
    has_gap = any(high - low > BINS_PER_DECADE for low, high in pairwise(steps))
    return stats.rises > stats.rows / 2 and starts_there and not has_gap
