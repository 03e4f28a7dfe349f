"""The values that have been erased from a stream, known only by their keyed hashes."""

import hashlib
import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from gate.model.messages import Mask, Rows

# The path of a field, or the paths of a key that has several fields.
FieldPaths: TypeAlias = tuple[str, ...]
# For each field, the bytes that stand for an erased value, and whether a corrupt record is searched for them.
Spellings: TypeAlias = dict[FieldPaths, dict[bytes, bool]]

# The stored form of a value. Its `hint` is a short hash that is computed for many values at once, so that few
# need their `digest` computed. `length` is 0 unless the value is also looked for among other bytes.
_STORED = np.dtype([("digest", "V16"), ("hint", "<u4"), ("length", "<u4")])
_HINT_BITS = 22
# A shorter value is too likely to occur by chance, so it counts only as a whole word. So does any number.
DISTINCTIVE_BYTES = 6
_BYTES_AT_ONCE = 2**16
_SALT_BYTES = 16


def new_salt() -> bytes:
    return secrets.token_bytes(_SALT_BYTES)


class ErasedValues:
    """Tells which values are erased ones. `stored` has what `packed` has returned."""

    def __init__(self, salt: bytes, stored: Iterable[tuple[FieldPaths, bytes]] = ()) -> None:
        self.salt = salt
        self.stored = list(stored)
        self._base = int.from_bytes(self._digest(b"")[:8]) | 1
        self._digests: defaultdict[FieldPaths, set[bytes]] = defaultdict(set)
        self._hints = np.zeros(2**_HINT_BITS, bool)
        self._searched: set[bytes] = set()
        self._lengths: set[int] = set()
        for field, content in self.stored:
            values = np.frombuffer(content, _STORED)
            searched = values[values["length"] > 0]
            self._digests[field].update(values["digest"].tolist())
            self._hints[values["hint"]] = True
            self._searched.update(searched["digest"].tolist())
            self._lengths.update(searched["length"].tolist())

    @property
    def fields(self) -> list[FieldPaths]:
        return list(self._digests)

    def packed(self, wanted: Spellings) -> list[tuple[FieldPaths, bytes]]:
        """Return the stored form of those values that are new, for each field that has any."""
        return [(field, content) for field in wanted if (content := self._packed(field, wanted[field]))]

    def _packed(self, field: FieldPaths, values: Mapping[bytes, bool]) -> bytes:
        digests, known = {each: self._digest(each) for each in values}, self._digests.get(field, ())
        new = [
            value
            for value, digest in digests.items()
            if digest not in known or (values[value] and digest not in self._searched)
        ]
        hints = self._value_hints(pa.array(new, pa.binary())).tolist()
        rows = [
            (digests[each], hint, len(each) * values[each]) for each, hint in zip(new, hints, strict=True)
        ]
        return np.array(rows, _STORED).tobytes()

    def among(self, field: FieldPaths, texts: pa.Array) -> Mask:
        """Mark the erased values in a binary array without nulls."""
        found: Mask = self._hints[self._value_hints(texts)]
        known = self._digests.get(field, ())
        found[found] = [self._digest(each) in known for each in texts.filter(found).to_pylist()]
        return found

    def inside(self, texts: pa.Array) -> Mask:
        """Mark the values of a binary array that have an erased value somewhere among their bytes."""
        found = np.zeros(len(texts), bool)
        for row, _ in self.each_inside(texts):
            found[row] = True
        return found

    def each_inside(self, texts: pa.Array) -> Iterator[tuple[int, bytes]]:
        """Yield each erased value among the bytes of a binary array, after the index at which it is."""
        data, bounds = _buffers(texts.fill_null(b""))
        for start, end in self._occurrences(data):
            row = int(np.searchsorted(bounds, start, side="right")) - 1
            first, last = bounds[row : row + 2]
            around = data[max(start - 1, first) : start], data[end : min(end + 1, last)]
            if end <= last and _counts(value := data[start:end].tobytes(), around):
                yield row, value

    def masked(self, text: str, shortest: int = 1) -> str:
        """Return a text with `[erased]` in the place of each erased value of at least this many bytes."""
        data, parts, done = np.frombuffer(text.encode(), np.uint8), [], 0
        for start, end in sorted(self._occurrences(data), key=lambda span: (span[0], -span[1])):
            around = data[max(start - 1, 0) : start], data[end : end + 1]
            if start >= done and end - start >= shortest and _counts(data[start:end].tobytes(), around):
                parts += [data[done:start].tobytes(), b"[erased]"]
                done = end
        return b"".join([*parts, data[done:].tobytes()]).decode(errors="replace")

    def is_quoted_in(self, text: str) -> bool:
        """Tell whether a text has an erased value that is too long to be there by chance."""
        return self.masked(text, DISTINCTIVE_BYTES) != text

    def _occurrences(self, data: np.ndarray) -> Iterator[tuple[int, int]]:
        longest = max(self._lengths, default=0)
        for first in range(0, len(data) if longest else 0, _BYTES_AT_ONCE):
            part = data[first : first + _BYTES_AT_ONCE + longest]
            terms, inverses = self._terms(part)
            sums = np.concatenate([np.zeros(1, np.uint64), terms.cumsum()])
            for length in self._lengths:
                count = max(0, min(_BYTES_AT_ONCE, len(part) - length + 1))
                hints = self._mixed((sums[length : length + count] - sums[:count]) * inverses[:count])
                for start in np.flatnonzero(self._hints[hints]).tolist():
                    if self._digest(part[start : start + length].tobytes()) in self._searched:
                        yield first + start, first + start + length

    def _value_hints(self, texts: pa.Array) -> np.ndarray:
        data, bounds = _buffers(texts)
        hashes = np.zeros(len(texts), np.uint64)
        cuts = np.unique([0, *np.searchsorted(bounds[:-1], range(0, len(data), _BYTES_AT_ONCE)), len(texts)])
        for first, end in pairwise(cuts):
            own = bounds[first : end + 1] - bounds[first]
            filled = np.flatnonzero(np.diff(own))
            terms, inverses = self._terms(data[bounds[first] : bounds[end]])
            hashes[first + filled] = np.add.reduceat(terms, own[filled]) * inverses[own[filled]]
        return self._mixed(hashes)

    def _terms(self, data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return what gives the polynomial hash of `data[i:j]` as `sum(terms[i:j]) * inverses[i]`."""
        powers, inverses = _powers(self._base, max(len(data).bit_length(), _BYTES_AT_ONCE.bit_length()))
        return powers[: len(data)] * data, inverses

    def _mixed(self, hashes: np.ndarray) -> np.ndarray:
        return np.asarray(hashes >> np.uint64(64 - _HINT_BITS), np.int64)

    def _digest(self, value: bytes) -> bytes:
        return hashlib.blake2b(self.salt + value, digest_size=16).digest()


@lru_cache(4)
def _powers(base: int, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the powers of an odd number from the first on, and those of its inverse from the zeroth on."""
    inverses = np.full(2**bits, pow(base, -1, 2**64), np.uint64).cumprod() * np.uint64(base)
    return np.full(2**bits, base, np.uint64).cumprod(), inverses


def _buffers(texts: pa.Array) -> tuple[np.ndarray, Rows]:
    """Return the bytes of a binary array, and where each value starts and the last one ends."""
    if not len(texts):
        return np.empty(0, np.uint8), np.zeros(1, np.int64)
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32)[texts.offset : texts.offset + len(texts) + 1].astype(np.int64)
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], bounds - bounds[0]


def _counts(value: bytes, around: Sequence[np.ndarray]) -> bool:
    is_distinctive = len(value) >= DISTINCTIVE_BYTES and not value.isdigit()
    return is_distinctive or not any(each.tobytes().isalnum() for each in around)
