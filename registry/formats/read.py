"""Reads a schema as a registry holds it, whatever its format."""

from msgspec.structs import replace

from registry.errors import SchemaError
from registry.formats.avro.reader import read_avro
from registry.formats.source import SchemaSource
from registry.model.schema import Schema


def read_source(source: SchemaSource, version: str | None = None) -> Schema:
    if source.schema_type == "AVRO":
        return replace(read_avro(source), version=version)
    if source.schema_type == "JSON":
        from registry.formats.json_schema.reader import (
            read_json_schema,  # its reference resolver is slow to load
        )

        return replace(read_json_schema(source), version=version)
    raise SchemaError(f"{source.schema_type} schemas are not supported. Use Avro or JSON Schema.")
