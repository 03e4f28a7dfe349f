"""Spells a value that a person has typed in each form in which a table or a message may have it."""

import base64
import json
import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import suppress
from decimal import Decimal

import numpy as np

from gate.model.casts import number_text
from gate.model.columns import item_type
from registry.model import types

_NUMBER = re.compile(r"[+-]?\d{1,38}(\.\d{0,38})?", re.ASCII)
_UNICODE_ESCAPE = re.compile(r"(?<=\\u)[0-9a-f]{4}")


def value_forms(value: str, column_types: Collection[types.Type]) -> Iterator[bytes]:
    """Yield the bytes of each value that equals this one, in a field that has one of these types."""
    for text in {value, _unquoted(value)}:
        equivalent = unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)
        yield from map(str.encode, (text, *equivalent))
        for type_ in column_types:
            yield from _typed_forms(text, item_type(type_))


def escaped_forms(form: bytes) -> Iterator[bytes]:
    """Yield a text as it stands in a JSON message that may not parse: escaped, or in Latin-1."""
    with suppress(UnicodeError):
        plain, escaped = (json.dumps(form.decode(), ensure_ascii=each)[1:-1] for each in (False, True))
        for each in (plain, escaped, _UNICODE_ESCAPE.sub(lambda digits: digits[0].upper(), escaped)):
            yield from (each.encode(), each.replace("/", r"\/").encode())
        yield plain.encode("latin-1")


def _unquoted(value: str) -> str:
    """Return the content of a JSON string, and any other text as it is."""
    with suppress(ValueError):
        if value.startswith('"') and (content := json.loads(value)).encode():
            return str(content)
    return value


def _typed_forms(text: str, type_: types.Type) -> Iterator[bytes]:
    match type_:
        case types.Integer() | types.Decimal() | types.Float() if _NUMBER.fullmatch(text):
            yield number_text(Decimal(text)).encode()
            if isinstance(type_, types.Float) and not float(text).is_integer():
                yield number_text(float(np.float32(text) if type_ == types.Float(32) else text)).encode()
        case types.Binary():  # As `query` shows it.
            with suppress(ValueError):
                yield from filter(None, [base64.b64decode(text, validate=True)])
