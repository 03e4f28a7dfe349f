"""Finds versions and schemas, and raises errors that say whether the subject or the version is missing."""

from dataclasses import replace

from registry.errors import SchemaError
from registry.formats.base import find_format
from registry.formats.source import SchemaSource
from registry.store.errors import subject_not_found, version_not_found
from registry.store.names import LATEST, parse_subject, qualified
from registry.store.records import Content, Reference, Show, StoredSchema, Version
from registry.store.tables import Tables

MAX_REFERENCES = 1000
MAX_TEXT_WITH_REFERENCES = 16 * 2**20
TOO_MANY_REFERENCES = (
    f"Its references, with theirs, come to more than {MAX_REFERENCES} schemas or "
    f"{MAX_TEXT_WITH_REFERENCES // 2**20} MiB. Split it into smaller schemas."
)


def find_version(tables: Tables, subject: str, number: int, show: Show = Show.LIVE) -> Version:
    """Return a version or raise. LATEST is the newest live version, whatever `show` says."""
    found = tables.newest(subject) if number == LATEST else tables.version(subject, number)
    if found and (show is Show.ALL or not found.deleted):
        return found
    require_subject(tables, subject, show)
    raise version_not_found(subject, number)


def require_subject(tables: Tables, subject: str, show: Show) -> None:
    if tables.newest(subject, show) is None:
        raise subject_not_found(subject)


def in_format(tables: Tables, schema: StoredSchema, format_: str) -> StoredSchema:
    """Return a schema with its text in the `format` that a client asks for. Only `serialized` changes it."""
    if format_.lower() != "serialized":
        return schema
    text = find_format(schema.content.schema_type).serialized(
        source_of(tables, schema.content, schema.context)
    )
    return replace(schema, content=schema.content.model_copy(update={"text": text}))


def source_of(tables: Tables, content: Content, context: str) -> SchemaSource:
    """Return a schema's text with that of all its references, each once and dependencies first."""
    texts: dict[str, str] = {}
    seen: set[Reference] = set()
    size = len(content.text)
    pending: list[tuple[Reference, Content | None]] = _targets(content, context)
    while pending:
        reference, expanded = pending.pop()
        if expanded:
            texts.setdefault(reference.name, expanded.text)
        elif reference not in seen:
            seen.add(reference)
            target = find_version(tables, reference.subject, reference.version, Show.ALL).schema
            size += len(target.content.text)
            if len(seen) > MAX_REFERENCES or size > MAX_TEXT_WITH_REFERENCES:
                raise SchemaError(TOO_MANY_REFERENCES)
            pending += [(reference, target.content), *_targets(target.content, target.context)]
    return SchemaSource(content.schema_type, content.text, tuple(texts.items()))


def target_of(reference: Reference, context: str) -> str:
    """Return the subject that a reference means in a schema of this context."""
    return parse_subject(qualified(reference.subject, context))


def _targets(content: Content, context: str) -> list[tuple[Reference, Content | None]]:
    return [
        (each.model_copy(update={"subject": target_of(each, context)}), None)
        for each in reversed(content.references)
    ]
