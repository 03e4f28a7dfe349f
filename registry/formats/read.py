"""Reads a schema as a registry holds it, whatever its format."""

from msgspec.structs import replace

from registry.formats.base import find_format
from registry.formats.source import SchemaSource
from registry.model.schema import Schema

_MOST_MESSAGES = 100


def read_source(source: SchemaSource, version: str | None = None) -> Schema:
    return replace(find_format(source.schema_type).read(source), version=version)


def other_messages(source: SchemaSource) -> list[SchemaSource]:
    """Return the outermost messages of a Protobuf file, up to a limit, apart from its default one."""
    names = () if source.message else find_format(source.schema_type).record_names(source, outermost=True)
    return [replace(source, message=name) for name in names[1:_MOST_MESSAGES]]


def records_in(source: SchemaSource, *, outermost: bool = False) -> list[SchemaSource]:
    """Return a top-level union's named records, or a Protobuf file's messages, or else the schema."""
    format_ = find_format(source.schema_type)
    names = () if source.message else format_.record_names(source, outermost=outermost)
    messages = [replace(source, message=name) for name in names]
    return messages or list(filter(None, format_.branches(source) or [source]))


def narrowed(source: SchemaSource, name: str | None) -> SchemaSource:
    """Return the record with this full name, if the schema is a union or a file that has one."""
    format_, records = find_format(source.schema_type), records_in(source) if name else []
    return next((each for each in records if format_.record_name(each) == name), source)
