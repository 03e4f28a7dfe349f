"""Learns the range of a share, such as that of a column's negative values, and tells when it is left."""

import math
from collections.abc import Callable

import numpy as np

from gate.watch.arrays import Array, Floats
from gate.watch.measures import FEWEST_WINDOWS

SHARE = np.dtype([("windows", "<f4"), ("mean", "<f4"), ("low", "<f4"), ("high", "<f4")])
FEWEST_VALUES = 12

_STANDARD_ERRORS = 5
_RANGES = 1.5
_REMEMBERED = 32
# A share is clearly outside its range by this part of the range's width.
_CLEARLY = 0.1
_ERRORS_OF_AN_ONSET = 2


def excess(usual: Array, share: Floats) -> Floats:
    """Return how far a share is above its range, or as a negative number how far below."""
    found: Floats = share - np.minimum(np.maximum(share, usual["low"]), usual["high"])
    return found


def is_unusual(usual: Array, share: Floats, count: Array, least: float) -> Array:
    """Mark the shares that have left their range by more than `least`, its own width, and chance."""
    beyond, count = abs(excess(usual, share)), np.maximum(count, 1)
    found: Array = beyond > least
    if not found.any():
        return found
    chance = _STANDARD_ERRORS * np.sqrt((usual["mean"] * (1 - usual["mean"]) + 2 / count) / count)
    width = (usual["high"] - usual["low"]) * (_RANGES + 8 / np.maximum(usual["windows"], 1))
    is_known = (usual["windows"] >= FEWEST_WINDOWS) & (count >= FEWEST_VALUES)
    found &= is_known & (beyond > np.maximum(chance, width))
    return found


def without_onsets(usual: Array, share: Floats, learns: Array, marks: Callable[..., Floats]) -> Array:
    """Return the mask `learns` without the shares in which a change has just begun.

    Such a share has left its range, and is farther out at the window's end. If the start of the change were
    learned, the rest might look usual.
    `marks` takes a share's index, and returns 1, 0 or NaN for each record.
    """
    beyond, kept = excess(usual, share), learns.copy()
    is_out = (abs(beyond) > _CLEARLY * (usual["high"] - usual["low"])) & (usual["windows"] >= FEWEST_WINDOWS)
    for index in map(tuple, np.argwhere(learns & is_out).tolist()):
        kept[index] = not _ends_farther(marks(*index), rises=beyond[index] > 0)
    return kept


def _ends_farther(marks: Floats, *, rises: bool) -> bool:
    known = marks[marks == marks] == rises
    if len(last := known[len(known) * 3 // 4 :]) < 2:
        return False
    share, at_end = (int(np.count_nonzero(each)) / len(each) for each in (known, last))
    chance = _ERRORS_OF_AN_ONSET * math.sqrt(share * (1 - share) / len(last))
    return share < 1 and (at_end == 1 or at_end - share > chance)


def learn(usual: Array, share: Floats, where: Array, fading: float) -> None:
    """Take in a window's shares, in place."""
    windows = usual["windows"] + where
    mean = usual["mean"] + (share - usual["mean"]) * where / np.clip(windows, 1, _REMEMBERED)
    kept = fading * (usual["windows"] > 0)
    for end, outer in ((usual["low"], np.minimum), (usual["high"], np.maximum)):
        np.copyto(end, outer(mean + (end - mean) * kept, share), where=where)
    usual["windows"], usual["mean"] = windows, mean


def percent(share: float) -> str:
    return f"{share:.0%}" if 0.02 < share < 0.98 or round(share, 3) in (0, 1) else f"{share:.1%}"
