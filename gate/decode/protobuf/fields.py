"""Takes many messages of one type apart, by Protobuf's rules for a field that occurs more than once.

The last value of a field counts, the parts of a message are merged, and a oneof's member clears the others.
A value that does not count is still checked.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gate.decode.buffers import MAX_GROWTH, TOO_LARGE, Integers
from gate.decode.protobuf.scan import CUT_SHORT, Found, scan
from gate.decode.protobuf.wire import SIZED, WIRE_TYPES, Buffer, Spans
from registry.formats.protobuf.linked import LinkedField, MessageType

_NOWHERE = Found(*np.zeros((3, 0), np.int64))
_TEXT_PER_VALUE = 8


class Oversized(Exception):
    """Some payloads, which are rejected now, would take too much memory. Decode again without them."""


@dataclass(frozen=True)
class Values:
    """One field's values in some messages. `holders` has the message of each value, in rising order.

    `holder_rows` has the payload of each message.
    Of a field that is not repeated, `picks` has each message's value or -1. It is None if each has just one.
    """

    field: LinkedField
    spans: Spans
    holders: Integers
    holder_rows: Integers
    picks: Integers | None = None

    @property
    def count(self) -> int:
        return len(self.holder_rows)

    def picked(self, values: pa.Array) -> pa.Array:
        """Return each message's value, or null."""
        return values if self.picks is None else values.take(pa.array(self.picks, mask=self.picks < 0))

    def as_lists(self, items: pa.Array) -> pa.Array:
        return lists_of(items, self.holders, self.count)


def lists_of(items: pa.Array, holders: Integers, count: int) -> pa.Array:
    offsets = np.zeros(count + 1, np.int32)
    np.cumsum(np.bincount(holders, minlength=count), out=offsets[1:])
    return pa.ListArray.from_arrays(offsets, items)


class Reader:
    """Reads one batch of payloads, and keeps the first reason why each is `rejected`."""

    def __init__(self, payloads: pa.Array) -> None:
        self.buffer = Buffer(payloads)
        self.rejected: dict[int, str] = {}
        self._growth = np.zeros(len(payloads))
        self._uncounted: list[tuple[Integers, int]] = []
        self._total_growth = 0

    def reject(self, rows: Integers, reason: str) -> None:
        for row in rows.tolist():
            self.rejected.setdefault(row, reason)

    def refuse(self, values: Values, which: np.ndarray, problem: str) -> None:
        """Reject the payloads of some of a field's values."""
        self.reject(values.spans.rows[which], f"`{values.field.full_name}` {problem}")

    def fields(self, message: MessageType, spans: Spans) -> dict[str, Values]:
        """Return the values of each of a message's members."""

        def refuse(index: int, reason: str) -> None:
            value = index if spans.parts_of is None else spans.parts_of[index]
            self.rejected.setdefault(int(spans.rows[value]), reason)

        self.grow(spans.rows, sum(len(name) + _TEXT_PER_VALUE for name in message.members))
        found = scan(self.buffer, message, spans, refuse)
        if message.node.is_map_entry and message.fields[1].message:
            found[2] = _with_empty_parts(found.get(2, _NOWHERE), spans)
        turns = _turns(message, found, spans)
        return {
            name: self._values(field, found.get(field.number, _NOWHERE), spans, turns.get(field.number))
            for name, field in message.members.items()
        }

    def grow(self, rows: Integers, size: int) -> None:
        """Count `size` bytes of output for each of these payloads, since two bytes can stand for far more."""
        self._uncounted.append((rows, size))
        self._total_growth += len(rows) * size
        if self._total_growth > MAX_GROWTH:
            for each, weight in self._uncounted:
                self._growth += weight * np.bincount(each, minlength=len(self._growth))
            self._uncounted.clear()
            if len(large := np.flatnonzero(self._growth > MAX_GROWTH)):
                self.reject(large, TOO_LARGE)
                raise Oversized

    def _values(self, field: LinkedField, found: Found, spans: Spans, turn: "_Turns | None") -> Values:
        holders, count = spans.values_of(found.ranges), len(spans)
        if field.is_repeated:
            values = Values(field, Spans(found.starts, found.ends, spans.rows[holders]), holders, spans.rows)
            return values if WIRE_TYPES[field.kind] == SIZED else self._unpacked(values)
        begins = np.diff(holders, prepend=-1) > 0
        if turn is None and len(holders) == count and begins.all():
            return Values(field, Spans(found.starts, found.ends, spans.rows), holders, spans.rows)
        parts_of, counts = None, np.append(begins[1:], True)[: len(holders)] if turn is None else turn.is_last
        if field.message and not (begins := begins if turn is None else turn.begins).all():
            parts_of, holders = np.cumsum(begins) - 1, holders[begins]
            counts = np.logical_or.reduceat(counts, np.flatnonzero(begins))
        picks = np.full(count, -1)
        picks[holders[counts]] = np.flatnonzero(counts)
        if field.is_required:
            self.reject(spans.rows[picks < 0], f"`{field.full_name}` is required, and is missing")
        return Values(
            field, Spans(found.starts, found.ends, spans.rows[holders], parts_of), holders, spans.rows, picks
        )

    def _unpacked(self, runs: Values) -> Values:
        """Split runs of packed numbers. A number that is not packed is a run of one."""
        spans = runs.spans
        starts, own_runs, cut_short = self.buffer.unpacked(
            spans.starts, spans.ends, WIRE_TYPES[runs.field.kind]
        )
        self.refuse(runs, cut_short, CUT_SHORT)
        items = Spans(starts, spans.ends[own_runs], spans.rows[own_runs])
        return Values(runs.field, items, runs.holders[own_runs], runs.holder_rows)


@dataclass(frozen=True)
class _Turns:
    """Which occurrences of a oneof's member follow none of their own, and which are the oneof's last."""

    begins: np.ndarray
    is_last: np.ndarray


def _turns(message: MessageType, found: dict[int, Found], spans: Spans) -> dict[int, _Turns]:
    """Return the turns, by number, of the members of each oneof that some message sets more than once."""
    oneofs: defaultdict[str, list[int]] = defaultdict(list)
    for field in message.fields:
        if field.oneof and field.number in found:
            oneofs[field.oneof].append(field.number)
    turns: dict[int, _Turns] = {}
    for numbers in oneofs.values():
        holders = spans.values_of(np.concatenate([found[each].ranges for each in numbers]))
        if np.bincount(holders, minlength=1).max() < 2:
            continue
        sizes = [len(found[each].ranges) for each in numbers]
        order = np.lexsort((np.concatenate([found[each].starts for each in numbers]), holders))
        members = np.repeat(numbers, sizes)[order]
        is_first = np.diff(holders[order], prepend=-1) > 0
        begins, is_last = np.empty((2, len(order)), bool)
        begins[order] = is_first | (np.diff(members, prepend=0) != 0)
        is_last[order] = np.append(is_first[1:], True)
        edges = np.cumsum(sizes)[:-1]
        turns |= zip(numbers, map(_Turns, np.split(begins, edges), np.split(is_last, edges)), strict=True)
    return turns


def _with_empty_parts(found: Found, entries: Spans) -> Found:
    """Give an empty value to each entry of a map that has none, since it then stands for an empty message."""
    lacking = np.flatnonzero(np.bincount(found.ranges, minlength=len(entries)) == 0)
    at = np.searchsorted(found.ranges, lacking)
    return Found(
        np.insert(found.ranges, at, lacking), np.insert(found.starts, at, 0), np.insert(found.ends, at, 0)
    )
