"""Finds, without parsing, the JSON texts that are nested too deeply.

The parsers stop only at Python's recursion limit, so the depth that they accept depends on the caller.
"""

import numpy as np
import pyarrow as pa

from gate.decode.buffers import offsets_and_bytes

MAX_NESTING = 900
TOO_DEEP = f"its lists and objects are nested more than {MAX_NESTING} deep"

_ALL_BUT_BRACKETS_AND_QUOTES = bytes(set(range(256)) - set(b'[]{}"'))
_BRACE_BIT = 0x20  # A brace differs from its square bracket in this bit alone.


def too_deep(payloads: pa.Array) -> list[int]:
    """Return the rows whose lists and objects are nested more than `MAX_NESTING` deep."""
    offsets, data = offsets_and_bytes(payloads)
    if not (np.diff(offsets) > MAX_NESTING).any():
        return []
    openings = np.diff(np.searchsorted(np.flatnonzero(data | _BRACE_BIT == ord("{")), offsets))
    suspects: list[int] = np.flatnonzero(openings > MAX_NESTING).tolist()
    return [row for row in suspects if _depth(payloads[row].as_py()) > MAX_NESTING]


def _depth(text: bytes) -> int:
    """Return the greatest number of brackets that are open at once, not counting those in strings."""
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _ALL_BUT_BRACKETS_AND_QUOTES), np.uint8)
    is_quote = marks == ord('"')
    brackets = marks[~(is_quote | np.logical_xor.accumulate(is_quote))]
    return int(np.where(brackets | _BRACE_BIT == ord("{"), 1, -1).cumsum().max(initial=0))
