"""The decide and map steps: routes each message of a decoded batch to a row or to a dead letter."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from cachetools import LRUCache
from msgspec.structs import replace

from gate.decide import caps
from gate.decide.alterations import AlterationBlocked, adopt, incompatible_column
from gate.decide.current import with_change_columns
from gate.decide.decision import Decision, DecisionContext, Evolution
from gate.decide.declared import decide_schema
from gate.decide.inferred import with_configured_contract, with_counts, with_first_contract
from gate.decide.mappings import Mapped
from gate.decide.rejection import UNSTORABLE, Cause, Rejection, table_rejection
from gate.decide.state import StreamState
from gate.decode.base import Decoded
from gate.decode.framing import Unframed
from gate.model.envelope import are_records
from gate.model.messages import Rows
from gate.model.shape import with_text_columns
from gate.pipeline.batch_state import BatchState, MappedColumns
from gate.pipeline.corrections import corrected
from gate.pipeline.current_checks import check_changes
from gate.pipeline.declared_columns import map_columns
from gate.pipeline.decoding import DecodedBatch, DecodedGroup, decode_batch
from gate.pipeline.inferred_json import decide_records, reject_records
from gate.pipeline.key_columns import key_and_header_columns
from gate.pipeline.personal_data import hold_erased_keys, split_erased, with_key_check, with_private_keys
from gate.pipeline.record_rules import RecordRules
from gate.pipeline.row_status import SKIPPED
from gate.pipeline.rows import DeadLetters, dead_letters, table_rows
from gate.pipeline.secrets import without_secrets
from gate.schemas.cache import MOST_SCHEMAS, SchemaCache, WriterSchema
from gate.schemas.reading import Readings
from gate.transform.protected import Secrets


@dataclass(frozen=True)
class RoutedBatch:
    """Where each of the `messages` goes: those at the indexes `landed` are `rows`, the rest `dead_letters`.

    `state` is the stream's after the batch, and `context` includes what routing has found out. The messages
    at the indexes `erased` go nowhere. `labels` names the writer schemas, by id.
    """

    messages: pa.Table
    state: StreamState
    context: DecisionContext
    evolutions: list[Evolution]
    rows: pa.Table | None
    landed: Rows
    dead_letters: list[DeadLetters]
    erased: Rows = dataclasses.field(default_factory=lambda: np.empty(0, np.int64))
    labels: Mapping[int, str] = dataclasses.field(default_factory=dict)

    def hold_all(self, rejection: Rejection, reason: str) -> "RoutedBatch":
        """Turn the rows into dead letters too. As nothing lands, the stream's state stays as it was."""
        rest = self.messages.take(self.landed).append_column("reason", pa.repeat(reason, len(self.landed)))
        held = [*self.dead_letters, *([DeadLetters(rejection, rest)] if len(rest) else ())]
        return RoutedBatch(
            self.messages, self.context.start, self.context, [], None, self.landed[:0], held, self.erased
        )


class Router:
    """Decodes and routes one stream's batches. It writes nothing, so a batch can be routed again."""

    def __init__(
        self, schemas: SchemaCache, secrets: Callable[[StreamState], Secrets] = without_secrets
    ) -> None:
        self.schemas = schemas
        self.secrets = secrets
        self._readings = Readings()
        self._decided: LRUCache[WriterSchema, tuple[object, Decision, Mapped]] = LRUCache(MOST_SCHEMAS)

    def decode(self, messages: pa.Table, state: StreamState) -> DecodedBatch:
        """Split the messages by writer schema, and decode each group."""
        decoded = decode_batch(messages, self.schemas, self._readings, state, self.secrets(state))
        return with_private_keys(decoded, self.schemas, state)

    def route(
        self, decoded: DecodedBatch, context: DecisionContext, refused: Mapping[int, str] = {}
    ) -> RoutedBatch:
        """Decide on each group, and map what may land. `refused` has the sink's reason for rows it refused.

        Some facts show only late in a batch, and change earlier decisions. Routing then starts again.
        """
        while True:
            if not decoded.suits(context.start):
                decoded = dataclasses.replace(
                    self.decode(decoded.messages, context.start), withheld=decoded.withheld
                )
            try:
                batch = _begin(len(decoded.messages), context, refused)
                hold_erased_keys(decoded, batch)
                if decoded.withheld:
                    batch.rows.hold(*decoded.withheld)
                parts = [part for group in _in_order(decoded) for part in self._route(group, decoded, batch)]
                if (aliases := batch.state.aliases) != context.start.aliases:
                    context = dataclasses.replace(context, start=replace(context.start, aliases=aliases))
                    continue
                from_keys = key_and_header_columns(
                    decoded.messages, decoded.keys, decoded.keyed, decoded.secrets, batch
                )
                if not (scattered := _scattered_dynamic_keys(batch)):
                    return self._without_erased(_finish(decoded, parts, from_keys, batch), decoded.secrets)
                context = dataclasses.replace(context, dynamic_key_paths=batch.dynamic_key_paths | scattered)
            except AlterationBlocked as error:
                blocked = (*context.blocked_alterations, error.blocked_alteration)
                context = dataclasses.replace(context, blocked_alterations=blocked)

    def _without_erased(self, routed: RoutedBatch, secrets: Secrets) -> RoutedBatch:
        """Take out the erased messages, which by now are all among the dead letters."""
        state = with_key_check(routed.state, secrets)
        kept, erased = split_erased(routed.messages, routed.dead_letters, self.schemas, state, secrets)
        return dataclasses.replace(routed, state=state, dead_letters=kept, erased=erased)

    def _route(
        self, group: DecodedGroup, decoded: DecodedBatch, batch: BatchState
    ) -> Iterator[MappedColumns]:
        """Decide on one group's schema, then yield the columns of each chunk that may land."""
        if not len(rows := batch.rows.remaining(decoded.index[group.rows])):
            return
        reading = self._readings.of(group.writer, batch.state) if group.writer else None
        if group.rejection:
            reasons = dict.fromkeys(range(len(rows)), group.reason) if group.reason else {}
            batch.rows.dead_letter(group.rejection, rows, reasons)
            batch.rows.hold(group.rejection, rows)
        elif group.schema is Unframed.TOMBSTONE:
            yield MappedColumns(rows, {})
        elif reading and not reading.is_notice:
            decision, mapped = self._decide(reading.sent, group.position, batch.state, batch.context)
            if not batch.apply_decision(decision, rows):
                return
            batch.state = batch.state.with_aliases([reading.sent.versioned.schema])
            reading = reading._replace(mapped=mapped)
        rules = RecordRules.of(batch.state, reading, group.key_fields, decoded.secrets)
        for chunk in group.chunks:
            rows = decoded.index[chunk.rows]
            if not len(batch.rows.remaining(rows)):
                continue
            values = chunk.decode(batch.state, rules)
            if isinstance(values, Decoded):
                part = map_columns(chunk, values, rows, rules, batch)
            else:
                reject_records(values, rows, rules, batch)
                part = decide_records(values, rows, rules, batch)
                if reading is None:
                    batch.state = with_counts(batch.state, rules.connect_fields)
            yield part._replace(
                schema_id=rules.writer.id if rules.writer else None, gate_columns=values.gate_columns
            )

    def _decide(
        self, writer: WriterSchema, position: bytes | None, state: StreamState, context: DecisionContext
    ) -> tuple[Decision, Mapped]:
        """Decide on a writer schema. A decision that changed no state is reused while its inputs stay."""
        inputs = (context.live, tuple(context.blocked_alterations), context.rebuilding, position)
        last = self._decided.get(writer)
        if last and last[1].state is state and last[0] == inputs:
            return last[1:]
        incoming = (
            writer.versioned if writer.versioned.versions else replace(writer.versioned, position=position)
        )
        located = self.schemas.with_contract_version(state, writer.versioned)
        decision, mapped = decide_schema(writer.label, incoming, located, context)
        depends_on_time = decision.rejection and decision.rejection.cause == Cause.LIMIT
        if decision.state is state and not depends_on_time:
            self._decided[writer] = inputs, decision, mapped
        return decision, mapped


def _finish(
    decoded: DecodedBatch, parts: list[MappedColumns], from_keys: MappedColumns | None, batch: BatchState
) -> RoutedBatch:
    rows, landed = table_rows(decoded, parts, from_keys, batch)
    if rows is not None and batch.state.corrections:
        rows, landed = corrected(rows, landed, decoded.messages, batch)
    if rows is not None:
        rows, landed = check_changes(rows, landed, decoded.keyed, batch)
    state = batch.state
    if not state.started and rows is not None and are_records(rows, state.rules.envelope).any():
        state = replace(state, started=True)
    state = with_first_contract(with_configured_contract(state, batch.context.start))
    if rounded := _rounded_paths([*parts, *filter(None, [from_keys])], batch) - state.rounded:
        state = replace(state, rounded=state.rounded | rounded)
    context = dataclasses.replace(batch.context, dynamic_key_paths=batch.dynamic_key_paths)
    held = dead_letters(decoded.messages, batch)
    writers = (group.writer for group in decoded.groups)
    labels = {each.id: each.label for each in writers if each and each.id is not None}
    return RoutedBatch(decoded.messages, state, context, batch.evolutions, rows, landed, held, labels=labels)


def _begin(count: int, context: DecisionContext, refused: Mapping[int, str]) -> BatchState:
    """Start a batch. If the live table cannot be written at all, every message is held."""
    state, everything = context.start, np.arange(count)
    shape = with_text_columns(with_change_columns(state.shape, state.rules), state.text_paths)
    if (shape := adopt(shape, context.live)) is not state.shape:
        state = replace(state, shape=shape)
    batch = BatchState(count, state, context)
    of_table = (each for each in context.blocked_alterations if each.column is None)
    if blocked := next(of_table, None) or incompatible_column(shape, shape, context.live):
        batch.rows.hold(table_rejection(blocked), everything)
    batch.rows.dead_letter(UNSTORABLE, everything, refused)
    return batch


def _in_order(decoded: DecodedBatch) -> list[DecodedGroup]:
    """Sort the groups by the first of their messages that is still in the batch.

    Partitions arrive in any order, so a source's new schemas come last, in the order in which it had them.
    """

    def first_row(group: DecodedGroup) -> int:
        rows = decoded.index[group.rows]
        return int(rows[(rows != SKIPPED).argmax()])

    return sorted(decoded.groups, key=lambda group: (group.position or b"", first_row(group)))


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
