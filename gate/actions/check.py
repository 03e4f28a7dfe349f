"""Answers a loader, or a pull request: what would the gate do with this schema?"""

import dataclasses
from pathlib import Path

from gate.actions.apply import apply_once
from gate.actions.schema_check import SchemaCheck, request_source
from gate.actions.type_streams import by_record
from gate.changelog.evolution import landed_event
from gate.commit.pending import PendingCommit
from gate.commit.plan import CommitBase
from gate.config.streams import Stream
from gate.dbt.consumers import with_models
from gate.dbt.lineage import Lineage
from gate.dbt.project import load_lineage
from gate.decide.apply_config import applied
from gate.decide.decision import Decision
from gate.decide.state import StreamState, VersionedSchema
from gate.model.check import Answer, CheckRequest
from gate.schemas.contract import load_contract
from gate.services import Services
from registry.drift.policies import Status
from registry.errors import InputError


class NothingToCompare(InputError):
    """The stream has neither a contract nor any data."""


def check(
    services: Services, stream: Stream, request: CheckRequest, lineage: Lineage | None = None
) -> Answer:
    """Decide on a schema without storing anything. The config counts even if it has not been applied yet."""
    if stream.rules.split:
        return _check_types(services, stream, request, lineage)
    asked = SchemaCheck.of(services, stream, request)
    state = with_models(_state(services, stream), stream, lineage)
    return asked.answer(state, asked.decide(state))


def lineage_for(services: Services, stream: Stream) -> Lineage | None:
    """Load the dbt lineage for a check. Where there is no manifest, one that was applied will do."""
    source = services.config.consumers_from
    if source and not Path(source.dbt).exists():
        state = services.snapshot(stream).state
        if state and state.rules.has_models:
            return None
    return load_lineage(services.config)


def check_schema(services: Services, stream: Stream, incoming: VersionedSchema) -> Decision:
    asked = SchemaCheck(services, stream, incoming, services.landing.backend.dialect, stream.table, None)
    return asked.decide(_state(services, stream))


def admit(services: Services, stream: Stream, request: CheckRequest) -> Answer:
    """Decide on a schema, and store the result: grow the shape if it is accepted, else open a hold."""
    if stream.rules.split:
        raise InputError(
            f"Stream {stream.name} is split. Name an event type's stream, as {stream.name}__TYPE."
        )
    asked = SchemaCheck.of(services, stream, request)
    apply_once(services, stream)
    committer, answers = services.committer(stream), []

    def prepare(base: CommitBase) -> PendingCommit | None:
        if base.sink_errors.blocked_alterations:
            raise InputError(
                f"{stream.table} cannot be altered: {base.sink_errors.blocked_alterations[0].reason}"
            )
        before, decision = base.state, asked.decide(base.state)
        pending = committer.new_pending(base)
        pending.state, pending.alters_table = decision.state, not decision.rejection
        hold = pending.hold_for(decision.rejection) if decision.rejection else None
        answers.append(asked.answer(before, decision, hold.id if hold else None))
        if decision.state.accepted != before.accepted or decision.state.shape != before.shape:
            pending.events.append(landed_event(decision, before.shape, answers[-1].ddl))
        return pending if pending.events or pending.state is not base.state else None

    committer.commit(prepare)
    return answers[-1]


def _check_types(
    services: Services, stream: Stream, request: CheckRequest, lineage: Lineage | None
) -> Answer:
    """Decide on each record of a schema in its event type's stream, and return the worst answer."""
    asked, answers = SchemaCheck.of(services, stream, request), []
    for own, source in by_record(services, stream, request_source(services, stream, request)):
        table = asked.table if request.table else own.table
        narrowed = dataclasses.replace(asked.of_record(source), stream=own, table=table)
        # A new type has nothing to be compared with, and would start a table.
        state = applied(services.snapshot(own).state, own.rules, load_contract(own, services.registry))
        state = with_models(state, own, lineage)
        answers.append(narrowed.answer(state, narrowed.decide(state)))
    return max(answers, key=lambda each: (not each.allowed, list(Status).index(each.status)))


def _state(services: Services, stream: Stream) -> StreamState:
    stored = services.snapshot(stream).state
    state = applied(stored, stream.rules, load_contract(stream, services.registry))
    if state.contract is None:
        raise NothingToCompare(
            f"Stream {stream.name} has no contract and has accepted no schema, so there is nothing to "
            "compare with. Give it a `contract`, or ask a running gate with --url."
        )
    return state
