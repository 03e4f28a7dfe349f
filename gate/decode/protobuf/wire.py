"""Reads numbers and byte ranges from many places in one buffer at once."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from gate.decode.buffers import Integers, offsets_and_bytes

Unsigned: TypeAlias = npt.NDArray[np.uint64]

VARINT, FIXED64, SIZED, GROUP_START, GROUP_END, FIXED32 = range(6)
WIDTHS = {FIXED64: 8, FIXED32: 4}
WIRE_TYPES = {
    **dict.fromkeys(("int32", "int64", "uint32", "uint64", "sint32", "sint64", "bool", "enum"), VARINT),
    **dict.fromkeys(("fixed64", "sfixed64", "double"), FIXED64),
    **dict.fromkeys(("fixed32", "sfixed32", "float"), FIXED32),
    **dict.fromkeys(("string", "bytes", "message"), SIZED),
}
PAST_ANY_END = 2**32

_PADDING = 32  # A read that starts inside the buffer may run this far past it.
_HIGH_BITS, _LOW_BITS = np.uint64(0x8080808080808080), np.uint64(0x7F7F7F7F7F7F7F7F)
# Each step closes the gaps between pairs of 7-bit, then 14-bit, then 28-bit groups.
_UPPER_GROUPS = ((0x7F007F007F007F00, 1), (0x3FFF00003FFF0000, 2), (0x0FFFFFFF00000000, 4))


@dataclass(frozen=True)
class Spans:
    """Some values, each a range of the buffer, and for each the index of the payload that it is in.

    A message that was sent in parts has several ranges. Then `parts_of` has the value of each range.
    """

    starts: Integers
    ends: Integers
    rows: Integers
    parts_of: Integers | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def joined(cls, parts: list["Spans"]) -> "Spans":
        if len(parts) == 1:
            return parts[0]
        firsts = np.cumsum([0, *map(len, parts)])
        owners = [first + each.values_of(np.arange(len(each.starts))) for first, each in zip(firsts, parts)]  # noqa: B905
        starts, ends, rows = map(
            np.concatenate, zip(*((p.starts, p.ends, p.rows) for p in parts), strict=True)
        )
        return cls(starts, ends, rows, np.concatenate(owners) if len(starts) > len(rows) else None)

    def values_of(self, ranges: Integers) -> Integers:
        return ranges if self.parts_of is None else self.parts_of[ranges]


class Buffer:
    """The bytes of a batch's payloads, which are the `spans` of its messages."""

    def __init__(self, payloads: pa.Array) -> None:
        offsets, data = offsets_and_bytes(payloads)
        self.bytes = np.concatenate([data, np.zeros(_PADDING, np.uint8)])
        self.spans = Spans(offsets[:-1], offsets[1:], np.arange(len(payloads)))

    def fixed(self, starts: Integers, dtype: str) -> np.ndarray:
        # Item i of this view is the number that starts at byte i.
        return np.ndarray(len(self.bytes) - 7, dtype, self.bytes, strides=1)[starts]

    def varints(self, starts: Integers) -> tuple[Unsigned, Integers]:
        """Return the varints at these positions, and where each ends. One of over 64 bits never does."""
        first = self.bytes.take(starts)
        if not len(first) or first.max() < 0x80:
            return first.astype(np.uint64), starts + 1
        words = self.fixed(starts, "<u8")
        last_bytes = ~words & _HIGH_BITS
        used = last_bytes ^ (last_bytes - np.uint64(1))
        values, ends = words & used & _LOW_BITS, starts + (np.bitwise_count(used) >> 3)
        for bits, gap in _UPPER_GROUPS:
            upper = values & np.uint64(bits)
            values = (values ^ upper) | (upper >> np.uint64(gap))
        if len(long := np.flatnonzero(last_bytes == 0)):
            ninth = self.bytes[ends[long]].astype(np.uint64)
            has_tenth = ninth >= 0x80
            tenth = self.bytes[ends[long] + 1].astype(np.uint64) * has_tenth
            values[long] |= (ninth & np.uint64(0x7F)) << np.uint64(56) | tenth << np.uint64(63)
            ends[long] = np.where(tenth > 1, PAST_ANY_END, ends[long] + 1 + has_tenth)
        return values, ends

    def binaries(self, starts: Integers, ends: Integers) -> pa.Array:
        """Copy ranges into an array. They are every other value of a view of the whole buffer."""
        bounds = np.empty(2 * len(starts) + 2, np.int32)
        bounds[0], bounds[1:-1:2], bounds[2:-1:2], bounds[-1] = 0, starts, ends, len(self.bytes)
        buffers = [None, pa.py_buffer(bounds), pa.py_buffer(self.bytes)]
        view = pa.Array.from_buffers(pa.binary(), len(bounds) - 1, buffers)
        return view.take(np.arange(1, len(bounds) - 1, 2, dtype=np.int32))

    def unpacked(
        self, starts: Integers, ends: Integers, wire_type: int
    ) -> tuple[Integers, Integers, Integers]:
        """Split runs of numbers. Return where each number starts, its run, and the runs cut short."""
        sizes = ends - starts
        runs = np.repeat(np.arange(len(sizes)), sizes // WIDTHS.get(wire_type, 1))
        if width := WIDTHS.get(wire_type):
            before = np.cumsum(sizes // width) - sizes // width
            return (
                starts[runs] + width * (np.arange(len(runs)) - before[runs]),
                runs,
                np.flatnonzero(sizes % width),
            )
        positions = np.arange(len(runs)) + (starts - (np.cumsum(sizes) - sizes))[runs]
        begins = (self.bytes[positions - 1] < 0x80) | (positions == starts[runs])
        return positions[begins], runs[begins], np.flatnonzero((sizes > 0) & (self.bytes[ends - 1] >= 0x80))
