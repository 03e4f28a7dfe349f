"""Turns message keys into the text of the `_key` column. No key stops its message from landing."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.framing import KEY_HEADER, SchemaReference, header_values, read_frame
from gate.model.messages import contiguous
from gate.pipeline.isolation import is_message_fault
from gate.schemas.cache import SchemaCache, UnknownSchema
from registry.errors import SchemaError

# Binary keys, such as big-endian longs, look framed with ids that are not in the registry.
_MOST_UNKNOWN = 20


def readable_keys(messages: pa.Table, schemas: SchemaCache) -> pa.Array:
    """Return each key as text: decoded if it is framed, as it is if UTF-8, else as `0x` and hex digits."""
    keys = contiguous(messages["key"])
    headers = header_values(messages, KEY_HEADER)
    if headers is None and not pc.any(pc.match_substring_regex(keys, r"[\x00\x01]")).as_py():
        with suppress(pa.ArrowInvalid):
            return keys.cast(pa.string())
    reader = _KeyReader(schemas)
    pairs = zip(keys.to_pylist(), [None] * len(keys) if headers is None else headers.to_pylist(), strict=True)
    return pa.array([None if key is None else reader.text(key, header) for key, header in pairs], pa.string())


class _KeyReader:
    def __init__(self, schemas: SchemaCache) -> None:
        self._schemas = schemas
        self._usable: dict[SchemaReference, bool] = {}
        self._unknown = 0
        self._texts: dict[tuple[bytes, bytes | None], str] = {}

    def text(self, key: bytes, header: bytes | None) -> str:
        if (key, header) not in self._texts:
            frame = read_frame(header or key)
            text = self._decoded(frame[0], key if header else key[frame[1] :]) if frame else None
            text = _as_text(key) if text is None else text
            self._texts[key, header] = f"0x{key.hex()}" if text is None or "\x00" in text else text
        return self._texts[key, header]

    def _decoded(self, reference: SchemaReference, payload: bytes) -> str | None:
        if not self._usable.get(reference, self._unknown < _MOST_UNKNOWN):
            return None
        try:
            writer = self._schemas.resolve(reference)
        except (UnknownSchema, SchemaError):
            self._usable[reference] = False
            self._unknown += 1
            return None
        self._usable[reference] = True
        try:
            return writer.decoder.to_text(payload)
        except BaseException as error:
            if not is_message_fault(error):
                raise
            return None


def _as_text(key: bytes) -> str | None:
    try:
        return key.decode()
    except UnicodeDecodeError:
        return None
