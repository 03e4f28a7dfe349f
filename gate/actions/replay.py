"""Judges a hold's records again, a batch at a time. If it is cut short, running it again carries on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from dataclasses import replace as with_fields
from functools import partial

import pyarrow as pa
from msgspec.structs import replace

from gate.actions.actor import Actor
from gate.changelog.events import EventKind
from gate.commit.committer import Turn
from gate.commit.pending import Effects, hold_event
from gate.config.settings import BatchSettings
from gate.decide.decision import Situation
from gate.decide.state import Approval, Knowledge
from gate.ledger import dead_letters, queries
from gate.ledger.dead_letters import Chunk
from gate.ledger.records import Hold, HoldState
from gate.ledger.replays import replay_of
from gate.model.messages import numbers
from gate.model.table import Conflict
from gate.pipeline.pipeline import Pipeline
from gate.runtime.retry import retrying
from gate.services import Services
from registry.errors import InputError
from registry.wording import counted, listed

_MOST_CHUNKS = 500


@dataclass
class Replayed:
    """`held` has the number of records that are still dead letters, by the hold that they are in now."""

    hold: int
    landed: int = 0
    held: dict[int, int] = field(default_factory=dict)
    reminder: str = ""

    @property
    def summary(self) -> str:
        rest = listed([f"{counted(records, 'record')} in hold {hold}" for hold, records in self.held.items()])
        landed = f"{counted(self.landed, 'record')} of hold {self.hold} landed"
        return (f"{landed}; still held: {rest}." if rest else f"{landed}.") + self.reminder


def find_hold(services: Services, id_: int) -> Hold:
    with services.ledger.reading() as connection:
        hold = queries.find_hold(connection, id_)
    if hold is None:
        raise InputError(f"There is no hold {id_}. `driftgate holds` lists the open ones.")
    return hold


def unfinished_hold(services: Services, id_: int) -> Hold:
    """An open hold, or a rejected one, which has kept its records."""
    hold = find_hold(services, id_)
    if hold.state != HoldState.OPEN and not hold.records:
        raise InputError(
            f"Hold {id_} is {hold.state}, and has no records left. `driftgate holds` lists the open ones."
        )
    return hold


def approval_of(hold: Hold, knowledge: Knowledge) -> Approval | None:
    return next((each for each in knowledge.approvals if each.hold == hold.id), None)


def replay_situation(pipeline: Pipeline, turn: Turn, hold: Hold, knowledge: Knowledge) -> Situation:
    """What blocked the table before is tried again."""
    situation, approval = pipeline.situation(turn), approval_of(hold, knowledge)
    lifted = bool(approval and approval.lifts_caps)
    return with_fields(situation, start=knowledge, obstacles=list(turn.lessons.obstacles), caps_lifted=lifted)


def held_messages(services: Services, chunks: Sequence[Chunk]) -> pa.Table:
    with services.ledger.reading() as connection:
        messages = dead_letters.read(connection, [chunk.id for chunk in chunks])
    if messages is None or len(messages) != sum(chunk.records for chunk in chunks):
        raise Conflict("another replay has taken these records")
    return messages.drop_columns("reason")


def batches(chunks: Sequence[Chunk], limits: BatchSettings) -> Iterator[list[Chunk]]:
    batch: list[Chunk] = []
    records = size = 0
    for chunk in chunks:
        batch.append(chunk)
        records, size = records + chunk.records, size + chunk.size
        if limits.reached_by(records, size) or len(batch) == _MOST_CHUNKS:
            yield batch
            batch, records, size = [], 0, 0
    if batch:
        yield batch


def replay(services: Services, id_: int, actor: Actor) -> Replayed:
    hold = unfinished_hold(services, id_)
    return _Replay(services, services.pipeline(services.stream(hold.stream)), id_, actor).run()


class _Replay:
    def __init__(self, services: Services, pipeline: Pipeline, id_: int, actor: Actor) -> None:
        self._services = services
        self._pipeline = pipeline
        self._actor = actor
        self._result = Replayed(id_)

    def run(self) -> Replayed:
        result, advance = self._result, self._pipeline.chain.advance
        # A worker may add to the hold meanwhile. That is worth another round only if this one left nothing.
        while result.hold not in result.held and (chunks := self._chunks()):
            for batch in batches(chunks, self._services.config.batch):
                if effects := retrying(partial(advance, partial(self._judge, batch))):
                    result.landed += 0 if effects.rows is None else len(effects.rows)
                    for chunk in effects.letters:
                        result.held[chunk.hold] = result.held.get(chunk.hold, 0) + chunk.records
        retrying(partial(advance, self._finish))
        return result

    def _chunks(self) -> list[Chunk]:
        with self._services.ledger.reading() as connection:
            return dead_letters.of_hold(connection, self._result.hold)

    def _judge(self, batch: list[Chunk], turn: Turn) -> Effects | None:
        pipeline, wanted = self._pipeline, {chunk.id for chunk in batch}
        chunks = [chunk for chunk in self._chunks() if chunk.id in wanted]
        if not chunks:
            return None
        hold = find_hold(self._services, self._result.hold)
        messages = held_messages(self._services, chunks)
        outcome = pipeline.sort(messages, turn, replay_situation(pipeline, turn, hold, turn.knowledge))
        outcome = pipeline.watcher.rescreen(messages, outcome, hold, turn)

        effects = pipeline.chain.begin(turn)
        effects.released += (chunk.id for chunk in chunks)
        effects.holds[hold.id] = replace(hold, records=hold.records - len(messages))
        effects.count(edits=1)
        pipeline.add_rows(effects, outcome, turn)
        if len(outcome.landed):
            effects.replay = replay_of(turn.standing.head.number, numbers(messages, "serial")[outcome.landed])
        effects.dead_letter(outcome.dead_letters, published=all(chunk.published for chunk in chunks))
        return effects

    def _finish(self, turn: Turn) -> Effects:
        hold = find_hold(self._services, self._result.hold)
        effects = self._pipeline.chain.begin(turn)
        if turn.knowledge.revoked and self._pipeline.stream.settings.managed:
            self._result.reminder = (
                f" A revoked approval's rows remain until `driftgate rebuild {hold.stream}`."
            )
        if not hold.records:
            state = HoldState.APPROVED if approval_of(hold, turn.knowledge) else HoldState.REPLAYED
            effects.holds[hold.id] = replace(hold, state=state)
        effects.events.append(
            hold_event(EventKind.REPLAYED, hold, self._result.summary, **self._actor.details)
        )
        return effects
