"""Approves a hold's changes, rejects it, or takes an approval back."""

from dataclasses import dataclass
from typing import Any

import msgspec
import pyarrow as pa
from msgspec.structs import replace

from gate.actions.actor import Actor
from gate.actions.replay import (
    Replayed,
    approval_of,
    batches,
    find_hold,
    held_messages,
    replay,
    replay_situation,
    unfinished_hold,
)
from gate.changelog.events import EventKind
from gate.commit.committer import Turn
from gate.commit.pending import Effects, hold_event
from gate.decide.alterations import alterations
from gate.decide.approval import changes_to_accept, draft, revoked
from gate.decide.approval_request import Request
from gate.decide.declared import decide_schema
from gate.decide.mappings import describe_mapping
from gate.decide.rejection import Refusal
from gate.decide.state import Approval, Knowledge, Known
from gate.ledger import dead_letters
from gate.ledger.records import Hold, HoldState
from gate.pipeline.pipeline import Pipeline
from gate.services import Services
from registry import wording
from registry.errors import InputError


@dataclass(frozen=True)
class Preview:
    """What an approval does to a hold's first `judged` records: `rows` land, `refusals` hold the rest."""

    hold: Hold
    approval: Approval
    judged: int
    rows: pa.Table | None
    refusals: list[Refusal]
    ddl: list[str]

    @property
    def mappings(self) -> list[dict[str, Any]]:
        return [msgspec.to_builtins(each) for each in self.approval.mappings]

    @property
    def terms(self) -> str:
        return (
            wording.listed([describe_mapping(each) for each in self.approval.mappings])
            or "its changes land as they are"
        )


def preview(services: Services, id_: int, request: Request) -> Preview:
    """Changes nothing."""
    pipeline = services.pipeline(services.stream(find_hold(services, id_).stream))
    found: list[Preview] = []
    pipeline.chain.advance(lambda turn: found.append(_preview(services, pipeline, turn, id_, request)))
    return found[-1]


def approve(services: Services, id_: int, request: Request, actor: Actor) -> Replayed:
    """Records the approval, then replays the hold. Run again, it finishes a replay that was cut short."""
    pipeline = services.pipeline(services.stream(find_hold(services, id_).stream))

    def prepare(turn: Turn) -> Effects | None:
        found = _preview(services, pipeline, turn, id_, request)
        if found.approval in turn.knowledge.approvals:
            return None
        effects = pipeline.chain.begin(turn)
        effects.knowledge = _with(found.approval, turn.knowledge)
        pipeline.watcher.accept(found.hold, effects)
        effects.count(edits=1)
        summary = f"{actor.by} approved hold {id_}: {found.terms}."
        effects.events.append(
            hold_event(EventKind.APPROVED, found.hold, summary, mappings=found.mappings, **actor.details)
        )
        return effects

    pipeline.chain.advance(prepare)
    return replay(services, id_, actor)


def reject(services: Services, id_: int, actor: Actor) -> str:
    chain = services.chain(services.stream(find_hold(services, id_).stream))

    def prepare(turn: Turn) -> Effects:
        hold = find_hold(services, id_)
        if hold.state != HoldState.OPEN:
            raise InputError(f"Hold {id_} is {hold.state} already. `driftgate holds` lists the open ones.")
        effects = chain.begin(turn)
        effects.holds[id_] = replace(hold, state=HoldState.REJECTED)
        summary = (
            f"{actor.by} rejected hold {id_}; the gate keeps its {wording.counted(hold.records, 'record')}."
        )
        effects.events.append(hold_event(EventKind.REJECTED, hold, summary, **actor.details))
        return effects

    return _summary(chain.advance(prepare))


def revoke(services: Services, id_: int, actor: Actor) -> str:
    chain = services.chain(services.stream(find_hold(services, id_).stream))

    def prepare(turn: Turn) -> Effects:
        hold = find_hold(services, id_)
        approval = approval_of(hold, turn.knowledge)
        if approval is None:
            raise InputError(
                f"Hold {id_} has no approval in force. `driftgate log` shows which holds were approved."
            )
        if hold.refusal.alarm:
            raise InputError(
                f"Hold {id_} was about values, which a rebuild does not judge, so revoking would take no row "
                "out. `driftgate log` shows when they landed."
            )
        effects = chain.begin(turn)
        effects.knowledge = revoked(turn.knowledge, approval)
        if hold.state == HoldState.APPROVED:
            effects.holds[id_] = replace(hold, state=HoldState.REVOKED)
        effects.count(edits=1)
        summary = f"{actor.by} revoked the approval of hold {id_}."
        if chain.stream.settings.managed:
            summary += f" Its rows stay in the table until `driftgate rebuild {hold.stream}`."
        effects.events.append(hold_event(EventKind.REVOKED, hold, summary, **actor.details))
        return effects

    return _summary(chain.advance(prepare))


def _summary(effects: Effects | None) -> str:
    return effects.events[-1].summary if effects else ""


def _with(approval: Approval, knowledge: Knowledge) -> Knowledge:
    others = (each for each in knowledge.approvals if each.hold != approval.hold)
    return knowledge if approval in knowledge.approvals else replace(knowledge, approvals=(*others, approval))


def _preview(services: Services, pipeline: Pipeline, turn: Turn, id_: int, request: Request) -> Preview:
    hold, knowledge = unfinished_hold(services, id_), turn.knowledge
    approval = draft(id_, turn.standing.head.number, hold.refusal, request, knowledge)
    if earlier := approval_of(hold, knowledge):
        if approval.mappings and _terms(approval) != _terms(earlier):
            raise InputError(
                f"Hold {id_} is approved already, with other mappings. "
                f"Finish it with `driftgate replay {id_}`, or run `driftgate revoke {id_}` first."
            )
        approval = earlier
    with services.ledger.reading() as connection:
        first = next(batches(dead_letters.of_hold(connection, id_), services.config.batch), None)
    sample = held_messages(services, first) if first else None

    trial = _trial(pipeline, turn, hold, approval, sample)
    accepted = changes_to_accept(trial.refusals, approval, request.accept_breaking)
    if accepted:
        trial = _trial(pipeline, turn, hold, replace(approval, changes=approval.changes | accepted), sample)
    if trial.rows is None and (same := [each for each in trial.refusals if each.cause == hold.refusal.cause]):
        raise InputError(f"The approval would let nothing land. {same[0].summary}")
    return trial


def _terms(approval: Approval) -> list[str]:
    return [describe_mapping(each) for each in approval.mappings]


def _trial(
    pipeline: Pipeline, turn: Turn, hold: Hold, approval: Approval, sample: pa.Table | None
) -> Preview:
    knowledge = _with(approval, turn.knowledge)
    situation = replay_situation(pipeline, turn, hold, knowledge)
    rows, refusals = None, []
    if sample is not None:
        outcome = pipeline.sort(sample, turn, situation)
        knowledge, rows, refusals = (
            outcome.knowledge,
            outcome.rows,
            [each for each, _ in outcome.dead_letters],
        )
    elif hold.refusal.schema:  # A loader asked about a schema, and kept the records.
        incoming = Known(hold.refusal.schema)
        decision, _ = decide_schema(hold.refusal.label or "", incoming, knowledge, situation)
        knowledge, refusals = decision.knowledge, [decision.refusal] if decision.refusal else []
    altering = alterations(turn.live or turn.knowledge.shape.table_columns, knowledge.shape.table_columns)
    return Preview(hold, approval, len(sample or ()), rows, refusals, pipeline.statements(altering))
