"""The steps that end every decision, once the policies have spoken: the shape, the caps, the live table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from gate.decide import caps, summaries
from gate.decide.alterations import BlockedAlteration, LiveColumns, adopt, incompatible_column
from gate.decide.matrix import Judgement, Matrix, judge, key_of
from gate.decide.rejection import Cause, Rejection, limit_key, table_rejection
from gate.decide.state import StreamState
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
class DecisionContext:
    """What holds for a whole batch.

    `start` is the knowledge as the batch began. `exploding` lists the records that open holds have
    found to have keys made from data. A rebuild sets `rebuilding`, and gives columns their `former_names`.
    """

    now: datetime
    start: StreamState
    live: LiveColumns = None
    blocked_alterations: Sequence[BlockedAlteration] = ()
    dynamic_key_paths: frozenset[str] = frozenset()
    caps_lifted: bool = False
    rebuilding: bool = False
    former_names: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Decision:
    """The data lands if there is no `refusal`. Either way, the stream has `knowledge` afterwards."""

    label: str
    matrix: Matrix
    state: StreamState
    rejection: Rejection | None = None
    plan: Plan | None = None

    @property
    def status(self) -> Status:
        return self.rejection.status if self.rejection else self.matrix.status

    @property
    def summary(self) -> str:
        return self.rejection.summary if self.rejection else summaries.landed(self.label, self.matrix)


class Evolution(NamedTuple):
    """A decision that let data land and is worth telling of."""

    decision: Decision
    shape_before: Shape


def judge_for(consumer: Consumer, comparison: Comparison, state: StreamState) -> Judgement:
    """The consumer's column of the matrix: its policy, on the fields that it reads."""
    read = Comparison(
        tuple(change for change in comparison.changes if consumer.reads_path(change.path)),
        tuple(gap for gap in comparison.unjudged if consumer.reads_path(gap.path)),
    )
    judgement = judge(consumer.name, consumer.policy, read, state.approved)
    return replace(judgement, owner=consumer.owner, blocking=consumer.blocking)


def plan_for(contract: Schema, since_contract: Comparison, state: StreamState) -> Plan:
    null_as = {path: value for each in state.rules.consumers for path, value in each.null_as.items()}
    return remediation_plan(contract, since_contract.changes, null_as)


def conclude(
    label: str,
    schema: Schema,
    needs: Iterable[tuple[str, Type]],
    matrix: Matrix,
    state: StreamState,
    context: DecisionContext,
) -> Decision:
    """`needs` is the column type that the data needs at each path."""
    kept = [need for need in needs if not state.omits(need[0])]
    growth = grow(state.shape, kept, semantics_in(schema), context.former_names)
    shape = adopt(growth.shape, context.live)
    blocked = _obstacle(growth, context) or incompatible_column(state.shape, shape, context.live)
    conflicts = [*matrix.conflicts, *growth.conflicts]
    if blocked and blocked.lossy:
        old, new = next(pair for pair in growth.widened if pair[1].name == blocked.column)
        conflicts.append(type_conflict(old.path, old.type, new.type))
    matrix = replace(matrix, conflicts=tuple(conflicts))

    rejection = None
    if not matrix.passes:
        rejection = _schema_rejection(label, matrix, blocked if blocked and blocked.lossy else None)
    elif growth.added:
        rejection = _limit_rejection(label, matrix, growth, state, context)
    if blocked and not rejection:
        rejection = table_rejection(blocked, label, matrix)
    if rejection:
        return Decision(label, matrix, state, replace(rejection, schema=schema))
    return Decision(label, matrix, _grown(state, shape, len(growth.added), context))


def _obstacle(growth: Growth, context: DecisionContext) -> BlockedAlteration | None:
    """A refusal by the sink that this growth would only meet again."""
    altered = {column.name: column.stored_type for column in growth.added}
    widened = {new.name: new.stored_type for _, new in growth.widened}
    altered |= widened
    companions = {column.nanos for column in (*growth.added, *(new for _, new in growth.widened))} - {None}
    for blocked_alteration in context.blocked_alterations:
        types = widened if blocked_alteration.lossy else altered
        if blocked_alteration.column in companions or (
            blocked_alteration.type and types.get(blocked_alteration.column or "") == blocked_alteration.type
        ):
            return blocked_alteration
    return None


def _schema_rejection(label: str, matrix: Matrix, blocked_alteration: BlockedAlteration | None) -> Rejection:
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
    if blocked_alteration:
        summary = f"{summary.removesuffix('.')}; {blocked_alteration.reason.rstrip('.')}."
    return Rejection(
        Cause.SCHEMA, key, summary, matrix.status, label, matrix, blocked_alteration=blocked_alteration
    )


def _limit_rejection(
    label: str, matrix: Matrix, growth: Growth, state: StreamState, context: DecisionContext
) -> Rejection | None:
    in_all = len(growth.shape.columns)
    paced = context.start.started and not context.caps_lifted
    today = sum(count for _, count in caps.within_a_day(state.additions, context.now))
    exceeded = caps.exceeded(
        state.rules.caps,
        in_batch=in_all - len(context.start.shape.columns) if paced else 0,
        in_day=today + len(growth.added) if paced else 0,
        in_all=0 if context.rebuilding and context.caps_lifted else in_all,
    )
    if exceeded is None:
        return None
    cap, reason = exceeded
    summary = summaries.capped(label, [column.path for column in growth.added], reason)
    return Rejection(Cause.LIMIT, limit_key(cap), summary, Status.REVIEW, label, matrix)


def _grown(state: StreamState, shape: Shape, added: int, context: DecisionContext) -> StreamState:
    if shape is state.shape and state.started:
        return state
    additions = state.additions
    if added and context.start.started and not context.caps_lifted:
        additions = (*caps.within_a_day(additions, context.now), (context.now, added))
    return replace(state, shape=shape, additions=additions, started=True)
