"""Builds the events that record a table's new and widened columns, and its first rounded numbers."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from gate.changelog.events import Event, EventKind, judged
from gate.decide import summaries
from gate.decide.alterations import LiveColumns, alterations
from gate.decide.contract import placed_consumers, table_contract
from gate.decide.decision import Decision, Evolution
from gate.decide.hints import hint
from gate.decide.state import StreamState
from gate.model.shape import Shape
from gate.model.table import Alteration, CreateTable
from registry import wording
from registry.drift.policies import Status

Statements: TypeAlias = Callable[[Sequence[Alteration]], list[str]]


def evolution_events(
    evolutions: Sequence[Evolution], shape: Shape, live: LiveColumns, statements: Statements
) -> Iterator[Event]:
    """Yield the events of one commit. `shape` and `live` are the ledger's and the sink's table before it."""
    if shape.columns and (repairs := alterations(live, shape.table_columns)):
        names = [f"`{each.column.name}`" for each in repairs if not isinstance(each, CreateTable)]
        summary = f"Someone changed {wording.listed(names)} in the table, and the gate needs it as it was."
        yield judged(EventKind.TABLE_DRIFT, None, summary, status=Status.REVIEW, ddl=statements(repairs))
        live = _after(live, shape)
    for decision, before in evolutions:
        after = decision.state.shape
        yield landed_event(decision, before, statements(alterations(live, after.table_columns)))
        live = _after(live, after)


def precision_events(before: StreamState, after: StreamState) -> Iterator[Event]:
    """Yield an event for each float column that has now rounded a number for the first time."""
    for path in sorted(after.rounded - before.rounded):
        readers = [each for each in placed_consumers(after, table_contract(after)) if each.reads_path(path)]
        owners = sorted({each.owner for each in readers if each.owner})
        summary = summaries.precision_lost(path)
        yield judged(EventKind.PRECISION_LOST, None, summary, status=Status.REVIEW, owners=owners, path=path)


def landed_event(decision: Decision, before: Shape, ddl: list[str]) -> Event:
    kind, summary, plan = EventKind.EVOLVED, decision.summary, decision.plan
    if (columns := decision.state.shape.columns) and not before.columns:
        kind, summary = EventKind.CREATED, summaries.created(decision.label, len(columns))
    summary = " ".join(filter(None, [summary, hint(before, decision.state)]))
    planned = {"plan": plan.to_json(), "fingerprint": plan.fingerprint} if plan else {}
    return judged(kind, decision.matrix, summary, label=decision.label, ddl=ddl, **planned)


def _after(live: LiveColumns, shape: Shape) -> LiveColumns:
    return tuple({column.name: column for column in (*(live or ()), *shape.table_columns)}.values())
