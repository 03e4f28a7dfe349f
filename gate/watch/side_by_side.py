"""Compares each schema or partition with the rest at the same moment, which takes the season out.

A segment that always differs has a `usual` difference, and one that wavers has a `variance` beyond that of
sampling. A schema that is new to a stream has neither, so it must agree with the others from the start.
"""

from typing import NamedTuple

import numpy as np

from gate.model.value_drift import Dimension
from gate.watch import contrasts
from gate.watch.arrays import PARTS, Array, Floats, ratio
from gate.watch.contrasts import Values
from gate.watch.history import Segments, Table
from gate.watch.measures import FEWEST_WINDOWS

_KEPT = 4
# `weight` and `certainty` are the inverse variances of `usual` and of `variance`.
# The last windows' `contrasts` have `weights`, newest first.
DIFFERENCE = np.dtype(
    [
        ("windows", "<f4"),
        ("usual", "<f4"),
        ("weight", "<f4"),
        ("variance", "<f4"),
        ("certainty", "<f4"),
        ("contrasts", "<f4", _KEPT),
        ("weights", "<f4", _KEPT),
    ]
)

_MOST = {"schema": 8, "partition": 64}
_STANDARD_ERRORS = 4.4
# A new schema is tried only a few times, and is a likely place for a fault.
_STANDARD_ERRORS_WHILE_NEW, _NEW_WINDOWS = 3.7, 6
_SUSPICIOUS = 2.5
# Segments are unlike if they always differ in more than this share of the series.
_UNLIKE_SHARE = 0.1
_HEAVY_TAILS = 3
_REMEMBERED = 32
_TINY = 1e-9


class Difference(NamedTuple):
    """The segments at `places` are `size` above the others, and have a `share` of the values."""

    places: Array
    size: float
    share: float


class Comparison:
    """One window's segments of one dimension. `places` has each record's, and -1 for a record in none.

    After `compare`, a series differs between segments if its `strength` is 1 or more.
    """

    def __init__(
        self, by: Dimension, known: Segments, ids: Array, keys: tuple[str, ...], window: int
    ) -> None:
        self.by, self._known, self._keys = by, known, keys
        ordered = np.sort(ids)  # Several times as quick as `np.unique`.
        found = [int(ordered[0]), *ordered[1:][ordered[1:] != ordered[:-1]].tolist()]
        present = [each for each in found if each >= 0 or by == "schema"][-_MOST[by] :]
        new = [each for each in present if each not in known.ids]
        if by == "partition":
            new = new[: _MOST[by] - len(known.ids)]
        self.ids, self.came = (*known.ids, *new), (*known.came, *[window] * len(new))
        self.table = known.table.rows(keys, DIFFERENCE, len(known.ids)) if known.ids else _empty(keys, 0)
        if new:
            self._add(len(new), present, window)
        self.places = np.full(len(ids), -1)
        self.present = [self.ids.index(each) for each in present if each in self.ids]
        for place in self.present:
            self.places[ids == self.ids[place]] = place
        self.strength = np.zeros(len(keys))
        self.expected = np.zeros(len(keys))
        if len(self.present) == 1:
            self.expected += self.table["usual"][:, self.present[0]]
        is_new = by == "schema" and max(self.came) >= max(FEWEST_WINDOWS, window - _NEW_WINDOWS)
        self._limit = _STANDARD_ERRORS_WHILE_NEW if is_new else _STANDARD_ERRORS

    def _add(self, count: int, present: list[int], window: int) -> None:
        added = _empty(self._keys, count)
        if self.by == "schema" and self._known.ids and window >= FEWEST_WINDOWS:
            added["usual"] = self.table["usual"][:, -1:]
            for each in (added, self.table):
                each["weight"][each["windows"] == 0] = np.inf
                each["windows"][each["windows"] == 0] = FEWEST_WINDOWS
        unused = [place for place, id_ in enumerate(self.ids) if id_ not in present]
        dropped = unused[: max(0, len(self.ids) - _MOST[self.by])]
        self.table = np.delete(np.hstack([self.table, added]), dropped, axis=1)
        self.ids, self.came = (tuple(np.delete(each, dropped).tolist()) for each in (self.ids, self.came))

    def usual_parts(self) -> Floats:
        """Return the usual difference of each record's segment, in `PARTS`."""
        usual = np.hstack([self.table["usual"], np.zeros((len(self.table), 1))])
        found: Floats = np.rint(usual * PARTS).take(self.places, axis=1)
        return found

    def compare(self, values: Values) -> None:
        table = self.table
        self._seen = seen = contrasts.measure(values, self.places, table["usual"])
        self._least, self._is_known = values.least[:, None], table["windows"] >= FEWEST_WINDOWS
        self.expected = ratio((seen.size * table["usual"]).sum(1), seen.size.sum(1))
        self._oldest = table["contrasts"][..., -1].copy(), table["weights"][..., -1].copy()
        for name, newest in (("contrasts", seen.contrast), ("weights", seen.weight * self._is_known)):
            table[name][..., 1:] = table[name][..., :-1]
            table[name][..., 0] = newest

        # The mean contrast of the last window, of the last two, and so on, in standard errors.
        weights = table["weights"].cumsum(-1, dtype=np.float64) + _TINY
        self._means = means = (table["contrasts"] * table["weights"]).cumsum(-1, dtype=np.float64) / weights
        self.are_unlike = _are_unlike(table)
        self._doubt = _wavering(table, 1 if self.are_unlike else 2.5) + _inverse(table["weight"])
        if self.are_unlike:  # Until it has a history, each is taken to waver a little if the whole does.
            assumed = np.minimum(values.drift[:, None] ** 2, 5 * _inverse(seen.weight))
            self._doubt += assumed * ratio(8, table["windows"]) * (table["weight"] < np.inf)
        errors = abs(means) / np.sqrt(1 / weights + self._doubt[..., None])
        goes_on = self._is_known[..., None] & (means * seen.contrast[..., None] > 0.3 * means**2)
        self._scores = errors / self._limit * (goes_on & (abs(means) >= self._least[..., None]))
        self.strength = self._scores.max((1, 2))

    def run(self, row: int) -> int:
        """Count the windows that show a series' difference."""
        return int(self._scores[row].max(0).argmax()) + 1

    def difference(self, row: int, step: float) -> Difference:
        """Return the segments that have moved in one series, whose level as a whole has taken this `step`."""
        count, residuals = self._seen.size[row], self._seen.residual[row]
        place, run = np.unravel_index(self._scores[row].argmax(), self._scores[row].shape)
        size = float(self._means[row, place, run])
        others = (count > 0) & (np.arange(len(count)) != place)
        farthest = (residuals[others] * np.sign(size)).min() * np.sign(size)
        alike = others & (abs(residuals - residuals[place]) < 0.35 * abs(residuals[place] - farthest))
        alike &= self._scores[row].max(1) > 0.6
        inside = (count > 0) & ~others | alike
        outside = (count > 0) & ~inside
        if alike.any():
            inner, outer = (np.average(residuals[each], weights=count[each]) for each in (inside, outside))
            size = float(inner - outer)
        share = float(count[inside].sum() / count.sum())
        came = np.array(self.came)
        if self.by == "schema" and came[inside].min() != came[outside].min() and came.max() >= FEWEST_WINDOWS:
            is_inside = came[inside].min() > came[outside].min()
        else:  # The whole moves by a segment's step times its share. In doubt, blame the smaller part.
            is_inside = step / size > 1.5 * (share - 0.5)
        if is_inside:
            return Difference(np.flatnonzero(inside), size, share)
        return Difference(np.flatnonzero(outside), -size, 1 - share)

    def move(self, row: int, difference: Difference) -> None:
        """Make a difference the usual one."""
        self.table["usual"][row, difference.places] += difference.size
        self.expected[row] += difference.size * difference.share

    def learned(self, ignored: Array) -> Segments:
        """Take in the window, but for the series that are `ignored`, whose last windows are dropped too."""
        if len(self.present) > 1:
            self._learn_variance(~ignored[:, None])
            self._learn_usual(~ignored[:, None])
        self.table["weights"][ignored] = 0
        kept = self._known.table if self.ids == self._known.ids else Table()
        return Segments(self.ids, self.came, kept.updated(self._keys, self.table))

    def _learn_variance(self, wanted: Array) -> None:
        """A known segment's variance is learned late, once no alarm has come of a contrast."""
        table, seen = self.table, self._seen
        contrast = np.where(self._is_known, self._oldest[0], seen.contrast)
        weight = np.where(self._is_known, self._oldest[1], seen.weight)
        learns = wanted & (weight > 0) & (table["windows"] > 0)
        # The usual difference was less certain when that contrast was measured.
        since = (table["weights"][..., 1:].sum(-1) + weight) * self._is_known
        by_chance = _inverse(weight) + _inverse(np.maximum(table["weight"] - since, table["weight"] / 8))
        gained = learns / (2 * by_chance**2)
        certainty = np.minimum(table["certainty"], _REMEMBERED * gained) + gained
        table["variance"] += (contrast**2 - by_chance - table["variance"]) * gained * _inverse(certainty)
        table["certainty"] = np.where(learns, certainty, table["certainty"])

    def _learn_usual(self, wanted: Array) -> None:
        table, (size, _, contrast, weight) = self.table, self._seen
        usable = wanted & (weight > 0)
        is_odd = contrast**2 > _SUSPICIOUS**2 * (_inverse(weight) + self._doubt)
        learns = usable & ~(self._is_known & is_odd & (abs(contrast) > 0.7 * self._least))
        total = np.minimum(table["weight"], _REMEMBERED * weight) + weight
        rest = 1 - ratio(size, size.sum(1)[:, None])
        table["usual"] += learns * contrast * rest * weight * _inverse(total)
        table["weight"] = np.where(learns, total, table["weight"])
        table["windows"] += usable


def _are_unlike(table: Array) -> bool:
    """Tell whether the segments are populations of their own, as regions are, and not shares of one."""
    errors = abs(table["usual"]) * np.sqrt(np.where(np.isfinite(table["weight"]), table["weight"], 0))
    return bool(np.count_nonzero((errors > _STANDARD_ERRORS).any(1)) > _UNLIKE_SHARE * len(table))


def _wavering(table: Array, errors: float) -> Floats:
    """Return the variance beyond sampling that a segment, or all, have shown, less some standard `errors`."""
    doubt = _inverse(table["certainty"].sum(1, dtype=np.float64)[:, None])
    own = table["variance"] - 1.5 * errors * np.sqrt(_inverse(table["certainty"]))
    shared = (table["variance"] * table["certainty"]).sum(1)[:, None] * doubt - errors * np.sqrt(doubt)
    found: Floats = np.maximum(np.maximum(own, shared), 0) * (_HEAVY_TAILS + ratio(8, table["windows"]))
    return found


def _inverse(weight: Array) -> Floats:
    found: Floats = 1 / np.maximum(weight, _TINY)
    return found


def _empty(keys: tuple[str, ...], width: int) -> Array:
    return np.zeros((len(keys), width), DIFFERENCE)
