"""The check-values step: runs the value watch on a batch's rows, and adds its results to the commit."""

import zlib
from collections.abc import Collection, Sequence

import msgspec

from gate.changelog.events import Event, EventKind, read_event
from gate.commit.pending import PendingCommit
from gate.commit.plan import CommitBase
from gate.config.streams import Stream
from gate.decide.rejection import Cause, Rejection
from gate.ledger import queries, value_profiles
from gate.ledger.database import Ledger
from gate.ledger.records import Hold
from gate.model.value_drift import Alarm, Drift, ValueCheck
from gate.pipeline.router import RoutedBatch
from gate.watch import evaluate, summaries
from gate.watch.codes import CodeSet
from gate.watch.evaluate import Profiles, Watch, Window
from registry import clock
from registry.drift.policies import Status
from registry.model.schema import digest

_PROFILES, _WINDOW = "profiles", "window"
_REASON = "values of its batch have drifted"
_decode_profiles = msgspec.msgpack.Decoder(Profiles).decode
_decode_window = msgspec.msgpack.Decoder(Window).decode


class ValueChecks:
    """One stream's value checks.

    The profiles that it reads may be newer than the commit's base. That commit then fails, and is retried.
    """

    def __init__(self, stream: Stream, ledger: Ledger) -> None:
        self._stream = stream
        self._checks = stream.settings.checks
        self._ledger = ledger

    def check(
        self, routed: RoutedBatch, pending: PendingCommit, base: CommitBase
    ) -> tuple[RoutedBatch, Sequence[Drift]]:
        """Check new rows. Return the batch, with every row held if a check says so, and drifts to report."""
        if routed.rows is None or not self._checks.is_on:
            return routed, ()
        holds = [each for each in base.snapshot.holds.values() if not base.state.approval_of(each.id)]
        holding = [drift for each in holds if each.rejection.alarm for drift in each.rejection.alarm.drifts]
        watch = Watch(self._checks, routed.state, *self._load(), clock.time(), holding)
        result = watch.check(routed.rows)
        if result.held:
            return routed.hold_all(self._rejection(result.held, holds, pending), _REASON), ()
        parts = {_PROFILES: result.profiles, _WINDOW: result.window}
        pending.value_profiles |= {name: _packed(part) for name, part in parts.items() if part is not None}
        return routed, result.reported

    def report(self, drifts: Sequence[Drift], pending: PendingCommit) -> None:
        """Add an event for each check. Call this last: another event of the commit may explain a drift."""
        for check in ValueCheck:
            if found := [each for each in drifts if each.check == check]:
                pending.events.append(_event(self._alarm(found, pending)))

    def check_replay(self, routed: RoutedBatch, hold: Hold, base: CommitBase) -> RoutedBatch:
        """Keep a value hold's rows held until it is approved, or its checks are no longer set to `hold`."""
        alarm = None if base.state.approval_of(hold.id) else hold.rejection.alarm
        if alarm and any(self._checks.of(each.path).mode(each.check) == "hold" for each in alarm.drifts):
            return routed.hold_all(hold.rejection, _REASON)
        return routed

    def accept(self, hold: Hold, pending: PendingCommit) -> None:
        """Make the values of an approved hold the columns' new baseline."""
        if alarm := hold.rejection.alarm:
            profiles = evaluate.with_approved_drifts(
                self._load()[0], alarm.drifts, self._checks, clock.time()
            )
            pending.value_profiles[_PROFILES] = _packed(profiles)

    def forget(self, paths: Collection[str] | None, pending: PendingCommit) -> None:
        """Drop every value that is remembered of these columns, or of all. The watch learns them again."""
        profiles, _ = self._load()
        for path in profiles.keys() if paths is None else profiles.keys() & paths:
            profiles[path] = msgspec.structs.replace(profiles[path], code_set=CodeSet())
        pending.value_profiles |= {_PROFILES: _packed(profiles), _WINDOW: _packed({})}

    def _rejection(self, drifts: Sequence[Drift], holds: Sequence[Hold], pending: PendingCommit) -> Rejection:
        for hold in holds:
            if hold.rejection.alarm and all(map(hold.rejection.alarm.covers, drifts)):
                return hold.rejection
        alarm = self._alarm(drifts, pending)
        key = digest(sorted([each.path, each.check, each.shift, each.codes] for each in drifts))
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

    def _load(self) -> tuple[Profiles, Window]:
        with self._ledger.reading() as connection:
            stored = value_profiles.read(connection, self._stream.name)
        profiles = _decode_profiles(zlib.decompress(stored[_PROFILES])) if _PROFILES in stored else {}
        return profiles, _decode_window(zlib.decompress(stored[_WINDOW])) if _WINDOW in stored else {}


def _packed(part: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(part), 1)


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
