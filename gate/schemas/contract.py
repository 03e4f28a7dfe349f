"""Loads the contract that a stream's config declares."""

from gate.config.streams import Stream
from gate.decide.state import VersionedSchema
from gate.schemas.cache import versioned_schema
from gate.schemas.source import SchemaRegistry
from registry.errors import InputError
from registry.files import load_schema


def load_contract(stream: Stream, registry: SchemaRegistry) -> VersionedSchema | None:
    declared = stream.settings.contract
    if declared is None:
        return None
    if isinstance(declared, str):
        return VersionedSchema(load_schema(declared))
    source = registry.version(declared.subject, declared.version)
    if source is None:
        raise InputError(
            f"streams.{stream.name}.contract: the registry has no version {declared.version} of "
            f"`{declared.subject}`. Register it, or name another."
        )
    return versioned_schema(
        source, f"{declared.subject} v{declared.version}", {declared.subject: declared.version}
    )
