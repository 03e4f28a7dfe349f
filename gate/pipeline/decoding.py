"""The decode step: looks up each group's writer schema, and decodes its payloads.

Decoding depends a little on the stream's state, such as which paths land as JSON. A chunk keeps what it has
decoded, so a retried commit decodes it again only if that part of the state has changed.
"""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from gate.decide.rejection import RecordFault, Rejection
from gate.decide.state import StreamState
from gate.decode.base import Decoded, Decoder
from gate.decode.decoders import PLAIN_JSON
from gate.decode.framing import Group, SchemaReference, Unframed
from gate.model.messages import Rows
from gate.pipeline.flat_records import FlatRecords, RecordRules, flatten_records
from gate.pipeline.isolation import decode_others, failing_payloads, is_message_fault
from gate.pipeline.row_status import SKIPPED
from gate.schemas.cache import SchemaCache, UnknownSchema, WriterSchema
from gate.schemas.reading import Readings
from registry.errors import SchemaError

# JSON values that fit no column take up to 35 times their text's memory. For a retry, a group keeps those of
# its chunks until their payloads reach this size.
_UNDECIDED_BYTES = 2**20


class PayloadChunk:
    """Messages that are decoded together. `rows` are their indexes in the batch as it was read.

    `kept` is shared by a group's chunks, and has the size of each that keeps undecided JSON values.
    """

    def __init__(self, rows: Rows, payloads: pa.Array, kept: list[int]) -> None:
        self.rows = rows
        self._payloads = payloads
        self._kept = kept
        self._columns: dict[tuple[Decoder, frozenset[str]], Decoded] = {}
        self._records: FlatRecords | None = None

    def decode(self, state: StreamState, rules: RecordRules) -> Decoded | FlatRecords:
        """Return the chunk's values as the stream needs them, decoding only if no earlier result will do."""
        json_paths = rules.writer_json_paths(state)
        if (rules.decoder, json_paths) in self._columns:
            return self._columns[rules.decoder, json_paths]
        if self._records and self._records.suits(state, rules):
            return self._records
        records = self._decode_isolating(json_paths, state, rules)
        if isinstance(records, Decoded):
            self._columns = {(rules.decoder, json_paths): records}
            return records
        self._records = None if records.undecided and sum(self._kept) >= _UNDECIDED_BYTES else records
        if records.undecided:
            self._kept.append(self._payloads.nbytes)
        return records

    def decode_again(self, json_paths: frozenset[str], state: StreamState, rules: RecordRules) -> Decoded:
        """Decode a declared schema's columns with other paths as JSON. The result is not kept."""
        decoded = self._decode_isolating(json_paths, state, rules)
        assert isinstance(decoded, Decoded)
        return decoded

    def _decode_isolating(
        self, json_paths: frozenset[str], state: StreamState, rules: RecordRules
    ) -> Decoded | FlatRecords:
        """Decode the payloads. One that causes an unexpected error is rejected alone."""

        def decode(payloads: pa.Array) -> Decoded:
            return rules.decoder.decode(payloads, json_paths)

        def flattened(decoded: Decoded) -> Decoded | FlatRecords:
            if decoded.records is None:
                return decoded
            return flatten_records(decoded.records, decoded.rejected, state, rules)

        try:
            return flattened(decode(self._payloads))
        except BaseException as error:
            if not is_message_fault(error):
                raise
        failing = failing_payloads(self._payloads, lambda some: flattened(decode(some)))
        return flattened(decode_others(self._payloads, failing, decode))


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
    messages: pa.Table, groups: Iterable[Group], schemas: SchemaCache, readings: Readings, state: StreamState
) -> DecodedBatch:
    """Decode all that needs no new decision. The other chunks are decoded once the router has decided."""
    resolved = [_resolve(group, schemas) for group in groups]
    for group in resolved:
        writer, mapped, fingerprint = readings.of(group.writer, state) if group.writer else (None, None, None)
        # A schema that is not accepted yet may be held, and may have too many fields to decode.
        if writer is None or fingerprint in state.accepted:
            rules = RecordRules(state, writer, mapped)
            for chunk in group.chunks:
                if isinstance(values := chunk.decode(state, rules), FlatRecords) and values.undecided:
                    break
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
    decoder, kept = writer.decoder if writer else PLAIN_JSON, list[int]()
    size = decoder.chunk_size or len(rows)
    spans = (slice(start, start + size) for start in range(0, len(rows), size))
    chunks = tuple(PayloadChunk(rows[at], group.payloads[at], kept) for at in spans)
    return DecodedGroup(schema, rows, writer, chunks)
