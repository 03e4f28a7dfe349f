"""The way of a batch.

    source -> split by schema -> decide -> decode to Arrow -> raw archive -> stage -> sink -> settle -> topics

A source makes the batch, and the worker's outbox feeds the topics. All that lies between is `Pipeline.land`.
"""

import dataclasses

import pyarrow as pa

from gate.archive import Archive
from gate.changelog.evolution import Statements, evolution_events
from gate.commit.committer import CommitBase, Committer
from gate.commit.pending import PendingCommit
from gate.decide.decision import DecisionContext
from gate.ledger.records import Archived
from gate.model.messages import Batch, numbered
from gate.pipeline import offsets
from gate.pipeline.router import RoutedBatch, Router
from gate.pipeline.value_checks import ValueChecks
from gate.schemas.cache import SchemaCache
from registry import clock
from registry.errors import UnavailableError


class Pipeline:
    """One stream's. It may be used by one thread at a time."""

    def __init__(
        self,
        committer: Committer,
        schemas: SchemaCache,
        archive: Archive | None,
        statements: Statements,
        value_checks: ValueChecks,
    ) -> None:
        self.committer = committer
        self.stream = committer.stream
        self.schemas = schemas
        self.statements = statements
        self.value_checks = value_checks
        self._triage = Router(schemas)
        self._archive = archive

    def land(self, batch: Batch) -> None:
        """Put each message that the stream has not consumed yet in the table or among the dead letters."""
        # The chain settles the ledger, asks for the effects, stages them, and commits them to the sink.
        self.committer.commit(lambda base: self._effects_of(batch, base))

    def _effects_of(self, batch: Batch, base: CommitBase) -> PendingCommit | None:
        # Leave out what has been consumed already, and what may not be yet.
        progress = base.snapshot.progress
        if progress.topic_id not in (None, batch.topic_id):
            raise UnavailableError("The stream has been moved to another topic since this batch was read.")
        batch = offsets.unread(batch, progress.positions, base.snapshot.paused)
        if not batch.ends:
            return None

        # Split by schema, decide once for each, and decode what may land.
        context = self.context(base)
        messages, routed = self.sort_new(batch.messages, base, context)

        # In an ordered feed, what follows a dead letter is left in its partition, and must decide nothing.
        while base.state.rules.pause_on_hold and (shorter := offsets.until_held(batch, routed)):
            batch = shorter
            context = dataclasses.replace(
                context, dynamic_key_paths=context.dynamic_key_paths | routed.dynamic_key_paths
            )
            messages, routed = self.sort_new(batch.messages, base, context)

        # Archive the messages, and gather their rows, dead letters, events and positions.
        pending = self.consume(messages, routed, base)
        pending.set_progress(topic_id=batch.topic_id, positions={**progress.positions, **batch.ends})
        return pending

    def context(self, base: CommitBase) -> DecisionContext:
        """What open holds have found out stays in force, so that each batch need not find it out again."""
        rejections = [hold.rejection for hold in base.snapshot.holds.values()]
        known = [
            each.blocked_alteration
            for each in rejections
            if each.blocked_alteration and each.blocked_alteration.type
        ]
        dynamic_key_paths = frozenset(
            each.dynamic_key_path for each in rejections if each.dynamic_key_path is not None
        )
        return DecisionContext(
            clock.now(),
            base.state,
            base.live,
            [*base.sink_errors.blocked_alterations, *known],
            dynamic_key_paths,
        )

    def sort_new(
        self, messages: pa.Table, base: CommitBase, context: DecisionContext
    ) -> tuple[pa.Table, RoutedBatch]:
        messages = numbered(messages, base.snapshot.progress.consumed)
        return messages, self.sort(messages, base, context)

    def sort(self, messages: pa.Table, base: CommitBase, context: DecisionContext) -> RoutedBatch:
        return self._triage.sort(messages, context, base.sink_errors.refused_rows(messages))

    def consume(self, messages: pa.Table, routed: RoutedBatch, base: CommitBase) -> PendingCommit:
        """The effects of messages that the stream sees for the first time."""
        pending = self.committer.new_pending(base)
        if self._archive and len(messages):
            file = self._archive.write(self.stream.name, messages)
            first = base.snapshot.progress.consumed
            pending.archived.append(Archived(file.name, first, file.records, file.size, clock.time()))
        pending.add_progress(consumed=len(messages))
        routed = self.value_checks.screen(messages, routed, pending, base)
        self.add_rows(pending, routed, base)
        pending.dead_letter(routed.dead_letters)
        self.value_checks.tell(pending)
        return pending

    def add_rows(self, pending: PendingCommit, routed: RoutedBatch, base: CommitBase) -> None:
        pending.state = routed.state
        pending.rows = routed.rows
        pending.add_progress(landed=len(routed.landed))
        pending.reshapes = routed.rows is not None or bool(routed.evolutions)
        if pending.reshapes:
            pending.events += evolution_events(
                routed.evolutions, base.state.shape, base.live, self.statements
            )
