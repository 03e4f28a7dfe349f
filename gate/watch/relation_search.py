"""Searches a sample for equations and orders between columns that are near each other in the table.

Every formula is tried on a few records, and the few that fit are then tried on many.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, product

import numpy as np

from gate.watch import formulas
from gate.watch.arrays import Array, Floats, counts, rounding_units, spread
from gate.watch.formulas import FORMS, ORDER, RELATIVE_ERROR
from gate.watch.history import Relation
from gate.watch.measures import Measures, named_like_ids

# Up to this many columns are searched together. More are cut into overlapping groups of `_GROUP`.
_ALL_TOGETHER = 24
_GROUP = 14
_PROBES = 6
_MOST_ROWS = 512
_FEWEST_ROWS = 50
_MOST_CANDIDATES = 24
_MOST_ORDERS = 2


def search(measures: Measures, known: Sequence[Relation]) -> list[Relation]:
    """Return new relations. Each equation links a column that the `known` and simpler ones do not."""
    sample, variety = measures.sample, measures.numbers
    is_varied = (variety.share < 0.97) & (variety.size >= _FEWEST_ROWS) & (variety.changes >= 8)
    is_varied &= np.array([path not in sample.times.paths for path in sample.numbers.paths], bool)
    usable = np.flatnonzero(is_varied & ~named_like_ids(sample.numbers.paths))
    found = _Found(known)
    for group in _groups(len(usable)):
        rows = usable[group]
        paths, values = [sample.numbers.paths[row] for row in rows], sample.numbers.values[rows]
        values = (
            values[:, np.argsort(-counts((values == values).T.copy()), kind="stable")[: 2 * _MOST_ROWS]]
            if "[]" in paths[-1]
            else values
        )
        values = values[:, spread(values.shape[1], _MOST_ROWS)]
        _equations(paths, values, variety.is_ordered[rows], found)
        quantities = np.flatnonzero(measures.is_quantity[rows])
        _orders([paths[each] for each in quantities], values[quantities], found, least_overlap=0.1)
    for group in _groups(len(sample.times.paths)):
        _orders(sample.times.paths[group], sample.times.values[group], found, least_overlap=0)
    return found.new


class _Found:
    """The `new` relations, and which columns the equations link."""

    def __init__(self, known: Sequence[Relation]) -> None:
        self.new: list[Relation] = []
        self.orders = Counter[str]()
        self._sets: set[frozenset[str]] = set()
        self._linked: dict[str, set[str]] = {}
        for each in known:
            self._note(each)

    def lacks(self, paths: Sequence[str]) -> bool:
        return frozenset(paths) not in self._sets and not self._linked.get(paths[0], set()).issuperset(paths)

    def add(self, relation: Relation) -> None:
        self.new.append(relation)
        self._note(relation)

    def _note(self, relation: Relation) -> None:
        self._sets.add(frozenset(relation.paths))
        if relation.form == ORDER:
            self.orders.update(relation.paths)
        elif not relation.retired:
            linked = set(relation.paths).union(*(self._linked.get(each, ()) for each in relation.paths))
            self._linked |= dict.fromkeys(linked, linked)


def _groups(count: int) -> Iterator[slice]:
    if 1 < count <= _ALL_TOGETHER:
        yield slice(count)
    elif count > 1:
        yield from (slice(start, start + _GROUP) for start in range(0, count - _GROUP // 2, _GROUP // 2))


@cache
def _operands(count: int, operands: int, unordered: int) -> Array:
    """Return every choice of different columns, as a row for each operand."""
    choices = product(
        combinations(range(count), unordered), *[[(each,) for each in range(count)]] * (operands - unordered)
    )
    different = [each for choice in choices if len(set(each := sum(choice, ()))) == operands]
    return np.array(different, np.int64).reshape(-1, operands).T.copy()


def _equations(paths: Sequence[str], values: Floats, is_ordered: Array, found: _Found) -> None:
    fullest = np.argsort(-2 * np.isfinite(values).sum(0) - (values != 0).sum(0), kind="stable")[: 8 * _PROBES]
    probes = values[:, np.sort(fullest)[spread(len(fullest), _PROBES)]]
    units, ordered, count = rounding_units(values), np.sort(values), counts(values == values)
    low, high = (ordered[np.arange(len(values)), (count * share).astype(np.int64)] for share in (0.05, 0.95))
    widest = np.nan_to_num(0.02 * (high - low))
    widest = np.where(
        is_ordered, np.minimum(widest, units), widest
    )  # Any two counters are nearly in a ratio.
    allowed = _allowed(probes, units[:, None], widest[:, None])
    for text, form in FORMS.items():
        operands = _operands(len(paths), form.operands, form.unordered)
        targets, choices, constants = (_with_constant if "k" in text else _as_it_is)(
            text, operands, probes, allowed
        )
        tried = 0
        for target, choice, constant in zip(
            targets.tolist(), operands[:, choices].T.tolist(), constants, strict=True
        ):
            rows = [target, *choice]
            names = tuple(paths[row] for row in rows)
            if target in choice or not found.lacks(names):
                continue
            if relation := _verified(
                Relation(text, names, constant), values[rows], units[target], widest[target]
            ):
                found.add(relation)
            elif (tried := tried + 1) > _MOST_CANDIDATES:
                break


def _allowed(values: Floats, unit: Floats | float, widest: Floats | float) -> Floats:
    """Return how far rounding may put a value off. That is always small beside the column's own spread."""
    return np.minimum(1.5 * unit + 0.004 * abs(values), widest) + 2 * RELATIVE_ERROR * abs(values)


def _as_it_is(text: str, operands: Array, probes: Floats, allowed: Floats) -> tuple[Array, Array, Floats]:
    value = FORMS[text].value
    first = value(1, *probes[:, 0][operands])
    order = np.argsort(first, kind="stable")
    starts, ends = (
        np.searchsorted(first[order], probes[:, 0] + side * allowed[:, 0] * 1.001) for side in (-1, 1)
    )
    sizes = (ends - starts) * np.isfinite(probes[:, 0])
    targets = np.repeat(np.arange(len(probes)), sizes)
    choices = order[np.arange(len(targets)) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)]
    fits = (abs(value(1, *probes[operands[:, choices]]) - probes[targets]) <= allowed[targets]).all(1)
    return targets[fits], choices[fits], np.ones(fits.sum())


def _with_constant(
    text: str, operands: Array, probes: Floats, allowed: Floats
) -> tuple[Array, Array, Floats]:
    """Fit the constant to two records, and keep the choices for which it is nearly the same. Then try all."""
    rest = FORMS[text].value(0, *probes[operands])
    scaled = FORMS[text].value(1, *probes[operands]) - rest
    first, second = ((probes[:, each, None] - rest[:, each]) * scaled[:, 1 - each] for each in (0, 1))
    slack = allowed[:, 0, None] * abs(scaled[:, 1]) + allowed[:, 1, None] * abs(scaled[:, 0])
    targets, choices = np.nonzero(abs(first - second) <= slack)
    wanted, scaled = probes[targets] - rest[choices], scaled[choices]
    constants = (wanted * np.sign(scaled)).sum(1) / abs(scaled).sum(1)
    fits = (abs(wanted - constants[:, None] * scaled) <= 1.5 * allowed[targets]).all(1) & (constants != 0)
    fits &= (operands[:, choices] != targets).all(0)
    # Of two columns in a fixed ratio, the larger is the product of the smaller.
    order = np.flatnonzero(fits)[np.argsort(abs(constants[fits]) < 1, kind="stable")]
    return targets[order], choices[order], constants[order]


def _verified(relation: Relation, values: Floats, unit: float, widest: float) -> Relation | None:
    values = values[:, np.isfinite(values).all(0)]
    if (size := values.shape[1]) < _FEWEST_ROWS:
        return None
    form, target, constant = FORMS[relation.form], values[0], 1.0
    rest = form.value(0, *values[1:])
    scaled = form.value(1, *values[1:]) - rest
    if "k" in relation.form:
        near = abs(target - rest - relation.constant * scaled) <= 3 * _allowed(target, unit, widest)
        constant = float(((target - rest) * np.sign(scaled))[near].sum() / abs(scaled[near]).sum())
    # A fitted constant is a little off, which shows in a later, far larger value. Prefer a round one.
    tried = [float(f"{constant:.{digits}g}") for digits in (2, 3, 4, 6, 12)]
    errors = [abs(target - rest - each * scaled) for each in tried]
    usual = [np.sort(each)[int(0.99 * size) - 1] for each in errors]
    best = next((at for at, each in enumerate(usual) if each <= 1.2 * usual[-1] + 1e-12), None)
    if best is None or np.count_nonzero(errors[best] > _allowed(target, unit, widest)) > 0.01 * size:
        return None
    tolerance = max(2 * usual[best], min(1.01 * unit, widest))
    relation = Relation(relation.form, relation.paths, tried[best], float(f"{tolerance:.3g}"))
    # Each column must matter: with another record's value in its place, the equation must fail.
    for place in range(len(values)):
        mixed = [np.roll(each, size // 2) if at == place else each for at, each in enumerate(values)]
        if formulas.breaks(relation, mixed).mean() < (0.04 if place else 0.3):
            return None
    return relation


def _orders(paths: Sequence[str], values: Floats, found: _Found, *, least_overlap: float) -> None:
    """Add orders that hold in every record, and would not if the records were shuffled."""
    some = values[:, spread(values.shape[1], 64)]
    for low, high in np.argwhere(~(some[:, None] > some).any(2) & (some[:, None] < some).any(2)).tolist():
        names = paths[low], paths[high]
        if max(found.orders[each] for each in names) >= _MOST_ORDERS or not found.lacks(names):
            continue
        first, second = values[low], values[high]
        size = np.count_nonzero(first <= second)
        overlap = np.count_nonzero(first > np.roll(second, len(second) // 2))
        if size >= _FEWEST_ROWS and overlap >= least_overlap * size and not (first > second).any():
            found.add(Relation(ORDER, names))
