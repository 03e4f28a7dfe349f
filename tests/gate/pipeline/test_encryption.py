"""A registry's encryption rules: ciphertext and plaintext never share a column."""

import json

import pytest

from gate.config.load import load_config
from gate.model.encryption import is_ciphertext
from gate.schemas.cache import versioned_schema
from gate.schemas.encryption import with_rules
from registry.formats.source import SchemaSource
from registry.model.schema import fields_by_path
from registry.store import Registry
from tests.support.project import Version, field, optional, record
from tests.support.registries import submission
from tests.support.stub_registry import stub_registry

PII = {"confluent:tags": ["PII"]}
PERSON = record(name_="string", ssn=field("string", **PII))
NESTED = record(
    "Person",
    ssn=optional("string", **PII),
    age=field("int", **PII),
    nick=field("string", **{"confluent:tags": ["PUBLIC"]}),
    phones=field({"type": "array", "items": "string"}, **PII),
    home=record("Address", street=field("bytes", meaning="line 1", **PII), city="string"),
    work="Address",
) | {"namespace": "shop"}
JSON = {
    "properties": {"ssn": {"type": "string", **PII}, "home": {"properties": {"city": {"type": "string"}}}}
}
TAGGED = {"ssn", "phones", "home.street", "work.street"}


def rules(**changes):
    rule = {"name": "e", "kind": "TRANSFORM", "mode": "WRITEREAD", "type": "ENCRYPT", "tags": ["PII"]}
    return {"ruleSet": {"domainRules": [rule | changes]}}


def register(project, schema, **members):
    with Registry.open(load_config(project.config).registry.store) as registry:
        version = registry.register("s-value", submission(schema, **{"ruleSet": {}} | members))
    return Version(version.schema.id, schema, "AVRO")


def changes(hold):
    return {(each["path"], each["kind"]) for each in hold["changes"]}


@pytest.mark.parametrize(
    ("schema", "version", "paths"),
    [
        (NESTED, rules(), TAGGED),
        (NESTED, rules(disabled=True), set()),
        (NESTED, rules(type="CEL"), set()),
        (NESTED, rules(tags=["OTHER"]), set()),
        (NESTED, rules(tags=[]), TAGGED | {"nick", "home.city", "work.city"}),
        (NESTED, rules() | {"metadata": {"tags": {"shop.Person.nick": ["PII"]}}}, TAGGED | {"nick"}),
        (NESTED, rules(tags=["X"]) | {"metadata": {"tags": {"**.city": ["X"]}}}, {"home.city", "work.city"}),
        (JSON, rules(), {"ssn"}),
        (JSON, rules() | {"metadata": {"tags": {"$.home.city": ["PII"]}}}, {"ssn", "home.city"}),
    ],
)
def test_which_fields_a_rule_encrypts(schema, version, paths):
    source = with_rules(SchemaSource("JSON" if schema is JSON else "AVRO", json.dumps(schema)), version)
    fields = fields_by_path(versioned_schema(source).schema)
    assert {path for path, each in fields.items() if is_ciphertext(each.meaning)} == paths


@pytest.mark.parametrize("members", [({}, rules()), (rules(), {})], ids=["added", "removed"])
def test_a_rule_that_comes_or_goes_is_held_until_its_values_get_a_column(project, members):
    old, new = (register(project, PERSON, **each) for each in members)
    project.feed(old(name_="a", ssn="old"), new(name_="b", ssn="new"))
    [hold] = project.holds()
    assert ("ssn", "meaning_changed") in changes(hold)
    assert project.cli("approve", hold["id"], "--accept-breaking", "--reason", "r").status == 2

    project.ask("approve", hold["id"], "--new-column", "ssn=ssn_2", "--reason", "r")
    project.feed(old(name_="c", ssn="old"), new(name_="d", ssn="new"))
    assert [(row["ssn"], row["ssn_2"]) for row in project.rows()] == [("old", None), (None, "new")] * 2


def test_a_new_encrypted_field_lands_and_a_rule_inside_a_json_column_is_held(project):
    def people(**more):
        return record(people={"type": "array", "items": PERSON | {"name": "P"}}, **more)

    card = optional("string", **{"confluent:tags": ["CARD"]})
    versions = [register(project, people()), register(project, people(card=card), **rules(tags=["CARD"]))]
    versions.append(register(project, people(card=card), **rules(tags=["CARD", "PII"])))
    project.feed(*(each(people=[], card="x") for each in versions))
    assert project.column("card") == [None, "x"]
    assert ("people[].ssn", "meaning_changed") in changes(*project.holds())


def test_a_contract_cannot_turn_a_column_of_plaintext_into_one_of_ciphertext(project):
    plain, _ = register(project, PERSON), register(project, PERSON, **rules())
    project.feed(plain(name_="a", ssn="1"))
    result = project.configure({"contract": {"subject": "s-value", "version": 2}}).cli("apply")
    assert (result.status, "encrypted by a registry rule" in result.err) == (2, True)


def test_a_remote_registrys_rules_count_too_and_an_encrypted_payload_is_never_decoded(project):
    with stub_registry() as stub:
        stub.add("s-value", 1, PERSON)
        stub.add("s-value", 2, PERSON, **rules())
        stub.add("s-value", 3, PERSON, ruleSet={"encodingRules": [{"name": "p", "type": "ENCRYPT_PAYLOAD"}]})
        project.configure(registry={"url": stub.url})
        project.feed(*(Version(id_, PERSON, "AVRO")(name_="a", ssn=str(id_)) for id_ in (1, 2, 3)))
    assert project.column("ssn") == ["1"]
    summaries = " ".join(each["summary"] for each in project.holds())
    assert all(each in summaries for each in ("encrypted by a registry rule", "encrypts its whole payload"))


def test_a_stream_lands_its_keys_by_its_key_format(project):
    project.register(record(id="long"), "other-value")
    project.configure({"key_format": "long"}).feed({"n": 1}, {"n": 2}, key=[(25198593).to_bytes(8), b"x"])
    assert project.column("_key") == ["25198593", "0x78"]
