import pytest

from registry.drift.compare import compare
from registry.errors import SchemaError
from registry.model.schema import fields_by_path
from registry.model.types import INT64, Record, Recursion, String, describe
from tests.support.schema_texts import json_property, json_schema, only_field

TEXT, WHOLE, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}
DRAFT_2020 = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


@pytest.mark.parametrize(
    ("subschema", "type_", "nullable"),
    [
        (WHOLE, "int64", False),
        ({"type": ["integer", "number"]}, "float64", False),
        ({"type": ["string", "null"], "maxLength": 5}, "string(5)", True),
        ({"type": "string", "format": "date-time"}, "timestamptz(6)", False),
        ({"type": "string", "format": "date"}, "date", False),
        ({"type": "string", "format": "uuid"}, "string", False),
        ({"type": ["string", "integer", "null"]}, "int64 | string", True),
        ({"oneOf": [TEXT, {"anyOf": [WHOLE, NULL]}]}, "int64 | string", True),
        ({"anyOf": [WHOLE, {"type": "number"}]}, "float64", False),
        ({"enum": ["a", None]}, "string", True),
        ({"type": ["string", "null"], "enum": ["a"]}, "string", False),
        ({"enum": [1, 2.5]}, "float64", False),
        ({"type": "number", "enum": [1, 2]}, "float64", False),
        ({"const": True}, "boolean", False),
        ({"type": "array", "items": WHOLE}, "list<int64>", False),
        ({"type": "array"}, "list<json>", False),
        ({"type": "array", "items": [WHOLE, TEXT]}, "list<json>", False),
        ({"type": "object", "additionalProperties": WHOLE}, "map<int64>", False),
        ({"properties": {"a": WHOLE}}, "record", False),
        ({"allOf": [{"type": "number"}, {"type": ["integer", "null"]}]}, "int64", False),
        ({}, "json", True),
        (True, "json", True),
        (False, "null", False),
        (NULL, "null", True),
    ],
)
def test_types(subschema, type_, nullable):
    field = only_field(json_property(subschema))
    assert (describe(field.type), field.nullable) == (type_, nullable)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"type": ["string", "null"], "unit": "s"}, {"oneOf": [NULL, TEXT | {"x-unit": "s"}]}),
        ({"type": ["string", "null"], "maxLength": 3}, {"anyOf": [TEXT, NULL], "maxLength": 3}),
        ({"type": ["string", "integer"]}, {"oneOf": [WHOLE, TEXT]}),
        ({"enum": ["a", "b"]}, {"type": "string", "oneOf": [{"const": "b", "title": "B"}, {"const": "a"}]}),
        ({"type": "object"}, {"type": "object", "additionalProperties": {}, "properties": {}}),
        (
            {"type": "object", "properties": {"a": TEXT | {"maxLength": 2}, "b": WHOLE}, "required": ["a"]},
            {
                "allOf": [
                    {"properties": {"a": TEXT | {"maxLength": 9}}},
                    {"properties": {"a": {"maxLength": 2}, "b": WHOLE}, "required": ["a"]},
                ]
            },
        ),
    ],
)
def test_two_spellings_are_one_schema(first, second):
    comparison = compare(json_property(first), json_property(second))
    assert (comparison.changes, comparison.unjudged) == ((), ())


def test_records_are_open_unless_they_say_otherwise():
    assert json_schema({"type": "object"}).root.type == Record((), open=True)
    assert not json_property(TEXT, additionalProperties=False).root.type.open
    assert json_property(TEXT, additionalProperties=False, patternProperties={"^a": TEXT}).root.type.open


def test_a_closed_part_of_all_of_forbids_the_other_parts_properties():
    closed = {"properties": {"a": TEXT}, "additionalProperties": False}
    fields = fields_by_path(json_schema({"allOf": [closed, {"properties": {"b": TEXT}}]}))
    assert (describe(fields["a"].type), describe(fields["b"].type)) == ("string", "null")


def test_a_property_may_be_named_like_a_keyword():
    fields = fields_by_path(json_schema({"properties": {"unit": TEXT, "$ref": TEXT, "id": WHOLE}}))
    assert list(fields) == ["", "unit", "$ref", "id"]
    assert fields[""].unit is None


@pytest.mark.parametrize(
    ("subschema", "keyword"),
    [
        (TEXT | {"not": {"const": "a"}}, "not"),
        (TEXT | {"if": {"minLength": 2}}, "if"),
        (TEXT | {"anyOf": [{"format": "ipv4"}, {"format": "ipv6"}]}, "anyOf"),
        ({"properties": {"a": TEXT}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]}, "oneOf"),
        ({"properties": {"a": TEXT}, "additionalProperties": WHOLE}, "additionalProperties"),
        ({"type": "object", "patternProperties": {"^a": WHOLE}}, "patternProperties"),
        ({"type": "object", "dependencies": {"a": ["b"]}}, "dependencies"),
        ({"type": "array", "items": [WHOLE]}, "items"),
        ({"type": "array", "contains": WHOLE}, "contains"),
    ],
)
def test_what_cannot_be_judged_is_kept(subschema, keyword):
    assert [name for name, _ in only_field(json_property(subschema)).unjudged] == [keyword]


@pytest.mark.parametrize(
    ("reference", "top"),
    [
        ("#/definitions/a~1b%20c", {"definitions": {"a/b c": WHOLE}}),
        ("#/components/n", {"components": {"n": WHOLE}}),
        ("#n", {**DRAFT_2020, "$defs": {"any": WHOLE | {"$anchor": "n"}}}),
        ("#n", {"definitions": {"any": WHOLE | {"$id": "#n"}}}),
        ("n.json", {"$id": "https://example.com/a.json", "definitions": {"any": WHOLE | {"$id": "n.json"}}}),
        (
            "#n",
            {
                "$schema": "http://json-schema.org/draft-04/schema#",
                "definitions": {"a": WHOLE | {"id": "#n"}},
            },
        ),
    ],
)
def test_references_within_the_schema(reference, top):
    assert only_field(json_property({"$ref": reference}, **top)).type == INT64


@pytest.mark.parametrize("top", [{}, {"$id": "https://example.com/schemas/order.json"}])
def test_registry_references(top):
    references = {
        "units.json": {"definitions": {"usd": WHOLE | {"unit": "USD"}}},
        "money.json": {"properties": {"net": {"$ref": "units.json#/definitions/usd"}}},
    }
    schema = json_schema({"properties": {"total": {"$ref": "money.json"}}, **top}, references)
    assert fields_by_path(schema)["total.net"].unit == "USD"


def test_keywords_beside_a_reference_count_from_2019_and_annotations_always():
    subschema, defs = (
        {"$ref": "#/$defs/t", "maxLength": 3, "unit": "s"},
        {"$defs": {"t": TEXT | {"unit": "ms"}}},
    )
    old, new = (
        only_field(json_property(subschema, **defs)),
        only_field(json_property(subschema, **defs, **DRAFT_2020)),
    )
    assert (old.type, old.unit) == (String(), "s")
    assert (new.type, new.unit) == (String(3), "s")


def test_recursion():
    tree = {"properties": {"up": {"anyOf": [{"$ref": "#"}, NULL]}, "down": {"items": {"$ref": "#"}}}}
    fields = fields_by_path(json_schema(tree))
    assert (fields["up"].type, fields["up"].nullable) == (Recursion(1), True)
    assert fields["down[]"].type == Recursion(1)


def test_a_list_of_itself_ends_in_json():
    assert describe(json_schema({"type": "array", "items": {"$ref": "#"}}).root.type) == "list<json>"


@pytest.mark.parametrize(
    ("subschema", "message"),
    [
        ({"$ref": "other.json"}, "never fetched"),
        ({"$ref": "#/$defs/missing"}, "points to nothing"),
        ({"$ref": "#/properties/x"}, "leads back to itself"),
        ({"$ref": "#/type"}, "is not a schema"),
        ({"type": "strng"}, "Did you mean `string`"),
        ({"type": ["string", None]}, "needs its quotes"),
        ({"type": "string", "required": True}, "`required` must be a list"),
        ({"maxLength": "5"}, "`maxLength` must be a whole number"),
        ({"anyOf": []}, "`anyOf` must be a list"),
        ("string", "is not a schema"),
    ],
)
def test_a_mistake_is_named_with_its_place(subschema, message):
    with pytest.raises(SchemaError, match=f"at `x`: .*{message}"):
        json_property(subschema)
