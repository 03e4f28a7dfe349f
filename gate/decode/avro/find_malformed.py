"""Finds the malformed datums in a batch, by stepping through all of them at once without reading values.

This takes one pass however many are bad. Bisecting would decode the batch again for each halving.
"""

import numpy as np
import pyarrow as pa

from gate.decode.avro.plan import COLLECTIONS, SIZED, VARINTS, PlanNode
from gate.decode.buffers import Integers, offsets_and_bytes

# A step costs about as much as reading this many list items one at a time.
_FEWEST_WORTH_A_STEP = 16


def suspects(root: PlanNode, payloads: pa.Array) -> Integers:
    """Return the rows that may not hold exactly one datum."""
    offsets, data = offsets_and_bytes(payloads)
    starts, ends = offsets[:-1], offsets[1:]
    return np.flatnonzero(_Stepper(data).skip(root, starts, ends) != ends)


class _Stepper:
    """Skips over datums. Positions only grow, so one that has passed its datum's end stays past it."""

    def __init__(self, data: np.ndarray) -> None:
        self._data = np.append(data, np.uint8(0))
        self._lost = len(self._data)

    def skip(self, node: PlanNode, at: Integers, ends: Integers) -> Integers:
        if not len(at):
            return at
        if node.encoding == "record":
            for field in node.inner:
                at = self.skip(field, at, ends)
            return at
        if node.encoding in VARINTS:
            return self._long(at)[1]
        if node.encoding in SIZED:
            size, at = self._long(at)
            return np.where((size >= 0) & (size <= ends - at), at + size, self._lost)
        if node.encoding == "union":
            return self._skip_union(node, at, ends)
        if node.encoding in COLLECTIONS:
            return self._skip_items(node.inner[0], at, ends)
        return np.minimum(at + node.size, self._lost)

    def _skip_union(self, node: PlanNode, at: Integers, ends: Integers) -> Integers:
        chosen, at = self._long(at)
        after = np.full_like(at, self._lost)
        for number, branch in enumerate(node.inner):
            rows = np.flatnonzero(chosen == number)
            after[rows] = self.skip(branch, at[rows], ends[rows])
        return after

    def _skip_items(self, item: PlanNode, at: Integers, ends: Integers) -> Integers:
        after = np.full_like(at, self._lost)
        rows, left, at = np.arange(len(at)), np.zeros_like(at), at.copy()
        while len(rows) >= _FEWEST_WORTH_A_STEP:
            between = np.flatnonzero(left == 0)
            left[between], at[between] = self._block(at[between])
            after[rows[left == 0]] = at[left == 0]
            going = (left > 0) & (left <= ends - at)
            rows, ends, left = rows[going], ends[going], left[going] - 1
            at = self.skip(item, at[going], ends)
        return after

    def _block(self, at: Integers) -> tuple[Integers, Integers]:
        """Read each block's item count. A negative count is followed by the block's size in bytes."""
        count, at = self._long(at)
        sized = np.flatnonzero(count < 0)
        size, past = self._long(at[sized])
        at[sized] = np.where(size < 0, self._lost, past)
        return np.abs(count), at

    def _long(self, at: Integers) -> tuple[Integers, Integers]:
        byte = self._data.take(at, mode="clip")
        value, at = (byte & 0x7F).astype(np.uint64), at + 1
        rows = np.flatnonzero(byte > 0x7F)
        for shift in range(7, 64, 7):
            if not len(rows):
                break
            byte = self._data.take(at[rows], mode="clip")
            value[rows] |= (byte & 0x7F).astype(np.uint64) << np.uint64(shift)
            at[rows] += 1
            if shift == 63:
                at[rows[byte > 1]] = self._lost
            rows = rows[byte > 0x7F]
        return (value >> 1).view(np.int64) ^ -(value & 1).view(np.int64), at
