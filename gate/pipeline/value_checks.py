"""The check-values step: runs the value watch on a batch's rows, and adds its results to the commit."""

from collections.abc import Collection, Sequence

import pyarrow as pa
from msgspec.structs import replace

from gate.changelog.events import Event, EventKind, read_event
from gate.commit.pending import PendingCommit
from gate.commit.plan import CommitBase
from gate.config.streams import Stream
from gate.decide.rejection import Cause, Rejection
from gate.decide.state import StreamState
from gate.ledger import queries
from gate.ledger.database import Ledger
from gate.ledger.records import Hold
from gate.model.value_drift import Alarm, Drift, ValueCheck
from gate.pipeline.router import RoutedBatch
from gate.pipeline.value_memory import ValueMemory
from gate.pipeline.value_pacing import Flow
from gate.watch import evaluate, reported, summaries
from gate.watch.batch import BatchWatch, Outcome
from gate.watch.codes import CodeSet
from gate.watch.evaluate import Watch
from registry import clock
from registry.drift.policies import Status
from registry.model.paths import overlap
from registry.model.schema import digest

_REASON = "values of its batch have drifted"


class ValueChecks:
    """One stream's value checks.

    The profiles that it reads may be newer than the commit's base. That commit then fails, and is retried.
    """

    def __init__(self, stream: Stream, ledger: Ledger) -> None:
        self._stream = stream
        self._checks = stream.settings.checks
        self._ledger = ledger
        self._flow = Flow(self._checks.window_records)
        self._unsaved: ValueMemory | None = None

    def check(
        self, routed: RoutedBatch, pending: PendingCommit, base: CommitBase
    ) -> tuple[RoutedBatch, Sequence[Drift]]:
        """Check new rows. Return the batch, with every row held if a check says so, and drifts to report."""
        if not self._checks.is_on:
            return routed, ()
        holds = [each for each in base.snapshot.holds.values() if not base.state.approval_of(each.id)]
        holding = [drift for each in holds if each.rejection.alarm for drift in each.rejection.alarm.drifts]
        if (rows := self._due(routed, base, is_held=bool(holding))) is None:
            return routed, ()
        is_window = len(rows) >= self._checks.window_records
        memory = self._unsaved or ValueMemory(self._ledger, self._stream.name, whole=is_window)
        watch = Watch(self._checks, routed.state, memory.profiles, memory.window, clock.time(), holding)
        outcome = BatchWatch(watch, memory.earlier, self._flow.labels).check(rows)
        if outcome.held:
            return routed.hold_all(self._rejection(outcome.held, holds, pending), _REASON), ()
        self._remember(memory, outcome, len(rows), watch.waiting, pending)
        return routed, outcome.reported

    def _due(self, routed: RoutedBatch, base: CommitBase, *, is_held: bool) -> pa.Table | None:
        """Return the rows to judge now. Rows never wait if they are from a file, or could be held."""
        rows, start = routed.rows, (base.snapshot.head.number, base.snapshot.progress.consumed)
        if start != self._flow.next:
            self._unsaved = None
        if rows is None or not len(rows):
            self._flow = self._flow.past(start, len(routed.messages))
            return None
        holds = is_held or any(each.holds for each in (self._checks, *self._checks.columns.values()))
        if holds or routed.messages["partition"][0].as_py() < 0:
            self._flow, self._unsaved = Flow(self._flow.window, labels=routed.labels), None
            return rows
        self._flow, due = self._flow.after(
            rows, routed.labels, start, len(routed.messages), clock.monotonic()
        )
        return due

    def _remember(
        self, memory: ValueMemory, outcome: Outcome, records: int, waiting: int, pending: PendingCommit
    ) -> None:
        """Add what the watch has learned to the commit. A steady flow without a drift may put that off."""
        profiles, history = outcome.profiled.profiles, outcome.history
        may_wait = self._flow.may_leave_unsaved(memory.unsaved + records, memory.read_at)
        if may_wait and profiles and history and not waiting and not outcome.reported:
            memory.keep(profiles, history, records)
            self._unsaved = memory
            return
        self._unsaved = None
        memory.store(pending, profiles, outcome.profiled.window, history)
        if history:
            memory.drop_samples(pending)
        elif outcome.sample:
            memory.add_sample(pending, outcome.sample, waiting)

    def report(self, drifts: Sequence[Drift], pending: PendingCommit) -> None:
        """Add an event for each cause. Call this last: another event of the commit may explain a drift."""
        for group in summaries.by_cause(drifts):
            pending.events.append(_event(self._alarm(group, pending)))

    def check_replay(self, routed: RoutedBatch, hold: Hold, base: CommitBase) -> RoutedBatch:
        """Keep a value hold's rows held until it is approved, they are converted, or no check holds."""
        alarm = None if base.state.approval_of(hold.id) else hold.rejection.alarm
        drifts = _not_converted(alarm, hold, base.state) if alarm else ()
        if any(self._checks.of(each.path).mode(each.check) == "hold" for each in drifts):
            return routed.hold_all(hold.rejection, _REASON)
        return routed

    def accept(self, hold: Hold, pending: PendingCommit) -> None:
        """Make the values of an approved hold the columns' new baseline."""
        if alarm := hold.rejection.alarm:
            drifts, now = _not_converted(alarm, hold, pending.state), clock.time()
            memory = ValueMemory(self._ledger, self._stream.name)
            profiles = evaluate.with_approved_drifts(memory.profiles, drifts, self._checks, now)
            memory.store(pending, profiles, history=reported.accepted(memory.earlier()[0], drifts, now))

    def accept_latest(self, paths: Collection[str], pending: PendingCommit) -> None:
        """Keep the drifts that were last reported in these columns from being reported again."""
        memory = ValueMemory(self._ledger, self._stream.name)
        memory.store(pending, history=reported.latest_accepted(memory.earlier()[0], paths))

    def reopen(self, paths: Collection[str], pending: PendingCommit) -> None:
        """Take back the acceptance of these columns' drifts."""
        memory = ValueMemory(self._ledger, self._stream.name)
        profiles = evaluate.without_reported_jumps(memory.profiles, paths)
        memory.store(pending, profiles, history=reported.reopened(memory.earlier()[0], paths))

    def rearm(self, path: str, pending: PendingCommit) -> None:
        """Report a column's drift again if it shows in spite of a conversion, or because of one."""
        memory = ValueMemory(self._ledger, self._stream.name)
        profiles = evaluate.without_reported_jumps(memory.profiles, [path])
        memory.store(pending, profiles, history=reported.rearmed(memory.earlier()[0], path))

    def forget(self, paths: Collection[str] | None, pending: PendingCommit) -> None:
        """Drop every value that is remembered of these columns, or of all. Their statistics stay."""
        memory = ValueMemory(self._ledger, self._stream.name)

        def is_named(path: str) -> bool:
            return paths is None or any(overlap(path, each) for each in paths)

        profiles = {
            path: replace(each, code_set=CodeSet()) if is_named(path) else each
            for path, each in memory.profiles.items()
        }
        memory.store(pending, profiles, {}, memory.earlier()[0].without_values(is_named))
        memory.drop_samples(pending)

    def _rejection(self, drifts: Sequence[Drift], holds: Sequence[Hold], pending: PendingCommit) -> Rejection:
        for hold in holds:
            if hold.rejection.alarm and all(map(hold.rejection.alarm.covers, drifts)):
                return hold.rejection
        alarm = self._alarm(drifts, pending)
        key = digest(sorted(map(_identity, drifts)))
        summary = summaries.summary("Records are held, as their values have drifted", alarm)
        rejection = Rejection(Cause.RECORD, key, summary, Status.REVIEW, alarm=alarm)
        is_open = {each.id for each in pending.holds.values()}
        if (hold := pending.hold_for(rejection)).id not in is_open:
            pending.events.append(_event(alarm, hold.id))
        return rejection

    def _alarm(self, drifts: Sequence[Drift], pending: PendingCommit) -> Alarm:
        if any(each.check == ValueCheck.NULL_RATE for each in drifts):
            drifts = summaries.with_null_causes(drifts, [*self._log(), *pending.events])
        return summaries.alarm(drifts, pending.state.rules.consumers)

    def _log(self) -> list[Event]:
        with self._ledger.reading() as connection:
            events = (read_event(logged.body) for _, logged in queries.log(connection, self._stream.name))
            return [event for event in events if event]


def _not_converted(alarm: Alarm, hold: Hold, state: StreamState) -> list[Drift]:
    """Leave out the drifts in columns for which a person has declared a conversion since the hold opened."""
    declared = {each.path for each in state.corrections if each.id > hold.id}
    return [each for each in alarm.drifts if each.path not in declared or not each.check.is_about_size]


def _identity(drift: Drift) -> list[object]:
    more = [] if drift.check.reads_profile else [drift.evidence.subject, drift.evidence.step]
    return [drift.path, drift.check, drift.shift, drift.codes, *more]


def _event(alarm: Alarm, hold: int | None = None) -> Event:
    summary = summaries.summary("Values have drifted", alarm)
    return Event(
        event=EventKind.VALUE_DRIFT,
        status=Status.REVIEW,
        route="page" if hold else "channel",
        hold=hold,
        summary=summary,
        **alarm.details,
    )
