"""Matches the records of a schema, such as a Protobuf file's messages, with the streams that judge them."""

from collections.abc import Iterator

from gate.config.streams import Stream, type_stream
from gate.decide.event_types import place_types, type_name
from gate.schemas.contract import contract_source, is_split_by_record, record_of_type
from gate.services import Services
from registry.errors import InputError
from registry.formats.base import find_format
from registry.formats.protobuf.format import PROTOBUF
from registry.formats.read import records_in
from registry.formats.source import SchemaSource


def by_record(
    services: Services, stream: Stream, source: SchemaSource | None
) -> list[tuple[Stream, SchemaSource]]:
    """Return the stream and the schema of a record, or of each record of a union."""
    split, found = stream.rules.split, {}
    if split and split.by == "record" and source:
        format_ = find_format(source.schema_type)
        outermost, known = records_in(source, outermost=True), _known(services, stream)
        for each in records_in(source):
            name = format_.record_name(each)
            if name and (each in outermost or name in known.values()):
                found[type_name(name, stream.rules)] = each
    if not (split and found):
        types = [each.name for each in services.with_types(stream)[1:]] or [f"{stream.name}__TYPE"]
        raise InputError(
            f"Stream {stream.name} is split by {split}, and the schema alone does not tell its event type. "
            f"Name the type's stream, such as {types[0]}."
        )
    suffixes = place_types(found, _known(services, stream), split, approved=found)
    return [(type_stream(services.config, stream, suffixes[name]), each) for name, each in found.items()]


def own_record(services: Services, stream: Stream, source: SchemaSource) -> SchemaSource | None:
    """Return the one of a schema's several records that a stream carries, if its past or its config tells."""
    records = records_in(source)
    if len(records) < 2 or not (source.schema_type == PROTOBUF or is_split_by_record(stream.parent)):
        return None
    by_name = {find_format(source.schema_type).record_name(each): each for each in records}
    state = services.snapshot(stream).state
    if state and state.newest and state.newest.name and state.newest.name in by_name:
        return by_name[state.newest.name]
    if own := record_of_type(source, stream):
        return own
    declared = contract_source(stream, services.registry)
    return by_name.get(find_format(declared.schema_type).record_name(declared)) if declared else None


def of_subject(services: Services, stream: Stream, subject: str) -> Iterator[Stream]:
    """Yield the type whose record the subject is named after, with or without the topic's name in front."""
    if (split := stream.rules.split) and split.by == "record":
        name = subject.removeprefix(f"{stream.topic}-")
        for suffix, event_type in _known(services, stream).items():
            if event_type == name or (event_type is None and suffix == split.suffix(name)):
                yield type_stream(services.config, stream, suffix)


def _known(services: Services, stream: Stream) -> dict[str, str | None]:
    states = {each.suffix: services.snapshot(each).state for each in services.with_types(stream)}
    return {suffix: state.event_type if state else None for suffix, state in states.items() if suffix}
