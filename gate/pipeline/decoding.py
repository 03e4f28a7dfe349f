"""The decode step: reads the keys, looks up each group's writer schema, and decodes its payloads."""

import dataclasses
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gate.decide.rejection import RecordFault, Rejection
from gate.decide.state import StreamState
from gate.decode.connect.framing import CONNECT_JSON
from gate.decode.decoders import PLAIN_JSON
from gate.decode.framing import CONFLUENT, Framing, Group, SchemaReference, Unframed
from gate.model.current import POSITION
from gate.model.messages import Mask, Rows
from gate.model.rules import Rules
from gate.pipeline.chunks import PayloadChunk
from gate.pipeline.flat_records import FlatRecords
from gate.pipeline.key_schemas import KeyedRows, by_key_schema
from gate.pipeline.keys import read_keys
from gate.pipeline.record_rules import RecordRules
from gate.pipeline.row_status import SKIPPED
from gate.schemas.bare import BareFraming
from gate.schemas.branches import split_by_branch
from gate.schemas.cache import SchemaCache, UnknownSchema, WriterSchema
from gate.schemas.messages import has_message_indexes, split_by_message
from gate.schemas.reading import Readings
from gate.transform.debezium.gate_columns import NOT_A_CHANGE
from gate.transform.protected import NO_SECRETS, Secrets
from registry.errors import SchemaError


@dataclass(frozen=True)
class DecodedGroup:
    """The messages that name one schema. If that schema cannot be used, `rejection` and `reason` say why.

    With an envelope, their keys all have the `key_fields`, or are null. If the schema is new to the stream,
    `position` is that of one of their changes in the source's log.
    """

    schema: SchemaReference | Unframed
    rows: Rows
    writer: WriterSchema | None = None
    chunks: tuple[PayloadChunk, ...] = ()
    rejection: Rejection | None = None
    reason: str | None = None
    key_fields: frozenset[str] | None = None
    position: bytes | None = None


@dataclass(frozen=True)
class DecodedBatch:
    """Messages, read under some `rules`: their decoded groups, and the text of their `keys`.

    `keyed` groups them by their keys' schemas, if the rules need that. `index` leads from a decoded group's
    rows to `messages`, or to `SKIPPED`.

    Without `rules` nothing is decoded yet. The `withheld` rows are held as they are. `secrets` and
    `privacy` are what erasures and protection went by, and `erased_keys` marks what they found in the keys.
    """

    messages: pa.Table
    groups: list[DecodedGroup]
    index: Rows
    keys: pa.Array
    keyed: list[KeyedRows]
    rules: Rules | None
    withheld: tuple[Rejection, Rows] | None = None
    secrets: Secrets = NO_SECRETS
    privacy: object = None
    erased_keys: Mask | None = None

    @classmethod
    def undecoded(cls, messages: pa.Table, withheld: tuple[Rejection, Rows] | None = None) -> "DecodedBatch":
        return cls(messages, [], np.arange(len(messages)), pa.nulls(len(messages)), [], None, withheld)

    def filter(self, keep: Mask) -> "DecodedBatch":
        """Return the batch with only some of its messages. Nothing is decoded again."""
        moved = np.append(np.where(keep, keep.cumsum() - 1, SKIPPED), SKIPPED)
        return dataclasses.replace(
            self,
            messages=self.messages.filter(keep),
            index=moved[self.index],
            keys=self.keys.filter(keep),
            erased_keys=None if self.erased_keys is None else self.erased_keys[keep],
            keyed=[each._replace(rows=moved[each.rows[keep[each.rows]]]) for each in self.keyed],
        )

    def suits(self, state: StreamState) -> bool:
        """Tell whether the messages would be read alike in another state."""
        if self.rules is None or self.privacy != _privacy(state):
            return False
        rules = state.rules
        old, new = (
            (each.reading, each.bare, each.key_format, _needs_key_schemas(each))
            for each in (self.rules, rules)
        )
        return old == new


def framing_of(rules: Rules) -> Framing:
    return CONNECT_JSON if rules.reads_connect_json else CONFLUENT


def decode_batch(
    messages: pa.Table, schemas: SchemaCache, readings: Readings, state: StreamState, secrets: Secrets
) -> DecodedBatch:
    """Decode all that needs no new decision. The other chunks are decoded once the router has decided."""
    rules = state.rules
    keys = read_keys(messages, schemas, rules.key_format, connect_json=rules.reads_connect_json)
    keyed = list(by_key_schema(keys, rules.key_format)) if _needs_key_schemas(rules) else []
    groups = [
        _decoded(
            dataclasses.replace(_resolve(part, schemas), key_fields=fields),
            part.payloads,
            readings,
            state,
            secrets,
        )
        for group in writer_groups(messages, schemas, rules, by_branch=rules.is_event_type)
        for part, fields in _by_key_fields(group, keyed, rules)
    ]
    index = np.arange(len(messages))
    return DecodedBatch(messages, groups, index, keys.texts, keyed, rules, None, secrets, _privacy(state))


def writer_groups(
    messages: pa.Table, schemas: SchemaCache, rules: Rules, *, by_branch: bool
) -> Iterator[Group]:
    """Group messages by writer schema, of which each message of a Protobuf file is one.

    If `by_branch`, so is each record of a top-level union.
    """
    framing = BareFraming(rules.bare, framing_of(rules), schemas) if rules.bare else framing_of(rules)
    for group in framing.split(messages):
        parts = [group]
        with suppress(UnknownSchema, SchemaError):
            if (writer := writer_of(group, schemas)) and has_message_indexes(writer):
                parts = list(split_by_message(writer, group))
            elif writer and by_branch and writer.branches:
                parts = list(split_by_branch(writer.branches, group))
        yield from parts


def writer_of(group: Group, schemas: SchemaCache) -> WriterSchema | None:
    """Return a group's writer schema, or None if it names none. Raises `UnknownSchema` or `SchemaError`."""
    if group.schema is Unframed.BAD_HEADER:
        raise UnknownSchema("the schema id header holds neither an id nor a GUID")
    if group.schema is Unframed.BAD_INDEXES:
        raise UnknownSchema("its message indexes name no message of its Protobuf schema")
    writer = None if isinstance(group.schema, Unframed) else schemas.resolve(group.schema)
    if writer and group.message:
        return writer.message(group.message)
    return writer if writer is None or group.branch is None else writer.branches[group.branch]


def _privacy(state: StreamState) -> object:
    if not (state.rules.protect or state.erasures):
        return None
    return state.protection, state.key_check, state.erasures, state.renames, state.rules.current


def _needs_key_schemas(rules: Rules) -> bool:
    return bool(rules.envelope or rules.current or rules.key_columns)


def _by_key_fields(
    group: Group, keyed: list[KeyedRows], rules: Rules
) -> Iterator[tuple[Group, frozenset[str] | None]]:
    """Split a group by the fields of its keys, which tell an envelope what to keep of a deleted row."""

    def part(wanted: Mask) -> Group:
        if wanted.all():
            return group
        return dataclasses.replace(group, rows=group.rows[wanted], payloads=group.payloads.filter(wanted))

    left = np.ones(len(group.rows), bool)
    for each in keyed if rules.envelope else ():
        if (alike := np.isin(group.rows, each.rows)).any():
            left &= ~alike
            yield part(alike), frozenset(each.schema.fields)
    if left.any():
        yield part(left), None


def _decoded(
    group: DecodedGroup, payloads: pa.Array, readings: Readings, state: StreamState, secrets: Secrets
) -> DecodedGroup:
    reading = readings.of(group.writer, state) if group.writer else None
    if reading and reading.is_foreign:
        rejection = RecordFault.NOT_A_CHANGE.rejection()
        return DecodedGroup(group.schema, group.rows, rejection=rejection, reason=NOT_A_CHANGE)
    rules = RecordRules.of(state, reading, group.key_fields, secrets)
    # A schema that is not accepted yet may be held, and may have too many fields to decode.
    if reading is None or reading.fingerprint in state.accepted:
        for chunk in group.chunks:
            if isinstance(values := chunk.decode(state, rules), FlatRecords) and values.undecided:
                break
    elif state.rules.envelope:
        first = PayloadChunk(group.rows[:1], payloads[:1], []).decode(state, rules)
        positions = first.gate_columns.get(POSITION.name)
        return dataclasses.replace(group, position=positions[0].as_py() if positions else None)
    return group


def _resolve(group: Group, schemas: SchemaCache) -> DecodedGroup:
    """Look up a group's schema, and cut the group into chunks."""
    schema, rows = group.schema, group.rows
    if schema is Unframed.TOMBSTONE:
        return DecodedGroup(schema, rows)
    try:
        writer = writer_of(group, schemas)
    except UnknownSchema as error:
        return DecodedGroup(schema, rows, rejection=RecordFault.UNKNOWN_SCHEMA.rejection(), reason=str(error))
    except SchemaError as error:
        return DecodedGroup(schema, rows, rejection=RecordFault.UNREADABLE_SCHEMA.rejection(error=str(error)))
    decoder, kept = writer.decoder if writer else PLAIN_JSON, list[int]()
    size = decoder.chunk_size or len(rows)
    spans = (slice(start, start + size) for start in range(0, len(rows), size))
    chunks = tuple(PayloadChunk(rows[at], group.payloads[at], kept) for at in spans)
    return DecodedGroup(schema, rows, writer, chunks)
