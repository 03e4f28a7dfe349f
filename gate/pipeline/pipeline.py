"""The way of a batch.

    source -> split by schema -> decide -> decode to Arrow -> raw archive -> stage -> sink -> settle -> topics

A source makes the batch, and the worker's outbox feeds the topics. All that lies between is `Pipeline.land`.
"""

from dataclasses import replace

import pyarrow as pa

from gate.archive import Archive
from gate.changelog.evolution import Statements, evolution_events
from gate.commit.committer import Chain, Turn
from gate.commit.pending import Effects
from gate.decide.decision import Situation
from gate.ledger.records import Archived
from gate.model.messages import Batch, numbered
from gate.pipeline import offsets
from gate.pipeline.router import Outcome, Triage
from gate.pipeline.value_checks import Watcher
from gate.schemas.cache import Writers
from registry import clock
from registry.errors import UnavailableError


class Pipeline:
    """One stream's. It may be used by one thread at a time."""

    def __init__(
        self,
        chain: Chain,
        writers: Writers,
        archive: Archive | None,
        statements: Statements,
        watcher: Watcher,
    ) -> None:
        self.chain = chain
        self.stream = chain.stream
        self.writers = writers
        self.statements = statements
        self.watcher = watcher
        self._triage = Triage(writers)
        self._archive = archive

    def land(self, batch: Batch) -> None:
        """Put each message that the stream has not consumed yet in the table or among the dead letters."""
        # The chain settles the ledger, asks for the effects, stages them, and commits them to the sink.
        self.chain.advance(lambda turn: self._effects_of(batch, turn))

    def _effects_of(self, batch: Batch, turn: Turn) -> Effects | None:
        # Leave out what has been consumed already, and what may not be yet.
        progress = turn.standing.progress
        if progress.topic_id not in (None, batch.topic_id):
            raise UnavailableError("The stream has been moved to another topic since this batch was read.")
        batch = offsets.unread(batch, progress.positions, turn.standing.paused)
        if not batch.ends:
            return None

        # Split by schema, decide once for each, and decode what may land.
        situation = self.situation(turn)
        messages, outcome = self.sort_new(batch.messages, turn, situation)

        # In an ordered feed, what follows a dead letter is left in its partition, and must decide nothing.
        while turn.knowledge.rules.pause_on_hold and (shorter := offsets.until_held(batch, outcome)):
            batch = shorter
            situation = replace(situation, exploding=situation.exploding | outcome.exploding)
            messages, outcome = self.sort_new(batch.messages, turn, situation)

        # Archive the messages, and gather their rows, dead letters, events and positions.
        effects = self.consume(messages, outcome, turn)
        effects.advance(topic_id=batch.topic_id, positions={**progress.positions, **batch.ends})
        return effects

    def situation(self, turn: Turn) -> Situation:
        """What open holds have found out stays in force, so that each batch need not find it out again."""
        refusals = [hold.refusal for hold in turn.standing.holds.values()]
        known = [each.obstacle for each in refusals if each.obstacle and each.obstacle.type]
        exploding = frozenset(each.exploding for each in refusals if each.exploding is not None)
        return Situation(clock.now(), turn.knowledge, turn.live, [*turn.lessons.obstacles, *known], exploding)

    def sort_new(self, messages: pa.Table, turn: Turn, situation: Situation) -> tuple[pa.Table, Outcome]:
        messages = numbered(messages, turn.standing.progress.consumed)
        return messages, self.sort(messages, turn, situation)

    def sort(self, messages: pa.Table, turn: Turn, situation: Situation) -> Outcome:
        return self._triage.sort(messages, situation, turn.lessons.refused_rows(messages))

    def consume(self, messages: pa.Table, outcome: Outcome, turn: Turn) -> Effects:
        """The effects of messages that the stream sees for the first time."""
        effects = self.chain.begin(turn)
        if self._archive and len(messages):
            file = self._archive.write(self.stream.name, messages)
            first = turn.standing.progress.consumed
            effects.archived.append(Archived(file.name, first, file.records, file.size, clock.time()))
        effects.count(consumed=len(messages))
        outcome = self.watcher.screen(messages, outcome, effects, turn)
        self.add_rows(effects, outcome, turn)
        effects.dead_letter(outcome.dead_letters)
        self.watcher.tell(effects)
        return effects

    def add_rows(self, effects: Effects, outcome: Outcome, turn: Turn) -> None:
        effects.knowledge = outcome.knowledge
        effects.rows = outcome.rows
        effects.count(landed=len(outcome.landed))
        effects.reshapes = outcome.rows is not None or bool(outcome.evolutions)
        if effects.reshapes:
            effects.events += evolution_events(
                outcome.evolutions, turn.knowledge.shape, turn.live, self.statements
            )
