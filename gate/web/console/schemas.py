"""The pages that list the subjects, and that compare two versions of a schema."""

from collections import defaultdict
from functools import lru_cache
from typing import Any, NamedTuple

from fastapi import APIRouter, Request, Response

from gate.actions.check import check_schema
from gate.actions.status import matrix_json
from gate.changelog.events import changes_json
from gate.config.streams import Stream
from gate.decide.decision import Decision, DecisionContext, judge_all
from gate.decide.declared import decide_schema
from gate.decide.matrix import Matrix, judge
from gate.decide.state import StreamState, VersionedSchema
from gate.schemas.cache import SchemaCache, versioned_schema
from gate.services import Services
from gate.web.console.pages import Name, Opened, Start, or_not_found, page, part_of
from gate.web.console.search import Search
from registry import clock
from registry.drift.changes import Comparison, describe_unjudged
from registry.drift.compare import compare
from registry.drift.kinds import Kind
from registry.drift.policies import build_policies
from registry.errors import InputError
from registry.formats.read import narrowed
from registry.formats.source import SchemaSource
from registry.model.schema import Schema, fields_by_path
from registry.model.types import Field, Record, describe
from registry.store import Registry
from registry.store.names import EVERY_CONTEXT
from registry.store.records import Show
from registry.wording import suggestion

_CONTRACT = "contract"
_SUBJECTS_A_PAGE = 500

router = APIRouter()


class FieldComparison(NamedTuple):
    """One field's properties in both versions, by name. A side is empty if its version lacks the field."""

    path: str
    old: dict[str, str]
    new: dict[str, str]
    kinds: list[Kind]


@router.get("/versions")
def versions(
    request: Request,
    services: Opened,
    subject: Name = "",
    old: str = "",
    new: str = "",
    find: Name = "",
    start: Start = 0,
) -> Response:
    streams = {each.subject: each for each in request.app.state.cached.streams()}
    stream, search = streams.get(subject), Search(find)
    numbers = services.registry.versions(subject) if subject else []
    if not (stream or numbers):
        names = sorted(streams.keys() | _stored_subjects(request, services))
        if subject:
            with or_not_found():
                raise InputError(f"There is no subject `{subject}`.{suggestion(subject, names)}")
        subjects = part_of(list(filter(search.finds, names)), start, _SUBJECTS_A_PAGE)
        return page(request, "subjects.html", subjects=subjects, find=find)
    state: StreamState | None = request.app.state.cached.state(stream) if stream else None
    contract = state.contract if state else None
    offered = [_CONTRACT] * bool(contract) + [str(each) for each in numbers]

    def read(name: str) -> VersionedSchema:
        if contract and name == _CONTRACT:
            return contract
        source = services.registry.version(subject, int(name)) if name in offered else None
        if source is None:
            with or_not_found():
                raise InputError(f"{subject} has no version `{name}`. Its page lists those that it has.")
        record = state.newest.name if state and state.newest else None
        return _version(narrowed(source, record), subject, int(name))

    values: dict[str, Any] = {"judged": None, "decision": None}
    if offered:
        new = new or offered[-1]
        old = old or offered[max(0, offered.index(new) - 1) if new in offered else 0]
        before, after = read(old), read(new)
        comparison = compare(before.schema, after.schema)
        decision = (
            _decision(services, stream, state, after) if stream and state and new != _CONTRACT else None
        )
        matrix = decision.matrix if decision else _matrix(comparison, state, services)
        pairs = _pairs(before.schema, after.schema, comparison)
        values = {
            "decision": decision,
            "judged": {"changes": changes_json(matrix), "matrix": matrix_json(matrix)},
            "unjudged": list(map(describe_unjudged, dict.fromkeys([*matrix.unjudged, *comparison.unjudged]))),
            "differences": len(comparison.changes),
            "pairs": part_of([each for each in pairs if search.finds(each.path, *_texts(each))], start),
        }
    form = {"subject": subject, "offered": offered, "old": old, "new": new, "find": find}
    return page(request, "versions.html", stream=stream, **values, **form)


@lru_cache(32)
def _version(source: SchemaSource, subject: str, number: int) -> VersionedSchema:
    return versioned_schema(source, f"{subject} v{number}", {subject: number})


def _stored_subjects(request: Request, services: Services) -> set[str]:
    if services.config.registry.url:
        return set()
    registry: Registry = request.app.state.registry
    with registry.reading() as tables:
        return set(tables.subjects(EVERY_CONTEXT, Show.LIVE))


def _decision(
    services: Services, stream: Stream, state: StreamState, incoming: VersionedSchema
) -> Decision | None:
    """Return what the gate would do with a version now, or None if it has nothing to compare it with."""
    if state.contract is None:
        return check_schema(services, stream, incoming) if stream.settings.contract else None
    # Unlike `check`, which tries out the config, this judges by the rules and the contract that are applied.
    located = SchemaCache(services.registry, stream.subject).with_contract_version(state, incoming)
    return decide_schema(incoming.schema.label, incoming, located, DecisionContext(clock.now(), state))[0]


def _matrix(comparison: Comparison, state: StreamState | None, services: Services) -> Matrix:
    """Judge the changes for the stream's table and consumers, ignoring approvals, or else by every policy."""
    if state is None:
        known = build_policies(services.config.policies)
        first, *others = (judge(name, policy, comparison, ()) for name, policy in known.items())
        return Matrix(first, tuple(others))
    return judge_all(comparison, comparison, state.rules.consumers, StreamState(state.rules))


def _pairs(old: Schema, new: Schema, comparison: Comparison) -> list[FieldComparison]:
    """Return the fields of both versions, those that changed first."""
    kinds = defaultdict(list)
    for change in comparison.changes:
        kinds[change.path].append(change.kind)
    before, after = fields_by_path(old), fields_by_path(new)
    pairs = [
        FieldComparison(path, _properties(before.get(path)), _properties(after.get(path)), kinds[path])
        for path, field in {**before, **after}.items()
        if path or kinds[path] or not isinstance(field.type, Record)
    ]
    return sorted(pairs, key=lambda each: not each.kinds)


def _texts(pair: FieldComparison) -> list[str]:
    return [*pair.old.values(), *pair.new.values()]


def _properties(field: Field | None) -> dict[str, str]:
    if field is None:
        return {}
    properties = {
        "type": describe(field.type),
        "optional": None if field.required else "optional",
        "nullable": "nullable" if field.nullable else None,
        "deprecated": "deprecated" if field.deprecated else None,
        "unit": field.unit and f"in {field.unit}",
        "meaning": field.meaning
        and f"\N{LEFT DOUBLE QUOTATION MARK}{field.meaning}\N{RIGHT DOUBLE QUOTATION MARK}",
        "default": field.default and f"default {field.default}",
        "enum": f"one of {', '.join(sorted(field.enum))}" if field.enum else None,
    } | {f"rule {name}": f"{name} {value}" for name, value in field.constraints}
    return {name: text for name, text in properties.items() if text}
