"""Answers a loader, or a pull request: what would the gate do with this schema?"""

import base64
from dataclasses import dataclass

import msgspec
import pyarrow as pa

from gate.actions.apply import apply_once
from gate.changelog.events import changes_json
from gate.changelog.evolution import landed_event
from gate.commit.committer import Turn
from gate.commit.pending import Effects
from gate.config.streams import Stream
from gate.decide.alterations import Live, alterations
from gate.decide.apply_config import applied
from gate.decide.decision import Decision, Situation
from gate.decide.declared import decide_schema
from gate.decide.state import Knowledge, Known
from gate.model.check import Answer, Question, TargetColumn
from gate.model.shape import GATE_COLUMNS, Shape
from gate.model.table import TableColumn, read_comment
from gate.schemas.cache import UnknownSchema, Writers, known_from
from gate.schemas.contract import load_contract
from gate.services import Services
from gate.sinks.sql.ddl import ddl, read_type
from gate.sinks.sql.types import type_of, write_type
from registry import clock
from registry.documents import parse_document
from registry.drift.report import policy_json
from registry.errors import InputError, SchemaError
from registry.files import parse_schema
from registry.formats.arrow import read_arrow
from registry.formats.detect import detect_format
from registry.formats.source import SchemaSource


class NothingToCompare(InputError):
    """The stream has neither a contract nor any data."""


def check(services: Services, stream: Stream, question: Question) -> Answer:
    """Changes nothing. The config's contract and consumers count even if they have not been applied yet."""
    consultation = _Consultation.of(services, stream, question)
    return consultation.answer(*consultation.decide(_knowledge(services, stream)))


def check_schema(services: Services, stream: Stream, incoming: Known) -> Decision:
    consultation = _Consultation(services, stream, incoming, "duckdb", None)
    return consultation.decide(_knowledge(services, stream))[1]


def admit(services: Services, stream: Stream, question: Question) -> Answer:
    """Records the decision: an accepted schema grows the shape, and a refused one opens a hold."""
    consultation = _Consultation.of(services, stream, question)
    apply_once(services, stream)
    chain, answers = services.chain(stream), []

    def prepare(turn: Turn) -> Effects | None:
        if turn.lessons.obstacles:
            raise InputError(f"{stream.table} cannot be altered: {turn.lessons.obstacles[0].reason}")
        before, decision = consultation.decide(turn.knowledge)
        effects = chain.begin(turn)
        effects.knowledge, effects.reshapes = decision.knowledge, not decision.refusal
        hold = effects.hold_for(decision.refusal) if decision.refusal else None
        answers.append(consultation.answer(before, decision, hold.id if hold else None))
        if decision.knowledge.accepted != before.accepted or decision.knowledge.shape != before.shape:
            effects.events.append(landed_event(decision, before.shape, answers[-1].ddl))
        return effects if effects.events or effects.knowledge is not turn.knowledge else None

    chain.advance(prepare)
    return answers[-1]


def _knowledge(services: Services, stream: Stream) -> Knowledge:
    stored = services.standing(stream).knowledge
    knowledge = applied(stored, stream.rules, load_contract(stream, services.directory))
    if knowledge.contract is None:
        raise NothingToCompare(
            f"Stream {stream.name} has no contract and has accepted no schema, "
            "so there is nothing to compare "
            "with. Give it a `contract`, or ask a running gate with --url."
        )
    return knowledge


@dataclass(frozen=True)
class _Consultation:
    """`present` is the loader's table, if it has described it."""

    services: Services
    stream: Stream
    incoming: Known
    dialect: str
    present: Live

    @classmethod
    def of(cls, services: Services, stream: Stream, question: Question) -> "_Consultation":
        dialect = question.dialect or _dialect_of(services)
        present = None
        if (columns := question.present_columns) is not None:
            # Most warehouses fold the case of names, and the gate's are all in lower case.
            present = tuple(
                TableColumn(name.lower(), read_type(dialect, text)) for name, text in columns.items()
            )
        return cls(services, stream, _incoming(services, stream, question), dialect, present)

    def decide(self, knowledge: Knowledge) -> tuple[Knowledge, Decision]:
        writers = Writers(self.services.directory, self.stream.subject)
        located = writers.with_contract_version(knowledge, self.incoming)
        live = None if self.stream.settings.managed else self.present or None
        label = self.incoming.schema.version or f"Schema {self.incoming.schema.label}"
        return knowledge, decide_schema(
            label, self.incoming, located, Situation(clock.now(), knowledge, live)
        )[0]

    def answer(self, before: Knowledge, decision: Decision, hold: int | None = None) -> Answer:
        matrix, shape = decision.matrix, decision.knowledge.shape
        baseline = before.newest or before.contract or self.incoming
        return Answer(
            stream=self.stream.name,
            allowed=decision.refusal is None,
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
            ddl=[] if decision.refusal else self._ddl(before, shape),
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
            mappings=msgspec.to_builtins(list(decision.knowledge.mappings)),
            hold=hold,
        )

    def _ddl(self, before: Knowledge, shape: Shape) -> list[str]:
        wanted = self._columns(shape)
        if self.present is None:
            exists = before.started or (self.stream.settings.managed and before.shape.columns)
            live = self._columns(before.shape) if exists else None
        else:
            # A loader tells only of types, so its columns are taken to have their comments.
            comments = {each.name: each.comment for each in wanted}
            live = (
                tuple(TableColumn(each.name, each.type, comments.get(each.name)) for each in self.present)
                or None
            )
        return ddl(self.dialect, self.stream.table, alterations(live, wanted))

    def _columns(self, shape: Shape) -> tuple[TableColumn, ...]:
        managed = self.stream.settings.managed
        return tuple(each for each in shape.table_columns if managed or each not in GATE_COLUMNS)


def _dialect_of(services: Services) -> str:
    landing = services.config.landing
    if not isinstance(landing, str):
        return "spark"
    return "duckdb" if landing.startswith("duckdb") else "postgres"


def _incoming(services: Services, stream: Stream, question: Question) -> Known:
    if question.schema_id is not None:
        try:
            return Writers(services.directory, stream.subject).resolve(question.schema_id).known
        except UnknownSchema as error:
            raise InputError(f"schema_id: {error}. Register the schema, or send its text.") from None
    text = question.text or ""
    if question.schema_type == "ARROW":
        try:
            return Known(read_arrow(pa.ipc.read_schema(pa.py_buffer(base64.b64decode(text)))))
        except (pa.ArrowException, ValueError, OSError):
            raise SchemaError("An ARROW schema must be an IPC schema message in base64.") from None
    if question.schema_type:
        return known_from(SchemaSource(question.schema_type, text))
    return Known(parse_schema(text), is_json=detect_format(parse_document(text)) == "JSON")
