"""Learns the range of a share, such as that of a column's negative values, and tells when it is left."""

import numpy as np

from gate.watch.arrays import Array, Floats
from gate.watch.measures import FEWEST_WINDOWS

SHARE = np.dtype([("windows", "<f4"), ("mean", "<f4"), ("low", "<f4"), ("high", "<f4")])
FEWEST_VALUES = 12

_STANDARD_ERRORS = 5
_RANGES = 1.5
_REMEMBERED = 32


def excess(usual: Array, share: Floats) -> Floats:
    """Return how far a share is above its range, or as a negative number how far below."""
    found: Floats = share - np.minimum(np.maximum(share, usual["low"]), usual["high"])
    return found


def is_unusual(usual: Array, share: Floats, count: Array, least: float) -> Array:
    """Mark the shares that have left their range by more than `least`, its own width, and chance."""
    count = np.maximum(count, 1)
    chance = _STANDARD_ERRORS * np.sqrt((usual["mean"] * (1 - usual["mean"]) + 2 / count) / count)
    width = (usual["high"] - usual["low"]) * (_RANGES + 8 / np.maximum(usual["windows"], 1))
    is_known = (usual["windows"] >= FEWEST_WINDOWS) & (count >= FEWEST_VALUES)
    found: Array = is_known & (abs(excess(usual, share)) > np.maximum(np.maximum(chance, width), least))
    return found


def learn(usual: Array, share: Floats, where: Array, fading: float) -> None:
    """Take in a window's shares, in place."""
    windows = usual["windows"] + where
    mean = usual["mean"] + (share - usual["mean"]) * where / np.clip(windows, 1, _REMEMBERED)
    kept = fading * (usual["windows"] > 0)
    usual["low"] = np.where(where, np.minimum(mean + (usual["low"] - mean) * kept, share), usual["low"])
    usual["high"] = np.where(where, np.maximum(mean + (usual["high"] - mean) * kept, share), usual["high"])
    usual["windows"], usual["mean"] = windows, mean


def percent(share: float) -> str:
    return f"{share:.0%}" if 0.02 < share < 0.98 or round(share, 3) in (0, 1) else f"{share:.1%}"
