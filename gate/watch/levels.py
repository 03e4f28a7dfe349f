"""Finds a sudden step in a series of levels, such as a column's mean logarithm in each window.

Each level is predicted twice: by the last one, which suits a trend, and by a moving average, which suits
noise. The better prediction's past errors set the limit. A step must be far beyond the typical error and lead
to a level that is new, or else beyond the largest error there has been. So a weekend is no news, once seen.

A level that is halfway to the limit is not learned at once. The next windows may confirm it.
"""

from typing import NamedTuple

import numpy as np

from gate.watch.arrays import Array, Floats, ratio
from gate.watch.measures import FEWEST_WINDOWS, QUANTILES

# `predicted`, `error` (a mean square) and `largest` have the last level's first, then the average's.
# `waited` is the sum of the steps of so many `waiting` windows. `stepped` is the `last_step`, as it fades.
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
        ("last_waited", "<f4"),
        ("last_step", "<f4"),
        ("stepped", "<f4"),
        ("commonest", "<f4"),
        ("streak", "<f4"),
        ("quantiles", "<f4", len(QUANTILES)),
    ]
)

_TYPICAL_ERRORS = 4.5
_LARGEST_ERRORS = 1.6
_STANDARD_ERRORS = 4.5
# The limit for the mean step of one, two and three windows in a row, for each of the two predictions
# and for a calm series.
_BY_RUN = np.array([[1.5, 1.3, 1.2], [1.5, 1.0, 0.8], [1.4, 0.85, 0.65]])
# A change of unit keeps the width of a column's logarithms. Other changes must be this much larger.
_OTHER_WIDTH = 2.0
_SUSPICIOUS = 0.55
# With a history of fewer than so many windows like this one, the least step is `_BOLD` times larger.
_SHORT_HISTORY, _BOLD, _BOLD_IF_CALM = 3.5, 5, 2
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

    def __init__(self, usual: Array, seen: Levels, stretch: float) -> None:
        """`stretch` is how many times as long as the longest before it this window is."""
        self.usual, self.seen = usual, seen
        self._errors = seen.level[:, None] - usual["predicted"]
        is_averaged = usual["error"][:, 0] > 0.7 * usual["error"][:, 1]
        self._better = np.arange(len(usual)), is_averaged.astype(np.int64)
        self.step = step = self._errors[self._better]
        self.typical = np.sqrt(usual["error"][self._better])
        usual_size = ratio(usual["values"], np.minimum(usual["windows"], _REMEMBERED + 1))
        smaller = np.sqrt(np.maximum(1, ratio(usual_size, seen.size)))
        self.noise = np.minimum(seen.noise, 1.5 * smaller * usual["noise"])
        widened = abs(seen.width - usual["width"]) - 3 * np.sqrt(usual["width_error"])
        self.keeps_width = widened < 0.15 * abs(step)
        limit = self._limit(smaller * np.where(is_averaged, 1, max(1, stretch)))
        # Sampling alone explains the errors of a calm series.
        is_calm = (usual["error"][:, 1] < 2.5 * usual["noise"] ** 2) & is_averaged
        is_short = usual["values"] < _SHORT_HISTORY * seen.size
        least = seen.least * np.where(is_short, np.where(is_calm, _BOLD_IF_CALM, _BOLD), 1)

        goes_on = usual["waited"] * step > 0
        self.run = np.minimum(usual["waiting"] * goes_on, 2).astype(np.int64) + 1
        self._mean = mean = (usual["waited"] * goes_on + step) / self.run
        is_steady = (abs(step) > 0.6 * abs(mean)) & (abs(step) < 1.4 * abs(mean))
        self.size = np.where(is_steady, mean, step)
        # A level that is still moving away may be on a slope. Only its latest move counts.
        latest = (abs(step) - abs(usual["last_waited"])) * goes_on
        is_sloping = latest > np.maximum(0.25 * abs(step), 2 * self.typical * is_averaged)
        by_run = _BY_RUN[self._better[1] + is_calm, (self.run - 1) * (is_steady & ~is_sloping)]
        self._is_known = seen.is_present & (usual["windows"] >= FEWEST_WINDOWS)
        sudden = np.where(is_sloping, latest, abs(self.size))
        self.strength = sudden / np.maximum(limit * by_run, least) * self._is_known
        self._is_suspicious = abs(step) > np.maximum(_SUSPICIOUS * limit, 0.7 * least)

    def _limit(self, caution: Floats) -> Floats:
        usual, level, typical = self.usual, self.seen.level, _TYPICAL_ERRORS * self.typical
        limit = np.maximum(_LARGEST_ERRORS * usual["largest"][self._better], 0.7 * typical)
        beyond = np.where(self.step > 0, level - usual["high"], usual["low"] - level)
        limit = np.where(beyond > abs(self.step) / 3, np.minimum(limit, typical), limit)
        limit = np.maximum(limit * caution * (1 + ratio(4, usual["windows"])), _STANDARD_ERRORS * self.noise)
        found: Floats = limit * np.where(self.keeps_width, 1, _OTHER_WIDTH)
        return found

    def learn(self, judged: Array, moved: Array, frozen: Array, quantiles: Floats, fading: float) -> None:
        """Take in the window. A series that has `moved` goes on from its new level."""
        usual, seen = self.usual, self.seen
        waits = self._is_suspicious & self._is_known & judged & ~moved & ~frozen & (usual["waiting"] < 2)
        learns = seen.is_present & ~(waits | moved | frozen)
        usual[learns] = self._learned(quantiles, fading)[learns]
        if waits.any():
            usual["waited"][waits] = (self._mean * self.run)[waits]
            usual["last_waited"][waits] = self.step[waits]
            usual["waiting"][waits] += 1
        for row in np.flatnonzero(moved):
            _take_step(usual[row], self.step[row])
            usual["width"][row], usual["quantiles"][row] = seen.width[row], quantiles[row]

    def _learned(self, quantiles: Floats, fading: float) -> Array:
        usual, seen, new = self.usual, self.seen, self.usual.copy()
        is_first = usual["windows"] == 0
        earlier = ratio(usual["waited"], usual["waiting"])  # A step that did not last.
        errors = np.maximum(abs(self._errors), abs(earlier)[:, None]) * ~is_first[:, None]
        passed = seen.level - (self.step - earlier) * ~is_first

        new["windows"] += 1
        new["values"] = np.minimum(usual["values"], _REMEMBERED * seen.size) + seen.size
        share = ratio(seen.size, new["values"])
        slowly, quickly = np.where(usual["windows"] > 1, share, 1), np.maximum(share, 1 / _AVERAGED)
        # Small windows are noisy, so the extremes of a stream's first ones soon give way.
        is_larger = (seen.size * usual["windows"] > 2 * usual["values"]) & (usual["windows"] < 2 * _AVERAGED)
        kept = fading * (1 - slowly * is_larger) * ~is_first
        new["predicted"][:, 0] = seen.level
        new["predicted"][:, 1] += self._errors[:, 1] * quickly
        new["error"] += (errors**2 - usual["error"]) * slowly[:, None]
        new["largest"] = np.maximum(usual["largest"] * kept[:, None], errors)
        for end, outer in (("low", np.minimum), ("high", np.maximum)):
            new[end] = outer(outer(seen.level + (usual[end] - seen.level) * kept, passed), seen.level)
        new["noise"] += (seen.noise - usual["noise"]) * slowly
        new["width_error"] += ((seen.width - usual["width"]) ** 2 * ~is_first - usual["width_error"]) * slowly
        new["width"] += (seen.width - usual["width"]) * quickly
        weight = np.maximum(quickly, 0.3)[:, None]
        new["quantiles"] = usual["quantiles"] * (1 - weight) + quantiles * weight
        new["stepped"] *= 1 - 1 / _AVERAGED
        new["waiting"] = new["waited"] = 0
        return new


def _take_step(usual: np.void, step: float) -> None:
    """Go on from a new level. A second step soon after one, if it is not the way back, raises the limit."""
    move(usual, step)
    is_back = usual["stepped"] * step < 0 and abs(usual["last_step"] + step) < 0.35 * abs(step)
    if abs(usual["stepped"]) > 0.3 * abs(usual["last_step"]) and not is_back:
        usual["largest"] = np.maximum(usual["largest"], abs(step))
        usual["error"] += step**2 / _AVERAGED
    usual["stepped"] = usual["last_step"] = 0 if is_back else step


def move(usual: np.void, step: float) -> None:
    """Shift all that is known of one series' level."""
    for name in ("predicted", "low", "high"):
        usual[name] += step
    usual["waiting"] = usual["waited"] = 0
