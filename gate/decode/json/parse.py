"""Parses JSON messages with every number exact, and refuses those that are malformed or repeat a key."""

import decimal
import json
from codecs import BOM_UTF8
from collections import Counter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from gate.decode.json.long_numbers import may_round
from gate.decode.json.nesting import TOO_DEEP, too_deep
from gate.decode.json.numbers import NonFinite, read_fraction, read_integer

UNREADABLE = (ValueError, RecursionError)

_SPACES = b" \t\r\n"

# `encode` raises `TypeError` for a `NonFinite`, which `_encode_any` writes as null.
encode = msgspec.json.Encoder(decimal_format="number").encode
_encode_any = msgspec.json.Encoder(decimal_format="number", enc_hook=lambda _: None).encode
_decode_floats = msgspec.json.Decoder().decode
_decode_fractions = msgspec.json.Decoder(float_hook=read_fraction).decode
_decode_any = json.JSONDecoder(
    parse_float=read_fraction, parse_int=read_integer, parse_constant=NonFinite
).decode


def decode_exactly(text: bytes) -> Any:
    """Parse one value. Python's slower parser takes over for bare `NaN`, `Infinity` and huge integers."""
    try:
        return _decode_fractions(text)
    except msgspec.DecodeError as error:
        if not (isinstance(error, msgspec.ValidationError) or b"NaN" in text or b"Infinity" in text):
            raise
    value = _decode_any(text.decode())
    _encode_any(value)  # Refuses half a surrogate pair, which only Python's parser lets through.
    return value


def parse(array: pa.Array) -> tuple[list[Any], dict[int, str]]:
    """Return the parsed values, and the reason for each refused payload, whose value is None."""
    payloads: list[bytes] = array.to_pylist()
    refused = dict.fromkeys(too_deep(array), TOO_DEEP)
    for row in refused:
        payloads[row] = b"null"
    values: list[Any] = []
    again = []
    for payload in payloads:
        try:
            values.append(_decode_floats(payload))
        except UNREADABLE:
            again.append(len(values))
            values.append(None)
    long = np.flatnonzero(may_round(array)).tolist()
    for row in sorted({*again, *(row for row in long if not _is_spelled_alike(payloads[row], values[row]))}):
        try:
            values[row] = decode_exactly(payloads[row].removeprefix(BOM_UTF8))
        except UNREADABLE as error:
            refused[row] = str(error) if payloads[row] else "the value is empty"
            values[row] = None
    accepted = [each for row, each in enumerate(payloads) if row not in refused] if refused else payloads
    if _may_repeat_keys(b"".join(accepted), values):
        for row, payload in enumerate(payloads):
            suspect = row not in refused and _may_repeat_keys(payload, values[row])
            if suspect and (key := _repeated_key(payload)):
                refused[row] = f"the key {key} appears twice in one object"
                values[row] = None
    return values, refused


def _is_spelled_alike(text: bytes, parsed: Any) -> bool:
    """Tell whether a parsed value is written as it came, apart from spaces, so that no digit was lost."""
    try:
        return encode(parsed).translate(None, _SPACES) == text.translate(None, _SPACES)
    except RecursionError:
        return False


def _may_repeat_keys(text: bytes, parsed: Any) -> bool:
    """Tell whether the parser may have dropped a repeated key: the parsed value then has fewer colons."""
    try:
        return (b"\\" in text and b"\\u003" in text) or count_colons(_encode_any(parsed)) != count_colons(
            text
        )
    except RecursionError:
        return True


def count_colons(text: bytes) -> int:
    """Count the colons. On a long text this is quicker than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(":")))


def _repeated_key(payload: bytes) -> str | None:
    repeated: list[str] = []

    def note(pairs: list[tuple[str, Any]]) -> None:
        repeated.extend(key for key, count in Counter(key for key, _ in pairs).items() if count > 1)

    try:
        json.loads(payload, object_pairs_hook=note, parse_int=len, parse_float=len)
    except RecursionError:
        return "(nested too deeply to name)"
    return json.dumps(repeated[0]) if repeated else None


def as_printed_float(value: Any) -> Any:
    """Read a fraction of up to 17 digits as the float that it prints: C writes 0.1 as 0.10000000000000001."""
    is_short = (
        type(value) is decimal.Decimal and len(value.as_tuple().digits) <= 17 and abs(value.adjusted()) < 300
    )
    return float(value) if is_short else value
