"""Finds an equation or an order between columns that has stopped holding, and the column that moved."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gate.model.value_drift import Drift, Evidence, ValueCheck
from gate.watch import causes, formulas, relation_search, shares
from gate.watch.arrays import Floats, level_of
from gate.watch.formulas import ORDER
from gate.watch.history import History, Relation
from gate.watch.measures import FEWEST_WINDOWS, Measures
from gate.watch.onset import Change
from gate.watch.review import Review

Surprises = Mapping[str, tuple[float, float]]

_LEAST_SHARE = 0.02
_LEAST_SHARE_OF_AN_ORDER = 0.08
_FEWEST_BROKEN = 6
_SEARCHED_AT = (0, 12, 64)
_SEARCHED_EVERY = 256
# One factor in all broken records points to a column, unless its level gives less than this likelihood.
_UNLIKELY = -9


class _Broken(NamedTuple):
    relation: Relation
    columns: list[Floats]
    share: float


def check(review: Review, suspects: Collection[str], surprises: Callable[[], Surprises]) -> list[Drift]:
    """`suspects` are the columns in which other checks have found something."""
    relations, broken, intact = list(review.before.relations), {}, set[str]()
    for number, relation in enumerate(relations):
        columns = None if relation.retired else _columns(review.measures, relation)
        if columns is None:
            continue
        found = formulas.excess(relation, columns)
        count, hits = np.count_nonzero(found == found), np.count_nonzero(found > 0)
        if count < shares.FEWEST_VALUES:
            continue
        share, least = hits / count, _LEAST_SHARE_OF_AN_ORDER if relation.form == ORDER else _LEAST_SHARE
        if hits < _FEWEST_BROKEN or share < least + 4 * relation.worst:
            worst = max(relation.worst * review.fading, share)
            relations[number] = replace(relation, windows=relation.windows + 1, worst=worst, moved=None)
            intact.update(relation.paths if relation.form != ORDER else ())
        elif (
            relation.windows < FEWEST_WINDOWS - 1
            or relation.worst > least
            or review.is_excused(relation.moved or "", ValueCheck.RELATION, share, 0, relation.worst)
        ):
            relations[number] = replace(relation, retired=True, moved=None)
        else:
            broken[number] = _Broken(relation, [each[found > 0] for each in columns], share)
            if relation.moved is None:
                review.changes.append(Change(formulas.breaks(relation, columns), share - relation.worst))

    drifts: dict[str, Drift] = {}
    votes = Counter(
        path for each in broken.values() if each.relation.form != ORDER for path in each.relation.paths
    )
    steps = surprises() if any(each.relation.moved is None for each in broken.values()) else {}
    for number, each in sorted(broken.items(), key=lambda item: item[1].relation.form == ORDER):
        path = each.relation.moved or _moved(review, each, steps, {*suspects, *drifts}, intact, votes)
        relations[number] = replace(each.relation, moved=path)
        if path not in drifts:
            drifts[path] = _drift(review, each, path)
    review.history.relations = (*relations, *_searched(review, relations))
    return list(drifts.values())


def _searched(review: Review, known: Sequence[Relation]) -> list[Relation]:
    windows, columns = (
        review.before.windows,
        len(review.sample.numbers.paths) + len(review.sample.times.paths),
    )
    has_grown = columns > review.before.searched and windows % FEWEST_WINDOWS == 0
    if windows not in _SEARCHED_AT and windows % _SEARCHED_EVERY and not has_grown:
        return []
    review.history.searched = columns
    return relation_search.search(review.measures, known)


def _columns(measures: Measures, relation: Relation) -> list[Floats] | None:
    times = measures.sample.times
    if relation.form == ORDER and all(path in times.paths for path in relation.paths):
        return [times.values[times.paths.index(path)] for path in relation.paths]
    columns = [found for path in relation.paths if (found := measures.number(path)) is not None]
    return columns if len(columns) == len(relation.paths) else None


def _moved(
    review: Review,
    broken: _Broken,
    steps: Surprises,
    suspects: set[str],
    intact: set[str],
    votes: Counter[str],
) -> str:
    """Return the column that is off by one factor, or whose level has moved as the break would have it."""
    relation, columns, share = broken

    def likelihood(place: int) -> float:
        path = relation.paths[place]
        step, typical = steps.get(path, (0.0, 1.0))
        if relation.form == ORDER:
            return step / typical * (-1 if place else 1)
        expected = level_of(columns[place]) - level_of(formulas.implied(relation, columns, place))
        if expected != expected:
            return -np.inf if columns[place].any() else np.inf
        if share < 0.8:  # Look at the broken records alone.
            row = review.sample.numbers.paths.index(path)
            step += level_of(columns[place]) - review.measures.logs.level[row]
            typical = np.sqrt(typical**2 + review.measures.logs.variance[row] / len(columns[place]))
        return float(np.nan_to_num((2 * step * expected - expected**2) / typical**2))

    def is_scaled(place: int) -> bool:
        if relation.form == ORDER:
            return False
        factor, width = _factor(columns[place], formulas.implied(relation, columns, place))
        return width < 0.2 * abs(factor - 1)

    def rank(place: int) -> tuple[bool, bool, int, bool, float]:
        path, likely = relation.paths[place], likelihood(place)
        has_factor = likely > _UNLIKELY and is_scaled(place)
        return path in suspects, path not in intact, votes[path], has_factor, likely

    return relation.paths[max(range(len(columns)), key=rank)]


def _drift(review: Review, broken: _Broken, path: str) -> Drift:
    relation, columns, share = broken
    text, place, factor = formulas.written(relation), relation.paths.index(path), None
    cause, before, after = "another unit, time zone or meaning", text, formulas.REVERSED
    if relation.form != ORDER:
        implied = formulas.implied(relation, columns, place)
        factor, cause = _cause(review, relation, path, columns[place], implied)
        before, after = (causes.about(np.sort(each)[len(each) // 2]) for each in (implied, columns[place]))
    sentence = f"{text} always held, and now fails in {shares.percent(share)} of records"
    measure = f"share of records that break {text}"
    evidence = Evidence(sentence, text, rates=(relation.worst, share), factor=factor, measure=measure)
    return Drift(path, ValueCheck.RELATION, before, after, cause, round(share, 3), evidence=evidence)


def _factor(values: Floats, implied: Floats) -> tuple[float, float]:
    """Return the median ratio, and the width of the ratios' middle four fifths. Both may be NaN."""
    ratios = values / implied
    if not len(ratios := np.sort(ratios[np.isfinite(ratios)])):
        return np.nan, np.nan
    low, median, high = ratios[[len(ratios) // 10, len(ratios) // 2, -1 - len(ratios) // 10]].tolist()
    return median, high - low


def _cause(
    review: Review, relation: Relation, path: str, values: Floats, implied: Floats
) -> tuple[float | None, str]:
    """Return the factor between a column's values and those that the equation implies, and its cause."""
    factor, width = _factor(values, implied)
    if factor != factor:
        return None, "another meaning"
    is_fixed = width < 0.03 * abs(factor)
    rounded = _rounded(factor) if is_fixed else None
    opening = f"{'' if is_fixed else 'about '}{causes.times(factor)}, which is"
    paths, matrix = review.sample.numbers
    rows = np.flatnonzero(formulas.breaks(relation, _columns(review.measures, relation) or ()) == 1)[:64]
    change = (values - implied)[: len(rows)]
    slack = 2 * relation.tolerance + 0.004 * abs(change)
    for sign, word in ((-1, "without"), (1, "with")):
        fits = (abs(sign * matrix[:, rows] - change) <= slack).mean(1) > 0.9
        if others := [paths[row] for row in np.flatnonzero(fits) if paths[row] != path]:
            return rounded, f"{opening} `{path}` {word} `{others[0]}`"
    if not is_fixed or abs(factor - 1) < 0.005:
        return None, "another formula or meaning"
    if factor < 0:
        return rounded, "the opposite sign"
    unit = review.shape.semantics_of(path).unit
    return causes.of_factor(float(np.log(factor)), 0.004 + width / factor, path, unit)


def _rounded(factor: float) -> float:
    """Round a factor or its inverse to three digits, whichever changes it less. A tax of 19% gives 1/1.19."""
    return min(float(f"{factor:.3g}"), 1 / float(f"{1 / factor:.3g}"), key=lambda each: abs(each - factor))


def marks(measures: Measures, history: History, drift: Drift) -> Floats | None:
    for relation in history.relations:
        if drift.path in relation.paths and formulas.written(relation) == drift.evidence.subject:
            return (
                None
                if (columns := _columns(measures, relation)) is None
                else formulas.breaks(relation, columns)
            )
    return None
