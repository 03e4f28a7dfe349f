import pytest

from gate.lint.fields import annotation_faults, consumer_faults
from gate.model.consumer import Consumer
from registry.drift.policies import BUILT_IN
from tests.support.schema_texts import avro_field, field_list, json_property, record

MEANT = {"meaning": "Something"}
LIST = {"type": "array", "items": "double"}


def found(faults):
    return [f"{fault.path} {fault.rule}" for fault in faults]


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        (avro_field("double", unit="km", **MEANT), []),
        (avro_field("double", **MEANT), ["x missing_unit"]),
        (avro_field("double", unit="furlongs", **MEANT), ["x unknown_unit"]),
        (avro_field("string", doc="Docs are not meaning"), ["x missing_meaning"]),
        (avro_field(["null", "int"]), ["x missing_unit", "x missing_meaning"]),
        (avro_field(["string", "int"], **MEANT), ["x missing_unit"]),
        (avro_field({"type": "int", "logicalType": "date"}, **MEANT), []),
        (avro_field(LIST, **MEANT), ["x missing_unit"]),
        (avro_field(LIST, unit="km", **MEANT), []),
        (avro_field(LIST | {"items": {"type": "double", "unit": "km", **MEANT}}), []),
        (avro_field(LIST | {"items": record("R", y="string")}), ["x[].y missing_meaning"]),
        (avro_field(record("R", y="int"), unit="km", **MEANT), ["x.y missing_unit", "x.y missing_meaning"]),
        (json_property({"type": "object"}), ["x missing_meaning"]),
        (json_property({"enum": [200, 404], **MEANT}), []),
        (field_list({name: {"type": "int", **MEANT} for name in ("id", "user_id", "userId", "USER_ID")}), []),
        (field_list({"paid": {"type": "int", **MEANT}}), ["paid missing_unit"]),
        (field_list({"BID": {"type": "int", **MEANT}}), ["BID missing_unit"]),
        (field_list({"per_id": {"type": "double", **MEANT}}), ["per_id missing_unit"]),
    ],
)
def test_units_and_meanings(schema, expected):
    assert found(annotation_faults(schema)) == expected


FIELDS = {
    "ship": {"fields": {"city": "text", "fax": {"type": "text", "deprecated": True}}},
    "legs": {"items": {"fields": {"km": "double"}}},
    "extra": "json",
}


@pytest.mark.parametrize(
    ("reads", "expected"),
    [
        (["ship.city", "legs", "legs[].km", "extra.any.thing"], []),
        (["ship.town", "legs.km"], ["ship.town unknown_field", "legs.km unknown_field"]),
        (["ship.city.name"], ["ship.city.name unknown_field"]),
        (["ship.fax"], ["ship.fax deprecated_read"]),
        (["ship"], ["ship.fax deprecated_read"]),
        ([], ["ship.fax deprecated_read"]),
    ],
)
def test_what_a_consumer_reads(reads, expected):
    consumer = Consumer("bi", BUILT_IN["strict"], tuple(reads))
    assert found(consumer_faults(field_list(FIELDS), consumer)) == expected


def test_null_as_names_fields_too():
    consumer = Consumer("bi", BUILT_IN["strict"], ("legs",), null_as={"ship.city": "", "a..b": "", "no": 0})
    assert found(consumer_faults(field_list(FIELDS), consumer)) == ["a..b unknown_field", "no unknown_field"]


def test_a_partial_contract_denies_no_field_but_a_read_that_it_lacks_is_a_warning():
    consumer = Consumer("bi", BUILT_IN["strict"], ("legs", "other"), null_as={"more": 0})
    faults = consumer_faults(field_list(FIELDS, completeness="partial"), consumer)
    assert [(each.path, each.rule, each.rule.severity) for each in faults] == [
        ("other", "unmatched_read", "warning")
    ]
