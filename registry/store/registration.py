"""Stores a proposal as a new version. The caller holds the write lock."""

import uuid

from registry import clock
from registry.errors import SchemaError
from registry.store import identity
from registry.store.contract_rules import check_modes
from registry.store.errors import Code, RegistryError, not_permitted
from registry.store.lookup import source_of, target_of
from registry.store.names import MAX_NUMBER
from registry.store.proposal import Proposal
from registry.store.records import Content, Show, StoredSchema, Version
from registry.store.tables import Tables


def add_version(tables: Tables, proposal: Proposal, reasons: list[str]) -> Version:
    """Store the next version, or refuse it for `reasons`. An invalid request is refused before those."""
    subject, submission, context = proposal.settings.subject, proposal.submission, proposal.settings.context
    proposal.settings.require_writable()
    if submission.id > 0:
        raise not_permitted(f"Subject '{subject}' is not in import mode. Leave out `id`, or set the mode.")
    number = _next_number(tables, subject)
    if submission.version > 0 and submission.version != number:
        raise SchemaError(f"Its version is {submission.version}, but the subject's next is {number}.")
    check_modes(submission.rule_set)
    _require_live_references(tables, proposal.content, context)
    if reasons:
        raise RegistryError(
            Code.INCOMPATIBLE,
            f'Schema being registered is incompatible with an earlier schema for subject "{subject}":'
            + "".join(f"\n- {reason}" for reason in reasons),
        )
    content = proposal.content
    if submission.version > 0 or identity.property_of(content, identity.VERSION_PROPERTY) is not None:
        content = identity.with_version_recorded(content, number)
    known = next(
        (schema for schema in tables.schemas_like(content, context) if schema.content == content), None
    )
    schema = known or _add_schema(tables, _after(tables.last_id(context), "schema id"), context, content)
    version = _add(tables, subject, number, schema)
    for old in proposal.matches:
        if old.deleted and old.schema.id == schema.id and not tables.referrers(subject, old.number, Show.ALL):
            tables.purge(subject, old.number, schema.id)
    return version


def import_version(tables: Tables, proposal: Proposal) -> Version:
    """Store a version under the id, and the number and GUID if given, that it had in another registry."""
    subject, submission, content = proposal.settings.subject, proposal.submission, proposal.content
    if submission.id <= 0:
        raise not_permitted(f"Subject '{subject}' is in import mode. Give an `id`, or set it to READWRITE.")
    schema = tables.schema(submission.id, proposal.settings.context)
    if schema and identity.content_key(schema.content) != identity.content_key(content):
        raise not_permitted(
            f"Overwrite new schema with id {schema.id} is not permitted: that id belongs to another schema. "
            "Import into an empty registry."
        )
    number = submission.version if submission.version > 0 else _next_number(tables, subject)
    if taken := tables.version(subject, number):
        if taken.schema.id != submission.id:
            raise not_permitted(
                f"Version {number} of '{subject}' already holds the schema with id {taken.schema.id}. "
                "Delete it permanently, or import into an empty registry."
            )
        tables.mark(subject, number, deleted=False)
        return Version(subject, number, taken.schema, taken.registered_ms)
    schema = schema or _add_schema(tables, submission.id, proposal.settings.context, content, submission.guid)
    return _add(tables, subject, number, schema)


def _require_live_references(tables: Tables, content: Content, context: str) -> None:
    for reference in content.references:
        target = tables.version(target_of(reference, context), reference.version)
        if target is None or target.deleted:
            raise SchemaError(
                f"Its reference {reference.name!r} is to a deleted version. Refer to a live one."
            )


def _add_schema(
    tables: Tables, id: int, context: str, content: Content, given_guid: str | None = None
) -> StoredSchema:
    try:
        guid = str(uuid.UUID(given_guid)) if given_guid else identity.confluent_guid(content)
    except ValueError:
        raise SchemaError("Its `guid` is not a UUID. Correct it, or leave it out.") from None
    source = source_of(tables, content, context)  # The same references may lead elsewhere in another context.
    for other in tables.schemas_with_guid(guid):
        if other.content != content or source_of(tables, other.content, other.context) != source:
            guid = identity.distinct_guid(content, context)
    schema = StoredSchema(id, guid, content, context)
    tables.add_schema(schema)
    return schema


def _add(tables: Tables, subject: str, number: int, schema: StoredSchema) -> Version:
    version = Version(subject, number, schema, int(clock.time() * 1000))
    tables.add_version(version)
    return version


def _next_number(tables: Tables, subject: str) -> int:
    newest = tables.newest(subject, Show.ALL)
    return _after(newest.number if newest else 0, f"version number of '{subject}'")


def _after(last: int, what: str) -> int:
    if last >= MAX_NUMBER:
        raise not_permitted(f"The last {what}, {MAX_NUMBER}, is taken. Import with a free number instead.")
    return last + 1
