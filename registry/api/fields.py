"""The routes that Confluent's registry lacks: a version's fields, and the diff of two versions."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query, Request

from registry.api.parameters import READ, Seen, Store, Subject, VersionNumber
from registry.api.replies import Reply
from registry.drift.policies import find_policy
from registry.drift.report import diff
from registry.formats.read import read_source
from registry.model.schema import Schema, fields_by_path
from registry.model.types import Field, Record, describe
from registry.store import Registry, lookup
from registry.store.names import context_of, parse_subject, parse_version, qualified
from registry.store.records import Show, Version
from registry.store.settings import real_name

router = APIRouter(tags=["fields"])


@router.get("/subjects/{subject}/versions/{version}/fields", dependencies=READ)
def list_fields(store: Store, subject: Subject, number: VersionNumber, show: Seen) -> Reply:
    version, schema = _read(store, subject, number, show)
    fields = [
        _field_json(path, field)
        for path, field in fields_by_path(schema).items()
        if path or not isinstance(field.type, Record)
    ]
    identity = {"subject": version.subject, "version": version.number, "id": version.schema.id}
    return Reply(identity | {"fields": fields})


@router.get("/subjects/{subject}/versions/{version}/diff/{other}", dependencies=READ)
def diff_versions(
    request: Request,
    store: Store,
    subject: Subject,
    number: VersionNumber,
    other: str,
    show: Seen,
    policy: str = "strict",
    other_subject: Annotated[str, Query(alias="otherSubject")] = "",
) -> Reply:
    """Compare two versions. `version` is the baseline, and `other` the candidate."""
    judge = find_policy(policy, request.app.state.policies)
    _, baseline = _read(store, subject, number, show)
    _, candidate = _read(
        store,
        parse_subject(qualified(other_subject or subject, context_of(subject))),
        parse_version(other),
        show,
    )
    return Reply(diff(baseline, candidate, judge).to_json())


def _read(store: Registry, subject: str, number: int, show: Show) -> tuple[Version, Schema]:
    with store.reading() as tables:
        version = lookup.find_version(tables, real_name(tables, subject), number, show)
        source = lookup.source_of(tables, version.schema.content, version.schema.context)
    return version, read_source(source, f"{version.subject} v{version.number}")


def _field_json(path: str, field: Field) -> dict[str, Any]:
    return {
        "path": path,
        "type": describe(field.type),
        "required": field.required,
        "nullable": field.nullable,
        "unit": field.unit,
        "meaning": field.meaning,
        "enum": None if field.enum is None else [msgspec.Raw(value) for value in sorted(field.enum)],
        "deprecated": field.deprecated,
    }
