"""Finds the factor between a column's values and its earlier ones, where values repeat.

Prices, distances and whole minutes may vary too much for their mean to show a factor. But a factor moves each
common price, and leaves gaps among whole numbers: times 1.19, none is rounded to 3. So this is a likelihood
ratio test of "the earlier values times a factor, rounded" against "the earlier values".
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gate.watch.arrays import Array, Floats

# Values are counted in bins, of which so many make a factor of e.
BINS = 512
MOST_EARLIER = 2048
# Factors from 1.07 to 3.4 are tried, and their inverses. A larger one shows in the mean.
_LEAST_SHIFT, _MOST_SHIFT = 36, 630
# A value that has not been seen counts as if it had been, this often.
_UNSEEN = 0.3
# A factor must beat no factor by this log-likelihood, also where values need only match loosely.
_LIKELIER, _LIKELIER_THAN_LOOSE = 11, 7.7
_MOST_SCANNED = 48
# At least these shares of the values must have moved, and must match an earlier one.
_MOVED, _EXPLAINED = 0.3, 0.7
_FEW_BINS = 12
_LOOSELY = (0.025, 0.08)
_LOGS = np.log(np.arange(MOST_EARLIER + 1) + _UNSEEN).round(4).astype(np.float32)


class Fit(NamedTuple):
    """The factor that fits best is a `shift` by so many bins, give or take `doubt`.

    `evidence` is its log-likelihood ratio. It is `certain` if that is too large for chance and rests on more
    than one value. It is also `sharp` if the very values fit, which no natural rise or fall would explain.
    """

    shift: int
    doubt: int
    evidence: float
    is_certain: bool
    is_sharp: bool


def bins_of(values: Floats) -> Array:
    """Return the bins of absolute values."""
    bins: Array = np.rint(np.log(np.minimum(np.maximum(abs(values), 1e-25), 1e25)) * BINS).astype(np.int16)
    return bins


def is_significant(gains: Floats, sizes: Floats, least: float, errors: float) -> bool:
    """Tell whether log-likelihood ratios, of so many values each, exceed `least` and some standard errors."""
    total = sizes @ gains
    return bool(total > least and total**2 > errors**2 * (sizes @ (gains - total / sizes.sum()) ** 2))


class Earlier:
    """A column's earlier values, as `bins`. Its values are rounded to a `unit`, unless that is zero."""

    def __init__(self, bins: Array, unit: float) -> None:
        self._bins, self.unit = np.sort(bins).astype(np.int64), unit

    def plus(self, values: Floats) -> "Earlier":
        return Earlier(np.append(self._bins, bins_of(values)), self.unit)

    def fit(self, values: Floats, independence: float, caution: float) -> Fit:
        """Values that come in runs say less than their number, so a repeat counts only as `independence`.

        The evidence that is needed is the usual times `caution`.
        """
        likelier, than_loose = _LIKELIER * caution, _LIKELIER_THAN_LOOSE * caution
        distinct, repeats = np.unique(abs(values), return_counts=True)
        sizes = 1 + (repeats - 1) * independence
        inner = self._bounds(distinct, self.unit / 2)
        shift, doubt = self._best_shift(*inner, sizes)
        moved, unmoved = self._likelihoods(*inner, shift)
        gains = moved - unmoved
        if sizes @ gains <= 0:
            return Fit(shift, doubt, 0.0, False, False)
        over_loose = [moved - self._loosely(distinct, 0, each) for each in _LOOSELY]
        evidence, count = min(float(sizes @ each) for each in (gains, *over_loose)), sizes.sum()
        is_certain = (
            evidence > than_loose
            and is_significant(gains, sizes, likelier, 2.5)
            and all(is_significant(each, sizes, 0, 1) for each in over_loose)
            and sizes @ gains - (sizes * gains).max() > likelier / 3
            # Rounding takes back a small factor of a small whole number.
            and sizes @ (distinct * abs(np.expm1(-shift / BINS)) > self.unit / 2) > _MOVED * count
        )
        over_smooth = (moved - self._loosely(distinct, shift, each) for each in _LOOSELY)
        errors = 2.5 + 3 * (1 - independence)
        is_sharp = (
            is_certain
            and sizes @ (moved > np.log(_UNSEEN) + 0.01) > _EXPLAINED * count
            and all(is_significant(each, sizes, than_loose, errors) for each in over_smooth)
        )
        return Fit(shift, doubt, evidence, bool(is_certain), bool(is_sharp))

    def _best_shift(self, low: Array, high: Array, sizes: Floats) -> tuple[int, int]:
        """Return the likeliest shift for the commonest values, and how far others are about as likely."""
        if len(sizes) > _MOST_SCANNED:
            commonest = np.argsort(-sizes, kind="stable")[:_MOST_SCANNED]
            low, high, sizes = low[commonest], high[commonest], sizes[commonest]
        first, last = int(low.min()) - _MOST_SHIFT, int(high.max()) + _MOST_SHIFT
        # `below[n]` counts the earlier values below the bin `first + n`. Each row slides over all shifts.
        below = np.bincount(np.maximum(self._bins - first + 1, 0), minlength=last - first + 1)
        slides = sliding_window_view(below.cumsum().astype(np.int16), 2 * _MOST_SHIFT + 1)
        matches = slides[high - _MOST_SHIFT - first] - slides[low - _MOST_SHIFT - first]
        likelihoods = np.einsum("i,ij->j", sizes.astype(np.float32), _LOGS.take(matches))[::-1]
        likelihoods[_MOST_SHIFT - _LEAST_SHIFT + 1 : _MOST_SHIFT + _LEAST_SHIFT] = -np.inf
        best = int(likelihoods.argmax())
        as_good = np.flatnonzero(likelihoods > likelihoods[best] - 2)
        near = as_good[abs(as_good - best) < _LEAST_SHIFT].tolist()
        return near[len(near) // 2] - _MOST_SHIFT, (near[-1] - near[0]) // 2 + 1

    def gains(self, values: Floats, shift: int) -> Floats:
        """Return each value's log-likelihood ratio, of a shift against none."""
        moved, unmoved = self._likelihoods(*self._bounds(abs(values), self.unit / 2), shift)
        gains: Floats = moved - unmoved
        return gains

    def _likelihoods(self, low: Array, high: Array, shift: int) -> Floats:
        """Return the log-likelihoods of values within these bins: a row with the shift, and one without."""
        shifts = np.array([[shift], [0]])
        matches = self._bins.searchsorted(high - shifts) - self._bins.searchsorted(low - shifts)
        if self.unit:  # The bins of a value may reach its neighbours. Matching those must be no advantage.
            lowest, highest = (np.exp((each - 0.5) / BINS) / self.unit for each in (low, high))
            reach = np.where(shifts, highest - lowest, np.maximum(np.floor(highest) - np.floor(lowest), 1))
            matches = matches / np.where(high - low < _FEW_BINS + 3, reach, 1)
        found: Floats = np.log(matches + _UNSEEN)
        return found

    def _loosely(self, values: Floats, shift: int, slack: float) -> Floats:
        """Return the likelihoods if an earlier value need only match to within a share, the `slack`."""
        low, high = self._bounds(values, np.maximum(1.5 * self.unit, slack * values))
        matches = self._bins.searchsorted(high - shift) - self._bins.searchsorted(low - shift)
        inner = self._bounds(values, self.unit / 2)
        width, own = (np.exp((b - 0.5) / BINS) - np.exp((a - 0.5) / BINS) for a, b in ((low, high), inner))
        found: Floats = np.log(matches * (self.unit or own) / width + _UNSEEN)
        return found

    def _bounds(self, values: Floats, slack: Floats | float) -> tuple[Array, Array]:
        """Return the range of bins within `slack` of each value. A narrow one is widened a little."""
        low, high = bins_of(np.maximum(values - slack, values / 2)), bins_of(values + slack)
        spare = (high - low < _FEW_BINS).astype(np.int64)
        return low - spare, high + 2 * spare
