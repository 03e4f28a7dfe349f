"""Finds where a change began inside a window. Measured over the whole window, its size would be too small."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gate.watch.arrays import Floats

_STANDARD_ERRORS = 5
_FEWEST_BEFORE, _FEWEST_AFTER = 8, 16
# The values before the onset may be this part of the way to those after it.
_STILL_USUAL = 0.25


class Change(NamedTuple):
    """The mean of a column's `values` is a `step` from the usual one. NaN stands for no value."""

    values: Floats
    step: float


class Onset(NamedTuple):
    """A column has changed from the sample's `row` on, by so many standard `errors`."""

    errors: float
    row: int


def clearest(changes: Iterable[Change]) -> Onset | None:
    return max(filter(None, map(_onset, changes)), default=None)


def _onset(change: Change) -> Onset | None:
    """Cut the values in two where their means differ most, and tell whether the first part is as usual."""
    rows = np.flatnonzero(change.values == change.values)
    if len(rows) < _FEWEST_BEFORE + _FEWEST_AFTER:
        return None
    deviations, sizes = change.values[rows] - change.values[rows].mean(), np.arange(1, len(rows))
    sums = deviations.cumsum()[:-1]
    explained = sums**2 * len(rows) / (sizes * sizes[::-1])
    at = int(explained.argmax())
    before, after = change.step + sums[at] / sizes[at], change.step - sums[at] / sizes[-1 - at]
    rest = max(float((deviations**2).sum() - explained[at]), 1e-12) / len(rows)
    errors = float(np.sqrt(explained[at] / rest))
    is_inside = sizes[at] >= _FEWEST_BEFORE and sizes[-1 - at] >= _FEWEST_AFTER
    if is_inside and errors > _STANDARD_ERRORS and abs(before) < _STILL_USUAL * abs(after):
        return Onset(errors, int(rows[at + 1]))
    return None
