import json

import pytest

from registry.formats.base import find_format
from tests.support.registries import order
from tests.support.schema_texts import record

SPELLED_OUT = {
    "fields": [
        {"unit": "m", "meaning": "Length", "aliases": ["z", "y"], "type": {"type": "int"}, "name": "a"},
        {"type": {"size": 1, "type": "fixed", "name": "shop.F"}, "name": "b", "order": "ascending"},
        {"default": [], "doc": "Many", "type": {"items": "shop.F", "type": "array"}, "name": "c"},
    ],
    "name": "shop.R",
    "type": "record",
}


def avro(schema, normalize=False, **options):
    return find_format("AVRO").canonical(json.dumps(schema, indent=2), normalize=normalize, **options)


def test_avro_is_printed_as_java_prints_it():
    assert avro(SPELLED_OUT) == (
        '{"type":"record","name":"R","namespace":"shop","fields":['
        '{"name":"a","type":"int","aliases":["z","y"],"unit":"m","meaning":"Length"},'
        '{"name":"b","type":{"type":"fixed","name":"F","size":1}},'
        '{"name":"c","type":{"type":"array","items":"F"},"doc":"Many","default":[]}]}'
    )


def test_normal_form_has_full_names_and_sorted_attributes():
    assert avro(SPELLED_OUT, normalize=True) == (
        '{"type":"record","name":"R","namespace":"shop","fields":['
        '{"name":"a","type":"int","aliases":["y","z"],"meaning":"Length","unit":"m"},'
        '{"name":"b","type":{"type":"fixed","name":"F","namespace":"shop","size":1}},'
        '{"name":"c","type":{"type":"array","items":"shop.F"},"doc":"Many","default":[]}]}'
    )


def test_normal_form_gives_no_namespace_to_a_type_without_one():
    bare = {"type": "fixed", "name": "F", "namespace": "", "size": 1}
    schema = record("shop.R", first=bare, again="F", referenced="Order")
    fields = json.loads(avro(schema, normalize=True, referenced=["Order"]))["fields"]
    assert [field["type"] for field in fields] == [bare, "F", "Order"]


def test_attributes_are_not_taken_for_types():
    schema = {"type": "string", "values": ["a.b", "c"]}
    assert json.loads(avro(record("a.R", x=schema), normalize=True))["fields"][0]["type"] == schema


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("attribute", ["unit", "meaning", "doc", "x-anything"])
def test_every_attribute_counts(attribute, normalize):
    assert avro(order(**{attribute: "a"}), normalize) != avro(order(**{attribute: "b"}), normalize)


def test_numbers_keep_every_digit():
    text = '{"maximum":123456789012345678901234567890,"multipleOf":0.1000000000000000000001}'
    assert find_format("JSON").canonical(text, normalize=False) == text
