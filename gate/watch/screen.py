"""Scores how far each group of records differs from the rest, in columns whose values repeat."""

import numpy as np

from gate.watch.arrays import Array, Floats, counts, ratio

STANDARD_ERRORS = 1.5
_SLOTS = 509


class Screen:
    """Compares a window's binned values with the remembered ones.

    Each array has a row for each column. `bins` has the window's values, and `there` masks out the padding.
    `kept` has the remembered values, and `total` their number. Bins are hashed into slots, and those in one
    slot count as equal.
    """

    def __init__(self, bins: Array, there: Array, kept: Array, total: Array) -> None:
        self._total, self._size = total[:, None], counts(there)[:, None]
        self._is_large = self._size >= kept.shape[1]
        self._slots, self._in_window = _hashed(bins, there)
        _, self._earlier = _hashed(kept, np.arange(kept.shape[1]) < self._total)
        # The share of values that should be new is that of the values seen once, by Good and Turing's rule.
        self._new_share = (counts(self._earlier == 1)[:, None] + 1) / (self._total + 2)
        self._absent = np.flatnonzero(~there)
        self._news = np.flatnonzero((self._earlier == 0).take(self._slots) & there)

    def scores(self, places: Array, groups: int) -> Floats:
        """Score each column's groups in standard errors. `places` has each value's group."""
        # Where a window has enough values, several groups are compared without the past and its season.
        with_past = ~self._is_large | (groups == 1)
        both, known = self._in_window + self._earlier * with_past, self._size + self._total * with_past
        cells = (places + np.arange(len(places))[:, None] * groups).ravel()
        cells[self._absent] = end = len(places) * groups

        def summed(own: Array, weights: Floats | None = None) -> Array:
            return np.bincount(own, weights, end + 1)[:end].reshape(-1, groups)

        count, news, new = summed(cells), summed(cells.take(self._news)), self._new_share
        by_news = (news - count * new) / np.sqrt(count * new * (1 - new) + 0.1)
        by_news += STANDARD_ERRORS * ((news == count) & (count > 0) & (new < 0.5))

        # A chi-squared test: equal values should be as common within a group as in all that is known.
        alike, rarity = (self._slots * groups + places).ravel(), ratio(1, both).take(self._slots).ravel()
        alone, together = summed(cells, rarity), summed(cells, rarity * np.bincount(alike).take(alike))
        excess = together - alone - (count - alone) * ratio(count - 1, known - 1)
        error = count * (known - count) * np.sqrt(2 * counts(both > 1)[:, None])
        found: Floats = np.maximum(excess * known**2 / np.maximum(error, 1), by_news)
        return found


def _hashed(bins: Array, there: Array) -> tuple[Array, Array]:
    """Return each bin's place among the slots of all rows, and the size of each slot.

    What is not there goes into one more slot, which counts as empty. NumPy's `%` would be slower.
    """
    starts = np.arange(len(bins))[:, None] * (_SLOTS + 1)
    slots = np.where(there, bins - bins // _SLOTS * _SLOTS, _SLOTS) + starts
    sizes = np.bincount(slots.ravel(), minlength=len(bins) * (_SLOTS + 1)).reshape(len(bins), -1)
    sizes[:, -1] = 0
    return slots, sizes
