"""Reads a schema as a registry holds it, whatever its format."""

from msgspec.structs import replace

from registry.formats.base import find_format
from registry.formats.source import SchemaSource
from registry.model.schema import Schema


def read_source(source: SchemaSource, version: str | None = None) -> Schema:
    return replace(find_format(source.schema_type).read(source), version=version)


def other_messages(source: SchemaSource) -> list[SchemaSource]:
    """Return the outermost messages of a Protobuf file, apart from the one that it stands for by default."""
    names = () if source.message else find_format(source.schema_type).record_names(source, outermost=True)
    return [replace(source, message=name) for name in names[1:]]
