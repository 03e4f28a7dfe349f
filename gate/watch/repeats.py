"""Finds the factor between two sets of values that repeat, as prices, distances and whole minutes do.

Such a column's mean may vary too much to show a small factor. But a factor moves each of its common values.
"""

import numpy as np

from gate.watch.arrays import PARTS, Floats, logarithms, rounding_units, spread

_FEWEST_VALUES, _MOST_VALUES = 5, 256
_OWN_TRIED, _REST_TRIED, _MOST_FACTORS = 4, 32, 12
# A larger step shows in the mean.
_LARGEST_STEP = 0.3
# How much better a factor must explain the values than none: as a log-likelihood, and in standard errors.
_LIKELIER, _STANDARD_ERRORS = 11, 2.5
_LOOSELY = 5


def factor_between(own: Floats, rest: Floats, least: float) -> float | None:
    """Return the factor by which the `rest` give the `own` values, after rounding, if there is one.

    Its logarithm has the sign of `least`, and is farther from zero.
    """
    own, rest = (each[np.isfinite(each) & (each != 0)] for each in (own, rest))
    if min(len(own), len(rest)) < _FEWEST_VALUES:
        return None
    own, rest = np.sort(own[spread(len(own), _MOST_VALUES)]), np.sort(rest)
    factors = (_commonest(own, _OWN_TRIED) / _commonest(rest, _REST_TRIED)[:, None]).ravel()
    steps = logarithms(factors) / PARTS
    factors = factors[(factors > 0) & (steps / least > 1) & (abs(steps) < _LARGEST_STEP)][:_MOST_FACTORS]
    if not len(factors):
        return None
    # The last two tries have no factor. One matches loosely, which suits values that only repeat by chance.
    tried, unit = np.append(factors, (1, 1))[:, None], rounding_units(own[None])[0]
    looseness = np.append(np.ones(len(factors) + 1), _LOOSELY)[:, None]
    slack = looseness * _slack(own, unit)
    matches = np.searchsorted(rest, (own + slack) / tried) - np.searchsorted(rest, (own - slack) / tried)
    reach = _reach(rest[spread(len(rest), _MOST_VALUES)] * tried, unit, looseness)
    likelihoods = logarithms(matches * reach[-2] / reach + 0.3) / PARTS
    best = likelihoods[:-2].sum(1).argmax()
    gains = likelihoods[best] - likelihoods[-2:]
    needed = np.maximum(_LIKELIER, _STANDARD_ERRORS * np.sqrt((gains**2).sum(1))) * (1, 0.5)
    # Rounding takes a small factor of a small whole number back, so such a value is no evidence.
    has_moved = abs(own / factors[best] - own) > slack[0]
    is_explained = np.count_nonzero(matches[best] * has_moved) > 0.5 * len(own)
    return float(factors[best]) if is_explained and (gains.sum(1) > needed).all() else None


def _slack(values: Floats, unit: float) -> Floats:
    """Return how far rounding, and a factor that is a little off, may put each value from the true one."""
    return 0.501 * unit + 0.001 * abs(values)


def _reach(values: Floats, unit: float, looseness: Floats) -> Floats:
    """Count the rounded values that one of each row matches on average, since more must be no advantage."""
    if not unit:
        return looseness
    slack = looseness * _slack(values, unit)
    matched = np.floor((values + slack) / unit) - np.ceil((values - slack) / unit) + 1
    found: Floats = matched.mean(1, keepdims=True)
    return found


def _commonest(values: Floats, most: int) -> Floats:
    distinct, sizes = np.unique(values, return_counts=True)
    found: Floats = distinct[np.argsort(-sizes, kind="stable")[:most]]
    return found
