"""Turns a column of times into levels, in hours, that a wrong zone moves and the passing of time does not.

They are the lag behind Kafka's time, the usual time of day, and in files and backfills the gap since the
last window.
"""

import math
from typing import NamedTuple

import numpy as np

from gate.watch.arrays import PARTS, Floats
from gate.watch.history import KEY_END
from gate.watch.sample import Sample

LAG, TIME_OF_DAY, GAP = "lag", "time of day", "gap"
# The smallest step that matters. Daylight saving time moves the time of day by an hour.
LEAST_HOURS = {LAG: 0.4, TIME_OF_DAY: 1.6, GAP: 0.4}
_WIDEST_HOURS = 14.5
_QUARTERS = 96
_TURN = np.arange(_QUARTERS) * 2 * np.pi / _QUARTERS
_CIRCLE = np.rint(np.array([np.cos(_TURN), np.sin(_TURN)]) * 1000).astype(np.int64)


class Clock(NamedTuple):
    """One window of a column of times. What it cannot tell is NaN. `start` and `end` are Unix times."""

    time_of_day: float = math.nan
    start: float = math.nan
    end: float = math.nan


def keys_of(sample: Sample, kind: str) -> tuple[str, ...]:
    return tuple(f"{path}{KEY_END}{kind}" for path in sample.times.paths)


def lags(sample: Sample) -> Floats:
    """Return each time less Kafka's, in `PARTS` of an hour. A file's records have no time in Kafka."""
    origins = sample.origins
    kafka = np.where((origins.partition >= 0) & (origins.seconds > 0), origins.seconds, np.nan)
    found: Floats = np.rint(np.clip((sample.times.values - kafka) * (PARTS / 3600), -1e9, 1e9))
    return found


def read(seconds: Floats) -> Clock:
    seconds = seconds[abs(seconds) < 1e12]
    if len(seconds) < 20:
        return Clock()
    start, end, time_of_day = float(seconds.min()), float(seconds.max()), math.nan
    if end - start > 20 * 3600:
        quarters = np.bincount(seconds.astype(np.int64) // 900 % _QUARTERS, minlength=_QUARTERS)
        x, y = (_CIRCLE @ quarters).tolist()
        if math.hypot(x, y) > 200 * len(seconds):
            time_of_day = round(math.atan2(y, x) * 12 / math.pi, 4)
    return Clock(time_of_day, start, end)


def zone_offset(hours: float, doubt: float) -> float | None:
    """Return the offset of a time zone that a step fits, if any. A backlog makes steps of every size."""
    nearest = round(hours * 2) / 2 if doubt < 0.1 else round(hours)
    return nearest if 0 < abs(nearest) < _WIDEST_HOURS and abs(hours - nearest) <= doubt + 0.01 else None
