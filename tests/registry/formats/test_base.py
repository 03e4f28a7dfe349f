import pytest

from registry.errors import SchemaError
from registry.files import format_of, parse_schema
from registry.formats.base import find_format


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ('"long"', "Avro"),
        ('["null", "int"]', "Avro"),
        ("type: record\nname: R\nfields: []", "Avro"),
        ('{"type": "string", "logicalType": "uuid"}', "Avro"),
        ('{"type": "string"}', "JSON Schema"),
        ('{"type": "record", "properties": {}}', "JSON Schema"),
        ('{"schema_id": "a", "properties": {}}', "JSON Schema"),
        ("true", "JSON Schema"),
        ("{}", "JSON Schema"),
        ("schema_id: a\ntype: record", None),
        ("fields: {a: int}", None),
    ],
)
def test_the_strongest_match_decides_the_format(text, title):
    found = format_of(text)
    assert (found and found.title) == title


def test_messages_list_the_formats():
    with pytest.raises(
        SchemaError, match=r"THRIFT schemas are not supported\. Use Avro, JSON Schema or Protobuf\."
    ):
        find_format("THRIFT")
    with pytest.raises(
        SchemaError, match="Write an Avro schema, a JSON Schema, a Protobuf schema or a field list in it"
    ):
        parse_schema("")
