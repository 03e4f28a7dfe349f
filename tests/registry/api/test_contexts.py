"""Contexts: each has its own subjects, ids and settings, on both databases."""

import json

import pytest

from tests.support.registries import body, order

BOX = {"type": "record", "name": "Box", "fields": [{"name": "order", "type": "Order"}]}


@pytest.fixture(params=["sqlite", "postgres"])
def store_url(request, store_url):
    return store_url if request.param == "sqlite" else request.getfixturevalue("postgres_url")


def add(api, subject, schema, path="", **members):
    reply = api.post(f"{path}/subjects/{subject}/versions", json=body(schema, **members)).json()
    return reply.get("id") or reply["error_code"]


def read(api, path):
    reply = api.get(path).json()
    return reply.get("error_code") or json.loads(reply["schema"])


def test_ids_count_from_one_in_each_context_and_a_subject_chooses_among_them(api):
    assert add(api, "a", "int") == 1
    assert read(api, "/schemas/ids/1?subject=b") == "int"
    assert [add(api, ":.x:b", "long"), add(api, "c", "int", "/contexts/x"), add(api, ":.y:a", "float")] == [
        1,
        2,
        1,
    ]
    api.app.state.recent.invalidate()  # Or the answer above would stand for a second.

    assert {path: read(api, path) for path in EXPECTED_BY_ID} == EXPECTED_BY_ID
    assert api.get("/contexts/.x/schemas/ids/2/versions").json() == [{"subject": ":.x:c", "version": 1}]
    assert api.get("/schemas/ids/1?subject=:.x:&fetchMaxId=true").json()["maxId"] == 2
    guid = api.get("/schemas/ids/1").json()["guid"]
    assert api.get(f"/schemas/guids/{guid}/ids").json() == [
        {"context": ".", "id": 1},
        {"context": ".x", "id": 2},
    ]
    assert api.post("/subjects/b", json=body("long")).json()["subject"] == ":.x:b"

    assert api.get("/contexts/.x/contexts").json() == [".", ".x", ".y"]
    assert {path: api.get(path).json() for path in EXPECTED_SUBJECTS} == EXPECTED_SUBJECTS
    assert [len(api.get(f"/schemas{query}").json()) for query in ("", "?subjectPrefix=:*:")] == [1, 4]


EXPECTED_BY_ID = {
    "/schemas/ids/1": "int",
    "/schemas/ids/2": 40403,
    "/schemas/ids/1?subject=a": "int",
    "/schemas/ids/1?subject=b": "long",
    "/schemas/ids/1?subject=unknown": "int",
    "/schemas/ids/1?subject=:.y:": "float",
    "/schemas/ids/1?subject=:.none:a": 40403,
    "/contexts/.y/schemas/ids/1?subject=b": "float",
    "/contexts/:.:/schemas/ids/1": "int",
    "/subjects/b/versions/1": "long",
    "/subjects/:.y:b/versions/1": 40401,
}
EXPECTED_SUBJECTS = {
    "/subjects": [":.x:b", ":.x:c", ":.y:a", "a"],
    "/subjects?subjectPrefix=": ["a"],
    "/subjects?subjectPrefix=:": [],
    "/subjects?subjectPrefix=:.x:": [":.x:b", ":.x:c"],
    "/subjects?subjectPrefix=:*:a": [":.y:a", "a"],
    "/contexts/.x/subjects?subjectPrefix=c": [":.x:c"],
    "/contexts/%2E/subjects": ["a"],
}


def test_a_reference_is_in_its_schemas_context_unless_it_names_another(api):
    def box(context, subject):
        return add(
            api, f"{context}box", BOX, references=[{"name": "Order", "subject": subject, "version": 1}]
        )

    add(api, "order", order(unit="USD"))
    assert box(":.x:", "order") == 42201
    add(api, ":.x:order", order(unit="EUR"))
    assert [box("", "order"), box(":.x:", "order"), box(":.y:", ":.x:order"), box(":.z:", ":.:order")] == [
        2,
        2,
        1,
        1,
    ]

    boxes = [f"/subjects/{context}box/versions/1" for context in ("", ":.x:", ":.y:", ":.z:")]
    assert [api.get(f"{each}/fields").json()["fields"][-1]["unit"] for each in boxes] == [
        "USD",
        "EUR",
        "EUR",
        "USD",
    ]
    assert len({api.get(each).json()["guid"] for each in boxes}) == 4
    api.delete("/subjects/:.x:box")
    assert api.delete("/subjects/:.x:order").json()["error_code"] == 42206


def test_settings_come_from_the_subject_then_its_context_then_the_global_one(api):
    def levels():
        subjects = ("a", ":.x:a", ":.x:b", ":.y:a")
        return [
            api.get(f"/config/{each}?defaultToGlobal=true").json()["compatibilityLevel"] for each in subjects
        ]

    api.put("/config", json={"compatibility": "FULL"})
    assert levels() == ["FULL", "BACKWARD", "BACKWARD", "BACKWARD"]
    api.put("/config/:.__GLOBAL:", json={"compatibility": "FORWARD"})
    api.put("/contexts/.x/config", json={"compatibility": "NONE"})
    api.put("/config/:.x:b", json={"compatibility": "BACKWARD"})
    assert levels() == ["FULL", "NONE", "BACKWARD", "FORWARD"]

    api.put("/mode/:.x:", json={"mode": "READONLY"})
    assert [add(api, each, "int") for each in (":.x:a", ":.y:a", ":.__GLOBAL:a", ":.x:")] == [
        42205,
        1,
        42208,
        42208,
    ]
    assert api.put("/mode/:.z:", json={"mode": "IMPORT"}).is_success
    assert [add(api, ":.z:a", "long", id=1), add(api, ":.z:b", "int", id=70)] == [1, 70]


def test_only_an_empty_context_is_deleted_and_its_ids_stay_used(api):
    add(api, ":.x:a", "int")
    api.delete("/subjects/:.x:a")
    assert api.delete("/contexts/.x").json()["error_code"] == 42211
    api.delete("/subjects/:.x:a?permanent=true")
    assert api.delete("/contexts/.x").status_code == 204
    assert api.get("/contexts").json() == ["."]
    assert add(api, ":.x:a", "long") == 2
    assert api.get("/contexts?contextPrefix=.x").json() == [".x"]
