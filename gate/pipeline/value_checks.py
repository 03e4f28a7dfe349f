"""Puts the watch into a commit. All that it learns or says is among the commit's effects."""

import zlib
from collections.abc import Sequence

import msgspec
import pyarrow as pa

from gate.changelog.events import Event, EventKind, read_event
from gate.commit.committer import CommitBase
from gate.commit.pending import PendingCommit
from gate.config.streams import Stream
from gate.decide.rejection import Cause, Rejection
from gate.ledger import queries, value_profiles
from gate.ledger.database import Ledger
from gate.ledger.records import Hold
from gate.model.value_drift import Alarm, Drift, ValueCheck
from gate.pipeline.router import RoutedBatch, hold_all
from gate.watch import evaluate, summaries
from gate.watch.evaluate import Profiles, Watch, Window
from registry import clock
from registry.drift.policies import Status
from registry.model.schema import digest

_PROFILES, _WINDOW = "profiles", "window"
_REASON = "values of its batch have drifted"
_decode_profiles = msgspec.msgpack.Decoder(Profiles).decode
_decode_window = msgspec.msgpack.Decoder(Window).decode


class ValueChecks:
    """What it reads from the ledger may be newer than the turn, but then the turn's commit is refused."""

    def __init__(self, stream: Stream, ledger: Ledger) -> None:
        self._stream = stream
        self._checks = stream.settings.checks
        self._ledger = ledger

    def screen(
        self, messages: pa.Table, routed: RoutedBatch, pending: PendingCommit, base: CommitBase
    ) -> RoutedBatch:
        """Looks at new rows. Returns the outcome as it is, or with every row held."""
        if routed.rows is None or not self._checks.is_on:
            return routed
        holds = [each for each in base.snapshot.holds.values() if not _is_approved(each, base)]
        holding = [drift for each in holds if each.rejection.alarm for drift in each.rejection.alarm.drifts]
        watch = Watch(self._checks, routed.state, *self._recall(), clock.time(), holding)
        look = watch.look(routed.rows)
        if look.held:
            return hold_all(messages, routed, self._refuse(look.held, holds, pending), _REASON, base.state)
        parts = {_PROFILES: look.profiles, _WINDOW: look.window}
        pending.memory |= {name: _packed(part) for name, part in parts.items() if part is not None}
        pending.drifts += look.told
        return routed

    def tell(self, pending: PendingCommit) -> None:
        """One event for each check. It follows the commit's other events, since one may be its cause."""
        for check in ValueCheck:
            if drifts := [each for each in pending.drifts if each.check == check]:
                pending.events.append(_event(self._alarm(drifts, pending)))

    def rescreen(self, messages: pa.Table, routed: RoutedBatch, hold: Hold, base: CommitBase) -> RoutedBatch:
        """A replay teaches the watch nothing. Its rows stay held until approved, or no longer set to hold."""
        drifts = hold.rejection.alarm.drifts if hold.rejection.alarm and not _is_approved(hold, base) else ()
        if any(self._checks.of(each.path).mode(each.check) == "hold" for each in drifts):
            return hold_all(messages, routed, hold.rejection, _REASON, base.state)
        return routed

    def accept(self, hold: Hold, pending: PendingCommit) -> None:
        """What an approved hold has found is usual from now on."""
        if alarm := hold.rejection.alarm:
            profiles = evaluate.accepted(self._recall()[0], alarm.drifts, self._checks, clock.time())
            pending.memory[_PROFILES] = _packed(profiles)

    def _refuse(self, drifts: Sequence[Drift], holds: Sequence[Hold], pending: PendingCommit) -> Rejection:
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
            drifts = summaries.linked(drifts, [*self._log(), *pending.events])
        return summaries.alarm(drifts, pending.state.rules.consumers)

    def _log(self) -> list[Event]:
        with self._ledger.reading() as connection:
            events = (read_event(logged.body) for _, logged in queries.log(connection, self._stream.name))
            return [event for event in events if event]

    def _recall(self) -> tuple[Profiles, Window]:
        with self._ledger.reading() as connection:
            parts = {
                name: zlib.decompress(part)
                for name, part in value_profiles.read(connection, self._stream.name).items()
            }
        return (
            _decode_profiles(parts[_PROFILES]) if _PROFILES in parts else {},
            _decode_window(parts[_WINDOW]) if _WINDOW in parts else {},
        )


def _is_approved(hold: Hold, base: CommitBase) -> bool:
    return any(each.hold == hold.id for each in base.state.approvals)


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
