"""Finds versions and schemas, and raises errors that say whether the subject or the version is missing."""

from registry.errors import SchemaError
from registry.formats.source import SchemaSource
from registry.store.errors import subject_not_found, version_not_found
from registry.store.names import LATEST
from registry.store.records import Content, Reference, Show, Version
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


def source_of(tables: Tables, content: Content) -> SchemaSource:
    """Return a schema's text with that of all its references, each once and dependencies first."""
    texts: dict[str, str] = {}
    seen: set[Reference] = set()
    size = len(content.text)
    pending: list[tuple[Reference, Content | None]] = [(each, None) for each in reversed(content.references)]
    while pending:
        reference, expanded = pending.pop()
        if expanded:
            texts.setdefault(reference.name, expanded.text)
        elif reference not in seen:
            seen.add(reference)
            target = find_version(tables, reference.subject, reference.version, Show.ALL).schema.content
            size += len(target.text)
            if len(seen) > MAX_REFERENCES or size > MAX_TEXT_WITH_REFERENCES:
                raise SchemaError(TOO_MANY_REFERENCES)
            pending += [(reference, target), *((each, None) for each in reversed(target.references))]
    return SchemaSource(content.schema_type, content.text, tuple(texts.items()))
