"""Confluent's protocol, route by route, on both databases."""

import hashlib
import json
import uuid

import pytest

from tests.support.registries import body, order

ADDRESS = {"type": "record", "name": "Address", "fields": [{"name": "city", "type": "string"}]}
PARCEL = {"type": "record", "name": "Parcel", "fields": [{"name": "to", "type": "Address"}]}
TO_ADDRESS = [{"name": "Address", "subject": "address", "version": 1}]


@pytest.fixture(params=["sqlite", "postgres"])
def store_url(request, store_url):
    return store_url if request.param == "sqlite" else request.getfixturevalue("postgres_url")


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def code(response):
    error = response.json()
    assert error.keys() == {"error_code", "message"}, error
    assert response.status_code == int(str(error["error_code"])[:3])
    return error["error_code"]


def post(api, subject, schema, query="", **members):
    return api.post(f"/subjects/{subject}/versions{query}", json=body(schema, **members))


def register(api, subject, schema, query="", **members):
    reply = ok(post(api, subject, schema, query, **members))
    return reply["id"], reply["version"]


def test_ids_count_per_registry_and_versions_per_subject(api):
    assert register(api, "a", order()) == (1, 1)
    assert register(api, "a", order("tax")) == (2, 2)
    assert register(api, "b", order("tax")) == (2, 1)
    assert register(api, "a", order()) == (1, 1)
    for latest in ("latest", "LATEST", "-1"):
        assert ok(api.get(f"/subjects/a/versions/{latest}"))["version"] == 2
    assert ok(api.get("/schemas/ids/2/subjects")) == ["a", "b"]
    assert ok(api.get("/schemas/ids/2/versions?offset=1")) == [{"subject": "b", "version": 1}]
    assert ok(api.get("/schemas/ids/1?fetchMaxId=True"))["maxId"] == 2


def test_the_members_of_a_record(api):
    guid = str(uuid.UUID(bytes=hashlib.md5(b'"string"').digest()))
    schema = {"guid": guid, "schemaType": "AVRO", "schema": '"string"'}
    reply = post(api, "a", {"type": "string"}, references=[], metadata=None, unknown=1)
    assert reply.headers["content-type"] == "application/vnd.schemaregistry.v1+json"
    record = {"version": 1, "id": 1, "ts": reply.json()["ts"], "deleted": False, **schema}
    assert ok(reply) == record
    assert ok(api.get("/subjects/a/versions/1")) == {"subject": "a", **record}
    assert ok(api.post("/subjects/a", json=body("string"))) == {"subject": "a", **record}
    assert ok(api.get("/schemas")) == [{"subject": "a", **record}]
    assert ok(api.get("/schemas/ids/1?subject=another")) == ok(api.get(f"/schemas/guids/{guid}")) == schema
    assert ok(api.get(f"/schemas/guids/{guid}/ids")) == [{"context": ".", "id": 1}]
    assert (
        api.get("/schemas/ids/1/schema").text == api.get("/subjects/a/versions/1/schema").text == '"string"'
    )


def test_what_is_not_found_or_not_valid_has_its_code(api):
    register(api, "a", order())
    expected = {
        "/subjects/b/versions": 40401,
        "/subjects/b/versions/1": 40401,
        "/subjects/a/versions/2": 40402,
        "/subjects/a/versions/0": 42202,
        "/subjects/a/versions/first": 42202,
        "/subjects/a/versions/2147483648": 42202,
        "/subjects/__GLOBAL/versions": 42208,
        "/subjects/a%00b/versions": 42208,
        "/subjects/%FF/versions": 42208,
        "/schemas/ids/2": 40403,
        "/schemas/ids/99999999999999999999/subjects": 40403,
        "/schemas/guids/nonsense": 40403,
        "/subjects/a/metadata?key=owner&value=nobody": 40403,
        "/config/a": 40408,
        "/mode/a": 40409,
        "/nowhere": 404,
    }
    assert {path: code(api.get(path)) for path in expected} == expected
    assert code(api.post("/subjects/b", json=body(order()))) == 40401
    assert code(api.post("/subjects/a", json=body(order("tax")))) == 40403
    assert code(post(api, "a", {"type": "recrod"})) == 42201
    assert code(api.post("/subjects/a/versions", json={"schema": "{"})) == 42201
    assert code(post(api, "a", order(type="string"))) == 409
    assert code(post(api, "a", order(), ruleSet={"domainRules": [{"name": "r"}] * 2})) == 42210
    assert code(api.put("/config", json={"compatibility": "SIDEWAYS"})) == 42203
    assert code(api.put("/mode", json={"mode": "ASLEEP"})) == 42204
    assert code(api.delete("/config/a")) == code(api.delete("/mode/a")) == 40401


def test_listings_filter_and_page(api):
    for subject in ("b", "a%2Fversions", "A_", "ab", "%C3%A9%25"):
        register(api, subject, order())
    register(api, "b", order("tax"))
    assert ok(api.get("/subjects?limit=-1")) == ["A_", "a/versions", "ab", "b", "é%"]
    assert ok(api.get("/subjects?offset=1&limit=2")) == ["a/versions", "ab"]
    assert ok(api.get("/subjects?subjectPrefix=A_")) == ["A_"]
    assert ok(api.get("/subjects/a%2Fversions/versions")) == [1]
    assert ok(api.get("/subjects/b/versions?offset=1")) == [2]
    assert [each["id"] for each in ok(api.get("/schemas?subjectPrefix=b"))] == [1, 2]
    assert [each["id"] for each in ok(api.get("/schemas?latestOnly=true&offset=2&limit=2"))] == [1, 2]


def test_a_version_is_deleted_softly_and_then_for_good(api):
    register(api, "a", order())
    register(api, "a", order("tax"))
    assert code(api.delete("/subjects/a/versions/2?permanent=true")) == 40407
    assert ok(api.delete("/subjects/a/versions/latest")) == 2
    assert code(api.delete("/subjects/a/versions/2")) == 40406
    assert code(api.get("/subjects/a/versions/2")) == 40402
    assert ok(api.get("/subjects/a/versions/2?deleted=true"))["deleted"] is True
    assert ok(api.get("/subjects/a/versions/latest?deleted=true"))["version"] == 1
    assert ok(api.post("/subjects/a?deleted=True", json=body(order("tax"))))["version"] == 2
    queries = ("", "deletedOnly=true", "deleted=true&deletedAsNegative=true")
    assert [ok(api.get(f"/subjects/a/versions?{query}")) for query in queries] == [[1], [2], [1, -2]]
    assert json.loads(ok(api.get("/schemas/ids/2"))["schema"]) == order("tax")

    assert ok(api.delete("/subjects/a/versions/2?permanent=true")) == 2
    assert ok(api.get("/schemas/ids/1"))
    assert code(api.get("/schemas/ids/2")) == 40403
    assert register(api, "a", order("tip")) == (3, 2)


def test_a_subject_is_deleted_softly_and_then_for_good(api):
    register(api, "a", order())
    register(api, "a", order("tax"))
    register(api, "b", order())
    ok(api.put("/config/a", json={"compatibility": "FULL"}))
    assert code(api.delete("/subjects/a?permanent=true")) == 40405
    assert ok(api.delete("/subjects/a")) == [1, 2]
    assert code(api.delete("/subjects/a")) == 40404
    queries = ("", "deleted=true", "deletedOnly=true")
    assert [ok(api.get(f"/subjects?{query}")) for query in queries] == [["b"], ["a", "b"], ["a"]]
    assert ok(api.get("/config/a")) == {"compatibilityLevel": "FULL"}

    assert ok(api.delete("/subjects/a?permanent=true")) == [1, 2]
    assert code(api.get("/config/a")) == 40408
    assert [api.get(f"/schemas/ids/{id}").status_code for id in (1, 2)] == [200, 404]


def test_a_deleted_schema_comes_back_with_its_id_and_a_new_version(api):
    register(api, "a", order())
    ok(api.delete("/subjects/a"))
    assert register(api, "a", order()) == (1, 2)
    assert ok(api.get("/subjects/a/versions?deleted=true")) == [2]


def test_references_are_pinned_and_protect_their_target(api):
    assert code(post(api, "parcel", PARCEL, references=TO_ADDRESS)) == 42201
    register(api, "address", ADDRESS)
    assert code(post(api, "parcel", PARCEL)) == 42201
    assert register(api, "parcel", PARCEL, references=[TO_ADDRESS[0] | {"version": -1}]) == (2, 1)
    assert ok(api.get("/schemas/ids/2"))["references"] == TO_ADDRESS
    assert ok(api.get("/subjects/address/versions/1/referencedby")) == [2]
    assert code(api.delete("/subjects/address")) == code(api.delete("/subjects/address/versions/1")) == 42206

    ok(api.delete("/subjects/parcel"))
    assert ok(api.get("/subjects/address/versions/1/referencedby")) == []
    ok(api.delete("/subjects/address"))
    assert code(api.delete("/subjects/address?permanent=true")) == 42206
    assert code(post(api, "other", PARCEL, references=TO_ADDRESS)) == 42201


def test_a_change_behind_a_reference_is_checked(api):
    register(api, "address", ADDRESS)
    register(api, "numbered", ADDRESS | {"fields": [{"name": "city", "type": "int"}]})
    register(api, "parcel", PARCEL, references=TO_ADDRESS)
    refusal = post(api, "parcel", PARCEL, references=[TO_ADDRESS[0] | {"subject": "numbered"}])
    assert code(refusal) == 409
    assert "`to.city` is string in version 1" in refusal.json()["message"]


def test_key_order_counts_unless_normalized(api):
    one, other = {"type": "string", "title": "t"}, {"title": "t", "type": "string"}
    assert [register(api, "a", each, schemaType="JSON")[0] for each in (one, other)] == [1, 2]
    assert register(api, "b", one, "?normalize=True", schemaType="JSON") == (2, 1)
    ok(api.put("/config/c", json={"normalize": True}))
    assert register(api, "c", one, schemaType="JSON") == (2, 1)


def test_metadata_and_rules_are_layered_and_inherited(api):
    layers = {
        "defaultMetadata": {"properties": {"tier": "low", "owner": "nobody"}},
        "overrideMetadata": {"properties": {"region": "eu"}},
    }
    ok(api.put("/config/a", json=layers))
    rules = {"domainRules": [{"name": "positive", "kind": "CONDITION", "type": "CEL", "expr": "amount > 0"}]}
    register(api, "a", order(), metadata={"properties": {"owner": "shop", "region": "us"}}, ruleSet=rules)
    second = ok(post(api, "a", order("tax")))
    assert second["metadata"] == {"properties": {"tier": "low", "owner": "shop", "region": "eu"}}
    assert second["ruleSet"] == rules
    third = ok(api.post("/subjects/a/versions", json={"metadata": {"properties": {"owner": "finance"}}}))
    assert (third["version"], third["schema"]) == (3, second["schema"])
    assert ok(api.get("/subjects/a/metadata?key=owner&value=shop&key=tier&value=low"))["version"] == 2


def test_an_explicit_version_must_be_the_next(api):
    assert code(post(api, "a", order(), version=2)) == 42201
    assert ok(post(api, "a", order(), version=1))["metadata"] == {"properties": {"confluent:version": "1"}}
    assert register(api, "a", order()) == (1, 1)
    assert ok(post(api, "a", order("tax")))["metadata"] == {"properties": {"confluent:version": "2"}}


def test_config_merges_and_falls_back(api):
    assert ok(api.get("/config/")) == {"compatibilityLevel": "BACKWARD"}
    assert ok(api.put("/config", json={"compatibility": "full"})) == {"compatibility": "FULL"}
    assert ok(api.get("/config/a?defaultToGlobal=true")) == {"compatibilityLevel": "FULL"}
    ok(api.put("/config/a", json={"compatibility": "NONE"}))
    assert ok(api.put("/config/a", json={"normalize": True})) == {"compatibility": "NONE", "normalize": True}
    assert ok(api.delete("/config/a")) == {"compatibilityLevel": "NONE", "normalize": True}
    assert ok(api.delete("/config")) == {"compatibilityLevel": "FULL"}
    assert ok(api.get("/config")) == {"compatibilityLevel": "BACKWARD"}


def test_an_alias_stands_for_its_subject(api):
    ok(api.put("/config/short", json={"alias": "long"}))
    register(api, "short", order())
    assert ok(api.get("/subjects")) == ["long"]
    assert ok(api.get("/subjects/short/versions/1"))["subject"] == "long"


def test_read_only_refuses_changes_but_finds_what_is_there(api):
    register(api, "a", order())
    assert ok(api.put("/mode", json={"mode": "READONLY"})) == {"mode": "READONLY"}
    changes = [post(api, "a", order("tax")), api.delete("/subjects/a"), api.delete("/subjects/a/versions/1")]
    assert [code(each) for each in (*changes, api.put("/config/a", json={"normalize": True}))] == [42205] * 4
    assert register(api, "a", order()) == (1, 1)
    ok(api.put("/mode/a", json={"mode": "READWRITE"}))
    assert register(api, "a", order("tax")) == (2, 2)


def test_import_mode_keeps_ids_and_checks_no_compatibility(api):
    register(api, "a", order())
    assert code(post(api, "a", order("tax"), id=50)) == 42205
    assert code(api.put("/mode/a", json={"mode": "IMPORT"})) == 42205
    ok(api.put("/mode/a?force=true", json={"mode": "IMPORT"}))
    assert register(api, "a", "string", id=50, version=7) == (50, 7)
    assert register(api, "a", "string", id=50, version=7) == (50, 7)
    assert code(post(api, "a", "int")) == 42205
    assert code(post(api, "a", "int", id=50)) == 42205
    assert code(post(api, "a", "int", id=60, version=7)) == 42205
    assert ok(api.delete("/mode/a")) == {"mode": "IMPORT"}
    assert register(api, "a", "bytes") == (51, 8)


def test_entering_import_mode_purges_what_was_deleted(api):
    register(api, "a", order())
    ok(api.get("/schemas/ids/1"))
    ok(api.delete("/subjects/a"))
    ok(api.put("/mode", json={"mode": "IMPORT"}))
    assert register(api, "a", "string", id=1) == (1, 1)
    assert ok(api.get("/schemas/ids/1"))["schema"] == '"string"'


def test_compatibility_routes(api):
    def check(path, schema):
        return api.post(f"/compatibility/subjects/{path}", json=body(schema))

    assert ok(check("a/versions", "int")) == ok(check("a/versions/latest", "int")) == {"is_compatible": True}
    ok(api.put("/config/a", json={"compatibility": "NONE"}))
    register(api, "a", "string")
    register(api, "a", "int")
    ok(api.put("/config/a", json={"compatibility": "BACKWARD"}))
    verdicts = [ok(check(f"a/versions{which}", "long"))["is_compatible"] for which in ("", "/2", "/1")]
    assert verdicts == [True, True, False]
    ok(api.put("/config/a", json={"compatibility": "BACKWARD_TRANSITIVE"}))
    assert "is string in version 1" in ok(check("a/versions?verbose=true", "long"))["messages"][0]
    assert code(check("a/versions/3", "long")) == 40402
    assert code(check("a/versions", "lnog")) == 42201
    assert ok(check("a/versions?verbose=true", "lnog"))["is_compatible"] is False
    assert ok(api.get("/subjects/a/versions")) == [1, 2]


def test_fields_and_diff(api):
    register(api, "a", order(unit="USD", meaning="Gross amount"))
    register(api, "a", order("tax", unit="EUR", meaning="Gross amount"))
    register(api, "b", order(unit="USD", meaning="Gross amount"))
    [amount] = ok(api.get("/subjects/a/versions/1/fields"))["fields"]
    assert [amount[key] for key in ("path", "type", "unit", "meaning")] == [
        *("amount", "int32", "USD", "Gross amount")
    ]
    report = ok(api.get("/subjects/a/versions/1/diff/latest"))
    assert report["status"] == "breaking"
    changes = [(each["path"], each["kind"]) for each in report["changes"]]
    assert changes == [("amount", "unit_changed"), ("tax", "added_field")]
    assert ok(api.get("/subjects/a/versions/1/diff/1?otherSubject=b"))["status"] == "unchanged"
    assert code(api.get("/subjects/a/versions/1/diff/2?policy=lax")) == 422
