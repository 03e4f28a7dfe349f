"""Cuts texts to one width, so that NumPy can work on those of all columns at once."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from gate.watch.arrays import Array, is_short

TEXT_BYTES = 40
TEXT = np.dtype(f"S{TEXT_BYTES}")
# No UTF-8 text has this byte.
NO_TEXT = b"\xff"

_MOST_JOINED_BYTES = 2**26
_PADDING = pa.array([" " * TEXT_BYTES])
# Row n keeps the first n bytes of a text.
_MASKS = np.tril(np.full((TEXT_BYTES + 1, TEXT_BYTES), 0xFF, np.uint8), -1).view(np.uint64)


def texts_of(columns: Sequence[pa.ChunkedArray], chosen: Array) -> Array:
    """Return the chosen rows of columns of texts, codes or booleans, with `NO_TEXT` for null."""
    if not columns:
        return np.empty((0, len(chosen)), TEXT)
    size = sum(each.get_total_buffer_size() for each in columns)
    if not is_short(columns[0], chosen) or size > _MOST_JOINED_BYTES:
        columns, chosen = [each.take(chosen) for each in columns], np.arange(len(chosen))
    strings = (each if each.type == _PADDING.type else each.cast(_PADDING.type) for each in columns)
    joined = pa.concat_arrays([*(chunk for each in strings for chunk in each.chunks), _PADDING])
    places = np.arange(len(columns))[:, None] * len(columns[0]) + chosen
    _, offsets, characters = joined.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(joined) + 1)
    starts, ends = bounds[:-1].take(places), bounds[1:].take(places)
    from_each_byte: Array = np.ndarray(bounds[-2] + 1, TEXT, characters, strides=(1,))
    texts: Array = from_each_byte[starts]
    words = texts[..., None].view(np.uint64)
    words &= _MASKS.take(np.minimum(ends - starts, TEXT_BYTES), axis=0)
    if joined.null_count:
        texts[joined.is_null().to_numpy(zero_copy_only=False).take(places)] = NO_TEXT
    return texts
