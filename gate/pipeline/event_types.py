"""Finds the event type of each message of a split stream."""

from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache, partial, reduce
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from gate.decide.event_types import type_name
from gate.decode.connect.framing import CONNECT
from gate.decode.framing import Group, Unframed, header_values
from gate.decode.json.decoder import JsonDecoder
from gate.decode.json.parse import UNREADABLE, parse
from gate.model.messages import Rows
from gate.model.rules import Rules
from gate.pipeline.decoding import writer_groups, writer_of
from gate.pipeline.isolation import decode_isolating
from gate.schemas.cache import SchemaCache, UnknownSchema, WriterSchema
from registry.errors import SchemaError
from registry.model import paths

NO_TYPE = -1


class EventTypes(NamedTuple):
    """The full `names` of a batch's types, in order of arrival. Each message's `code` is an index of them."""

    names: list[str]
    codes: Rows


def event_types(messages: pa.Table, schemas: SchemaCache, rules: Rules) -> EventTypes:
    """Return each message's type. One that cannot be read, or whose type is null or empty, has `NO_TYPE`."""
    split, codes, index = rules.split, np.full(len(messages), NO_TYPE), dict[str, int]()

    def note(rows: Rows | slice, values: pa.Array) -> None:
        encoded = values.dictionary_encode()
        names = map(_as_name, encoded.dictionary.to_pylist())
        own = [index.setdefault(each, len(index)) if each else NO_TYPE for each in names]
        codes[rows] = np.array([*own, NO_TYPE])[encoded.indices.fill_null(NO_TYPE).to_numpy()]

    if split and split.by == "header":
        if (headers := header_values(messages, split.name or "")) is not None:
            note(slice(None), headers)
    elif split:
        for group in writer_groups(messages, schemas, rules, by_branch=True):
            with suppress(UnknownSchema, SchemaError):  # The split stream's own router says what is wrong.
                writer = writer_of(group, schemas)
                if split.by == "field" and group.schema is not Unframed.TOMBSTONE:
                    note(group.rows, _field_values(group, writer, split.name or ""))
                elif writer and (name := writer.versioned.name):
                    codes[group.rows] = index.setdefault(type_name(name, rules), len(index))
    return EventTypes(list(index), codes)


def _as_name(value: object) -> str | None:
    match value:
        case bytes():
            return value.decode(errors="backslashreplace")
        case bool():
            return str(value).lower()
        case str() | int():
            return str(value)
        case Decimal() if value.as_tuple().exponent == 0:  # such as Protobuf's uint64
            return str(value)
    return None


def _field_values(group: Group, writer: WriterSchema | None, path: str) -> pa.Array:
    """Return the value at a path of each payload as it was sent. Only a text, integer or boolean counts."""
    is_connect = getattr(group.schema, "schema_type", None) == CONNECT
    if writer is None or is_connect or isinstance(writer.decoder, JsonDecoder):
        return pa.array(
            map(_json_reader(path), group.payloads.to_pylist()), pa.string(), size=len(group.rows)
        )
    decode = partial(writer.decoder.decode, json_paths=frozenset())
    column = decode_isolating(group.payloads, decode).columns.get(path)
    return pa.nulls(len(group.rows), pa.string()) if column is None or column.type.num_fields else column


@lru_cache
def _json_reader(path: str) -> Callable[[bytes], str | None]:
    """Return a function that parses only one field of a JSON text."""
    names = [str(step) for step in paths.steps(path)]
    shape: Any = str | int | bool | None
    for name in reversed(names):
        shape = msgspec.defstruct("Outer", [("inner", shape, None)], rename={"inner": name}) | None
    decode = msgspec.json.Decoder(shape).decode

    def read(text: bytes) -> str | None:
        try:
            value = decode(text)
            for _ in names:
                value = value and value.inner
        except msgspec.ValidationError:
            return None
        except UNREADABLE:  # The gate's own parser also takes what some producers write, such as `NaN`.
            value = reduce(_member, names, parse(pa.array([text]))[0][0])
        return value if type(value) is str else _as_name(value)

    return read


def _member(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None
