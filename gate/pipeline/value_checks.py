"""Puts the watch into a commit. All that it learns or says is among the commit's effects."""

import zlib
from collections.abc import Sequence

import msgspec
import pyarrow as pa

from gate.changelog.events import Event, EventKind, read_event
from gate.commit.committer import Turn
from gate.commit.pending import Effects
from gate.config.streams import Stream
from gate.decide.rejection import Cause, Refusal
from gate.ledger import queries, value_profiles
from gate.ledger.database import Ledger
from gate.ledger.records import Hold
from gate.model.value_drift import Alarm, Check, Drift
from gate.pipeline.router import Outcome, withheld
from gate.watch import evaluate, summaries
from gate.watch.evaluate import Profiles, Watch, Window
from registry import clock
from registry.drift.policies import Status
from registry.model.schema import digest

_PROFILES, _WINDOW = "profiles", "window"
_REASON = "values of its batch have drifted"
_decode_profiles = msgspec.msgpack.Decoder(Profiles).decode
_decode_window = msgspec.msgpack.Decoder(Window).decode


class Watcher:
    """What it reads from the ledger may be newer than the turn, but then the turn's commit is refused."""

    def __init__(self, stream: Stream, ledger: Ledger) -> None:
        self._stream = stream
        self._checks = stream.settings.checks
        self._ledger = ledger

    def screen(self, messages: pa.Table, outcome: Outcome, effects: Effects, turn: Turn) -> Outcome:
        """Looks at new rows. Returns the outcome as it is, or with every row held."""
        if outcome.rows is None or not self._checks.is_on:
            return outcome
        holds = [each for each in turn.standing.holds.values() if not _is_approved(each, turn)]
        holding = [drift for each in holds if each.refusal.alarm for drift in each.refusal.alarm.drifts]
        watch = Watch(self._checks, outcome.knowledge, *self._recall(), clock.time(), holding)
        look = watch.look(outcome.rows)
        if look.held:
            return withheld(
                messages, outcome, self._refuse(look.held, holds, effects), _REASON, turn.knowledge
            )
        parts = {_PROFILES: look.profiles, _WINDOW: look.window}
        effects.memory |= {name: _packed(part) for name, part in parts.items() if part is not None}
        effects.drifts += look.told
        return outcome

    def tell(self, effects: Effects) -> None:
        """One event for each check. It follows the commit's other events, since one may be its cause."""
        for check in Check:
            if drifts := [each for each in effects.drifts if each.check == check]:
                effects.events.append(_event(self._alarm(drifts, effects)))

    def rescreen(self, messages: pa.Table, outcome: Outcome, hold: Hold, turn: Turn) -> Outcome:
        """A replay teaches the watch nothing. Its rows stay held until approved, or no longer set to hold."""
        drifts = hold.refusal.alarm.drifts if hold.refusal.alarm and not _is_approved(hold, turn) else ()
        if any(self._checks.of(each.path).mode(each.check) == "hold" for each in drifts):
            return withheld(messages, outcome, hold.refusal, _REASON, turn.knowledge)
        return outcome

    def accept(self, hold: Hold, effects: Effects) -> None:
        """What an approved hold has found is usual from now on."""
        if alarm := hold.refusal.alarm:
            profiles = evaluate.accepted(self._recall()[0], alarm.drifts, self._checks, clock.time())
            effects.memory[_PROFILES] = _packed(profiles)

    def _refuse(self, drifts: Sequence[Drift], holds: Sequence[Hold], effects: Effects) -> Refusal:
        for hold in holds:
            if hold.refusal.alarm and all(map(hold.refusal.alarm.covers, drifts)):
                return hold.refusal
        alarm = self._alarm(drifts, effects)
        key = digest(sorted([each.path, each.check, each.shift, each.codes] for each in drifts))
        summary = summaries.summary("Records are held, as their values have drifted", alarm)
        refusal = Refusal(Cause.RECORD, key, summary, Status.REVIEW, alarm=alarm)
        is_open = {each.id for each in effects.holds.values()}
        if (hold := effects.hold_for(refusal)).id not in is_open:
            effects.events.append(_event(alarm, hold.id))
        return refusal

    def _alarm(self, drifts: Sequence[Drift], effects: Effects) -> Alarm:
        if any(each.check == Check.NULL_RATE for each in drifts):
            drifts = summaries.linked(drifts, [*self._log(), *effects.events])
        return summaries.alarm(drifts, effects.knowledge.rules.consumers)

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


def _is_approved(hold: Hold, turn: Turn) -> bool:
    return any(each.hold == hold.id for each in turn.knowledge.approvals)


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
