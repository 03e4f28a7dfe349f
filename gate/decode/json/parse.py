"""Parses JSON messages, and refuses those that are malformed or repeat a key."""

import decimal
import json
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

encode = msgspec.json.Encoder(decimal_format="number").encode
decode_exactly = msgspec.json.Decoder(float_hook=decimal.Decimal).decode
_decode = msgspec.json.Decoder().decode
UNREADABLE = (ValueError, ArithmeticError, RecursionError)


def parse(payloads: Sequence[bytes], *, exact: bool) -> tuple[list[Any], dict[int, str]]:
    """Return the parsed values, and the reason for each refused payload, whose value is None.

    With `exact`, fractions are `Decimal`s, else floats.
    """
    decode = decode_exactly if exact else _decode
    values: list[Any] = []
    refused: dict[int, str] = {}
    for payload in payloads:
        try:
            values.append(decode(payload.removeprefix(BOM_UTF8)))
        except UNREADABLE as error:
            refused[len(values)] = str(error) if payload else "the value is empty"
            values.append(None)
    accepted = [each for row, each in enumerate(payloads) if row not in refused] if refused else payloads
    if _may_repeat_keys(b"".join(accepted), values):
        for row, payload in enumerate(payloads):
            suspect = row not in refused and _may_repeat_keys(payload, values[row])
            if suspect and (key := _repeated_key(payload)):
                refused[row] = f"the key {key} appears twice in one object"
                values[row] = None
    return values, refused


def _may_repeat_keys(text: bytes, parsed: Any) -> bool:
    """Tell whether the parser may have dropped a repeated key: the parsed value then has fewer colons."""
    try:
        return (b"\\" in text and b"\\u003" in text) or _colons(encode(parsed)) != _colons(text)
    except RecursionError:
        return True


def _colons(text: bytes) -> int:
    """Count the colons. On a long text this is quicker than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(":")))


def _repeated_key(payload: bytes) -> str | None:
    repeated: list[str] = []

    def note(pairs: list[tuple[str, Any]]) -> None:
        repeated.extend(key for key, count in Counter(key for key, _ in pairs).items() if count > 1)

    try:
        json.loads(payload, object_pairs_hook=note)
    except RecursionError:
        return "(nested too deeply to name)"
    return json.dumps(repeated[0]) if repeated else None
