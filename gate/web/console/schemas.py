"""The pages that compare two versions of a schema, and that show the policies as a grid."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from fastapi import APIRouter, Request, Response

from gate.actions.status import known_streams, matrix_json
from gate.changelog.events import changes_json
from gate.decide.decision import judge_all
from gate.decide.matrix import Matrix, judge
from gate.decide.state import StreamState
from gate.services import Services
from gate.web.console.pages import Name, Opened, or_not_found, page
from gate.web.console.reading import in_force, snapshots
from registry.drift.changes import Comparison, describe_unjudged
from registry.drift.compare import compare
from registry.drift.kinds import ChangeClass, Kind
from registry.drift.policies import Policy
from registry.errors import InputError
from registry.formats.read import read_source
from registry.model.schema import Schema, fields_by_path
from registry.model.types import Field, Record, describe
from registry.store import Registry
from registry.store.records import Show

_CONTRACT = "contract"
_MOST_SUBJECTS = 500
_MOST_CODES = 12

router = APIRouter()


class FieldComparison(NamedTuple):
    """One field's properties in both versions, by name. A side is empty if its version lacks the field."""

    path: str
    old: dict[str, str]
    new: dict[str, str]
    kinds: list[Kind]


@router.get("/policies")
def policies(request: Request, services: Opened, stream: Name = "") -> Response:
    known: Mapping[str, Policy] = request.app.state.policies
    if stream:
        with or_not_found():
            found = services.stream(stream)
        rules = in_force(found, services.snapshot(found)).rules
        columns = [("table", rules.policy.name, rules.policy)]
        columns += [(each.name, each.policy.name, each.policy) for each in rules.consumers]
    else:
        streams = known_streams(services)
        all_rules = [each.rules for each in map(in_force, streams, snapshots(request, streams))]
        uses = Counter(rules.policy.name for rules in all_rules)
        uses.update(each.policy.name for rules in all_rules for each in rules.consumers)
        notes = {name: f"{count:,} in use" for name, count in uses.items()}
        columns = [(name, notes.get(name, "unused"), policy) for name, policy in known.items()]
    classes = {each: [kind for kind in Kind if kind.change_class == each] for each in ChangeClass}
    return page(request, "policies.html", stream=stream, columns=columns, classes=classes)


@router.get("/versions")
def versions(
    request: Request, services: Opened, subject: Name = "", old: str = "", new: str = "", find: str = ""
) -> Response:
    streams = {each.subject: each for each in known_streams(services)}
    if not subject:
        names = sorted(streams.keys() | _stored_subjects(request, services))
        names = [each for each in names if find.strip().casefold() in each.casefold()]
        return page(request, "subjects.html", subjects=names, most=_MOST_SUBJECTS, find=find)
    stream = streams.get(subject)
    state = in_force(stream, services.snapshot(stream)) if stream else None
    contract = state.contract if state else None
    offered = [_CONTRACT] * bool(contract) + [str(each) for each in services.registry.versions(subject)]

    def read(name: str) -> Schema:
        if contract and name == _CONTRACT:
            return contract.schema
        source = services.registry.version(subject, int(name)) if name in offered else None
        if source is None:
            with or_not_found():
                raise InputError(f"{subject} has no version `{name}`. Its page lists those that it has.")
        return read_source(source, f"{subject} v{name}")

    compared = None
    if offered:
        new = new or offered[-1]
        old = old or offered[max(0, offered.index(new) - 1) if new in offered else 0]
        compared = _compared(read(old), read(new), state, request.app.state.policies)
    form = {"subject": subject, "offered": offered, "old": old, "new": new}
    return page(request, "versions.html", stream=stream, compared=compared, **form)


def _stored_subjects(request: Request, services: Services) -> set[str]:
    if services.config.registry.url:
        return set()
    registry: Registry = request.app.state.registry
    with registry.reading() as tables:
        return set(tables.subjects("", Show.LIVE))


def _compared(
    old: Schema, new: Schema, state: StreamState | None, known: Mapping[str, Policy]
) -> dict[str, Any]:
    comparison = compare(old, new)
    matrix = _matrix(comparison, state, known)
    kinds = defaultdict(list)
    for change in comparison.changes:
        kinds[change.path].append(change.kind)
    before, after = fields_by_path(old), fields_by_path(new)
    pairs = [
        FieldComparison(path, _properties(before.get(path)), _properties(after.get(path)), kinds[path])
        for path, field in (before | after).items()
        if path or kinds[path] or not isinstance(field.type, Record)
    ]
    gaps = [describe_unjudged(each) for each in comparison.unjudged]
    return {"changes": changes_json(matrix), "matrix": matrix_json(matrix), "unjudged": gaps, "pairs": pairs}


def _matrix(comparison: Comparison, state: StreamState | None, known: Mapping[str, Policy]) -> Matrix:
    """Judge the changes for the stream's table and consumers, ignoring approvals, or else by every policy."""
    if state is None:
        first, *others = (judge(name, policy, comparison, ()) for name, policy in known.items())
        return Matrix(first, tuple(others))
    return judge_all(comparison, comparison, state.rules.consumers, StreamState(state.rules))


def _properties(field: Field | None) -> dict[str, str]:
    if field is None:
        return {}
    codes = sorted(field.enum or ())
    more = [f"and {len(codes) - _MOST_CODES:,} more"] if len(codes) > _MOST_CODES else []
    properties = {
        "type": describe(field.type),
        "optional": None if field.required else "optional",
        "nullable": "nullable" if field.nullable else None,
        "deprecated": "deprecated" if field.deprecated else None,
        "unit": field.unit and f"in {field.unit}",
        "meaning": field.meaning
        and f"\N{LEFT DOUBLE QUOTATION MARK}{field.meaning}\N{RIGHT DOUBLE QUOTATION MARK}",
        "default": field.default and f"default {field.default}",
        "enum": f"one of {', '.join(codes[:_MOST_CODES] + more)}" if codes else None,
    } | {f"rule {name}": f"{name} {value}" for name, value in field.constraints}
    return {name: text for name, text in properties.items() if text}
