"""Turns message keys into the text of the `_key` column. No key stops its message from being read."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.connect.framing import by_schema
from gate.decode.framing import KEY_HEADER, SchemaReference, Unframed, frames, header_values, read_frame
from gate.model.messages import Rows, as_mask, contiguous
from gate.pipeline.isolation import failing_payloads, is_message_fault
from gate.schemas.cache import SchemaCache, WriterSchema
from gate.schemas.messages import by_message, has_message_indexes
from registry.errors import SchemaError

# Binary keys look framed, with ids that are not in the registry. A batch asks for no more of those than this.
_MOST_UNKNOWN = 20
_INT_BYTES, _LONG_BYTES, _UUID_BYTES = 4, 8, 16


class Keys(NamedTuple):
    """Each key's text, and by writer schema, the indexes of the keys that one has decoded."""

    texts: pa.Array
    decoded: list[tuple[WriterSchema, Rows]]


def read_keys(
    messages: pa.Table, schemas: SchemaCache, key_format: str = "auto", *, connect_json: bool = False
) -> Keys:
    """Read each key by the stream's `key_format`. The text of one that does not fit it is `0x` and hex."""
    keys = contiguous(messages["key"])
    groups: list[tuple[WriterSchema, Rows, pa.Array]] = []
    if key_format in ("auto", "framed") and keys.null_count < len(keys):
        groups += _framed(keys, header_values(messages, KEY_HEADER), schemas, key_format)
    if connect_json and key_format in ("auto", "json"):
        keys, carried = _without_connect_schemas(keys, schemas)
        groups += carried
    decoded, parts, picks = [], list[pa.Array](), np.full(len(keys), -1)
    for writer, rows, payloads in groups:
        texts = _texts(writer, payloads)
        fits = as_mask(pc.invert(pc.match_substring(texts, "\0"))) & (picks[rows] < 0)
        picks[rows[fits]] = sum(map(len, parts)) + np.flatnonzero(fits)
        parts.append(texts)
        decoded.append((writer, rows[fits]))
    if not parts:
        return Keys(_unframed(keys, key_format), [])
    others = picks < 0
    picks[others] = sum(map(len, parts)) + np.arange(others.sum())
    return Keys(pa.concat_arrays([*parts, _unframed(keys.filter(others), key_format)]).take(picks), decoded)


def _framed(
    keys: pa.Array, headers: pa.Array | None, schemas: SchemaCache, key_format: str
) -> Iterator[tuple[WriterSchema, Rows, pa.Array]]:
    """Yield each schema that some keys name, with those keys' indexes and payloads."""
    unknown = 0

    def look_up(reference: SchemaReference) -> WriterSchema | None:
        nonlocal unknown
        is_new = not schemas.knows_key(reference)
        if is_new and unknown >= _MOST_UNKNOWN:
            return None
        writer = schemas.resolve_key(reference)
        unknown += is_new and writer is None
        return writer

    if headers is not None:
        for prefix, rows in frames(pc.if_else(keys.is_valid(), headers, None)):
            if (frame := read_frame(prefix)) and (writer := look_up(frame[0])):
                tails = pc.binary_slice(headers.take(rows), frame[1], 2**31 - 1)
                yield from _by_message(writer, rows, keys.take(rows), tails)
        keys = pc.if_else(headers.is_null(), keys, None)
    for prefix, rows in frames(keys):
        if (frame := read_frame(prefix)) and (writer := look_up(frame[0])):
            if key_format == "auto":
                rows = rows[_were_written_with(writer, schemas.topic, keys.take(rows))]
            yield from _by_message(writer, rows, pc.binary_slice(keys.take(rows), frame[1], 2**31 - 1))


def _by_message(
    writer: WriterSchema, rows: Rows, payloads: pa.Array, header_tails: pa.Array | None = None
) -> Iterator[tuple[WriterSchema, Rows, pa.Array]]:
    """Split Protobuf keys by their message indexes, and leave out those that name no readable message."""
    if not has_message_indexes(writer):
        yield writer, rows, payloads
        return
    for name, own, bare in by_message(writer, payloads, header_tails):
        with suppress(SchemaError):
            yield from [(writer.message(name), rows[own], bare)] if name else ()


def _were_written_with(writer: WriterSchema, topic: str, keys: pa.Array) -> np.ndarray:
    """Tell by a schema's subjects which of the keys that start with its id were written with it."""
    if f"{topic}-key" in writer.subjects:
        return np.ones(len(keys), bool)
    # A subject that is named after a record, alone or after this topic, may be a key's or a value's. Only a
    # long is likely to start with such an id by chance.
    names = (each.removeprefix(f"{topic}-") for each in writer.subjects)
    is_a_records = any("-" not in name and name != "value" for name in names)
    return as_mask(pc.not_equal(pc.binary_length(keys), _LONG_BYTES)) & is_a_records


def _without_connect_schemas(
    keys: pa.Array, schemas: SchemaCache
) -> tuple[pa.Array, list[tuple[WriterSchema, Rows, pa.Array]]]:
    """Return the keys, with null for a null payload, and the groups of those that carry a schema."""
    rows, groups = np.flatnonzero(as_mask(pc.starts_with(keys, b"{"))), []
    for group in by_schema(rows, keys.take(rows)):
        if isinstance(group.schema, Unframed):
            payloads = (
                group.payloads if group.schema is Unframed.PLAIN else pa.nulls(len(group.rows), keys.type)
            )
            keys = pc.replace_with_mask(keys, np.isin(np.arange(len(keys)), group.rows), payloads)
        else:
            with suppress(SchemaError):
                groups.append((schemas.resolve(group.schema), group.rows, group.payloads))
    return keys, groups


def _texts(writer: WriterSchema, payloads: pa.Array) -> pa.Array:
    """Return the payloads as text, with null for one on which the decoder fails, however it fails."""
    try:
        return writer.decoder.to_texts(payloads)
    except BaseException as error:
        if not is_message_fault(error):
            raise
    fails = np.isin(np.arange(len(payloads)), list(failing_payloads(payloads, writer.decoder.to_texts)))
    texts = pa.nulls(0, pa.string()) if fails.all() else writer.decoder.to_texts(payloads.filter(~fails))
    return texts.take(pa.array(np.cumsum(~fails) - 1, mask=fails))


def _unframed(keys: pa.Array, key_format: str) -> pa.Array:
    if key_format in ("auto", "string") and not pc.any(pc.match_substring(keys, b"\0")).as_py():
        with suppress(pa.ArrowInvalid):
            return keys.cast(pa.string())
    distinct = keys.dictionary_encode()
    texts = (_text(key, key_format) for key in distinct.dictionary.to_pylist())
    return pa.array(texts, pa.string(), size=len(distinct.dictionary)).take(distinct.indices)


def _text(key: bytes, key_format: str) -> str:
    text = None
    if read := _UNFRAMED.get(key_format):
        with suppress(ValueError, RecursionError):
            text = read(key)
    return f"0x{key.hex()}" if text is None or "\0" in text else text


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
