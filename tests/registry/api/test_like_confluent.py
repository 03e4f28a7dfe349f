"""Corners of the protocol in which other projects' test suites expect Confluent's answer."""

import json

import pytest

from registry.files import parse_schema
from registry.formats.json_schema.validator import build_validator
from registry.formats.read import read_source
from registry.model.schema import fields_by_path
from registry.model.types import describe
from tests.support.project import record
from tests.support.registries import body, order
from tests.support.schema_texts import source_of

DOCK = "https://dock.invalid/"


def answer(response):
    return response.json().get("error_code", 200)


def register(api, subject, schema, **members):
    return api.post(f"/subjects/{subject}/versions", json=body(schema, **members))


@pytest.mark.parametrize("hull", ["hull.json", f"{DOCK}hull.json"])
@pytest.mark.parametrize("pointer", ["", "#/properties/hull"])
def test_a_referenced_schema_keeps_its_own_base_address(api, hull, pointer):
    inner = {"$id": hull, "type": "integer"}
    boat = {"$id": f"{DOCK}boat.json", "properties": {"hull": {"$ref": "hull.json"}}, "$defs": {"h": inner}}
    boat |= {"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object"}
    berth = {"type": "object", "properties": {"boat": {"$ref": f"boat.json{pointer}"}}}
    register(api, "a", boat, schemaType="JSON")
    references = [{"name": "boat.json", "subject": "a", "version": 1}]
    assert answer(register(api, "b", berth, schemaType="JSON", references=references)) == 200

    source = source_of("JSON", berth, {"boat.json": boat})
    assert describe(fields_by_path(read_source(source))["boat" if pointer else "boat.hull"].type) == "int64"
    values = [each if pointer else {"hull": each} for each in (1, "one")]
    assert [build_validator(source).is_valid({"boat": each}) for each in values] == [True, False]


@pytest.mark.parametrize(
    ("outer", "inner", "is_bounded"),
    [("draft-07/schema#", "draft/2020-12/schema", True), ("draft/2020-12/schema", "draft-07/schema#", False)],
)
def test_a_referenced_schema_keeps_its_own_draft(outer, inner, is_bounded):
    """Only since 2019-09 does a keyword beside a `$ref` count."""
    length = {"$ref": "#/definitions/n", "maximum": 9, "definitions": {"n": {"type": "integer"}}}
    boat = {"$schema": f"http://json-schema.org/{outer}", "properties": {"length": {"$ref": "length.json"}}}
    source = source_of("JSON", boat, {"length.json": length | {"$schema": f"http://json-schema.org/{inner}"}})
    assert bool(fields_by_path(read_source(source))["length"].constraints) == is_bounded
    assert build_validator(source).is_valid({"length": 10}) != is_bounded


@pytest.mark.parametrize(
    ("sent", "code"),
    [({}, 40403), (body(record(a="nonsense")), 42201), (body("long"), 40403), (body("int"), 200)],
)
def test_looking_up(api, sent, code):
    register(api, "boats", "int")
    assert answer(api.post("/subjects/boats", json=sent)) == code


@pytest.mark.parametrize(("policy", "code"), [("LENIENT", 200), ("STRICT", 409)])
def test_an_open_object_may_type_its_other_properties_if_lenient(api, policy, code):
    api.put("/config/a", json={"compatibilityPolicy": policy})
    register(api, "a", {"type": "object"}, schemaType="JSON")
    typed = {"type": "object", "additionalProperties": {"type": "string"}}
    assert answer(register(api, "a", typed, schemaType="JSON")) == code


@pytest.mark.parametrize(
    ("sort", "mode", "code"),
    [
        ("domainRules", "UPGRADE", 42210),
        ("encodingRules", "UPDOWN", 42210),
        ("migrationRules", "WRITE", 42210),
        ("domainRules", "WRITE", 200),
        ("migrationRules", "UPGRADE", 200),
    ],
)
def test_a_rule_has_a_mode_of_its_sort(api, sort, mode, code):
    rules = {sort: [{"name": "r", "mode": mode}]}
    assert answer(register(api, "a", "int", ruleSet=rules)) == code
    assert answer(api.put("/config", json={"defaultRuleSet": rules})) == code


@pytest.mark.parametrize(
    ("validated", "schema", "reserved", "refusal"),
    [
        (True, order("tax"), "fee, tax", "conflicts with the reserved field tax"),
        (True, order("fee"), None, "conflicts with the reserved field fee"),
        (True, order("tax"), "tip", "reserved field fee removed"),
        (True, order("tax"), "fee,tip", ""),
        (False, order("fee"), "fee", ""),
    ],
)
def test_validate_fields(api, validated, schema, reserved, refusal):
    def reserving(names):
        return {"metadata": {"properties": {"confluent:reserved": names}}} if names else {}

    api.put("/config", json={"compatibility": "NONE", "validateFields": validated})
    register(api, "a", order(), **reserving("fee"))
    reply = register(api, "a", schema, **reserving(reserved))
    assert answer(reply) == (409 if refusal else 200)
    assert refusal in reply.text


@pytest.mark.parametrize(
    ("accepted", "sent"),
    [
        ("application/json", "application/json"),
        ("application/vnd.schemaregistry+json", "application/vnd.schemaregistry+json"),
        (
            "application/vnd.schemaregistry.v1+json, application/json",
            "application/vnd.schemaregistry.v1+json",
        ),
        ("*/*", "application/vnd.schemaregistry.v1+json"),
    ],
)
def test_a_reply_has_the_type_that_is_accepted(api, accepted, sent):
    register(api, "a", "int")
    paths = ("/subjects", "/schemas/ids/1", "/schemas/ids/1/schema", "/subjects/none/versions")
    assert {api.get(each, headers={"accept": accepted}).headers["content-type"] for each in paths} == {sent}


def test_a_boolean_exclusive_bound_needs_no_draft(api):
    below_five = {"type": "integer", "maximum": 5, "exclusiveMaximum": True, "exclusiveMinimum": False}
    schema = {
        "properties": {"n": {"$ref": "#/definitions/n"}, "exclusiveMaximum": True},
        "definitions": {"n": below_five},
    }
    assert answer(register(api, "a", schema, schemaType="JSON")) == 200
    assert fields_by_path(parse_schema(json.dumps(schema)))["n"].constraints == (("maximum", "4"),)
    assert [build_validator(source_of("JSON", schema)).is_valid({"n": each}) for each in (4, 5)] == [
        True,
        False,
    ]


def test_a_null_namespace_is_the_enclosing_one(api):
    schema = record("dock.Boat", hull=record("Hull", m="int") | {"namespace": None}, spare="dock.Hull")
    assert answer(register(api, "a", schema)) == 200
    assert parse_schema(json.dumps(schema)) == parse_schema(api.get("/schemas/ids/1/schema").text)
