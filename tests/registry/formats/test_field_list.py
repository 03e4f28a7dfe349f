import pytest

from registry.errors import SchemaError
from registry.files import parse_schema
from registry.formats.field_list import read_field_list
from registry.model.schema import fields_by_path
from registry.model.types import INT64, Decimal, Field
from tests.support.schema_texts import field_list, only_field


def test_a_field_is_required_and_not_nullable_unless_it_says_so():
    assert only_field(field_list({"id": "integer"})) == Field("id", INT64, required=True, nullable=False)


def test_all_settings():
    settings = {
        "type": "decimal(12,2)",
        "required": "no",
        "nullable": True,
        "unit": "USD",
        "meaning": "Price",
    }
    settings |= {
        "default": 0,
        "aliases": ["px"],
        "deprecated": "yes",
        "minimum": 0,
        "x-team": "a",
        "doc": "words",
    }
    assert only_field(field_list({"price": settings})) == Field(
        "price",
        Decimal(12, 2),
        required=False,
        nullable=True,
        default="0",
        aliases=("px",),
        constraints=(("minimum", "0"),),
        deprecated=True,
        unit="USD",
        meaning="Price",
    )


def test_nested_fields():
    schema = field_list(
        {"legs": {"type": "array", "items": {"fields": {"km": {"type": "number", "unit": "km"}}}}}
    )
    assert fields_by_path(schema)["legs[].km"].unit == "km"


def test_unquoted_values_of_a_text_enum_are_text():
    assert only_field(field_list({"code": {"type": "text", "enum": [404, True]}})).enum == {'"404"', '"true"'}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"type": "text", "units": "s"}, "Did you mean `unit`"),
        ({"type": "txet"}, "Did you mean `text`"),
        ({"type": ["string", "null"]}, "nullable: true"),
        ({"type": "decimal(12", "2)": None}, "put quotes around"),
        ({}, "needs one `type`"),
        ({"type": "text", "nullable": "maybe"}, "true or false"),
        ({"type": "text", "enum": "a, b"}, "must be a list"),
        ({"type": "text", "fields": {}}, "belongs to the type `object`"),
        ({"type": "int", "minimum": "low"}, "must be a number"),
        (None, "write a type"),
    ],
)
def test_a_mistake_is_named_with_its_place(settings, message):
    with pytest.raises(SchemaError, match=f"at `x`: .*{message}"):
        field_list({"x": settings})


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"version": 1, "fields": {}}, "needs a `schema_id`"),
        ({"schema_id": "a", "fields": {}}, "needs a `version`"),
        ({"schema_id": "a", "version": 1}, "`fields` must map"),
        ({"schema_id": "a", "version": 1, "fields": {}, "completeness": "some"}, "complete or partial"),
        ({"schema_id": "a", "version": 1, "fields": {}, "completness": "partial"}, "mean `completeness`"),
    ],
)
def test_a_wrong_heading(document, message):
    with pytest.raises(SchemaError, match=message):
        read_field_list(document)


def test_unquoted_numbers_in_a_text_field_keep_their_spelling():
    text = "schema_id: a\nversion: 1\nfields:\n  x: {type: text, enum: [1.10, 1.1, 2.0, 404, NO]}"
    assert only_field(parse_schema(text)).enum == {'"1.10"', '"1.1"', '"2.0"', '"404"', '"NO"'}


def test_a_comma_in_an_unquoted_meaning():
    with pytest.raises(SchemaError, match="put quotes around text with a comma"):
        parse_schema("schema_id: a\nversion: 1\nfields:\n  x: {type: int, meaning: Price, before tax}")
