"""Finds where each field's values are, in many messages of one type.

All messages that have the same tag next take that step together, as NumPy operations. Where only a few do,
or something is wrong, the rest of each is read alone, which also finds the reason.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from gate.decode.buffers import Integers
from gate.decode.protobuf.wire import (
    GROUP_END,
    GROUP_START,
    PAST_ANY_END,
    SIZED,
    VARINT,
    WIDTHS,
    WIRE_TYPES,
    Buffer,
    Spans,
)
from registry.formats.protobuf.linked import MessageType

FEWEST_TOGETHER = 32
CUT_SHORT = "is cut short"

_FINISHED = np.iinfo(np.int64).max
_Refuse: TypeAlias = Callable[[int, str], None]


class Found(NamedTuple):
    """The occurrences of one field, in the wire's order: the index of each one's range, and its bytes."""

    ranges: Integers
    starts: Integers
    ends: Integers


class _Malformed(Exception):
    pass


def scan(buffer: Buffer, message: MessageType, spans: Spans, refuse: _Refuse) -> dict[int, Found]:
    """Return the fields that occur, by number. `refuse` gets each malformed range's index, and why."""
    scanner = _Scanner(buffer, message, spans)
    scanner.together()
    scanner.alone(refuse)
    return {number: _in_order(parts) for number, parts in scanner.found.items()}


@lru_cache(1024)
def _tags(message: MessageType) -> frozenset[int]:
    """Return the tags that the schema allows. Repeated numbers may be packed or not, whatever it declares."""
    tags = set()
    for field in message.members.values():
        tags.add(field.number << 3 | (GROUP_START if field.is_delimited else WIRE_TYPES[field.kind]))
        if field.is_repeated and not field.is_delimited:
            tags.add(field.number << 3 | SIZED)
    return frozenset(tags)


def _in_order(parts: list[Found]) -> Found:
    if len(parts) == 1:
        return parts[0]
    ranges, starts, ends = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(ranges, kind="stable")
    return Found(ranges[order], starts[order], ends[order])


class _Scanner:
    def __init__(self, buffer: Buffer, message: MessageType, spans: Spans) -> None:
        self.found: defaultdict[int, list[Found]] = defaultdict(list)
        self._buffer = buffer
        self._message = message
        self._tags = _tags(message)
        self._ends = spans.ends
        self._positions = spans.starts.copy()  # of each range's next tag

    def together(self) -> None:
        """Read as far as many ranges have a tag in common, smallest tag first, as writers order them."""
        ranges = np.flatnonzero(self._positions < self._ends)
        tags, values = self._next_tags(self._positions[ranges], self._ends[ranges])
        while len(ranges) >= FEWEST_TOGETHER and (tag := int(tags.min())) != _FINISHED:
            chosen = np.flatnonzero(tags == tag)
            tags[chosen] = _FINISHED
            while len(chosen) >= FEWEST_TOGETHER and tag in self._tags and tag & 7 != GROUP_START:
                chosen, following, starts = self._step(tag, chosen, ranges.take(chosen), values.take(chosen))
                tags[chosen], values[chosen] = following, starts
                chosen = chosen[following == tag]
                tags[chosen] = _FINISHED
            if 2 * np.count_nonzero(left := tags != _FINISHED) < len(tags):
                ranges, tags, values = ranges[left], tags[left], values[left]

    def _step(
        self, tag: int, chosen: Integers, ranges: Integers, starts: Integers
    ) -> tuple[Integers, Integers, Integers]:
        """Read one value of each range. Return those `chosen` that have one, and what `_next_tags` does."""
        if width := WIDTHS.get(tag & 7):
            ends = starts + width
        elif tag & 7 == VARINT:
            ends = self._buffer.varints(starts)[1]
        else:
            sizes, starts = self._buffer.varints(starts)
            ends = starts + np.minimum(sizes, PAST_ANY_END).view(np.int64)
        limits = self._ends.take(ranges)
        if not (fits := ends <= limits).all():
            chosen, ranges, starts, ends, limits = (
                each[fits] for each in (chosen, ranges, starts, ends, limits)
            )
        self.found[tag >> 3].append(Found(ranges, starts, ends))
        self._positions[ranges] = ends
        return chosen, *self._next_tags(ends, limits)

    def _next_tags(self, positions: Integers, limits: Integers) -> tuple[Integers, Integers]:
        """Return the tag at each position, and where its value starts."""
        tags, starts = self._buffer.varints(positions)
        tags[starts >= limits] = _FINISHED
        return tags.view(np.int64), starts

    def alone(self, refuse: _Refuse) -> None:
        """Read what is left of each range."""
        left = np.flatnonzero(self._positions < self._ends)
        data, found = self._buffer.bytes.data, defaultdict[int, list[tuple[int, int, int]]](list)
        for index, *rest in zip(
            left.tolist(), self._positions[left].tolist(), self._ends[left].tolist(), strict=True
        ):
            try:
                for number, start, end in self._fields(data, *rest):
                    found[number].append((index, start, end))
            except _Malformed as error:
                refuse(index, f"`{self._message.local_name}` {error}")
        for number, each in found.items():
            self.found[number].append(Found(*np.array(each, np.int64).T))

    def _fields(self, data: memoryview, position: int, limit: int) -> Iterator[tuple[int, int, int]]:
        while position < limit:
            tag, position = _varint(data, position, limit)
            if tag not in self._tags:
                raise _Malformed(self._why_not(tag))
            start, end, position = _value(data, tag, position, limit)
            yield tag >> 3, start, end

    def _why_not(self, tag: int) -> str:
        if not 0 < tag >> 3 < 2**29 or tag & 7 > 5 or tag & 7 == GROUP_END:
            return "has bytes that are not a field"
        for name, field in self._message.members.items():
            if field.number == tag >> 3:
                return (
                    f"has field {field.number} in an encoding that `{field.type_name} {name}` does not have"
                )
        return f"has field {tag >> 3}, which its schema lacks"


def _value(data: memoryview, tag: int, position: int, limit: int) -> tuple[int, int, int]:
    """Return where the value after a tag starts and ends, and where the next tag is."""
    if tag & 7 == GROUP_START:
        return position, *_group_end(data, tag, position, limit)
    if tag & 7 == VARINT:
        end = _varint(data, position, limit)[1]
    elif tag & 7 == SIZED:
        size, position = _varint(data, position, limit)
        end = position + size
    elif tag & 7 in WIDTHS:
        end = position + WIDTHS[tag & 7]
    else:
        raise _Malformed("has bytes that are not a field")
    if end > limit:
        raise _Malformed(CUT_SHORT)
    return position, end, end


def _group_end(data: memoryview, tag: int, position: int, limit: int) -> tuple[int, int]:
    """Return where the tag that closes a group starts and ends."""
    open_groups = [tag]
    while open_groups:
        end = position
        tag, position = _varint(data, position, limit)
        if tag & 7 == GROUP_START:
            open_groups.append(tag)
        elif tag == open_groups[-1] + 1:
            open_groups.pop()
        else:
            position = _value(data, tag, position, limit)[2]
    return end, position


def _varint(data: memoryview, position: int, limit: int) -> tuple[int, int]:
    value = shift = 0
    while position < limit:
        byte, position = data[position], position + 1
        if shift == 63 and byte > 1:
            raise _Malformed("has a number of more than 64 bits")
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
        shift += 7
    raise _Malformed(CUT_SHORT)
