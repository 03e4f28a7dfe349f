"""Reads one Avro datum at a time: for what the batch reader cannot take, and to say why a datum is bad.

fastavro cannot do this job. It takes union index -1 for the last branch, and follows any item count.
"""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from gate.decode.avro.plan import COLLECTIONS, SIZED, VARINTS, PlanNode, RawColumns
from gate.decode.buffers import MAX_GROWTH, TOO_LARGE

MAX_DEPTH = 100
MAX_ZERO_WIDTH_ITEMS = 1000

_Read: TypeAlias = Callable[["_Cursor"], Any]
_FLOATS = {"float": "<f4", "double": "<f8"}
_TRUNCATED = "the message ends too early"


class MalformedError(Exception):
    """The bytes are not one datum of the schema."""


class _Cursor:
    __slots__ = ("data", "depth", "growth", "position", "zero_width_items")

    def __init__(self, data: bytes, position: int) -> None:
        self.data = data
        self.position = position
        self.depth = self.growth = self.zero_width_items = 0

    def long(self) -> int:
        byte = self.data[self.position]
        self.position += 1
        value, shift = byte & 0x7F, 7
        while byte & 0x80:
            byte = self.data[self.position]
            self.position += 1
            if shift == 63 and byte > 1:
                raise MalformedError("a number is longer than 64 bits")
            value |= (byte & 0x7F) << shift
            shift += 7
        return (value >> 1) ^ -(value & 1)

    def take(self, size: int) -> bytes:
        start = self.position
        self.position += size
        if size < 0:
            raise MalformedError("a length is negative")
        if self.position > len(self.data):
            raise MalformedError(_TRUNCATED)
        return self.data[start : self.position]

    def sized(self) -> bytes:
        return self.take(self.long())

    def grow(self, size: int) -> None:
        self.growth += size
        if self.growth > MAX_GROWTH:
            raise MalformedError(TOO_LARGE)


class SingleReader:
    """Parses a datum: a record to a list, a union to (branch, value), a scalar to an integer or bytes."""

    def __init__(self, root: PlanNode) -> None:
        self._readers: dict[PlanNode, _Read] = {}
        self._read = self._compile(root)

    def read(self, payload: bytes) -> Any:
        value, end = self.read_at(payload, 0)
        if end < len(payload):
            raise MalformedError("bytes remain after the end of the value")
        return value

    def read_at(self, data: bytes, start: int) -> tuple[Any, int]:
        """Return the datum that begins at `start`, and the position of its end."""
        cursor = _Cursor(data, start)
        try:
            return self._read(cursor), cursor.position
        except IndexError:
            raise MalformedError(_TRUNCATED) from None
        except RecursionError:
            raise MalformedError("values are nested too deeply") from None

    def _compile(self, node: PlanNode) -> _Read:
        inner = [self._compile(child) for child in node.inner]
        read: _Read
        if node.encoding in VARINTS:
            read = _Cursor.long
        elif node.encoding in SIZED:
            read = _Cursor.sized
        elif node.encoding in COLLECTIONS:
            read = _collection(inner[0], node.inner[0].zero_width, node.inner[0].text_size)
        elif node.encoding == "union":
            read = _union(inner, [branch.text_size for branch in node.inner])
        elif node.encoding == "record":
            read = _record(inner)
        elif node.target is not None:
            read = self._recursion(node.target)
        else:
            read = _fixed(node.size)
        self._readers[node] = read
        return read

    def _recursion(self, target: PlanNode) -> _Read:
        def read(cursor: _Cursor) -> Any:
            cursor.depth += 1
            if cursor.depth > MAX_DEPTH:
                raise MalformedError(f"values are nested too deeply (over {MAX_DEPTH} levels)")
            cursor.grow(target.text_size)
            value = self._readers[target](cursor)
            cursor.depth -= 1
            return value

        return read


def _fixed(size: int) -> _Read:
    return lambda cursor: cursor.take(size)


def _record(fields: list[_Read]) -> _Read:
    return lambda cursor: [read(cursor) for read in fields]


def _union(branches: list[_Read], sizes: list[int]) -> _Read:
    def read(cursor: _Cursor) -> tuple[int, Any]:
        branch = cursor.long()
        if not 0 <= branch < len(branches):
            raise MalformedError(f"union index {branch} is out of range")
        cursor.grow(sizes[branch])
        return branch, branches[branch](cursor)

    return read


def _collection(item: _Read, zero_width: bool, size: int) -> _Read:
    def read(cursor: _Cursor) -> list[Any]:
        items = []
        while count := cursor.long():
            if count < 0 and cursor.long() < 0:
                raise MalformedError("a length is negative")
            if zero_width:
                cursor.zero_width_items += abs(count)
                if cursor.zero_width_items > MAX_ZERO_WIDTH_ITEMS:
                    raise MalformedError(f"over {MAX_ZERO_WIDTH_ITEMS} list items that take no bytes")
            elif abs(count) > len(cursor.data) - cursor.position:
                raise MalformedError(_TRUNCATED)
            cursor.grow(abs(count) * size)
            items += [item(cursor)] * abs(count) if zero_width else [item(cursor) for _ in range(abs(count))]
        return items

    return read


def to_columns(node: PlanNode, values: Sequence[Any]) -> RawColumns:
    """Splits parsed values by column, as the batch reader would have."""
    length = len(values)
    if node.encoding == "record":
        fields = (to_columns(inner, [value[at] for value in values]) for at, inner in enumerate(node.inner))
        return RawColumns(length, inner=tuple(fields))
    if node.encoding == "union":
        chosen: list[list[Any]] = [[] for _ in node.inner]
        for branch, value in values:
            chosen[branch].append(value)
        branches = np.array([branch for branch, _ in values], np.int64)
        return RawColumns(length, inner=tuple(map(to_columns, node.inner, chosen)), index=branches)
    if node.encoding in COLLECTIONS:
        items = to_columns(node.inner[0], list(chain.from_iterable(values)))
        return RawColumns(length, inner=(items,), index=np.cumsum([0, *map(len, values)], dtype=np.int64))
    if node.encoding == "recursion":
        return RawColumns(length, values)
    if node.encoding in _FLOATS:
        return RawColumns(length, pa.array(np.frombuffer(b"".join(values), _FLOATS[node.encoding])))
    return RawColumns(length, pa.array(values, pa.int64() if node.encoding in VARINTS else pa.binary()))
