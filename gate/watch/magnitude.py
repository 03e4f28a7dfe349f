"""Finds numbers that have jumped in magnitude, as they do when some producers change their unit.

A jump needs enough values well outside the range that the column has had. It is then measured by asking
which share of the usual values, multiplied by which factor, would best explain what arrived. Weather, sales
and long tails put values outside the range too, but the best explanation for those is a small factor.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from gate.model.value_drift import is_same_shift
from gate.watch.statistics import BINS_PER_DECADE, Bins, ColumnStats, added
from registry.model.types import Value

# A jump that is still there after this long is the column's new level.
SETTLES_SECONDS = 7 * 86_400
# A jump that has been gone for this long is news if it comes back.
REARMS_SECONDS = 86_400

_FEWEST_KNOWN = 100
_FEWEST_OUTSIDE = 6
# In a column with a long tail, only this part of the values that have jumped may show outside its range.
_SHOWING = 0.1
_MARGIN = 3
_TAIL = 0.005
_MOST_REMEMBERED = 50_000
_SHARES = np.array([0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1])
_BLUR = np.array([0.02, 0.05, 0.18, 0.5, 0.18, 0.05, 0.02])
_UNEXPLAINED = 1e-4
_BIN_OF_60 = 18


class Jump(NamedTuple):
    """`share` of the values have moved by `shift` bins."""

    shift: int
    share: float


class Told(Value, frozen=True, array_like=True):
    """A jump that people know of, and when it was first and last seen."""

    shift: int
    first: float
    last: float


class Level(Value, frozen=True, array_like=True, gc=False):
    """`bins` has the usual magnitudes. `reach` is the lowest and highest bin that many values have had."""

    bins: Bins = msgspec.field(default_factory=dict)
    reach: tuple[int, int] | None = None
    told: Told | None = None

    @property
    def typical(self) -> float:
        return float(10 ** (_nth(self.bins, sum(self.bins.values()) / 2) / BINS_PER_DECADE))

    def knows(self, jump: Jump) -> bool:
        return self.told is not None and is_same_shift(self.told.shift, jump.shift)


def find_jump(
    level: Level, tally: ColumnStats, *, is_integer: bool, factor: float, share: float
) -> Jump | None:
    """A jump by at least `factor`, up or down, in at least `share` of the values."""
    if level.reach is None:
        return None
    below, above = _outside(level.reach, tally.bins)
    if max(below, above) < _enough(tally.bins, _SHOWING * share) or sum(level.bins.values()) < _FEWEST_KNOWN:
        return None
    jump = _best_fit(level.bins, tally.bins, upward=above > below)
    if jump.share < share or abs(jump.shift) < round(math.log10(factor) * BINS_PER_DECADE):
        return None
    # A minute, an hour or a day of the month starts again.
    wraps = jump.shift < 0 and level.reach[1] <= _BIN_OF_60
    return None if is_integer and (wraps or _is_counting(level, tally)) else jump


def goes_on(level: Level, tally: ColumnStats, shift: int, share: float) -> bool:
    """Whether a jump that has been found shows in these values too, however few they are."""
    outside = _outside(level.reach, tally.bins)[shift > 0] if level.reach else 0
    return outside > 0 and outside >= _SHOWING * share * sum(tally.bins.values())


def learned(level: Level, tally: ColumnStats, now: float, share: float, *, trusting: bool) -> Level:
    """From values with no jump. Unless `trusting`, strays are left out: they may be the start of one."""
    if not tally.bins:
        return level
    bins, reach = tally.bins, level.reach
    enough = _enough(bins, share)
    if sum(bins.values()) >= 2 * enough:
        reach = _widened(reach, _nth(bins, enough), _nth(bins, enough, from_top=True))
    if reach and not trusting and sum(level.bins.values()) >= _FEWEST_KNOWN:
        bins = {
            each: count for each, count in bins.items() if reach[0] - _MARGIN <= each <= reach[1] + _MARGIN
        }
    bins = added(level.bins, bins)
    total = sum(bins.values())
    reach = _widened(reach, _nth(bins, total * _TAIL), _nth(bins, total * _TAIL, from_top=True))
    if total > _MOST_REMEMBERED:
        bins = {each: (count + 1) // 2 for each, count in bins.items()}
    return Level(bins, reach, level.told if level.told and now - level.told.last < REARMS_SECONDS else None)


def jumped(level: Level, tally: ColumnStats, jump: Jump, now: float, share: float) -> Level:
    """Values with a jump teach nothing until it has lasted."""
    if not level.told or not level.knows(jump):
        return accepted(level, jump.shift, now)
    if now - level.told.first < SETTLES_SECONDS:
        return replace(level, told=replace(level.told, last=now))
    return learned(Level(reach=level.reach if jump.share < 1 else None), tally, now, share, trusting=True)


def accepted(level: Level, shift: int, now: float) -> Level:
    return replace(level, told=Told(shift, now, now))


def _enough(bins: Bins, share: float) -> float:
    return max(_FEWEST_OUTSIDE, share * sum(bins.values()))


def _outside(reach: tuple[int, int], bins: Bins) -> tuple[int, int]:
    low, high = reach[0] - _MARGIN, reach[1] + _MARGIN
    if not bins or (min(bins) >= low and max(bins) <= high):
        return 0, 0
    return sum(n for each, n in bins.items() if each < low), sum(n for each, n in bins.items() if each > high)


def _nth(bins: Bins, rank: float, *, from_top: bool = False) -> int:
    for each in sorted(bins, reverse=from_top):
        if (rank := rank - bins[each]) <= 0:
            break
    return each


def _widened(reach: tuple[int, int] | None, low: int, high: int) -> tuple[int, int]:
    return (min(reach[0], low), max(reach[1], high)) if reach else (low, high)


def _best_fit(usual: Bins, seen: Bins, *, upward: bool) -> Jump:
    """The likeliest mixture of the usual values and a shifted copy of them."""
    first, last = min(*usual, *seen), max(*usual, *seen)
    span = last - first + len(_BLUR)
    density = np.zeros(3 * span)
    density[np.array(list(usual)) - first + span] = list(usual.values())
    density = np.convolve(density / density.sum(), _BLUR, "same")
    places, counts = np.array(list(seen)) - first + span, np.array(list(seen.values()))
    shifts, shares = np.arange(1, span) * (1 if upward else -1), _SHARES[:, None, None]
    mixture = (1 - shares) * density[places] + shares * density[places - shifts[:, None]]
    likelihood = (np.log(mixture + _UNEXPLAINED) * counts).sum(axis=2)
    best_share, best_shift = np.unravel_index(likelihood.argmax(), likelihood.shape)
    return Jump(int(shifts[best_shift]), float(_SHARES[best_share]))


def _is_counting(level: Level, tally: ColumnStats) -> bool:
    """A large batch takes a serial number far, but it starts where it had got to, and leaves no gap."""
    assert level.reach is not None
    steps = sorted({level.reach[1], *tally.bins})
    starts_there = steps[0] >= _nth(level.bins, sum(level.bins.values()) / 2)
    has_gap = any(high - low > BINS_PER_DECADE for low, high in pairwise(steps))
    return tally.rises > tally.rows / 2 and starts_there and not has_gap
