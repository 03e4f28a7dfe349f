"""Turns message keys into the text of the `_key` column. No key stops its message from landing."""

import uuid
from collections.abc import Callable
from contextlib import suppress

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.framing import KEY_HEADER, SchemaReference, header_values, read_frame
from gate.model.messages import contiguous
from gate.pipeline.isolation import is_message_fault
from gate.schemas.cache import SchemaCache, WriterSchema

# Binary keys look framed, with ids that are not in the registry. A batch asks for no more of those than this.
_MOST_UNKNOWN = 20
_INT_BYTES, _LONG_BYTES, _UUID_BYTES = 4, 8, 16


def readable_keys(messages: pa.Table, schemas: SchemaCache, key_format: str = "auto") -> pa.Array:
    """Return each key as text, read by the stream's `key_format`. One that does not fit is `0x` and hex."""
    keys = contiguous(messages["key"])
    headers = header_values(messages, KEY_HEADER) if key_format in ("auto", "framed") else None
    is_text = key_format in ("auto", "string") and headers is None
    if is_text and not pc.any(pc.match_substring_regex(keys, r"[\x00\x01]")).as_py():
        with suppress(pa.ArrowInvalid):
            return keys.cast(pa.string())
    reader = _KeyReader(schemas, key_format)
    pairs = zip(keys.to_pylist(), [None] * len(keys) if headers is None else headers.to_pylist(), strict=True)
    return pa.array([None if key is None else reader.text(key, header) for key, header in pairs], pa.string())


class _KeyReader:
    def __init__(self, schemas: SchemaCache, key_format: str) -> None:
        self._schemas = schemas
        self._format = key_format
        self._writers: dict[SchemaReference, WriterSchema | None] = {}
        self._unknown = 0
        self._texts: dict[tuple[bytes, bytes | None], str] = {}

    def text(self, key: bytes, header: bytes | None) -> str:
        if (key, header) not in self._texts:
            text = self._decoded(key, header) if self._format in ("auto", "framed") else None
            if text is None and (read := _UNFRAMED.get(self._format)):
                with suppress(ValueError, RecursionError):
                    text = read(key)
            self._texts[key, header] = f"0x{key.hex()}" if text is None or "\x00" in text else text
        return self._texts[key, header]

    def _decoded(self, key: bytes, header: bytes | None) -> str | None:
        frame = read_frame(header or key)
        if frame is None or (writer := self._writer(frame[0])) is None:
            return None
        if self._format == "auto" and not header and not _is_key_schema(writer, self._schemas.topic, key):
            return None
        try:
            return writer.decoder.to_text(key if header else key[frame[1] :])
        except BaseException as error:
            if not is_message_fault(error):
                raise
            return None

    def _writer(self, reference: SchemaReference) -> WriterSchema | None:
        if reference not in self._writers:
            is_new = not self._schemas.knows_key(reference)
            if is_new and self._unknown >= _MOST_UNKNOWN:
                return None
            self._writers[reference] = writer = self._schemas.resolve_key(reference)
            self._unknown += is_new and writer is None
        return self._writers[reference]


def _is_key_schema(writer: WriterSchema, topic: str, key: bytes) -> bool:
    """Tell by a schema's subjects whether a key that starts with its id was written with it."""
    if f"{topic}-key" in writer.subjects:
        return True
    # A subject that is named after a record, alone or after this topic, may be a key's or a value's. Only a
    # long is likely to start with such an id by chance.
    names = (each.removeprefix(f"{topic}-") for each in writer.subjects)
    return len(key) != _LONG_BYTES and any("-" not in name and name != "value" for name in names)


def _integer(key: bytes, size: int) -> str | None:
    return str(int.from_bytes(key, signed=True)) if len(key) == size else None


def _uuid(key: bytes) -> str:
    """Read a UUID's 16 bytes, or its text, which is what Kafka's own serializer writes."""
    return str(uuid.UUID(bytes=key) if len(key) == _UUID_BYTES else uuid.UUID(key.decode()))


def _json(key: bytes) -> str:
    return msgspec.json.format(key, indent=-1).decode()


_UNFRAMED: dict[str, Callable[[bytes], str | None]] = {
    "auto": bytes.decode,
    "string": bytes.decode,
    "int": lambda key: _integer(key, _INT_BYTES),
    "long": lambda key: _integer(key, _LONG_BYTES),
    "uuid": _uuid,
    "json": _json,
}
