"""Sorts one batch: each schema is decided on once, and only what may land is decoded."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from gate.decide import caps
from gate.decide.alterations import adopt, incompatible_column
from gate.decide.decision import Decision, DecisionContext, Evolution
from gate.decide.declared import decide_schema
from gate.decide.inferred import with_first_contract
from gate.decide.mappings import Mapped
from gate.decide.rejection import Cause, Rejection, record_rejection, table_rejection
from gate.decide.state import StreamState
from gate.decode.framing import Group, SchemaReference, Unframed, split
from gate.model.columns import leaves
from gate.model.messages import Rows, contiguous
from gate.pipeline.batch_state import UNSTORABLE, BatchState, DecodedGroup
from gate.pipeline.inferred_json import sort_json
from gate.pipeline.rows import DeadLetters, dead_letters, table_rows
from gate.schemas.cache import SchemaCache, UnknownSchema, WriterSchema
from gate.transform.mappings import remap_columns
from registry.errors import SchemaError

UNKNOWN_SCHEMA = record_rejection(
    "Records are set aside because they name a schema that the registry does not have."
)


@dataclass(frozen=True)
class RoutedBatch:
    """`landed` has the message behind each of `rows`. Every other message is in `dead_letters`."""

    state: StreamState
    evolutions: list[Evolution]
    rows: pa.Table | None
    landed: Rows
    dead_letters: list[DeadLetters]

    @property
    def dynamic_key_paths(self) -> frozenset[str]:
        return frozenset(
            each.dynamic_key_path for each, _ in self.dead_letters if each.dynamic_key_path is not None
        )


def hold_all(
    messages: pa.Table, routed: RoutedBatch, rejection: Rejection, reason: str, start: StreamState
) -> RoutedBatch:
    """The outcome with its rows as dead letters too.

    As nothing lands, the stream learns nothing.
    """
    others = messages.take(routed.landed)
    others = others.append_column("reason", pa.repeat(reason, len(others)))
    letters = [*routed.dead_letters, *([DeadLetters(rejection, others)] if len(others) else ())]
    return RoutedBatch(start, [], None, routed.landed[:0], letters)


class Router:
    """Sorts one stream's batches."""

    def __init__(self, schemas: SchemaCache) -> None:
        self._schemas = schemas
        self._decided: dict[SchemaReference, tuple[tuple[object, ...], Decision, Mapped]] = {}

    def sort(
        self, messages: pa.Table, context: DecisionContext, refused: Mapping[int, str] = {}
    ) -> RoutedBatch:
        """`refused` has the rows that the sink would not store, and why. May raise `Obstructed`."""
        state = context.start
        if (shape := adopt(state.shape, context.live)) is not state.shape:
            state = replace(state, shape=shape)
        sorting = BatchState(len(messages), state, context)
        total = (each for each in context.blocked_alterations if each.column is None)
        if blocked := next(total, None) or incompatible_column(shape, shape, context.live):
            sorting.hold(table_rejection(blocked), np.arange(len(messages)))
        sorting.set_aside(UNSTORABLE, refused.items())

        values = contiguous(messages["value"])
        for group in split(messages, values):
            if len(rows := sorting.remaining(group.rows)):
                self._sort_group(Group(group.names, rows, group.prefix), values, sorting)
        # Keys made from data may be spread so thinly that only the whole batch shows them up.
        thin = caps.dynamic_keys(
            sorting.new_keys, shape.records, state.rules.caps.per_batch, sorting.dynamic_key_paths
        )
        if parents := set(thin.values()) - context.dynamic_key_paths:
            return self.sort(
                messages,
                dataclasses.replace(context, dynamic_key_paths=sorting.dynamic_key_paths | parents),
                refused,
            )
        rows_, landed = table_rows(messages, sorting, self._schemas)
        letters = dead_letters(messages, sorting)
        if not sorting.state.started and values.take(landed).null_count < len(landed):
            sorting.state = replace(sorting.state, started=True)
        return RoutedBatch(with_first_contract(sorting.state), sorting.evolutions, rows_, landed, letters)

    def _sort_group(self, group: Group, values: pa.Array, sorting: BatchState) -> None:
        match group.names:
            case Unframed.TOMBSTONE:
                sorting.parts.append(DecodedGroup(group.rows, {}, {}))
            case Unframed.PLAIN:
                sort_json(group.rows, group.payloads(values), sorting)
            case Unframed.BAD_HEADER:
                reason = "the schema id header holds neither an id nor a GUID"
                sorting.set_aside(UNKNOWN_SCHEMA, ((row, reason) for row in group.rows))
            case reference:
                try:
                    writer = self._schemas.resolve(reference)
                except UnknownSchema as error:
                    sorting.set_aside(UNKNOWN_SCHEMA, ((row, str(error)) for row in group.rows))
                except SchemaError as error:
                    summary = f"Records are set aside because their schema cannot be read: {error}"
                    sorting.hold(record_rejection(summary), group.rows)
                else:
                    self._sort_declared(reference, writer, group, values, sorting)

    def _sort_declared(
        self,
        reference: SchemaReference,
        writer: WriterSchema,
        group: Group,
        values: pa.Array,
        sorting: BatchState,
    ) -> None:
        decision, mapped = self._decide(reference, writer, sorting)
        if not sorting.abide(decision, group.rows):
            return
        sorting.schema_ids[group.rows] = -1 if writer.id is None else writer.id
        if writer.validator:
            sort_json(group.rows, group.payloads(values), sorting, writer, mapped)
        else:
            _decode_avro(group.rows, group.payloads(values), sorting, writer, mapped)

    def _decide(
        self, reference: SchemaReference, writer: WriterSchema, sorting: BatchState
    ) -> tuple[Decision, Mapped]:
        """A decision that taught the stream nothing stands until something that it rests on changes."""
        state, context = sorting.state, sorting.context
        grounds = (context.live, tuple(context.blocked_alterations), context.rebuilding)
        last = self._decided.get(reference)
        if last and last[1].state is state and last[0] == grounds:
            return last[1:]
        located = self._schemas.with_contract_version(state, writer.known)
        decision, mapped = decide_schema(writer.label, writer.known, located, context)
        depends_on_time = decision.rejection and decision.rejection.cause == Cause.LIMIT
        if decision.state is state and not depends_on_time:
            self._decided[reference] = grounds, decision, mapped
        return decision, mapped


def _decode_avro(
    rows: Rows, payloads: pa.Array, sorting: BatchState, writer: WriterSchema, mapped: Mapped
) -> None:
    json_paths = frozenset(map(mapped.origin, sorting.state.json_paths))
    decoded = writer.decoder(json_paths).decode(payloads)
    corrupt = record_rejection(
        f"Records are set aside because they do not decode as {writer.label}.", writer.label
    )
    sorting.set_aside(corrupt, ((rows[index], reason) for index, reason in decoded.rejected.items()))
    typed = {
        leaf.path: (decoded.columns[leaf.path], leaf.type) for leaf in leaves(writer.known.schema, json_paths)
    }
    columns, inexact = remap_columns(typed, mapped.steps)
    sorting.set_aside(UNSTORABLE, ((rows[index], reason) for index, reason in inexact.items()))
    sorting.parts.append(DecodedGroup(rows, columns, {}))
