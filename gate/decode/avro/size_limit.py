"""Finds the datums that are too large to write out.

One byte can stand for a long enum symbol, or for a record with many long field names, and a list can repeat
it. `SingleReader` keeps the same count as it reads.
"""

import numpy as np

from gate.decode.avro.plan import COLLECTIONS, PlanNode, RawColumns
from gate.decode.buffers import MAX_GROWTH, Integers


def oversized(root: PlanNode, raw: RawColumns) -> Integers:
    if _total(root, raw) <= MAX_GROWTH:
        return np.zeros(0, np.int64)
    return np.flatnonzero(_each(root, raw) > MAX_GROWTH)


def _total(node: PlanNode, raw: RawColumns) -> int:
    return sum(
        _total(inner, values) + (0 if node.encoding == "record" else values.length * inner.text_size)
        for inner, values in zip(node.inner, raw.inner, strict=True)
    )


def _each(node: PlanNode, raw: RawColumns) -> Integers | int:
    """Return how much text the items and branches add to each value."""
    if node.encoding in COLLECTIONS:
        item, items = node.inner[0], raw.inner[0]
        inside = _each(item, items)
        sizes: Integers = np.diff(raw.index) * item.text_size
        return sizes if isinstance(inside, int) else sizes + np.diff(np.append(0, inside.cumsum())[raw.index])
    if node.encoding == "union":
        sizes = np.zeros(raw.length, np.int64)
        for number, (branch, values) in enumerate(zip(node.inner, raw.inner, strict=True)):
            sizes[raw.index == number] = branch.text_size + _each(branch, values)
        return sizes
    return sum(map(_each, node.inner, raw.inner))
