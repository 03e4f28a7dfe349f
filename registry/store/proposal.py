"""Works out what registering a submission would store in a subject, without writing anything."""

from dataclasses import dataclass
from itertools import islice

from registry.compatibility.check import incompatibilities
from registry.compatibility.levels import JsonPolicy, Level
from registry.errors import SchemaError
from registry.formats.base import DEFAULT_SCHEMA_TYPE, FORMATS, find_format
from registry.formats.source import SchemaSource
from registry.store import lookup
from registry.store.contract_rules import reserved_field_problems
from registry.store.errors import Code, RegistryError
from registry.store.identity import inherit, property_of
from registry.store.records import Content, Mode, Reference, Show, Submission, Version
from registry.store.settings import SubjectSettings
from registry.store.tables import Tables
from registry.wording import either

MAX_SCHEMA_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Proposal:
    """A submission with the `content` that it would store, and the versions that match it, newest first."""

    submission: Submission
    settings: SubjectSettings
    content: Content
    source: SchemaSource
    matches: list[Version]

    @property
    def importing(self) -> bool:
        return self.settings.mode is Mode.IMPORT

    @property
    def registered(self) -> Version | None:
        """Return the live version that already holds the submission, if there is one."""
        id, number = self.submission.id, self.submission.version
        for match in self.matches:
            if not match.deleted and id in (-1, 0, match.schema.id) and number in (-1, 0, match.number):
                return match
        return None


def propose(
    tables: Tables, settings: SubjectSettings, submission: Submission, *, normalize: bool
) -> Proposal:
    latest = tables.newest(settings.subject)
    previous = latest.schema.content if latest else None
    as_sent = _content(tables, submission, previous, settings.context)
    spellings = [as_sent]
    if settings.mode is not Mode.IMPORT:
        if normalize or settings.config.normalize:
            spellings.append(_normalized(tables, as_sent, submission.text, settings.context))
        spellings += [inherit(each, previous, settings.config) for each in spellings]
    distinct = [each for index, each in enumerate(spellings) if each not in spellings[:index]]
    matches = [
        version
        for each in distinct
        for schema in tables.schemas_like(each, settings.context)
        for version in tables.versions_holding(settings.subject, schema)
    ]
    matches.sort(key=lambda version: -version.number)
    source = lookup.source_of(tables, spellings[-1], settings.context)
    return Proposal(submission, settings, spellings[-1], source, matches)


def conflicts(tables: Tables, proposal: Proposal, against: Version | None = None) -> list[str]:
    """Return why the proposal is incompatible with `against`, or with the versions that the level covers."""
    config, level, found = proposal.settings.config, proposal.settings.level, []
    if config.validate_fields:
        latest = against or tables.newest(proposal.settings.subject)
        found = reserved_field_problems(
            proposal.content, proposal.source, latest.schema.content if latest else None
        )
    if level is Level.NONE:
        return found
    peers = iter([against]) if against else tables.newest_first(proposal.settings.subject)
    if group := config.compatibility_group:
        own_group = property_of(proposal.content, group)
        peers = (each for each in peers if property_of(each.schema.content, group) == own_group)
    covered = islice(peers, None if level.transitive else 1)
    earlier = (
        (each.number, lookup.source_of(tables, each.schema.content, each.schema.context)) for each in covered
    )
    policy = config.compatibility_policy or JsonPolicy.STRICT
    return found + incompatibilities(proposal.source, earlier, level, policy)


def history_of(tables: Tables, settings: SubjectSettings) -> dict[int, int]:
    """Return the ids of the versions that `conflicts` may read. Its answer holds while these are the same."""
    if settings.config.compatibility_group or settings.level.transitive:
        return tables.ids_in(settings.subject, Show.LIVE)
    latest = tables.newest(settings.subject)
    return {latest.number: latest.schema.id} if latest else {}


def _content(tables: Tables, submission: Submission, previous: Content | None, context: str) -> Content:
    attached = {"metadata": submission.metadata, "rule_set": submission.rule_set}
    if not submission.text.strip():
        if previous is None:
            raise SchemaError("It is empty, and the subject has no earlier text to reuse. Send `schema`.")
        return previous.model_copy(update=attached)
    if len(submission.text.encode()) > MAX_SCHEMA_BYTES:
        raise RegistryError(
            Code.SCHEMA_TOO_LARGE,
            f"The schema is larger than {MAX_SCHEMA_BYTES // 2**20} MiB. Move parts of it into references.",
        )
    if len(submission.references) > lookup.MAX_REFERENCES:
        raise SchemaError(lookup.TOO_MANY_REFERENCES)
    schema_type = submission.schema_type or DEFAULT_SCHEMA_TYPE
    if schema_type not in FORMATS:
        raise SchemaError(
            f"The schema type {schema_type[:40]!r} is not supported. Use {either(sorted(FORMATS))}."
        )
    if schema_type == DEFAULT_SCHEMA_TYPE:
        for name in (each for each in FORMATS if find_format(each).recognises(submission.text)):
            raise SchemaError(f'It is not Avro, which is the default. Add "schemaType": "{name}".')
    return Content(
        schema_type=schema_type,
        text=find_format(schema_type).canonical(submission.text, normalize=False),
        references=[_pinned(tables, reference, schema_type, context) for reference in submission.references],
    ).model_copy(update=attached)


def _pinned(tables: Tables, reference: Reference, schema_type: str, context: str) -> Reference:
    """Replace `latest` in a reference by a number, so that a schema id never changes its meaning."""
    its_reference = f"Its reference {reference.name!r}"
    try:
        target = lookup.find_version(
            tables, lookup.target_of(reference, context), reference.version, Show.ALL
        )
    except RegistryError as error:
        raise SchemaError(f"{its_reference} leads nowhere: {error} Register it first.") from None
    if target.schema.content.schema_type != schema_type:
        raise SchemaError(f"{its_reference} is not {schema_type}. Refer to a schema that is.")
    subject = reference.subject if context else target.subject
    return Reference(name=reference.name, subject=subject, version=target.number)


def _normalized(tables: Tables, content: Content, as_sent: str, context: str) -> Content:
    names = [reference.name for reference in content.references]
    text = find_format(content.schema_type).normal_form(
        lookup.source_of(tables, content, context), as_sent, names
    )
    references = sorted(set(content.references), key=lambda r: (r.name, r.subject, r.version))
    return content.model_copy(update={"text": text, "references": references})
