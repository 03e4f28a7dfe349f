"""The way of a batch: split, decode, decide, map, check values, plan, commit, settle. See `Pipeline.land`."""

import dataclasses
from functools import partial

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from gate.archive import Archive
from gate.changelog.evolution import Statements, evolution_events, precision_events
from gate.commit.committer import Committer
from gate.commit.pending import PendingCommit
from gate.commit.plan import CommitBase
from gate.decide.decision import DecisionContext
from gate.decide.rejection import dynamic_key_paths
from gate.decide.state import StreamState
from gate.ledger.records import ArchivedFile, Hold, Removal
from gate.ledger.replays import replay_of
from gate.model.messages import Batch, numbered, numbers
from gate.pipeline import offsets
from gate.pipeline.decoding import DecodedBatch
from gate.pipeline.forwarding import Forwarder
from gate.pipeline.head_start import HeadStart, is_routine
from gate.pipeline.router import RoutedBatch, Router
from gate.pipeline.value_checks import ValueChecks
from registry import clock


class Pipeline:
    """Takes one stream's messages to a commit. One thread at a time may use it."""

    def __init__(
        self,
        committer: Committer,
        router: Router,
        archive: Archive | None,
        statements: Statements,
        value_checks: ValueChecks,
        forwarder: Forwarder,
    ) -> None:
        self.committer = committer
        self.stream = committer.stream
        self._router = router
        self._archive = archive
        self._statements = statements
        self._value_checks = value_checks
        self.forwarder = forwarder
        self._routine_base: CommitBase | None = None  # That of the last batch, if it was routine.

    def land(self, batch: Batch) -> None:
        """Put each message that the stream has not consumed yet in the table or among the dead letters."""
        # Split and decode, once, before the stream is locked.
        decoded, ahead = self._read_ahead(batch.messages)
        if decoded.rules is None and self.committer.snapshot().progress.topic_id is None:
            self.committer.commit(partial(self._adopt_topic, batch))

        # If a commit fails, the committer calls this again with the newest state.
        def prepare(base: CommitBase) -> PendingCommit | None:
            unread = offsets.unread(batch, base.snapshot)
            if not unread.ends:
                return None
            # A split stream passes each event type on to a pipeline of its own.
            own, _ = self.forwarder.forward(
                decoded if unread is batch else decoded.filter(offsets.within(unread)), base
            )
            # Decide and map.
            routed = self._route_ahead(own, base, ahead)
            # With `on_hold: pause`, what follows a dead letter stays in its partition and decides nothing.
            while base.state.rules.pause_on_hold and (
                shorter := offsets.until_held(unread, routed.dead_letters)
            ):
                unread = shorter
                routed = self._route_new(
                    own.filter(offsets.within(dataclasses.replace(unread, messages=own.messages))),
                    base,
                    routed.context,
                )
            # Archive the messages, and check the values.
            pending = self._consume(routed, base, ahead)
            pending.advance(unread)
            return pending

        # Plan, commit and settle.
        self.committer.commit(prepare)

    def decode(self, messages: pa.Table) -> DecodedBatch:
        """Split messages by writer schema, and decode them under the state that the ledger has now."""
        return self._router.decode(
            messages, self.committer.snapshot().state or StreamState(self.stream.rules)
        )

    def read(self, messages: pa.Table) -> DecodedBatch:
        """Decode messages that are about to land. Those of a split stream are left to their types."""
        state = self.committer.snapshot().state or StreamState(self.stream.rules)
        return DecodedBatch.undecoded(messages) if state.rules.split else self._router.decode(messages, state)

    def ingest(self, decoded: DecodedBatch, base: CommitBase, *, all_or_nothing: bool) -> PendingCommit:
        """Prepare the commit of a file's records. With `all_or_nothing`, they all wait in the first hold."""
        decoded, delivered = self.forwarder.forward(decoded, base)
        routed = self._route_new(decoded, base)
        if all_or_nothing and routed.dead_letters:
            reason = "another row of its file is held, and the file was ingested as all or nothing"
            routed = routed.hold_all(routed.dead_letters[0].rejection, reason)
        return dataclasses.replace(self._consume(routed, base), forwarded=delivered)

    def replay(
        self, decoded: DecodedBatch, hold: Hold, base: CommitBase, *, published: bool
    ) -> PendingCommit:
        """Prepare the commit that judges a hold's dead letters again. If `published`, Kafka has them."""
        own, delivered = self.forwarder.forward(decoded, base, hold.id)
        routed = self.preview(own, base, replay_context(base, base.state, hold))
        routed = self._value_checks.check_replay(routed, hold, base)
        pending = self.committer.new_pending(base)
        pending.holds[hold.id] = replace(hold, records=hold.records - len(decoded.messages))
        pending.forwarded = delivered
        kept = np.isin(numbers(decoded.messages, "serial"), numbers(own.messages, "serial"))
        pending.remove(Removal.FORWARDED, decoded.messages.filter(~kept))
        pending.add_progress(edits=1)
        self._add(routed, pending, base, published=published)
        if len(routed.landed):
            serials = numbers(routed.messages, "serial")[routed.landed]
            pending.replay = replay_of(base.snapshot.head.number, serials)
        return pending

    def preview(self, decoded: DecodedBatch, base: CommitBase, context: DecisionContext) -> RoutedBatch:
        """Route messages to rows and dead letters, and store nothing."""
        return self._router.route(decoded, context, base.sink_errors.refused_rows(decoded.messages))

    def _adopt_topic(self, batch: Batch, base: CommitBase) -> PendingCommit | None:
        """Record a split stream's topic before its types take offsets that would mean nothing in another."""
        if base.snapshot.progress.topic_id is not None or batch.topic_id is None:
            return None
        pending = self.committer.new_pending(base)
        pending.set_progress(batch.topic_id, base.snapshot.progress.positions)
        return pending

    def _read_ahead(self, messages: pa.Table) -> tuple[DecodedBatch, HeadStart]:
        """Decode and compress messages. If the last batch landed with no change, also build their rows."""
        snapshot, last = self.committer.snapshot(), self._routine_base
        state = snapshot.state or StreamState(self.stream.rules)
        if state.rules.split:
            return DecodedBatch.undecoded(messages), HeadStart(messages, 0, is_archived=False)
        ahead = HeadStart(messages, snapshot.progress.consumed, is_archived=bool(self._archive))
        decoded = self._router.decode(messages, state)
        if last and last.state is state and ahead.is_worthwhile:
            base = CommitBase(snapshot, last.table, state)
            context, encode = _context(base), partial(self.committer.encode, base)
            ahead.keep_rows(decoded, context, self._route_new(decoded, base, context), encode)
        ahead.wait()
        return decoded, ahead

    def _route_ahead(self, decoded: DecodedBatch, base: CommitBase, ahead: HeadStart) -> RoutedBatch:
        """Route new messages, or reuse the routing done before the lock if it still holds."""
        context, first = _context(base), base.snapshot.progress.consumed
        guessed = None if base.sink_errors.refused else ahead.routed(decoded, context, first)
        routed = guessed or self._route_new(decoded, base, context)
        self._routine_base = base if is_routine(routed, context) else None
        return routed

    def _route_new(
        self, decoded: DecodedBatch, base: CommitBase, context: DecisionContext | None = None
    ) -> RoutedBatch:
        """Give new messages their serial numbers, and route them."""
        messages = numbered(decoded.messages, base.snapshot.progress.consumed)
        return self.preview(dataclasses.replace(decoded, messages=messages), base, context or _context(base))

    def _consume(
        self, routed: RoutedBatch, base: CommitBase, ahead: HeadStart | None = None
    ) -> PendingCommit:
        """Archive new messages, check their values, and gather the commit's rows, dead letters and events."""
        pending, first = self.committer.new_pending(base), base.snapshot.progress.consumed
        if self._archive and len(routed.messages):
            count, messages = len(routed.messages), routed.messages
            kept = (
                messages.take(np.delete(np.arange(count), routed.erased)) if len(routed.erased) else messages
            )
            file = self._archive.write(
                self.stream.name, kept, ahead.take_file(len(kept), first) if ahead else None
            )
            pending.archived.append(ArchivedFile(file.name, first, count, file.size, clock.time()))
        pending.add_progress(consumed=len(routed.messages))
        routed, drifts = self._value_checks.check(routed, pending, base)
        self._add(routed, pending, base)
        self._value_checks.report(drifts, pending)
        pending.encoded = ahead.encoded(pending.rows) if ahead else None
        return pending

    def _add(
        self, routed: RoutedBatch, pending: PendingCommit, base: CommitBase, published: bool = False
    ) -> None:
        pending.state, pending.rows = routed.state, routed.rows
        pending.add_progress(landed=len(routed.landed))
        if len(routed.erased):
            pending.remove(Removal.ERASED, routed.messages.take(routed.erased))
        pending.alters_table = routed.rows is not None or bool(routed.evolutions)
        if pending.alters_table:
            pending.events += evolution_events(
                routed.evolutions, base.state.shape, base.live, self._statements
            )
        pending.events += precision_events(base.state, routed.state)
        pending.dead_letter(routed.dead_letters, published=published)


def replay_context(base: CommitBase, state: StreamState, hold: Hold) -> DecisionContext:
    """Return the context for judging a hold again under `state`. DDL that was blocked is tried again."""
    approval = state.approval_of(hold.id)
    return dataclasses.replace(
        _context(base),
        start=state,
        blocked_alterations=tuple(base.sink_errors.blocked_alterations),
        lifted_caps=approval.lifted_caps if approval else frozenset(),
    )


def _context(base: CommitBase) -> DecisionContext:
    """Return the context for new messages. It has what open holds found, so no batch must find that again."""
    held = [hold.rejection for hold in base.snapshot.holds.values()]
    blocked = (each.blocked_alteration for each in held)
    known = (*base.sink_errors.blocked_alterations, *(each for each in blocked if each and each.type))
    return DecisionContext(clock.now(), base.state, base.live, known, dynamic_key_paths(held))
