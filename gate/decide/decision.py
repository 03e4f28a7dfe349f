"""The steps that end every decision, once the policies have spoken: the shape, the caps, the live table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from gate.decide import caps, summaries
from gate.decide.alterations import Live, Obstacle, adopt, misfit
from gate.decide.matrix import Judgement, Matrix, judge, key_of
from gate.decide.rejection import Cause, Refusal, limit_key, table_refusal
from gate.decide.state import Knowledge
from gate.model.rules import Consumer
from gate.model.shape import Growth, Shape, grow, semantics_in, type_conflict
from registry.drift.changes import Comparison
from registry.drift.kinds import Kind
from registry.drift.plan import Plan, remediation_plan
from registry.drift.policies import Status
from registry.model import paths
from registry.model.schema import Schema, digest
from registry.model.types import Type


@dataclass(frozen=True)
class Situation:
    """What holds for a whole batch.

    `start` is the knowledge as the batch began. `exploding` lists the records that open holds have
    found to have keys made from data. A rebuild sets `rebuilding`, and gives columns their `former_names`.
    """

    now: datetime
    start: Knowledge
    live: Live = None
    obstacles: Sequence[Obstacle] = ()
    exploding: frozenset[str] = frozenset()
    caps_lifted: bool = False
    rebuilding: bool = False
    former_names: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Decision:
    """The data lands if there is no `refusal`. Either way, the stream has `knowledge` afterwards."""

    label: str
    matrix: Matrix
    knowledge: Knowledge
    refusal: Refusal | None = None
    plan: Plan | None = None

    @property
    def status(self) -> Status:
        return self.refusal.status if self.refusal else self.matrix.status

    @property
    def summary(self) -> str:
        return self.refusal.summary if self.refusal else summaries.landed(self.label, self.matrix)


class Evolution(NamedTuple):
    """A decision that let data land and is worth telling of."""

    decision: Decision
    shape_before: Shape


def judge_for(consumer: Consumer, comparison: Comparison, knowledge: Knowledge) -> Judgement:
    """The consumer's column of the matrix: its policy, on the fields that it reads."""
    read = Comparison(
        tuple(change for change in comparison.changes if consumer.reads_path(change.path)),
        tuple(gap for gap in comparison.unjudged if consumer.reads_path(gap.path)),
    )
    judgement = judge(consumer.name, consumer.policy, read, knowledge.approved)
    return replace(judgement, owner=consumer.owner, blocking=consumer.blocking)


def plan_for(contract: Schema, since_contract: Comparison, knowledge: Knowledge) -> Plan:
    null_as = {path: value for each in knowledge.rules.consumers for path, value in each.null_as.items()}
    return remediation_plan(contract, since_contract.changes, null_as)


def conclude(
    label: str,
    schema: Schema,
    needs: Iterable[tuple[str, Type]],
    matrix: Matrix,
    knowledge: Knowledge,
    situation: Situation,
) -> Decision:
    """`needs` is the column type that the data needs at each path."""
    kept = [need for need in needs if not knowledge.omits(need[0])]
    growth = grow(knowledge.shape, kept, semantics_in(schema), situation.former_names)
    shape = adopt(growth.shape, situation.live)
    blocked = _obstacle(growth, situation) or misfit(knowledge.shape, shape, situation.live)
    conflicts = [*matrix.conflicts, *growth.conflicts]
    if blocked and blocked.lossy:
        old, new = next(pair for pair in growth.widened if pair[1].name == blocked.column)
        conflicts.append(type_conflict(old.path, old.type, new.type))
    matrix = replace(matrix, conflicts=tuple(conflicts))

    refusal = None
    if not matrix.passes:
        refusal = _schema_refusal(label, matrix, blocked if blocked and blocked.lossy else None)
    elif growth.added:
        refusal = _limit_refusal(label, matrix, growth, knowledge, situation)
    if blocked and not refusal:
        refusal = table_refusal(blocked, label, matrix)
    if refusal:
        return Decision(label, matrix, knowledge, replace(refusal, schema=schema))
    return Decision(label, matrix, _grown(knowledge, shape, len(growth.added), situation))


def _obstacle(growth: Growth, situation: Situation) -> Obstacle | None:
    """A refusal by the sink that this growth would only meet again."""
    altered = {column.name: column.stored_type for column in growth.added}
    widened = {new.name: new.stored_type for _, new in growth.widened}
    altered |= widened
    companions = {column.nanos for column in (*growth.added, *(new for _, new in growth.widened))} - {None}
    for obstacle in situation.obstacles:
        types = widened if obstacle.lossy else altered
        if obstacle.column in companions or (
            obstacle.type and types.get(obstacle.column or "") == obstacle.type
        ):
            return obstacle
    return None


def _schema_refusal(label: str, matrix: Matrix, obstacle: Obstacle | None) -> Refusal:
    changes = [*matrix.conflicts, *(finding.change for finding in matrix.refused)]
    # New keys without end must not open holds without end.
    causes = {
        (paths.parent(change.path), str(change.kind), None)
        if change.kind == Kind.ADDED_FIELD
        else key_of(change)
        for change in changes
    }
    key = digest(sorted(map(repr, causes | set(map(key_of, matrix.unjudged)))))
    summary = summaries.held(label, matrix)
    if obstacle:
        summary = f"{summary.removesuffix('.')}; {obstacle.reason.rstrip('.')}."
    return Refusal(Cause.SCHEMA, key, summary, matrix.status, label, matrix, obstacle=obstacle)


def _limit_refusal(
    label: str, matrix: Matrix, growth: Growth, knowledge: Knowledge, situation: Situation
) -> Refusal | None:
    in_all = len(growth.shape.columns)
    paced = situation.start.started and not situation.caps_lifted
    today = sum(count for _, count in caps.within_a_day(knowledge.additions, situation.now))
    exceeded = caps.exceeded(
        knowledge.rules.caps,
        in_batch=in_all - len(situation.start.shape.columns) if paced else 0,
        in_day=today + len(growth.added) if paced else 0,
        in_all=0 if situation.rebuilding and situation.caps_lifted else in_all,
    )
    if exceeded is None:
        return None
    cap, reason = exceeded
    summary = summaries.capped(label, [column.path for column in growth.added], reason)
    return Refusal(Cause.LIMIT, limit_key(cap), summary, Status.REVIEW, label, matrix)


def _grown(knowledge: Knowledge, shape: Shape, added: int, situation: Situation) -> Knowledge:
    if shape is knowledge.shape and knowledge.started:
        return knowledge
    additions = knowledge.additions
    if added and situation.start.started and not situation.caps_lifted:
        additions = (*caps.within_a_day(additions, situation.now), (situation.now, added))
    return replace(knowledge, shape=shape, additions=additions, started=True)
