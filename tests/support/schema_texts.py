"""Short ways to write a schema in each format."""

import json

from registry.drift.compare import compare
from registry.formats.field_list import read_field_list
from registry.formats.read import read_source
from registry.formats.source import SchemaSource


def source_of(schema_type, document, references=None):
    texts = tuple((name, json.dumps(each)) for name, each in (references or {}).items())
    return SchemaSource(schema_type, json.dumps(document), texts)


def record(name, /, **types):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": key, "type": each} for key, each in types.items()],
    }


def avro(*fields, references=None):
    return read_source(source_of("AVRO", {"type": "record", "name": "Root", "fields": fields}, references))


def avro_field(type_, **attributes):
    """A record whose one field is `x`."""
    return avro({"name": "x", "type": type_, **attributes})


def json_schema(document, references=None):
    return read_source(source_of("JSON", document, references))


def json_property(subschema, **top):
    """An object whose one property is `x`."""
    return json_schema({"type": "object", "properties": {"x": subschema}, **top})


def field_list(fields, **top):
    return read_field_list({"schema_id": "test", "version": "v1", "fields": fields, **top})


def only_field(schema):
    [field] = schema.root.type.fields
    return field


def changes(old, new):
    return [f"{change.path} {change.kind}" for change in compare(old, new).changes]
