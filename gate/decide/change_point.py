"""Finds where, in a partition's rows, the values that need a conversion begin and end."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from gate.model.messages import Mask, Rows

Floats: TypeAlias = NDArray[np.float64]

# The fewest values from which to learn the usual size, and that must agree on each side of a clean split.
_FEWEST = 20
# The share of the other values that may lie on the wrong side of a clean split.
_OUTLIERS = 0.01
# The quantiles between which the usual values lie. Their median may be near one end.
_RANGE = (0.05, 0.95)
# Rows look usual if that is 200 times as likely as that they need the conversion.
_EVIDENCE = math.log(200)


@dataclass(frozen=True)
class Conversion:
    factor: float
    added: float = 0.0

    def changes(self, values: Floats) -> Mask:
        found: Mask = np.isfinite(values) & ((values != 0) | (self.added != 0))
        return found

    def mends(self, values: Floats, usual: Floats) -> Mask:
        """Tell for each value whether the conversion brings it nearer to the middle of the usual range."""
        with np.errstate(all="ignore"):
            middle = np.quantile(self._size(usual), _RANGE, method="nearest").mean()
            after = self._size(values * self.factor + self.added)
            found: Mask = np.abs(after - middle) < np.abs(self._size(values) - middle)
        return found

    def _size(self, values: Floats) -> Floats:
        return np.log(np.abs(values)) if self.factor > 0 and not self.added else values


def exact_start(before: Floats, rows: Floats, conversion: Conversion) -> int | None:
    """Return the index of the first row that needs the conversion, if the values split cleanly there.

    `rows` begin about where the change did, and `before` has the partition's rows up to there. The
    index counts both. A row that has no number has NaN.
    """
    values = np.concatenate([before, rows])
    is_changed, guess = conversion.changes(values), int(conversion.changes(before).sum())
    if guess < _FEWEST:
        return None
    values = values[is_changed]
    is_off = conversion.mends(values, values[: max(guess // 2, _FEWEST)])
    # The run in which values that are off outnumber the others by most. The fault may have ended since.
    totals = np.concatenate([[0], np.cumsum(np.where(is_off, 1, -1))])
    end = int(np.argmax(totals - np.minimum.accumulate(totals)))
    start = int(np.argmin(totals[: end + 1]))
    if start < _FEWEST or end <= guess or end - start < _FEWEST:
        return None
    is_stray = is_off[:end] != (np.arange(end) >= start)
    if is_stray[min(guess, start) - _FEWEST : start + _FEWEST].any() or is_stray.mean() > _OUTLIERS:
        return None
    return int(np.flatnonzero(is_changed)[start])


def usual_rows(earlier: Floats, rows: Floats, conversion: Conversion) -> Rows:
    """Return the indexes of the leading rows that look like the `earlier` values without the conversion."""
    earlier, is_changed = earlier[conversion.changes(earlier)], conversion.changes(rows)
    if len(earlier) < _FEWEST:
        return np.arange(0)
    # How often a right value seems to be off, and how often one that is off does.
    if_right, if_off = (
        (conversion.mends(each, earlier).sum() + 0.5) / (len(earlier) + 1)
        for each in (earlier, (earlier - conversion.added) / conversion.factor)
    )
    weights = np.where(
        conversion.mends(rows[is_changed], earlier),
        math.log(if_right / if_off),
        math.log((1 - if_right) / (1 - if_off)),
    )
    evidence = np.concatenate([[0], np.cumsum(weights)])
    count = int(np.argmax(evidence)) if evidence.max() >= _EVIDENCE else 0
    return np.flatnonzero(is_changed)[:count]
