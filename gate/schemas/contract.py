"""Loads the contract that a stream's config declares."""

from msgspec.structs import replace

from gate.config.event_types import own_settings
from gate.config.streams import Stream
from gate.decide.state import VersionedSchema
from gate.schemas.cache import versioned_schema
from gate.schemas.source import SchemaRegistry
from registry.errors import InputError
from registry.files import detect_source, load_schema, read_schema_text
from registry.formats.base import find_format
from registry.formats.protobuf.format import PROTOBUF
from registry.formats.read import records_in
from registry.formats.source import SchemaSource
from registry.model.schema import rewrite
from registry.model.types import INT64, Binary, Date, Field, String, Time, Timestamp


def load_contract(stream: Stream, registry: SchemaRegistry) -> VersionedSchema | None:
    declared = stream.settings.contract
    if declared is None:
        return None
    if isinstance(declared, str):
        source = contract_source(stream, registry) if _is_captured(stream) or stream.parent else None
        return _for_stream(VersionedSchema(load_schema(declared)), stream, source)
    source = contract_source(stream, registry)
    assert source
    label, versions = f"{declared.subject} v{declared.version}", {declared.subject: declared.version}
    return _for_stream(versioned_schema(source, label, versions), stream, source)


def contract_source(stream: Stream, registry: SchemaRegistry) -> SchemaSource | None:
    """Return the declared contract's text, unless it is a field list or ODCS."""
    declared = stream.settings.contract
    if declared is None or isinstance(declared, str):
        return detect_source(read_schema_text(declared)) if declared else None
    source = registry.version(declared.subject, declared.version)
    if source is None:
        raise InputError(
            f"streams.{stream.name}.contract: the registry has no version {declared.version} of "
            f"`{declared.subject}`. Register it, or name another."
        )
    if declared.message and source.schema_type != PROTOBUF:
        raise InputError(f"streams.{stream.name}.contract: `message` is only for Protobuf. Remove it.")
    return replace(source, message=declared.message) if declared.message else source


def is_split_by_record(stream: Stream | None) -> bool:
    return bool(stream and stream.rules.split and stream.rules.split.by == "record")


def record_of_type(source: SchemaSource, stream: Stream) -> SchemaSource | None:
    """Return the record of a schema that a stream is named after, if the stream is such an event type."""
    if not (stream.parent and (split := stream.parent.rules.split) and split.by == "record"):
        return None
    name_of = find_format(source.schema_type).record_name
    named = (each for each in records_in(source) if split.suffix(name_of(each) or "") == stream.suffix)
    return next(named, None)


def _for_stream(
    contract: VersionedSchema, stream: Stream, source: SchemaSource | None
) -> VersionedSchema | None:
    """Fit a contract to an event type. Of a union it takes its record, and it inherits no other record's."""
    if source and stream.parent and is_split_by_record(stream.parent):
        own = record_of_type(source, stream)
        if own is None and own_settings(stream.parent.settings, stream.suffix or "").contract is None:
            return None
        if own and own is not source:
            contract = versioned_schema(own, contract.schema.version, contract.versions)
    return _for_plain_json(contract, stream, source)


def _for_plain_json(
    contract: VersionedSchema, stream: Stream, source: SchemaSource | None
) -> VersionedSchema:
    """Mark how Debezium writes a contract's bytes in plain JSON, and its times if it says what they count."""
    is_avro = source is not None and source.schema_type == "AVRO"

    def marked(_: str, field: Field) -> Field:
        if field.encoded is None and isinstance(field.type, Binary):
            return replace(field, encoded=String())
        is_count = is_avro and field.encoded is None and isinstance(field.type, Date | Time | Timestamp)
        return replace(field, encoded=INT64) if is_count else field

    return replace(contract, schema=rewrite(contract.schema, marked)) if _is_captured(stream) else contract


def _is_captured(stream: Stream) -> bool:
    return stream.rules.reads_connect_json or stream.rules.current is not None
