"""Finds a sudden step in a series of levels, such as a column's mean logarithm in each window.

Each level is predicted twice: by the last one, which suits a trend, and by a moving average, which suits
noise. The better prediction's past errors set the limit. A step must be far beyond the typical error and lead
to a level that is new, or else beyond the largest error there has been. So a weekend is no news, once seen.

A level that is halfway to the limit is not learned at once. The next windows may confirm it.
"""

from typing import NamedTuple

import numpy as np

from gate.watch.arrays import Array, Floats
from gate.watch.measures import FEWEST_WINDOWS, QUANTILES

# `predicted`, `error` (a mean square) and `largest` have the last level's first, then the average's.
# One value has been by far the `commonest` for a `streak` of windows.
LEVEL = np.dtype(
    [
        ("windows", "<f4"),
        ("values", "<f4"),
        ("predicted", "<f4", 2),
        ("error", "<f4", 2),
        ("largest", "<f4", 2),
        ("low", "<f4"),
        ("high", "<f4"),
        ("noise", "<f4"),
        ("width", "<f4"),
        ("width_error", "<f4"),
        ("waiting", "<f4"),
        ("waited", "<f4"),
        ("commonest", "<f4"),
        ("streak", "<f4"),
        ("quantiles", "<f4", len(QUANTILES)),
    ]
)

_TYPICAL_ERRORS = 4.5
_LARGEST_ERRORS = 1.6
_STANDARD_ERRORS = 4.5
# The limit for the mean step of one, two and three windows in a row, for each of the two predictions.
_BY_RUN = np.array([[1.5, 1.3, 1.2], [1.5, 1.0, 0.8]])
# A change of unit keeps the width of a column's logarithms. Other changes must be this much larger.
_OTHER_WIDTH = 2.0
_SUSPICIOUS = 0.55
# A column that has stepped once may be one that does so.
_AFTER_A_STEP = 1.5
_AVERAGED = 8
_REMEMBERED = 32


class Levels(NamedTuple):
    """Each series' `level` in a window of `size` values, its standard error, and the values' `width`.

    `least` is the smallest step that matters.
    """

    level: Floats
    size: Floats
    noise: Floats
    width: Floats
    least: Floats
    is_present: Array


class Steps:
    """One window's levels against the `usual` ones, which `learn` updates in place.

    A series has stepped by `size` if its `strength` is 1 or more. `run` counts the windows that show it.
    """

    def __init__(self, usual: Array, seen: Levels) -> None:
        self.usual, self.seen = usual, seen
        rows, windows = np.arange(len(usual)), np.maximum(usual["windows"], 1)
        self._errors = seen.level[:, None] - usual["predicted"]
        better = (usual["error"][:, 0] > 0.7 * usual["error"][:, 1]).astype(np.int64)
        self.step = step = self._errors[rows, better]
        self.typical = np.sqrt(usual["error"][rows, better])

        smaller = np.sqrt(
            np.maximum(1, usual["values"] / np.minimum(windows, _REMEMBERED + 1) / np.maximum(seen.size, 1))
        )
        caution = (1 + 4 / windows) * smaller
        self.noise = np.minimum(seen.noise, 1.5 * smaller * usual["noise"])
        beyond = np.where(step > 0, seen.level - usual["high"], usual["low"] - seen.level)
        limit = np.maximum(
            _LARGEST_ERRORS * usual["largest"][rows, better], 0.7 * _TYPICAL_ERRORS * self.typical
        )
        limit = caution * np.where(
            beyond > abs(step) / 3, np.minimum(limit, _TYPICAL_ERRORS * self.typical), limit
        )
        limit = np.maximum(limit, _STANDARD_ERRORS * self.noise) + 1e-9
        widened = abs(seen.width - usual["width"]) - 3 * np.sqrt(usual["width_error"])
        self.keeps_width = widened < 0.15 * abs(step)
        limit *= np.where(self.keeps_width, 1, _OTHER_WIDTH)

        goes_on = usual["waited"] * step > 0
        self.run = np.minimum(usual["waiting"] * goes_on, 2).astype(np.int64) + 1
        self._mean = mean = (usual["waited"] * goes_on + step) / self.run
        is_steady = (abs(step) > 0.6 * abs(mean)) & (abs(step) < 1.4 * abs(mean))
        self.size = np.where(is_steady, mean, step)
        strength = abs(self.size) / (limit * _BY_RUN[better, (self.run - 1) * is_steady])
        self._is_known = seen.is_present & (usual["windows"] >= FEWEST_WINDOWS)
        self.strength = np.minimum(strength, abs(self.size) / seen.least) * self._is_known
        self._is_suspicious = abs(step) > np.maximum(_SUSPICIOUS * limit, 0.7 * seen.least)

    def learn(self, judged: Array, moved: Array, frozen: Array, quantiles: Floats, fading: float) -> None:
        """Take in the window. A series that has `moved` goes on from its new level."""
        usual, seen = self.usual, self.seen
        waits = self._is_suspicious & self._is_known & judged & ~moved & ~frozen & (usual["waiting"] < 2)
        learns = seen.is_present & ~(waits | moved | frozen)
        is_first = usual["windows"] == 0
        earlier = usual["waited"] / np.maximum(usual["waiting"], 1)  # A step that did not last.
        errors = np.maximum(abs(self._errors), abs(earlier)[:, None]) * ~is_first[:, None]
        passed = seen.level - self.step + earlier

        new = usual.copy()
        new["windows"] += 1
        new["values"] = np.minimum(usual["values"], _REMEMBERED * seen.size) + seen.size
        slowly = np.where(usual["windows"] > 1, seen.size / np.maximum(new["values"], 1), 1)
        quickly = np.maximum(seen.size / np.maximum(new["values"], 1), 1 / _AVERAGED)
        # Small windows are noisy, so the extremes of a stream's first ones soon give way.
        is_larger = seen.size * np.minimum(usual["windows"], _REMEMBERED) > 2 * usual["values"]
        kept = fading * (1 - slowly * (is_larger & (usual["windows"] < 2 * _AVERAGED)))
        new["predicted"][:, 0] = seen.level
        new["predicted"][:, 1] += self._errors[:, 1] * quickly
        new["error"] += (errors**2 - usual["error"]) * slowly[:, None]
        new["largest"] = np.maximum(usual["largest"] * kept[:, None], errors)
        low, high = (seen.level + (usual[end] - seen.level) * kept for end in ("low", "high"))
        new["low"] = np.where(is_first, seen.level, np.minimum(np.minimum(low, passed), seen.level))
        new["high"] = np.where(is_first, seen.level, np.maximum(np.maximum(high, passed), seen.level))
        new["noise"] += (seen.noise - usual["noise"]) * slowly
        new["width_error"] += ((seen.width - usual["width"]) ** 2 * ~is_first - usual["width_error"]) * slowly
        new["width"] += (seen.width - usual["width"]) * quickly
        weight = np.maximum(quickly, 0.3)[:, None]
        new["quantiles"] = usual["quantiles"] * (1 - weight) + quantiles * weight
        new["waiting"] = new["waited"] = 0
        usual[learns] = new[learns]

        if waits.any():
            usual["waited"][waits] = (self._mean * self.run)[waits]
            usual["waiting"][waits] += 1
        for row in np.flatnonzero(moved):
            move(usual[row], self.step[row])
            usual["error"][row] *= _AFTER_A_STEP
            usual["width"][row], usual["quantiles"][row] = seen.width[row], quantiles[row]


def move(usual: np.void, step: float) -> None:
    """Shift all that is known of one series' level."""
    for name in ("predicted", "low", "high"):
        usual[name] += step
    usual["waiting"] = usual["waited"] = 0
