"""Lists a stream's value drifts with their answers, accepts a drift, and revokes an answer.

An answer takes its number from those of the holds, so that `revoke` needs nothing else to find either.
"""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

from msgspec.structs import replace

from gate.actions.actor import Actor
from gate.changelog.events import Event, EventKind, judged, read_event
from gate.commit.pending import PendingCommit
from gate.commit.plan import CommitBase
from gate.config.streams import Stream
from gate.ledger import answers, queries
from gate.ledger.records import HoldState
from gate.pipeline.value_checks import ValueChecks
from gate.services import Services
from registry import wording
from registry.errors import InputError
from registry.model import paths

_KINDS = (EventKind.VALUE_DRIFT, EventKind.ACCEPTED, EventKind.DECLARED, EventKind.REVOKED, EventKind.REBUILT)


@dataclass
class Answered:
    """A drift in one column, or an answer that no drift prompted, and what has become of it.

    Its `state` is open, accepted, declared or revoked. With a hold, it is held or the closed hold's.
    """

    path: str
    at: datetime
    summary: str
    check: str | None = None
    state: str = "open"
    answer: int | None = None
    awaits_rebuild: bool = False
    factor: float | None = None
    source: dict[str, Any] | None = None
    offsets: dict[str, int] = field(default_factory=dict)


def logged_answers(services: Services, stream: str) -> list[Answered]:
    """Return the stream's drifts and answers as the change log has them, oldest first."""
    found = list[Answered]()
    bodies: list[str] = services.read_ledger(
        lambda connection: answers.events_of(connection, stream, _KINDS), []
    )
    for event in filter(None, map(read_event, bodies)):
        extra = event.model_extra or {}
        if event.event == EventKind.VALUE_DRIFT:
            found += (_drift(event, each) for each in event.changes)
        elif event.event in (EventKind.ACCEPTED, EventKind.DECLARED):
            for path in extra.get("paths") or [extra["path"]]:
                _answer(found, event, path, extra)
        elif event.event == EventKind.REBUILT:
            for each in found:
                each.awaits_rebuild = False
        elif "answer" in extra:
            for each in (each for each in found if each.answer == extra["answer"]):
                each.awaits_rebuild = each.state == "declared"
                each.state = "revoked"
    for id_ in {each.answer for each in found if each.state == "held" and each.answer}:
        hold = services.read_ledger(partial(queries.find_hold, id_=id_), None)
        if hold and hold.state != HoldState.OPEN:
            for each in (each for each in found if each.answer == id_):
                each.state = hold.state.value
    return found


def _drift(event: Event, change: dict[str, Any]) -> Answered:
    summary = f"{change['before']} -> {change['after']}; {change['likely_cause']}"
    return Answered(
        change["path"],
        event.at,
        summary,
        change["kind"],
        "held" if event.hold else "open",
        event.hold,
        factor=change.get("factor"),
        source=change.get("source"),
        offsets=change.get("offsets") or {},
    )


def _answer(found: list[Answered], event: Event, path: str, extra: dict[str, Any]) -> None:
    waiting = [each for each in found if each.path == path and each.state in ("open", "revoked")]
    if not waiting or waiting[-1].awaits_rebuild:
        found.append(Answered(path, event.at, event.summary))
    answered = found[-1] if not waiting or waiting[-1].awaits_rebuild else waiting[-1]
    answered.state = "accepted" if event.event == EventKind.ACCEPTED else "declared"
    answered.answer, answered.awaits_rebuild = extra["answer"], bool(extra.get("rows"))


def accept(services: Services, stream: Stream, given: Sequence[str], actor: Actor) -> Event:
    """Take the columns' latest drifts as their new normal, so that the watch never reports those again."""
    committer, key = services.committer(stream), answers.KEY_PREFIX + uuid.uuid4().hex
    wanted = list(dict.fromkeys(map(paths.canonical, given)))

    def prepare(base: CommitBase) -> PendingCommit:
        latest = {each.path: each for each in logged_answers(services, stream.name) if each.check}
        for path in wanted:
            _require_open(latest, path, stream)
        pending = committer.new_pending(base)
        id_ = pending.reserve_hold(key)
        ValueChecks(stream, services.ledger).accept_latest(wanted, pending)
        names = wording.listed([f"`{each}`" for each in wanted])
        summary = f"{actor.by} accepted, as answer {id_}, the new values of {names}."
        pending.events.append(
            judged(EventKind.ACCEPTED, None, summary, answer=id_, paths=wanted, **actor.details)
        )
        return pending

    pending = committer.commit(prepare)
    assert pending is not None
    return pending.events[-1]


def _require_open(latest: Mapping[str, Answered], path: str, stream: Stream) -> None:
    drift = latest.get(path)
    if drift and drift.state == "held":
        raise InputError(
            f"Hold {drift.answer} has that drift's records. `driftgate approve {drift.answer}` accepts it."
        )
    if drift is None or drift.state not in ("open", "revoked"):
        hint = "" if drift else wording.suggestion(path, latest)
        raise InputError(f"`{path}` has no open drift.{hint} `driftgate drifts {stream.name}` lists them.")


def stream_of_answer(services: Services, id_: int) -> str | None:
    """Return the name of the stream that has an answer with this number, or None if it is no answer's."""
    return services.read_ledger(lambda connection: answers.stream_of(connection, id_), None)


def revoke(services: Services, stream: Stream, id_: int, actor: Actor) -> str:
    committer = services.committer(stream)

    def prepare(base: CommitBase) -> PendingCommit:
        own = [each for each in logged_answers(services, stream.name) if each.answer == id_]
        if not own or own[0].state == "revoked":
            raise InputError(
                f"Answer {id_} is not in force. `driftgate drifts {stream.name}` lists the answers."
            )
        pending, summary = committer.new_pending(base), f"{actor.by} revoked answer {id_}."
        if own[0].state == "accepted":
            ValueChecks(stream, services.ledger).reopen([each.path for each in own], pending)
            summary += " If the drift goes on, it is reported again."
        else:
            kept = tuple(each for each in base.state.corrections if each.id != id_)
            pending.state = replace(base.state, corrections=kept)
            pending.add_progress(edits=1)
            summary += f" Converted rows stay so until `driftgate rebuild {stream.name}`."
        pending.events.append(judged(EventKind.REVOKED, None, summary, answer=id_, **actor.details))
        return pending

    pending = committer.commit(prepare)
    return pending.events[-1].summary if pending else ""
