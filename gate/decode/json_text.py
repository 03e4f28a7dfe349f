"""Writes columns of scalars, which have no nulls, as JSON text."""

import base64
import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.buffers import offsets_and_bytes


def join(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def strings(values: pa.Array) -> pa.Array:
    (offsets, data), text = offsets_and_bytes(values), values
    for special in '\\"':
        if (data == ord(special)).any():
            text = pc.replace_substring(text, special, f"\\{special}")
    has_control = np.zeros(len(values), bool)
    has_control[np.searchsorted(offsets, np.flatnonzero(data < 0x20), "right") - 1] = True
    return patched(join('"', text, '"'), pa.array(has_control), values, quote)


def floats(values: pa.Array) -> pa.Array:
    text = values.cast(pa.string())
    # Without a fraction, readers would take the number for an integer, and -0 for 0.
    whole = pc.and_not(pc.equal(values, pc.floor(values)), pc.match_substring(text, "e"))
    text = pc.if_else(whole, join(text, ".0"), text)
    return patched(text, pc.invert(pc.is_finite(values)), values, lambda value: f'"{json.dumps(value)}"')


def patched(text: pa.Array, where: pa.Array, values: pa.Array, write: Callable[[Any], str]) -> pa.Array:
    """Replace the texts that Arrow writes wrongly, marked by `where`, with those that `write` gives."""
    if not where.true_count:
        return text
    written = pa.array(map(write, values.filter(where).to_pylist()), pa.string())
    return pc.replace_with_mask(text, where, written)


def binaries(values: pa.Array) -> pa.Array:
    return join('"', pa.array(map(base64.b64encode, values.to_pylist()), pa.string()), '"')


def decimals(values: pa.Array) -> pa.Array:
    text = values.cast(pa.string())
    return patched(text, pc.match_substring(text, "E"), values, "{:f}".format)
