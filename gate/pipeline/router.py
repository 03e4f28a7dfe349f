"""Sorts one batch: each schema is decided on once, and only what may land is decoded."""

from collections.abc import Mapping
from dataclasses import dataclass
from dataclasses import replace as with_fields

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from gate.decide import caps
from gate.decide.alterations import adopt, misfit
from gate.decide.decision import Decision, Evolution, Situation
from gate.decide.declared import decide_schema
from gate.decide.inferred import with_first_contract
from gate.decide.mappings import Mapped
from gate.decide.rejection import Cause, Refusal, record_refusal, table_refusal
from gate.decide.state import Knowledge
from gate.decode.framing import Group, Reference, Unframed, split
from gate.model.columns import leaves
from gate.model.messages import Rows, whole
from gate.pipeline.batch_state import UNSTORABLE, Part, Sorting
from gate.pipeline.inferred_json import sort_json
from gate.pipeline.rows import DeadLetters, dead_letters, table_rows
from gate.schemas.cache import UnknownSchema, Writer, Writers
from gate.transform.mappings import remap_columns
from registry.errors import SchemaError

UNKNOWN_SCHEMA = record_refusal(
    "Records are set aside because they name a schema that the registry does not have."
)


@dataclass(frozen=True)
class Outcome:
    """`landed` has the message behind each of `rows`. Every other message is in `dead_letters`."""

    knowledge: Knowledge
    evolutions: list[Evolution]
    rows: pa.Table | None
    landed: Rows
    dead_letters: list[DeadLetters]

    @property
    def exploding(self) -> frozenset[str]:
        return frozenset(each.exploding for each, _ in self.dead_letters if each.exploding is not None)


def withheld(
    messages: pa.Table, outcome: Outcome, refusal: Refusal, reason: str, start: Knowledge
) -> Outcome:
    """The outcome with its rows as dead letters too.

    As nothing lands, the stream learns nothing.
    """
    others = messages.take(outcome.landed)
    others = others.append_column("reason", pa.repeat(reason, len(others)))
    letters = [*outcome.dead_letters, *([DeadLetters(refusal, others)] if len(others) else ())]
    return Outcome(start, [], None, outcome.landed[:0], letters)


class Triage:
    """Sorts one stream's batches."""

    def __init__(self, writers: Writers) -> None:
        self._writers = writers
        self._decided: dict[Reference, tuple[tuple[object, ...], Decision, Mapped]] = {}

    def sort(self, messages: pa.Table, situation: Situation, refused: Mapping[int, str] = {}) -> Outcome:
        """`refused` has the rows that the sink would not store, and why. May raise `Obstructed`."""
        knowledge = situation.start
        if (shape := adopt(knowledge.shape, situation.live)) is not knowledge.shape:
            knowledge = replace(knowledge, shape=shape)
        sorting = Sorting(len(messages), knowledge, situation)
        total = (each for each in situation.obstacles if each.column is None)
        if blocked := next(total, None) or misfit(shape, shape, situation.live):
            sorting.hold(table_refusal(blocked), np.arange(len(messages)))
        sorting.set_aside(UNSTORABLE, refused.items())

        values = whole(messages["value"])
        for group in split(messages, values):
            if len(rows := sorting.remaining(group.rows)):
                self._sort_group(Group(group.names, rows, group.prefix), values, sorting)
        # Keys made from data may be spread so thinly that only the whole batch shows them up.
        thin = caps.exploding(
            sorting.new_keys, shape.records, knowledge.rules.caps.per_batch, sorting.exploding
        )
        if parents := set(thin.values()) - situation.exploding:
            return self.sort(messages, with_fields(situation, exploding=sorting.exploding | parents), refused)
        rows_, landed = table_rows(messages, sorting, self._writers)
        letters = dead_letters(messages, sorting)
        if not sorting.knowledge.started and values.take(landed).null_count < len(landed):
            sorting.knowledge = replace(sorting.knowledge, started=True)
        return Outcome(with_first_contract(sorting.knowledge), sorting.evolutions, rows_, landed, letters)

    def _sort_group(self, group: Group, values: pa.Array, sorting: Sorting) -> None:
        match group.names:
            case Unframed.TOMBSTONE:
                sorting.parts.append(Part(group.rows, {}, {}))
            case Unframed.PLAIN:
                sort_json(group.rows, group.payloads(values), sorting)
            case Unframed.BAD_HEADER:
                reason = "the schema id header holds neither an id nor a GUID"
                sorting.set_aside(UNKNOWN_SCHEMA, ((row, reason) for row in group.rows))
            case reference:
                try:
                    writer = self._writers.resolve(reference)
                except UnknownSchema as error:
                    sorting.set_aside(UNKNOWN_SCHEMA, ((row, str(error)) for row in group.rows))
                except SchemaError as error:
                    summary = f"Records are set aside because their schema cannot be read: {error}"
                    sorting.hold(record_refusal(summary), group.rows)
                else:
                    self._sort_declared(reference, writer, group, values, sorting)

    def _sort_declared(
        self, reference: Reference, writer: Writer, group: Group, values: pa.Array, sorting: Sorting
    ) -> None:
        decision, mapped = self._decide(reference, writer, sorting)
        if not sorting.abide(decision, group.rows):
            return
        sorting.schema_ids[group.rows] = -1 if writer.id is None else writer.id
        if writer.validator:
            sort_json(group.rows, group.payloads(values), sorting, writer, mapped)
        else:
            _decode_avro(group.rows, group.payloads(values), sorting, writer, mapped)

    def _decide(self, reference: Reference, writer: Writer, sorting: Sorting) -> tuple[Decision, Mapped]:
        """A decision that taught the stream nothing stands until something that it rests on changes."""
        knowledge, situation = sorting.knowledge, sorting.situation
        grounds = (situation.live, tuple(situation.obstacles), situation.rebuilding)
        last = self._decided.get(reference)
        if last and last[1].knowledge is knowledge and last[0] == grounds:
            return last[1:]
        located = self._writers.with_contract_version(knowledge, writer.known)
        decision, mapped = decide_schema(writer.label, writer.known, located, situation)
        depends_on_time = decision.refusal and decision.refusal.cause == Cause.LIMIT
        if decision.knowledge is knowledge and not depends_on_time:
            self._decided[reference] = grounds, decision, mapped
        return decision, mapped


def _decode_avro(rows: Rows, payloads: pa.Array, sorting: Sorting, writer: Writer, mapped: Mapped) -> None:
    json_paths = frozenset(map(mapped.origin, sorting.knowledge.json_paths))
    decoded = writer.decoder(json_paths).decode(payloads)
    corrupt = record_refusal(
        f"Records are set aside because they do not decode as {writer.label}.", writer.label
    )
    sorting.set_aside(corrupt, ((rows[index], reason) for index, reason in decoded.rejected.items()))
    typed = {
        leaf.path: (decoded.columns[leaf.path], leaf.type) for leaf in leaves(writer.known.schema, json_paths)
    }
    columns, inexact = remap_columns(typed, mapped.steps)
    sorting.set_aside(UNSTORABLE, ((rows[index], reason) for index, reason in inexact.items()))
    sorting.parts.append(Part(rows, columns, {}))
