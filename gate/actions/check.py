"""Answers a loader, or a pull request: what would the gate do with this schema?"""

import base64
from dataclasses import dataclass

import msgspec
import pyarrow as pa

from gate.actions.apply import apply_once
from gate.changelog.events import changes_json
from gate.changelog.evolution import landed_event
from gate.commit.pending import PendingCommit
from gate.commit.plan import CommitBase
from gate.config.streams import Stream
from gate.decide.alterations import LiveColumns, alterations
from gate.decide.apply_config import applied
from gate.decide.decision import Decision, DecisionContext
from gate.decide.declared import decide_schema
from gate.decide.state import StreamState, VersionedSchema
from gate.model.check import Answer, CheckRequest, TargetColumn
from gate.model.shape import GATE_COLUMNS, Shape
from gate.model.table import TableColumn, read_comment
from gate.schemas.cache import SchemaCache, UnknownSchema, versioned_schema
from gate.schemas.contract import load_contract
from gate.services import Services
from gate.sinks.sql.ddl import ddl
from gate.sinks.sql.types import read_type, type_of, write_type
from registry import clock
from registry.drift.report import policy_json
from registry.errors import InputError, SchemaError
from registry.files import format_of, parse_schema
from registry.formats.arrow import read_arrow
from registry.formats.source import SchemaSource


class NothingToCompare(InputError):
    """The stream has neither a contract nor any data."""


def check(services: Services, stream: Stream, request: CheckRequest) -> Answer:
    """Decide on a schema without storing anything. The config counts even if it has not been applied yet."""
    asked = _Check.of(services, stream, request)
    state = _state(services, stream)
    return asked.answer(state, asked.decide(state))


def check_schema(services: Services, stream: Stream, incoming: VersionedSchema) -> Decision:
    asked = _Check(services, stream, incoming, services.landing.backend.dialect, None)
    return asked.decide(_state(services, stream))


def admit(services: Services, stream: Stream, request: CheckRequest) -> Answer:
    """Decide on a schema, and store the result: grow the shape if it is accepted, else open a hold."""
    asked = _Check.of(services, stream, request)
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


def _state(services: Services, stream: Stream) -> StreamState:
    stored = services.snapshot(stream).state
    state = applied(stored, stream.rules, load_contract(stream, services.registry))
    if state.contract is None:
        raise NothingToCompare(
            f"Stream {stream.name} has no contract and has accepted no schema, so there is nothing to "
            "compare with. Give it a `contract`, or ask a running gate with --url."
        )
    return state


@dataclass(frozen=True)
class _Check:
    """A check of one incoming schema. `present` is the loader's table, if the loader described it."""

    services: Services
    stream: Stream
    incoming: VersionedSchema
    dialect: str
    present: LiveColumns

    @classmethod
    def of(cls, services: Services, stream: Stream, request: CheckRequest) -> "_Check":
        dialect = request.dialect or services.landing.backend.dialect
        present = None
        if (columns := request.present_columns) is not None:
            # Most warehouses fold the case of names, and the gate's are all in lower case.
            present = tuple(
                TableColumn(name.lower(), read_type(dialect, text)) for name, text in columns.items()
            )
        return cls(services, stream, _incoming(services, stream, request), dialect, present)

    def decide(self, state: StreamState) -> Decision:
        schemas = SchemaCache(self.services.registry, self.stream.subject)
        located = schemas.with_contract_version(state, self.incoming)
        live = None if self.stream.settings.managed else self.present or None
        label = self.incoming.schema.version or f"Schema {self.incoming.schema.label}"
        return decide_schema(label, self.incoming, located, DecisionContext(clock.now(), state, live))[0]

    def answer(self, before: StreamState, decision: Decision, hold: int | None = None) -> Answer:
        matrix, shape = decision.matrix, decision.state.shape
        baseline = before.newest or before.contract or self.incoming
        return Answer(
            stream=self.stream.name,
            allowed=decision.rejection is None,
            status=decision.status,
            summary=decision.summary,
            baseline_version=baseline.schema.label,
            candidate_version=self.incoming.schema.label,
            policy=policy_json(before.rules.policy),
            coverage_complete=not matrix.unjudged,
            changes=changes_json(matrix),
            unjudged=[{"path": each.path, "keyword": each.keyword} for each in matrix.unjudged],
            plan=decision.plan.to_json() if decision.plan else None,
            consumers={each.name: each.status for each in matrix.consumers},
            ddl=[] if decision.rejection else self._ddl(before, shape),
            columns=[
                TargetColumn(
                    name=each.name,
                    type=write_type(self.dialect, type_of(each)),
                    path=column.path,
                    unit=read_comment(each.comment)[0],
                    meaning=read_comment(each.comment)[1],
                )
                for column in shape.columns
                for each in shape.physical(column)
            ],
            mappings=msgspec.to_builtins(list(decision.state.mappings)),
            hold=hold,
        )

    def _ddl(self, before: StreamState, shape: Shape) -> list[str]:
        wanted = self._columns(shape)
        if self.present is None:
            exists = before.started or (self.stream.settings.managed and before.shape.columns)
            live = self._columns(before.shape) if exists else None
        else:
            # A loader reports only types, so assume that its columns have the right comments.
            comments = {each.name: each.comment for each in wanted}
            live = (
                tuple(TableColumn(each.name, each.type, comments.get(each.name)) for each in self.present)
                or None
            )
        return ddl(self.dialect, self.stream.table, alterations(live, wanted))

    def _columns(self, shape: Shape) -> tuple[TableColumn, ...]:
        managed = self.stream.settings.managed
        return tuple(each for each in shape.table_columns if managed or each not in GATE_COLUMNS)


def _incoming(services: Services, stream: Stream, request: CheckRequest) -> VersionedSchema:
    if request.schema_id is not None:
        try:
            return SchemaCache(services.registry, stream.subject).resolve(request.schema_id).versioned
        except UnknownSchema as error:
            raise InputError(f"schema_id: {error}. Register the schema, or send its text.") from None
    text = request.text or ""
    if request.schema_type == "ARROW":
        try:
            return VersionedSchema(read_arrow(pa.ipc.read_schema(pa.py_buffer(base64.b64decode(text)))))
        except (pa.ArrowException, ValueError, OSError):
            raise SchemaError("An ARROW schema must be an IPC schema message in base64.") from None
    if request.schema_type:
        return versioned_schema(SchemaSource(request.schema_type, text))
    schema, format_ = parse_schema(text), format_of(text)
    return VersionedSchema(schema, decimal_numbers=bool(format_ and format_.decimal_numbers))
