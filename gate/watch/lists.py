"""Takes one number from each record's list, so that the items can be watched like a column."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from gate.watch.arrays import GOLDEN, Floats, as_floats, spread
from registry.model import paths
from registry.model.paths import Inside

_MOST_PARSED = 512
_MOST_BYTES = 2**18
_MOST_PATHS = 32
_DEEPEST = 4
# A key that few items have may be made from data.
_LEAST_SHARE = 0.25


def items_of_list(column: pa.ChunkedArray) -> Floats:
    """Return an item of each list of numbers, from a place that changes with the row."""
    lists = column.combine_chunks()
    offsets = lists.offsets.to_numpy()
    lengths = np.diff(offsets)
    places = offsets[:-1] + (np.arange(len(lists)) * GOLDEN % 1 * lengths).astype(np.int64)
    missing = (lengths == 0) | lists.is_null().to_numpy(zero_copy_only=False)
    return as_floats(lists.values.take(pa.array(places, mask=missing)))


def items_of_json(path: str, column: pa.ChunkedArray) -> dict[str, Floats]:
    """Return the numbers inside a JSON column's lists, by path. Most rows of a large batch are left NaN."""
    most = max(8, min(_MOST_PARSED, _MOST_BYTES * len(column) // max(1, column.nbytes)))
    rows, found = spread(len(column), most), dict[str, Floats]()
    with suppress(msgspec.DecodeError, RecursionError, OverflowError):  # A number may exceed every float.
        values = msgspec.json.decode(
            f"[{','.join(each or 'null' for each in column.take(rows).to_pylist())}]"
        )
        for inner, numbers in _numbers(path, values, (rows * GOLDEN % 1).tolist(), _DEEPEST, in_list=False):
            if len(found) < _MOST_PATHS:
                filled = np.full(len(column), np.nan)
                filled[rows] = numbers
                found[inner] = filled
    return found


def _numbers(
    path: str, values: Sequence[Any], places: Sequence[float], depth: int, in_list: bool
) -> Iterator[tuple[str, list[Any]]]:
    kinds = set(map(type, values))
    if in_list and kinds & {int, float}:
        yield path, [each if type(each) in (int, float) else np.nan for each in values]
    if list in kinds and depth:
        items = [
            each[int(place * len(each))] if each and type(each) is list else None
            for place, each in zip(places, values, strict=True)
        ]
        yield from _numbers(paths.child(path, Inside.ITEMS), items, places, depth - 1, in_list=True)
    if dict in kinds and depth:
        objects = [each if type(each) is dict else {} for each in values]
        probes, counts = [each for each in objects if each][:32], defaultdict[str, int](int)
        for key in (key for each in probes for key, value in each.items() if type(value) is not str):
            counts[key] += 1
        common = [key for key, count in counts.items() if count >= max(2, _LEAST_SHARE * len(probes))]
        for key in common[:_MOST_PATHS]:
            yield from _numbers(
                paths.child(path, key), [each.get(key) for each in objects], places, depth - 1, in_list
            )
