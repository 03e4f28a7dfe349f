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
        needs_source = _is_captured(stream) or stream.parent
        source = detect_source(read_schema_text(declared)) if needs_source else None
        return _for_stream(VersionedSchema(load_schema(declared)), stream, source)
    source = registry.version(declared.subject, declared.version)
    if source is None:
        raise InputError(
            f"streams.{stream.name}.contract: the registry has no version {declared.version} of "
            f"`{declared.subject}`. Register it, or name another."
        )
    if declared.message:
        if source.schema_type != PROTOBUF:
            raise InputError(f"streams.{stream.name}.contract: `message` is only for Protobuf. Remove it.")
        source = replace(source, message=declared.message)
    label, versions = f"{declared.subject} v{declared.version}", {declared.subject: declared.version}
    return _for_stream(versioned_schema(source, label, versions), stream, source)


def _for_stream(
    contract: VersionedSchema, stream: Stream, source: SchemaSource | None
) -> VersionedSchema | None:
    """Fit a contract to an event type. Of a union it takes its record, and it inherits no other record's."""
    if source and stream.parent and (split := stream.parent.rules.split) and split.by == "record":
        format_ = find_format(source.schema_type)
        records = records_in(source)
        own = next(
            (each for each in records if split.suffix(format_.record_name(each) or "") == stream.suffix), None
        )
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
