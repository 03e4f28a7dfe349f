"""A decision and its inputs, and how the policies of the table and its consumers judge some changes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from gate.decide import summaries
from gate.decide.alterations import BlockedAlteration, LiveColumns
from gate.decide.matrix import Judgement, Matrix, judge
from gate.decide.rejection import Rejection
from gate.decide.state import StreamState
from gate.model.consumer import Consumer
from gate.model.shape import Shape
from registry.drift.changes import Comparison
from registry.drift.plan import Plan, remediation_plan
from registry.drift.policies import Status
from registry.model.schema import Schema


@dataclass(frozen=True)
class DecisionContext:
    """The inputs that are the same for all decisions in one batch.

    `start` is the stream's state before the batch. `dynamic_key_paths` are the objects known to have keys
    made from data. `lifted_caps` do not apply to this batch. A rebuild sets `rebuilding`, and gives columns
    their `former_names`.
    """

    now: datetime
    start: StreamState
    live: LiveColumns = None
    blocked_alterations: Sequence[BlockedAlteration] = ()
    dynamic_key_paths: frozenset[str] = frozenset()
    lifted_caps: frozenset[str] = frozenset()
    rebuilding: bool = False
    former_names: Mapping[str, str] = field(default_factory=dict)

    @property
    def lands_as_before(self) -> bool:
        """Whether a rebuild is repeating rows as they once landed, and so does not judge them again."""
        return self.rebuilding and not self.former_names


@dataclass(frozen=True)
class Decision:
    """The verdict on some data, which lands unless there is a `rejection`, and the `state` afterwards."""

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
    """A decision that let data land and that the change log records."""

    decision: Decision
    shape_before: Shape


def judge_all(
    for_table: Comparison, for_consumers: Comparison, consumers: Iterable[Consumer], state: StreamState
) -> Matrix:
    """Judge changes by the table's policy, and by each consumer's policy on the fields that it reads."""
    columns = tuple(_judge_for(consumer, for_consumers, state) for consumer in consumers)
    return Matrix(judge("table", state.rules.policy, for_table, state.approved), columns)


def _judge_for(consumer: Consumer, comparison: Comparison, state: StreamState) -> Judgement:
    read = Comparison(
        tuple(change for change in comparison.changes if consumer.reads_path(change.path)),
        tuple(gap for gap in comparison.unjudged if consumer.reads_path(gap.path)),
    )
    judgement = judge(consumer.name, consumer.policy, read, state.approved)
    if consumer.dbt:
        changed = dict.fromkeys(each.path for each in read.changes)
        judgement = replace(judgement, downstream=tuple(filter(None, map(consumer.downstream_of, changed))))
    return replace(judgement, owner=consumer.owner, blocking=consumer.blocking)


def plan_for(contract: Schema, since_contract: Comparison, state: StreamState) -> Plan:
    null_as = {path: value for each in state.rules.consumers for path, value in each.null_as.items()}
    return remediation_plan(contract, since_contract.changes, null_as)
