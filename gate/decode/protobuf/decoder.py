"""Decodes the Protobuf messages of one type into columns. A malformed one is rejected alone."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.base import Decoded
from gate.decode.json.parse import decode_exactly
from gate.decode.protobuf.fields import Oversized, Reader, Values
from gate.decode.protobuf.scalars import scalars, well_known_values, with_defaults
from gate.decode.protobuf.to_json import field_texts, message_texts
from gate.decode.protobuf.wire import Spans
from gate.model.columns import item_type, leaves
from registry.errors import SchemaError
from registry.formats.protobuf.linked import MessageType
from registry.formats.protobuf.messages import chosen_message
from registry.formats.protobuf.reader import read_protobuf
from registry.formats.protobuf.well_known import well_known
from registry.formats.source import SchemaSource
from registry.model import paths
from registry.model.schema import Schema
from registry.model.types import Json, Type

T = TypeVar("T")


class _Column(NamedTuple):
    """A column's values. Where its type cannot hold one, that is null and `misfits` has its JSON text."""

    path: str
    values: pa.Array
    misfits: pa.Array | None = None

    def mapped(self, change: Callable[[pa.Array], pa.Array]) -> "_Column":
        return _Column(self.path, change(self.values), None if self.misfits is None else change(self.misfits))


class ProtobufDecoder:
    """The `Decoder` for Protobuf. A payload is one message, without its message indexes."""

    chunk_size: int | None = None

    def __init__(self, source: SchemaSource) -> None:
        if (message := chosen_message(source)) is None:
            raise SchemaError("It defines no message.")
        self._message = message
        self._schema = read_protobuf(source)

    def decode(self, payloads: pa.Array, json_paths: frozenset[str] = frozenset()) -> Decoded:
        types = {leaf.path: leaf.type for leaf in leaves(self._schema, json_paths)}

        def read(reader: Reader) -> list[_Column]:
            if paths.ROOT in types:
                return [_Column(paths.ROOT, message_texts(reader, self._message, reader.buffer.spans))]
            return list(_columns(reader, self._message, reader.buffer.spans, paths.ROOT, types))

        columns, rejected = _within_limits(payloads, read)
        if rejected:
            kept = pa.array(np.arange(len(payloads)), mask=np.isin(np.arange(len(payloads)), list(rejected)))
            columns = [each.mapped(lambda values: values.take(kept)) for each in columns]
        misfits = {each.path: found for each in columns if (found := _parsed(each.misfits))}
        return Decoded(
            {each.path: each.values for each in columns}, dict(sorted(rejected.items())), misfits=misfits
        )

    def read_as(self, schema: Schema) -> "ProtobufDecoder":
        """Return this decoder, since no Protobuf value is left encoded."""
        return self

    def to_texts(self, payloads: pa.Array) -> pa.Array:
        return self.decode(payloads, frozenset([paths.ROOT])).columns[paths.ROOT]


def _within_limits(payloads: pa.Array, read: Callable[[Reader], T]) -> tuple[T, dict[int, str]]:
    """Read the payloads, with an empty one in the place of each that turns out to be too large."""
    rejected: dict[int, str] = {}
    while True:
        reader = Reader(payloads)
        try:
            return read(reader), reader.rejected | rejected
        except Oversized:
            rejected = reader.rejected | rejected
            payloads = pc.if_else(np.isin(np.arange(len(payloads)), list(rejected)), b"", payloads)


def _columns(
    reader: Reader, message: MessageType, spans: Spans, parent: str, types: dict[str, Type]
) -> Iterator[_Column]:
    for name, values in reader.fields(message, spans).items():
        path = paths.child(parent, name)
        if isinstance(type_ := types.get(path), Json):
            yield _Column(path, field_texts(reader, values))
        elif type_:
            yield _typed(reader, values, path, type_)
        else:
            assert values.field.message
            inner = _columns(reader, values.field.message, values.spans, path, types)
            yield from (each.mapped(values.picked) for each in inner)


def _typed(reader: Reader, values: Values, path: str, type_: Type) -> _Column:
    """Return a column of scalars, or of lists of them. A list with an item that does not fit is null."""
    field = values.field
    if field.message and (sort := well_known(field.message)):
        members = list(reader.fields(field.message, values.spans).values())
        items = well_known_values(reader, sort, members, item_type(type_))
    else:
        items = scalars(reader, values)
    column = values.as_lists(items) if field.is_repeated else values.picked(items)
    if not items.null_count:
        return _Column(
            path, column if field.has_presence or field.is_repeated else with_defaults(values, column)
        )
    is_misfit = column.is_null()
    if field.is_repeated:
        is_misfit = np.isin(np.arange(values.count), values.holders[np.array(items.is_null())])
    return _Column(
        path, pc.if_else(is_misfit, None, column), pc.if_else(is_misfit, field_texts(reader, values), None)
    )


def _parsed(misfits: pa.Array | None) -> dict[int, Any]:
    texts = () if misfits is None else misfits.to_pylist()
    return {row: decode_exactly(text.encode()) for row, text in enumerate(texts) if text}
