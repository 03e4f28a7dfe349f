"""The decode step: looks up each group's writer schema, and decodes its payloads.

Decoding depends a little on the stream's state, such as which paths land as JSON. A chunk keeps what it has
decoded, and decodes again only if that part of the state changes. A retried commit alone never does.
"""

import dataclasses
from collections.abc import Container, Iterable
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import pyarrow as pa
from msgspec.structs import replace

from gate.decide.mappings import apply_mappings
from gate.decide.rejection import RecordFault, Rejection
from gate.decide.state import StreamState
from gate.decode.base import Decoded
from gate.decode.decoders import PLAIN_JSON
from gate.decode.framing import Group, SchemaReference, Unframed
from gate.model.columns import leaves
from gate.model.messages import Rows
from gate.model.shape import grow
from gate.pipeline.flat_records import FlatRecords, RecordRules, flatten_records
from gate.pipeline.row_status import SKIPPED
from gate.schemas.cache import SchemaCache, UnknownSchema, WriterSchema
from registry.errors import SchemaError


class PayloadChunk:
    """Messages that are decoded together. `rows` are their indexes in the batch as it was read."""

    def __init__(self, rows: Rows, payloads: pa.Array, writer: WriterSchema | None) -> None:
        self.rows = rows
        self._payloads = payloads
        self._decoder = writer.decoder if writer else PLAIN_JSON
        self._columns: dict[frozenset[str], Decoded] = {}
        self._records: list[FlatRecords] = []

    def decode(self, state: StreamState, rules: RecordRules) -> Decoded | FlatRecords:
        """Return the chunk's values as the stream needs them, decoding only if no earlier result will do."""
        json_paths = rules.writer_json_paths(state)
        earlier = (each for each in self._records if each.suits(state, rules))
        if found := self._columns.get(json_paths) or next(earlier, None):
            return found
        decoded = self._decoder.decode(self._payloads, json_paths, state.has_decimals)
        if decoded.records is None:
            return self._columns.setdefault(json_paths, decoded)
        self._records.append(flatten_records(decoded.records, decoded.rejected, state, rules))
        return self._records[-1]


@dataclass(frozen=True)
class DecodedGroup:
    """The messages that name one schema. If that schema cannot be used, `rejection` and `reason` say why."""

    schema: SchemaReference | Unframed
    rows: Rows
    writer: WriterSchema | None = None
    chunks: tuple[PayloadChunk, ...] = ()
    rejection: Rejection | None = None
    reason: str | None = None


@dataclass(frozen=True)
class DecodedBatch:
    """Messages and their decoded groups. `index` leads from a group's rows to `messages`, or to `SKIPPED`."""

    messages: pa.Table
    groups: list[DecodedGroup]
    index: Rows

    def filter(self, keep: npt.NDArray[np.bool_]) -> "DecodedBatch":
        """Return the batch with only some of its messages. Nothing is decoded again."""
        moved = np.append(np.where(keep, keep.cumsum() - 1, SKIPPED), SKIPPED)
        return dataclasses.replace(self, messages=self.messages.filter(keep), index=moved[self.index])


def decode_batch(
    messages: pa.Table,
    groups: Iterable[Group],
    schemas: SchemaCache,
    state: StreamState,
    held: Container[str],
) -> DecodedBatch:
    """Decode every group, except those whose schema's label is `held`: these wait until they may land."""
    resolved = [_resolve(group, schemas) for group in groups]
    for group in resolved:
        if group.chunks and not (group.writer and group.writer.label in held):
            expected, rules = _if_accepted(group.writer, state)
            for chunk in group.chunks:
                chunk.decode(expected, rules)
    return DecodedBatch(messages, resolved, np.arange(len(messages)))


def _resolve(group: Group, schemas: SchemaCache) -> DecodedGroup:
    """Look up a group's schema, and cut the group into chunks."""
    schema, rows = group.schema, group.rows
    if schema is Unframed.TOMBSTONE:
        return DecodedGroup(schema, rows)
    try:
        if schema is Unframed.BAD_HEADER:
            raise UnknownSchema("the schema id header holds neither an id nor a GUID")
        writer = None if isinstance(schema, Unframed) else schemas.resolve(schema)
    except UnknownSchema as error:
        return DecodedGroup(schema, rows, rejection=RecordFault.UNKNOWN_SCHEMA.rejection(), reason=str(error))
    except SchemaError as error:
        return DecodedGroup(schema, rows, rejection=RecordFault.UNREADABLE_SCHEMA.rejection(error=str(error)))
    size = (writer.decoder if writer else PLAIN_JSON).chunk_size or len(rows)
    spans = (slice(start, start + size) for start in range(0, len(rows), size))
    chunks = tuple(PayloadChunk(rows[at], group.payloads[at], writer) for at in spans)
    return DecodedGroup(schema, rows, writer, chunks)


def _if_accepted(writer: WriterSchema | None, state: StreamState) -> tuple[StreamState, RecordRules]:
    """Predict the columns and mappings that a schema's records will meet if the schema is accepted."""
    if writer is None:
        return state, RecordRules(state)
    mapped = apply_mappings(writer.versioned.schema, state.mappings)
    if mapped.schema.fingerprint not in state.accepted:
        needs = ((leaf.path, leaf.type) for leaf in leaves(mapped.schema, state.json_paths))
        state = replace(state, shape=grow(state.shape, needs, {}, {}).shape)
    return state, RecordRules(state, writer, mapped)
