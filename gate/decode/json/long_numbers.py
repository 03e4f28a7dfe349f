"""Finds, without parsing, the JSON texts that may hold a number which a float would round."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.buffers import offsets_and_bytes
from gate.model.messages import Mask, as_mask

# A float holds any number of this many digits, unless it is tiny. One that is too large fails to parse.
FLOAT_DIGITS = 15
_BYTES_AT_ONCE = 2**18  # So that the masks stay in the processor's cache.


def may_round(payloads: pa.Array, digits: int = FLOAT_DIGITS) -> Mask:
    """Mark the texts that have a fraction of more than `digits` digits, or one that may underflow."""
    found = _suspects(payloads)
    if found.any():
        found[found] = as_mask(pc.match_substring_regex(payloads.filter(found), _pattern(digits)))
    return found


def _suspects(payloads: pa.Array) -> Mask:
    """Mark the texts that have `e-`, or 16 digits and points in a row. This is quicker than any regex."""
    offsets, data = offsets_and_bytes(payloads)
    found = np.zeros(len(payloads), bool)
    for start in range(0, len(data), _BYTES_AT_ONCE):
        part = data[start : start + _BYTES_AT_ONCE + FLOAT_DIGITS]
        runs = part - ord(".") <= ord("9") - ord(".")
        for length in (1, 2, 4, 8):
            runs = runs[:-length] & runs[length:]
        exponents = (part[:-1] | 0x20 == ord("e")) & (part[1:] == ord("-"))
        for marks in (runs, exponents):
            found[np.searchsorted(offsets, start + np.flatnonzero(marks), "right") - 1] = True
    return found


@cache
def _pattern(digits: int) -> str:
    long = [rf"[1-9]\d{{{whole - 1}}}\.\d{{{digits - whole + 1}}}" for whole in range(1, digits + 1)]
    long += [rf"0\.0*[1-9]\d{{{digits}}}", rf"\d{{{digits + 1},}}[.eE]", r"0\.0{20}", r"[\d.]+[eE]-\d{3}"]
    return rf"(^|[:,\[\s\xbf])-?({'|'.join(long)})"  # A byte order mark ends with 0xbf.
