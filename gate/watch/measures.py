"""The statistics of one window's sample that several checks share, for all columns at once."""

import re
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from gate.watch.arrays import PARTS, Array, Floats, counts, logarithms, ratio, spread
from gate.watch.sample import Sample
from gate.watch.texts import NO_TEXT, TEXT_BYTES

# A check speaks of a column once it has seen this many windows of it.
FEWEST_WINDOWS = 4
QUANTILES = np.arange(1, 20) / 20
_MOST_SORTED = 320
_MULTIPLIERS = np.cumprod(np.full(TEXT_BYTES // 8, 0x9E3779B97F4A7C15, np.uint64))
_ID_NAME = re.compile(
    r"(^|[._ ])(id|uuid|key|no|nr|zip|zipcode|postcode|seq|sequence|offset|version|lsn|hash|index)(\[\])?$"
    r"|[a-z](Id|ID|Key)$|^(ID|Id)$"
)


class Moments(NamedTuple):
    """Rows of whole numbers of `PARTS`, as `deviations` from their mean, which are zero where not `valid`.

    `level` is the mean in whole units, and `noise` its standard error.
    """

    deviations: Floats
    valid: Array
    size: Array
    level: Floats
    variance: Floats
    noise: Floats

    @classmethod
    def of(cls, parts: Floats) -> "Moments":
        """Measure each row of a matrix, which is used up. NaN stands for no value."""
        missing = parts != parts
        np.copyto(parts, 0, where=missing)
        valid = ~missing
        count, total = counts(valid), parts.sum(1)
        base = np.rint(ratio(total, count))
        parts -= base[:, None]
        np.copyto(parts, 0, where=missing)
        squares = np.einsum("ij,ij->i", parts, parts)
        variance = ratio(squares, count) / PARTS**2
        # Values that resemble their neighbours say less than their number.
        alike = np.clip(ratio(np.einsum("ij,ij->i", parts[:, 1:], parts[:, :-1]), squares), 0, 0.98)
        noise = np.sqrt(ratio(variance, count) * (1 + alike) / (1 - alike))
        return cls(parts, valid, count, ratio(total, count) / PARTS, variance, noise)


class Variety(NamedTuple):
    """How each column's values vary: their number, the `commonest` and its `share`, and how many differ.

    `changes` counts the values that differ from the one before. A column `is_clustered` if equal values come
    together, as in a sorted file, and `is_ordered` if they mostly rise or mostly fall, as a counter's do.
    """

    ordered: Floats
    size: Array
    commonest: Floats
    share: Floats
    distinct: Array
    changes: Array
    is_clustered: Array
    is_ordered: Array

    @classmethod
    def of(cls, values: Floats) -> "Variety":
        rows, size = np.arange(len(values)), values.shape[1]
        ordered, count = np.sort(values), counts(values == values)
        starts = np.ones(values.shape, bool)
        np.not_equal(ordered[:, 1:], ordered[:, :-1], out=starts[:, 1:])
        places = np.arange(size, dtype=np.int16)
        lengths = places - np.maximum.accumulate(starts * places, axis=1)
        end = lengths.argmax(1)
        share = ratio((lengths[rows, end] + 1) * (count > 0), count)
        rises, falls = counts(values[:, 1:] > values[:, :-1]), counts(values[:, 1:] < values[:, :-1])
        changes = rises + falls
        is_clustered = (changes < 4) | (changes < 0.2 * count * count / size * (1 - share))
        distinct = counts(starts) - (size - count)
        is_ordered = abs(rises - falls) > 0.5 * changes
        return cls(ordered, count, ordered[rows, end], share, distinct, changes, is_clustered, is_ordered)


class Measures:
    """One window's `sample`. Each statistic is worked out when it is first needed."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample

    @cached_property
    def logs(self) -> Moments:
        return Moments.of(logarithms(self.sample.numbers.values))

    @cached_property
    def numbers(self) -> Variety:
        values = self.sample.numbers.values
        some = values.take(spread(len(self.sample), _MOST_SORTED), axis=1)
        for row in _inside_lists(self.sample.numbers.paths):  # Only some records' lists were read.
            known = values[row][values[row] == values[row]]
            known = known[spread(len(known), some.shape[1])]
            some[row, : len(known)], some[row, len(known) :] = known, np.nan
        return Variety.of(some)

    @cached_property
    def texts(self) -> Variety:
        return Variety.of(self.hashes)

    @cached_property
    def hashes(self) -> Floats:
        """A number for each text, and NaN for null."""
        texts = self.sample.texts.values
        words = texts.view("<u8").reshape(*texts.shape, len(_MULTIPLIERS))
        hashes: Floats = (((words ^ (words >> 32)) @ _MULTIPLIERS) >> 12).astype(np.float64)
        hashes[words[..., 0] == NO_TEXT[0]] = np.nan
        return hashes

    @cached_property
    def quantiles(self) -> Floats:
        """The `QUANTILES` of each column's numbers other than zero, or zeros if it has none."""
        ordered, count = self.numbers.ordered, self.numbers.size[:, None]
        below, zeros = counts(ordered < 0)[:, None], counts(ordered == 0)[:, None]
        ranks = (QUANTILES * (count - zeros)).astype(np.int64)
        ranks = np.minimum(ranks + zeros * (ranks >= below), ordered.shape[1] - 1)
        found = ordered[np.arange(len(ordered))[:, None], ranks]
        return np.where(abs(found) < 1e38, found, 0)

    @cached_property
    def is_quantity(self) -> Array:
        """Marks the numbers whose size means something: no id, no counter, and no key of a sorted file."""
        found: Array = ~(
            named_like_ids(self.sample.numbers.paths) | self.numbers.is_ordered | self.numbers.is_clustered
        )
        return found

    def number(self, path: str) -> Floats | None:
        """Return a column's numbers, or else its times."""
        return self._by_path.get(path)

    @cached_property
    def _by_path(self) -> dict[str, Floats]:
        blocks = self.sample.times, self.sample.numbers
        return {path: row for block in blocks for path, row in zip(*block, strict=True)}

    def for_all_rows(self, of_texts: Floats) -> Floats:
        """Spread values of the records that have texts over the whole sample, with NaN between them."""
        values = np.full(len(self.sample), np.nan)
        values[self.sample.text_rows] = of_texts
        return values


@lru_cache(4096)
def is_named_like_an_id(path: str) -> bool:
    return _ID_NAME.search(path) is not None


@lru_cache(128)
def named_like_ids(paths: tuple[str, ...]) -> Array:
    return np.array([is_named_like_an_id(path) for path in paths], bool)


@lru_cache(64)
def _inside_lists(paths: tuple[str, ...]) -> list[int]:
    return [row for row, path in enumerate(paths) if "[]" in path]
