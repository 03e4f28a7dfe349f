"""Reads the schema in a request, decides on it for one table, and words the answer with its DDL."""

import base64
import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass

import msgspec
import pyarrow as pa
from msgspec.structs import replace

from gate.actions.type_streams import own_record
from gate.changelog.events import changes_json
from gate.config.streams import Stream
from gate.decide.alterations import LiveColumns, adopt
from gate.decide.decision import Decision, DecisionContext
from gate.decide.declared import decide_schema
from gate.decide.state import StreamState, VersionedSchema
from gate.model.check import Answer, CheckRequest, TargetColumn, table_name
from gate.model.consumer import downstream_json
from gate.model.shape import GATE_COLUMNS, Shape
from gate.model.table import TableColumn, TableName, read_comment
from gate.schemas.cache import SchemaCache, UnknownSchema, versioned_schema
from gate.services import Services
from gate.sinks.sql.loader_table import LoaderTable, loaders_ddl
from gate.sinks.sql.types import type_of, write_type
from registry import clock
from registry.drift.report import policy_json
from registry.errors import InputError, SchemaError
from registry.files import detect_source, format_of, parse_schema
from registry.formats.arrow import read_arrow
from registry.formats.base import find_format
from registry.formats.source import SchemaSource


def request_source(services: Services, stream: Stream, request: CheckRequest) -> SchemaSource | None:
    if request.schema_id is not None:
        return SchemaCache(services.registry, stream.subject).resolve(request.schema_id).source
    if request.schema_type in (None, "ARROW"):
        return None if request.schema_type else detect_source(request.text or "")
    return SchemaSource(request.schema_type or "", request.text or "")


@dataclass(frozen=True)
class SchemaCheck:
    """A check of one incoming schema. `present` is the loader's table, if the loader described it."""

    services: Services
    stream: Stream
    incoming: VersionedSchema
    dialect: str
    table: TableName
    present: Mapping[str, str] | None
    record: str | None = None

    @classmethod
    def of(cls, services: Services, stream: Stream, request: CheckRequest) -> "SchemaCheck":
        dialect = request.dialect or services.landing.backend.dialect
        table = stream.table if request.table is None else table_name(request.table)
        incoming = _incoming(services, stream, request)
        asked = cls(services, stream, incoming, dialect, table, request.present_columns)
        source = None if stream.rules.split else request_source(services, stream, request)
        own = own_record(services, stream, source) if source else None
        return asked.of_record(own) if own else asked

    def of_record(self, source: SchemaSource) -> "SchemaCheck":
        """Return the check of one record of the incoming schema."""
        incoming = versioned_schema(source, self.incoming.schema.version, self.incoming.versions)
        name = find_format(source.schema_type).record_name(source)
        return dataclasses.replace(self, incoming=replace(incoming, name=name), record=name)

    def decide(self, state: StreamState) -> Decision:
        decision = self._decide(state, None)
        if self.stream.settings.managed or not self.present or decision.rejection:
            return decision
        # What a reported name or type stands for depends on the columns that the schema needs.
        live = self._described(state, decision.state.shape).live
        decision = self._decide(state, live)
        if decision.rejection and (adopted := adopt(state.shape, live)) is not state.shape:
            # A column that is wider than the shape says may need a type that is wider than both.
            widened = self._decide(replace(state, shape=adopted), live)
            return decision if widened.rejection else widened
        return decision

    def _decide(self, state: StreamState, live: LiveColumns) -> Decision:
        schemas = SchemaCache(self.services.registry, self.stream.subject)
        located = schemas.with_contract_version(state, self.incoming)
        label = self.incoming.schema.version or f"Schema {self.incoming.schema.label}"
        return decide_schema(label, self.incoming, located, DecisionContext(clock.now(), state, live))[0]

    def _described(self, before: StreamState, shape: Shape) -> LoaderTable:
        return LoaderTable(self.dialect, self.table, self.present or {}, before, shape)

    def answer(self, before: StreamState, decision: Decision, hold: int | None = None) -> Answer:
        matrix, shape = decision.matrix, decision.state.shape
        described = self._described(before, shape)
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
            consumers={each.name: each.status for each in matrix.reported},
            downstream=downstream_json(matrix.downstream),
            ddl=[] if decision.rejection else self._ddl(described),
            columns=[
                TargetColumn(
                    name=described.names[each.name],
                    type=write_type(self.dialect, type_of(each)),
                    path=column.path,
                    unit=read_comment(each.comment)[0],
                    meaning=read_comment(each.comment)[1],
                )
                for column in shape.columns
                for each in shape.physical(column)
            ],
            mappings=msgspec.to_builtins(list(decision.state.mappings)),
            dialect=self.dialect,
            hold=hold,
            record=self.record,
        )

    def _ddl(self, described: LoaderTable) -> list[str]:
        before, wanted = described.before, self._columns(described.shape)
        if self.present is not None:
            return described.ddl(wanted)
        exists = before.started or (self.stream.settings.managed and before.shape.columns)
        return loaders_ddl(self.dialect, self.table, self._columns(before.shape) if exists else None, wanted)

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
