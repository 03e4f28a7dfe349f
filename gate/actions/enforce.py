"""`enforce_on_register`: the registry refuses a schema that a stream's matrix would hold."""

from collections.abc import Iterator

from gate.actions.check import NothingToCompare, check_schema
from gate.actions.type_streams import of_subject
from gate.config.streams import Stream, streams_for
from gate.decide.matrix import Matrix
from gate.decide.state import VersionedSchema
from gate.ledger import queries
from gate.schemas.source import split_context
from gate.services import Services
from registry import wording
from registry.drift.changes import describe_change, describe_unjudged
from registry.drift.kinds import Kind, Verdict
from registry.model.schema import Schema
from registry.store.registry import Veto


def consumer_veto(services: Services) -> Veto:
    def veto(subject: str, schema: Schema) -> str | None:
        for stream in _judges(services, subject):
            try:
                matrix = check_schema(services, stream, VersionedSchema(schema)).matrix
            except NothingToCompare:
                continue
            if not matrix.passes:
                return (
                    f"Stream {stream.name} would hold this schema's records: "
                    f"{'; '.join(_objections(matrix))}. "
                    "Add the new form as a new field, or agree the change with the data team."
                )
        return None

    return veto


def _judges(services: Services, subject: str) -> Iterator[Stream]:
    """Yield the streams that would judge the messages of a subject's schemas."""
    context, name = split_context(subject)
    if chosen := services.config.registry.context:
        yield from _of_name(services, name) if context == f":{chosen}:" else ()
    else:
        yield from (
            each for each in _of_name(services, name) if not context or _uses(services, each, context)
        )


def _uses(services: Services, stream: Stream, context: str) -> bool:
    """Tell whether a stream's newest schema, or its contract, is from a context."""
    state, declared = services.snapshot(stream).state, stream.settings.contract
    subjects = [*state.newest.versions] if state and state.newest else []
    if declared and not isinstance(declared, str):
        subjects.append(declared.subject)
    return any(split_context(each)[0] == context for each in subjects)


def _of_name(services: Services, subject: str) -> Iterator[Stream]:
    split = any(each.split_by for each in services.config.streams.values())
    known = services.read_ledger(queries.stream_names, list[str]()) if split else []
    for stream in streams_for(services.config, {subject.removesuffix("-value"), *known}):
        if stream.rules.split:
            yield from of_subject(services, stream, subject)
        elif stream.subject == subject:
            yield stream


def _objections(matrix: Matrix) -> Iterator[str]:
    for row in (each for each in matrix.rows if each.effective != Verdict.NON_BREAKING):
        change = row.change
        readers = [
            wording.named(consumer.name, consumer.owner)
            for consumer in matrix.consumers
            if any(finding.change.path == change.path for finding in consumer.findings)
        ]
        reading = f"{wording.listed(readers)} read{'s' if len(readers) == 1 else ''} `{change.path}`"
        if not readers:
            yield describe_change(change)
        elif change.kind in (Kind.UNIT_CHANGED, Kind.MEANING_CHANGED):
            yield f"{reading}, whose {change.kind.replace('_', ' ')} from {change.before} to {change.after}"
        else:
            yield f"{reading}, and {describe_change(change)}"
    yield from map(describe_unjudged, matrix.unjudged)
