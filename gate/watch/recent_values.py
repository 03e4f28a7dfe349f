"""Remembers the last values of each column whose values repeat, and finds segments that a factor has moved.

`screen` picks the few segments whose values are least like the remembered ones, and `repeats` tries
factors on those. Where a factor is likely but not certain, the values of up to three windows are pooled.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gate.model.value_drift import Dimension
from gate.watch import sources
from gate.watch.arrays import Array, Floats, counts, rounding_units, spread
from gate.watch.history import Suspect
from gate.watch.measures import FEWEST_WINDOWS, named_like_ids
from gate.watch.repeats import BINS, MOST_EARLIER, Earlier, Fit, bins_of, is_significant
from gate.watch.review import Review
from gate.watch.screen import STANDARD_ERRORS, Screen
from gate.watch.side_by_side import Comparison

_KEPT, _ADDED = 384, 64
# The first `count` values other than zero, newest first, and the last byte of the id of each one's segments.
# `unusual` is how high the quick test has scored of late: all records, a schema, and a partition.
RECENT = np.dtype(
    [
        ("count", "<i4"),
        ("unit", "<f4"),
        ("unusual", "<f4", 3),
        ("bins", "<i2", _KEPT),
        ("schema", "u1", _KEPT),
        ("partition", "u1", _KEPT),
    ]
)

_FEWEST_KEPT = 16
_SCREENED, _MOST_FITTED = 512, 512
_FEW_COLUMNS = 16
_MOST_TRIED = 4
_AVERAGED = 6
_GROUPINGS = (None, *sources.DIMENSIONS)
_LIKELY, _POOLED = 2.5, 3
# A new schema is tried only a few times, and is a likely place for a fault.
_CAUTION_WHILE_NEW = 0.7
# The id of the records that are in no segment, or in one that is not judged.
_NONE = -2


class Shift(NamedTuple):
    """The numbers at `row` have moved by a logarithmic `size`, give or take `doubt`, for `run` windows.

    They have in the segments at some `places` of a `comparison`, or else in all records.
    """

    row: int
    size: float
    doubt: float
    run: int
    comparison: Comparison | None = None
    places: Array | None = None


class _Group(NamedTuple):
    """One column's values in one segment, or in all records if `by` is None."""

    at: int
    by: Dimension | None
    id: int


class RecentValues:
    """One window's columns of numbers that repeat, against what is remembered of them."""

    def __init__(self, review: Review, comparisons: Sequence[Comparison]) -> None:
        self._review, self._suspects = review, list[Suspect]()
        self._comparisons = {each.by: each for each in comparisons if len(each.present) > 1}
        (paths, values), variety, logs = review.sample.numbers, review.measures.numbers, review.measures.logs
        is_sparse = (variety.commonest == 0) & (variety.share > 0.5) & ~named_like_ids(paths)
        repeats = review.measures.is_quantity & (variety.distinct < 0.75 * variety.size)
        self._rows = rows = np.flatnonzero((repeats | is_sparse) & (logs.size[: len(paths)] > 0))
        self._paths = tuple(paths[row] for row in rows.tolist())
        self._table = review.before.recent.rows(self._paths, RECENT)[:, 0]

        # Each column's values other than zero, or an even choice of them, and their records.
        count, cells = logs.size[rows, None], np.flatnonzero(logs.valid[rows])
        size = min(values.shape[1], _SCREENED * (2 if len(rows) <= _FEW_COLUMNS else 1))
        steps = np.arange(size)
        evenly = spread(size * 64, size) * count // (size * 64)
        ranks = np.where(count > size, evenly, np.minimum(steps, count - 1))
        self._independence = logs.variance[rows] / np.maximum(count[:, 0] * logs.noise[rows] ** 2, 1e-12)
        self._records = cells.take(count.cumsum()[:, None] - count + ranks)
        self._records -= np.arange(len(rows))[:, None] * values.shape[1]
        self._values = values.take(rows[:, None] * values.shape[1] + self._records)
        self._bins, self._is_there = bins_of(self._values), steps < count

    def shifts(self) -> Iterator[Shift]:
        review = self._review
        if not self._paths or review.is_learning or review.before.windows < FEWEST_WINDOWS:
            return
        pooled = {
            _Group(self._paths.index(each.path), each.by, each.id): each
            for each in review.before.suspects
            if each.path in self._paths
        }
        best: dict[int, tuple[Fit, _Group, int]] = {}
        for group in dict.fromkeys([*pooled, *self._unusual()]):
            values, run = self._values_of(group), 1
            if group in pooled:
                values, run = np.append(values, np.frombuffer(pooled[group].values)), pooled[group].run + 1
            if not len(values):
                continue
            fit = self._fit(group, values)
            if fit.evidence < _LIKELY or self._is_its_own(group, values, fit):
                continue
            if fit.is_certain and (group.at not in best or fit.evidence > best[group.at][0].evidence):
                best[group.at] = fit, group, run
            elif run < _POOLED and len(self._suspects) < _MOST_TRIED:
                self._suspects.append(Suspect(self._paths[group.at], *group[1:], run, values.tobytes()))
        for fit, group, run in best.values():
            size, doubt = round(fit.shift / BINS, 4), fit.doubt / BINS
            yield Shift(int(self._rows[group.at]), size, doubt, run, *self._located(group, fit))

    def _unusual(self) -> list[_Group]:
        """Return the groups whose values are least like the remembered ones."""
        table, scores, groups = self._table, [], []
        screen = Screen(self._bins, self._is_there, table["bins"], table["count"])
        for by, ids, places in self._groupings():
            score = screen.scores(places.take(self._records), len(ids))
            score *= 1 if by else self._independence[:, None]
            score *= (table["count"][:, None] >= _FEWEST_KEPT) * (ids != _NONE)
            usual = table["unusual"][:, _GROUPINGS.index(by)]
            highest = np.minimum(score.max(1), 2 * usual + 2 * STANDARD_ERRORS)
            score -= 1.3 * np.maximum(usual - STANDARD_ERRORS, 0)[:, None]
            usual += (highest - usual) / _AVERAGED
            if by == "schema":
                score += np.isin(ids, sources.new_schemas(self._review))
            # One column must not take all the tries.
            scores.append(score * (score == score.max(1, keepdims=True)))
            groups += [(by, each) for each in ids.tolist()]
        if not scores:
            return []
        flat = np.hstack(scores).ravel()
        ranked = np.argsort(-flat, kind="stable")[:_MOST_TRIED].tolist()
        found = [each for each in ranked if flat[each] > STANDARD_ERRORS]
        return [_Group(each // len(groups), *groups[each % len(groups)]) for each in found]

    def _groupings(self) -> Iterator[tuple[Dimension | None, Array, Array]]:
        """Yield each way to group the records: the groups' ids, and each record's place among them."""
        review = self._review
        if review.coverage == 1 and not review.is_elsewhere and review.before.windows >= 2 * FEWEST_WINDOWS:
            yield None, np.zeros(1, np.int64), np.zeros(len(review.sample), np.int64)
        for by, each in self._comparisons.items():
            # A new partition may have values of its own. A new schema must agree with the others.
            is_known = np.array(each.came) <= review.before.windows - FEWEST_WINDOWS * (by == "partition")
            yield by, np.append(_NONE, np.where(is_known, each.ids, _NONE)), each.places + 1

    def _values_of(self, group: _Group, most: int = _MOST_FITTED, *, inside: bool = True) -> Floats:
        row, sample = self._rows[group.at], self._review.sample
        is_own = self._review.measures.logs.valid[row]
        if group.by:
            is_own = is_own & ((sources.ids_of(sample, group.by) == group.id) == inside)
        values: Floats = sample.numbers.values[row][is_own]
        return values[spread(len(values), most)]

    def _earlier(self, at: int, values: Floats, only: Array | None = None) -> Earlier:
        kept = self._table[at]
        unit = min(round(float(kept["unit"]), 6), float(rounding_units(values[None])[0]))
        bins = kept["bins"][: kept["count"]]
        return Earlier(bins if only is None else bins[only[: len(bins)]], unit)

    def _fit(self, group: _Group, values: Floats) -> Fit:
        """Fit a factor, which stays certain only if the season cannot explain it."""
        earlier, independence = self._earlier(group.at, values), float(self._independence[group.at])
        is_new = group.by == "schema" and group.id in sources.new_schemas(self._review)
        caution = _CAUTION_WHILE_NEW if is_new else 1
        if group.by not in self._comparisons:
            fit = earlier.fit(values, independence, caution)
            return fit._replace(is_certain=fit.is_sharp)
        # The window's other records count as earlier values too, unless they have moved as well.
        rest = self._values_of(group, MOST_EARLIER - _KEPT, inside=False)
        fit = earlier.plus(rest).fit(values, independence, caution)
        if fit.evidence > 0 and not fit.is_certain and earlier.gains(rest, fit.shift).sum() > 0:
            fit = earlier.fit(values, independence, caution)
        if fit.is_sharp or not fit.is_certain or fit.shift < 0:  # Only a larger factor leaves gaps.
            return fit._replace(is_certain=fit.is_sharp)
        gains = Earlier(bins_of(rest), earlier.unit).gains(self._values_of(group), fit.shift)
        differs = is_significant(gains, np.ones(len(gains)), _LIKELY, 1.8)
        return fit._replace(is_certain=differs and not self._comparisons[group.by].are_unlike)

    def _is_its_own(self, group: _Group, values: Floats, fit: Fit) -> bool:
        """Tell whether a segment has had these values all along, as a country with its own tax has."""
        if not group.by:
            return False
        own = self._earlier(group.at, values, self._table[group.at][group.by] == group.id % 256)
        return is_significant(-own.gains(values, fit.shift), np.ones(len(values)), 1, STANDARD_ERRORS)

    def _located(self, group: _Group, fit: Fit) -> tuple[Comparison | None, Array | None]:
        """Return the segments that have moved, unless all have."""
        is_there = self._is_there[group.at]
        values, records = self._values[group.at][is_there], self._records[group.at][is_there]
        gains = self._earlier(group.at, values).gains(values, fit.shift)
        found: list[tuple[float, Comparison | None, Array | None]] = [(-_LIKELY * (not group.by), None, None)]
        for each in self._comparisons.values():
            sums = np.bincount(each.places[records] + 1, gains, len(each.ids) + 1)[1:]
            is_moved = sums > 1
            if each.by == group.by and group.id in each.ids:
                is_moved[each.ids.index(group.id)] = True
            if is_moved.any() and not is_moved[each.present].all():
                found.append((sums[~is_moved].sum() - 1e-6, each, np.flatnonzero(is_moved)))
        return min(found, key=lambda each: each[0])[1:]

    def learn(self, moved: Array, frozen: Array) -> None:
        """Take in the window. A column that has `moved` is learned anew."""
        review, table = self._review, self._table
        gone = {review.sample.numbers.paths[row] for row in np.flatnonzero(moved).tolist()}
        review.history.suspects = tuple(each for each in self._suspects if each.path not in gone)
        if self._paths and (review.coverage == 1 or review.before.windows < FEWEST_WINDOWS):
            suspected = {each.path for each in self._suspects}
            learns = ~frozen[self._rows] & np.array([each not in suspected for each in self._paths])
            self._add(learns)
            review.history.recent = review.before.recent.updated(self._paths, table)
        if gone:  # The window may have values from before the step too.
            review.history.recent = review.history.recent.only(lambda path: path not in gone)

    def _add(self, learns: Array) -> None:
        table, count = self._table, counts(self._is_there)
        if (is_filling := table["count"] < _KEPT).any():
            units = np.minimum(rounding_units(self._values), np.where(table["count"], table["unit"], 1))
            table["unit"] = np.where(is_filling, units, table["unit"])
        added = np.minimum(count, np.maximum(_ADDED, (_KEPT - table["count"]) // 2)) * learns
        steps, rows = np.arange(_KEPT), np.arange(len(table))[:, None]
        new = steps * count[:, None] // np.maximum(added, 1)[:, None] + _KEPT
        picks = np.where(steps < added[:, None], new, steps - added[:, None]) + rows * (
            _KEPT + self._bins.shape[1]
        )
        columns = {"bins": self._bins}
        for by in sources.DIMENSIONS:
            columns[by] = sources.ids_of(self._review.sample, by).astype(np.uint8).take(self._records)
        for name, values in columns.items():
            table[name] = np.hstack([table[name], values]).take(picks)
        table["count"] = np.minimum(table["count"] + added, _KEPT)
