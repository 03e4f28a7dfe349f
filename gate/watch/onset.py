"""Finds where a change began or ended inside a window. Over the whole window, its size would be too small."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gate.watch.arrays import Floats

_STANDARD_ERRORS = 5
_FEWEST_USUAL, _FEWEST_CHANGED = 8, 16
# The values on the usual side of a split may be this part of the way to the changed ones.
_STILL_USUAL = 0.25


class Change(NamedTuple):
    """A shift in a column's mean: its `values`, with NaN for null, and the size of the `step`."""

    values: Floats
    step: float


class Side(NamedTuple):
    """One side of a change point: its rows, and the number and mean of their values.

    `errors` is the distance between the two sides' means, in standard errors.
    """

    errors: float
    rows: slice
    size: int
    mean: float


def changed_rows(changes: Iterable[Change]) -> slice | None:
    """Return the start or the end of a window, if the clearest of these changes is only there."""
    found = max(filter(None, map(_changed_side, changes)), key=lambda each: each.errors, default=None)
    return found.rows if found else None


def _changed_side(change: Change) -> Side | None:
    if not (sides := split(change.values)):
        return None
    usual_mean = float(np.nanmean(change.values)) - change.step
    usual, changed = sorted(sides, key=lambda each: abs(each.mean - usual_mean))
    is_usual = abs(usual.mean - usual_mean) < _STILL_USUAL * abs(changed.mean - usual_mean)
    return changed if is_usual and changed.size >= _FEWEST_CHANGED else None


def split(values: Floats) -> tuple[Side, ...]:
    """Cut values in two where their means differ most. There are no sides if chance explains that."""
    rows = np.flatnonzero(values == values)
    if (count := len(rows)) < _FEWEST_USUAL + _FEWEST_CHANGED:
        return ()
    mean = float(values[rows].mean())
    deviations, sizes = values[rows] - mean, np.arange(1, count)
    sums = deviations.cumsum()[:-1]
    explained = sums**2 * count / (sizes * sizes[::-1])
    at = int(explained.argmax())
    rest = max(float((deviations**2).sum() - explained[at]), 1e-12) / count
    errors, size, row = float(np.sqrt(explained[at] / rest)), at + 1, int(rows[at + 1])
    if not errors > _STANDARD_ERRORS or min(size, count - size) < _FEWEST_USUAL:
        return ()
    return (
        Side(errors, slice(row), size, mean + sums[at] / size),
        Side(errors, slice(row, None), count - size, mean - sums[at] / (count - size)),
    )
