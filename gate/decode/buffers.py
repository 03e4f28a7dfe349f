"""Works on the memory of Arrow arrays, for the decoders of binary formats."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

Integers: TypeAlias = npt.NDArray[np.int64]
Reject: TypeAlias = Callable[[Integers, str], None]
"""A callback for the positions of bad values and the reason. Harmless values then take their place."""

MAX_GROWTH = 64 * 2**20
TOO_LARGE = f"its lists and maps would take over {MAX_GROWTH >> 20} MiB once written out"


def offsets_and_bytes(binary: pa.Array) -> tuple[Integers, npt.NDArray[np.uint8]]:
    if not len(binary):
        return np.zeros(1, np.int64), np.zeros(0, np.uint8)
    binary = binary.cast(pa.binary())
    _, bounds, data = binary.buffers()
    offsets = np.frombuffer(bounds, np.int32)[binary.offset :][: len(binary) + 1].astype(np.int64)
    return offsets - offsets[0], np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]


def checked_text(raw: pa.Array, refuse: Reject) -> pa.Array:
    """Return binary values as text. One that is not UTF-8 is refused."""
    try:
        return raw.cast(pa.string())
    except pa.ArrowInvalid:
        bad = np.zeros(len(raw), bool)
        bad[list(_not_utf8(raw))] = True
        refuse(np.flatnonzero(bad), "is not valid UTF-8")
        return pc.if_else(bad, b"", raw).cast(pa.string())


def _not_utf8(raw: pa.Array) -> Iterator[int]:
    beyond_ascii = pc.indices_nonzero(pc.invert(pc.string_is_ascii(raw.view(pa.string()))))
    for position, value in zip(beyond_ascii.to_pylist(), raw.take(beyond_ascii).to_pylist(), strict=True):
        try:
            value.decode()
        except UnicodeDecodeError:
            yield position


def signed_halves(raw: pa.Array) -> tuple[Integers, Integers, Integers]:
    """Read big-endian signed numbers of up to 16 bytes. Return their low and high halves, and sizes."""
    offsets, data = offsets_and_bytes(raw)
    sizes = np.diff(offsets)
    # Row i of `words` is the eight bytes from position i, so each half of a number is one look-up.
    padded = np.concatenate([np.zeros(16, np.uint8), data])
    words = np.ndarray(len(padded) - 7, ">i8", padded, strides=1)
    low = _sign_extended(words[offsets[1:] + 8], sizes) * (sizes > 0)
    high = low >> 63
    if sizes.max(initial=0) > 8:
        high = np.where(sizes > 8, _sign_extended(words[offsets[1:]], sizes - 8), high)
    return low, high, sizes


def decimals_of(low: Integers, high: Integers, target: pa.DataType) -> pa.Array:
    """Return the decimals whose digits are the 128-bit numbers with these halves."""
    return pa.Array.from_buffers(target, len(low), [None, pa.py_buffer(np.stack([low, high], axis=1))])


def _sign_extended(words: np.ndarray, sizes: Integers) -> np.ndarray:
    unused = 64 - 8 * np.clip(sizes, 1, 8)
    extended: np.ndarray = (words.astype(np.int64) << unused) >> unused
    return extended
