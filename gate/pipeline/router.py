"""The decide and map steps: routes each message of a decoded batch to a row or to a dead letter."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from gate.decide import caps
from gate.decide.alterations import AlterationBlocked, adopt, incompatible_column
from gate.decide.decision import Decision, DecisionContext, Evolution
from gate.decide.declared import decide_schema
from gate.decide.inferred import with_configured_contract, with_counts, with_first_contract
from gate.decide.mappings import Mapped
from gate.decide.rejection import UNSTORABLE, Cause, RecordFault, Rejection, table_rejection
from gate.decide.state import StreamState
from gate.decode.base import Decoded
from gate.decode.framing import CONFLUENT, Framing, Unframed
from gate.model.messages import Rows
from gate.model.shape import with_text_columns
from gate.pipeline.batch_state import BatchState, MappedColumns
from gate.pipeline.declared_columns import map_columns
from gate.pipeline.decoding import DecodedBatch, DecodedGroup, decode_batch
from gate.pipeline.flat_records import RecordRules
from gate.pipeline.inferred_json import decide_records
from gate.pipeline.row_status import SKIPPED
from gate.pipeline.rows import DeadLetters, dead_letters, table_rows
from gate.schemas.cache import SchemaCache, WriterSchema
from gate.schemas.reading import Readings

_OUT_OF_BOUNDS = replace(RecordFault.INVALID.rejection("the contract's constraints"), malformed=False)


@dataclass(frozen=True)
class RoutedBatch:
    """Where each of the `messages` goes: those at the indexes `landed` are `rows`, the rest `dead_letters`.

    `state` is the stream's after the batch, and `context` includes what routing has found out.
    """

    messages: pa.Table
    state: StreamState
    context: DecisionContext
    evolutions: list[Evolution]
    rows: pa.Table | None
    landed: Rows
    dead_letters: list[DeadLetters]

    def hold_all(self, rejection: Rejection, reason: str) -> "RoutedBatch":
        """Turn the rows into dead letters too. As nothing lands, the stream's state stays as it was."""
        rest = self.messages.take(self.landed).append_column("reason", pa.repeat(reason, len(self.landed)))
        held = [*self.dead_letters, *([DeadLetters(rejection, rest)] if len(rest) else ())]
        return RoutedBatch(self.messages, self.context.start, self.context, [], None, self.landed[:0], held)


class Router:
    """Decodes and routes one stream's batches. It writes nothing, so a batch can be routed again."""

    def __init__(self, schemas: SchemaCache, framing: Framing = CONFLUENT) -> None:
        self.schemas = schemas
        self.framing = framing
        self._readings = Readings()
        self._decided: dict[WriterSchema, tuple[tuple[object, ...], Decision, Mapped]] = {}

    def decode(self, messages: pa.Table, state: StreamState) -> DecodedBatch:
        """Split the messages by writer schema, and decode each group."""
        return decode_batch(messages, self.framing.split(messages), self.schemas, self._readings, state)

    def route(
        self, decoded: DecodedBatch, context: DecisionContext, refused: Mapping[int, str] = {}
    ) -> RoutedBatch:
        """Decide on each group, and map what may land. `refused` has the sink's reason for rows it refused.

        Some facts show only late in a batch, and change earlier decisions. Routing then starts again.
        """
        while True:
            try:
                batch = _begin(len(decoded.messages), context, refused)
                parts = [part for group in _in_order(decoded) for part in self._route(group, decoded, batch)]
                if not (scattered := _scattered_dynamic_keys(batch)):
                    return self._finish(decoded.messages, parts, batch)
                context = dataclasses.replace(context, dynamic_key_paths=batch.dynamic_key_paths | scattered)
            except AlterationBlocked as error:
                blocked = (*context.blocked_alterations, error.blocked_alteration)
                context = dataclasses.replace(context, blocked_alterations=blocked)

    def _route(
        self, group: DecodedGroup, decoded: DecodedBatch, batch: BatchState
    ) -> Iterator[MappedColumns]:
        """Decide on one group's schema, then yield the columns of each chunk that may land."""
        if not len(rows := batch.rows.remaining(decoded.index[group.rows])):
            return
        writer, mapped = group.writer and self._readings.of(group.writer, batch.state).writer, None
        if group.rejection:
            reasons = dict.fromkeys(range(len(rows)), group.reason) if group.reason else {}
            batch.rows.dead_letter(group.rejection, rows, reasons)
            batch.rows.hold(group.rejection, rows)
        elif group.schema is Unframed.TOMBSTONE:
            yield MappedColumns(rows, {})
        elif writer:
            decision, mapped = self._decide(writer, batch.state, batch.context)
            if not batch.apply_decision(decision, rows):
                return
        rules = RecordRules(batch.state, writer, mapped)
        for chunk in group.chunks:
            rows = decoded.index[chunk.rows]
            if not len(batch.rows.remaining(rows)):
                continue
            values = chunk.decode(batch.state, rules)
            if isinstance(values, Decoded):
                part = map_columns(chunk, values, rows, rules, batch)
            else:
                fault = RecordFault.INVALID if writer else RecordFault.NOT_JSON
                batch.rows.dead_letter(
                    fault.rejection(writer.label if writer else None), rows, values.rejected
                )
                batch.rows.dead_letter(UNSTORABLE, rows, values.unstorable)
                batch.reject_inexact(values.inexact, rows)
                if not batch.context.lands_as_before:
                    batch.rows.dead_letter(_OUT_OF_BOUNDS, rows, values.out_of_bounds)
                part = decide_records(values, rows, rules, batch)
                if writer is None:
                    batch.state = with_counts(batch.state, rules.connect_fields)
            yield part._replace(schema_id=writer.id if writer else None)

    def _decide(
        self, writer: WriterSchema, state: StreamState, context: DecisionContext
    ) -> tuple[Decision, Mapped]:
        """Decide on a writer schema. A decision that changed no state is reused while its inputs stay."""
        inputs = (context.live, tuple(context.blocked_alterations), context.rebuilding)
        last = self._decided.get(writer)
        if last and last[1].state is state and last[0] == inputs:
            return last[1:]
        located = self.schemas.with_contract_version(state, writer.versioned)
        decision, mapped = decide_schema(writer.label, writer.versioned, located, context)
        depends_on_time = decision.rejection and decision.rejection.cause == Cause.LIMIT
        if decision.state is state and not depends_on_time:
            self._decided[writer] = inputs, decision, mapped
        return decision, mapped

    def _finish(self, messages: pa.Table, parts: list[MappedColumns], batch: BatchState) -> RoutedBatch:
        rows, landed = table_rows(messages, parts, batch, self.schemas)
        state = batch.state
        if not state.started and messages["value"].take(landed).null_count < len(landed):
            state = replace(state, started=True)
        state = with_first_contract(with_configured_contract(state, batch.context.start))
        if rounded := _rounded_paths(parts, batch) - state.rounded:
            state = replace(state, rounded=state.rounded | rounded)
        context = dataclasses.replace(batch.context, dynamic_key_paths=batch.dynamic_key_paths)
        held = dead_letters(messages, batch)
        return RoutedBatch(messages, state, context, batch.evolutions, rows, landed, held)


def _begin(count: int, context: DecisionContext, refused: Mapping[int, str]) -> BatchState:
    """Start a batch. If the live table cannot be written at all, every message is held."""
    state, everything = context.start, np.arange(count)
    if (shape := adopt(with_text_columns(state.shape, state.text_paths), context.live)) is not state.shape:
        state = replace(state, shape=shape)
    batch = BatchState(count, state, context)
    of_table = (each for each in context.blocked_alterations if each.column is None)
    if blocked := next(of_table, None) or incompatible_column(shape, shape, context.live):
        batch.rows.hold(table_rejection(blocked), everything)
    batch.rows.dead_letter(UNSTORABLE, everything, refused)
    return batch


def _in_order(decoded: DecodedBatch) -> list[DecodedGroup]:
    """Sort the groups by the first of their messages that is still in the batch."""

    def first_row(group: DecodedGroup) -> int:
        rows = decoded.index[group.rows]
        return int(rows[(rows != SKIPPED).argmax()])

    return sorted(decoded.groups, key=first_row)


def _rounded_paths(parts: list[MappedColumns], batch: BatchState) -> set[str]:
    """Return the paths at which a landed number was rounded. A rebuild logs none, so it leaves them."""
    if batch.context.rebuilding:
        return set()
    found = ((path, part.rows[indexes]) for part in parts for path, indexes in part.rounded.items())
    return {path for path, rows in found if len(batch.rows.remaining(rows))}


def _scattered_dynamic_keys(batch: BatchState) -> set[str]:
    """Return the paths of objects whose keys made from data exceed the cap only over the whole batch."""
    start = batch.context.start
    cap = start.rules.caps.per_batch
    found = caps.dynamic_keys(
        batch.new_paths, start.shape.records | batch.shared_keys, cap, batch.dynamic_key_paths
    )
    return set(found.values()) - batch.context.dynamic_key_paths
