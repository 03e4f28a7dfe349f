"""Measures how far each segment of one window is from the rest, and how much of that chance could explain."""

from typing import NamedTuple

import numpy as np

from gate.watch.arrays import PARTS, Array, Floats, counts, ratio

_FEWEST_VALUES = 12
_SAME_MOMENT_SECONDS = 300


class Values(NamedTuple):
    """Each series' `deviations` in `PARTS`, which are zero where not `valid`, and each record's time.

    `drift` is a series' typical step between windows, beyond sampling, and `least` the smallest that matters.
    """

    deviations: Floats
    valid: Array
    seconds: Array
    drift: Floats
    least: Floats


class Contrasts(NamedTuple):
    """For each series and segment: its number of values, and its mean less its usual difference.

    `contrast` is that `residual` less the other segments'. `weight` is its inverse variance, or else zero.
    """

    size: Floats
    residual: Floats
    contrast: Floats
    weight: Floats


def measure(values: Values, places: Array, usual: Floats) -> Contrasts:
    """`places` has each record's segment, as an index into the `usual` differences."""
    is_member = places == np.arange(usual.shape[1])[:, None]
    members, records = is_member.astype(np.float64).T, counts(is_member)
    sums = values.deviations @ members / PARTS
    size = records + np.zeros(sums.shape) if values.valid.all() else values.valid @ members
    total = size.sum(1)
    residual, rest = ratio(sums, size) - usual, total[:, None] - size
    contrast = residual - ratio((size * residual).sum(1)[:, None] - size * residual, rest)

    between = ratio(sums**2, size).sum(1)
    within = np.maximum(_products(values.deviations, 0) - between, 0) + 1e-6 * np.maximum(total, 1)
    apart = _apart(places, records)
    # Where both the values and the segments come in runs, the records say less than their number.
    alike = apart * np.clip((_products(values.deviations, 1) - apart * between) / within, 0, 0.98)
    spread = ratio(within, total) * (1 + alike) / (1 - alike)
    variance = spread[:, None] * (ratio(1, size) + ratio(1, rest)) + (apart * values.drift[:, None]) ** 2

    usable = (size >= _FEWEST_VALUES) & (rest >= _FEWEST_VALUES)
    if apart > 0.8:
        times = ratio(np.rint(values.seconds - values.seconds[0]) @ members, records)
        usable &= np.ptp(times[records > 0]) < _SAME_MOMENT_SECONDS
    return Contrasts(size, residual, contrast * usable, usable / variance)


def _products(deviations: Floats, distance: int) -> Floats:
    """Sum each value times the one so many records before it."""
    end = deviations.shape[1] - distance
    found: Floats = np.einsum("ij,ij->i", deviations[:, distance:], deviations[:, :end]) / PARTS**2
    return found


def _apart(places: Array, records: Array) -> float:
    """Return 0 if the segments' records are shuffled together, and nearly 1 if one follows another."""
    if_shuffled = len(places) - float((records**2).sum()) / len(places)
    return max(0.0, 1 - int(np.count_nonzero(places[1:] != places[:-1])) / if_shuffled)
