"""Forms of requests, what is not supported, and the limits."""

import json

import pytest

from registry.api import recent
from registry.api.recent import ReplyCache
from registry.store import Registry, deletion
from tests.support.registries import body, order

MEBIBYTE = 2**20


def refusal(response):
    return response.json()["error_code"], response.json()["message"]


@pytest.mark.parametrize(
    ("media_type", "status"),
    [
        ("application/vnd.schemaregistry.v1+json", 200),
        ("application/vnd.schemaregistry+json", 200),
        ("application/json; charset=utf-8", 200),
        ("application/octet-stream", 200),
        (None, 200),
        ("text/plain", 415),
    ],
)
def test_media_types(api, media_type, status):
    headers = {"content-type": media_type} if media_type else {}
    response = api.post("/subjects/a/versions", content=json.dumps(body("int")), headers=headers)
    assert response.status_code == status


@pytest.mark.parametrize(
    "content", [b"{", b"\xff", rb'{"schema": "\ud800"}', b"[" * 100_000], ids=lambda content: content[:20]
)
def test_a_body_that_is_not_json(api, content):
    assert refusal(api.post("/subjects/a/versions", content=content))[0] == 400


def test_the_default_context_may_be_named(api):
    assert api.post("/contexts/%2E/subjects/a/versions", json=body("int")).is_success
    assert api.get("/subjects/:.:a/versions").json() == [1]
    assert api.get("/subjects?subjectPrefix=:*:").json() == ["a"]


@pytest.mark.parametrize(
    ("method", "path", "sent", "code"),
    [
        ("POST", "/subjects/a/versions", {"schema": "message A {}", "schemaType": "THRIFT"}, 42201),
        ("POST", "/associations", {}, 42212),
        ("DELETE", "/associations/resources/1", None, 42212),
        ("PUT", "/mode", {"mode": "FORWARD"}, 42204),
    ],
)
def test_what_is_not_supported_says_so(api, method, path, sent, code):
    found, message = refusal(api.request(method, path, json=sent))
    assert found == code
    assert "not supported" in message


def test_service_routes(api):
    assert api.get("/").json() == {}
    assert api.get("/v1/metadata/version").json().keys() == {"version", "commitId"}
    cluster = api.get("/v1/metadata/id").json()
    assert cluster["scope"]["clusters"] == {"schema-registry-cluster": cluster["id"]}


@pytest.mark.parametrize("declared", [True, False], ids=["with a length", "chunked"])
def test_a_body_above_the_limit(api, declared):
    chunks = [b" " * MEBIBYTE] * 8 + [b"{}"]
    response = api.post("/subjects/a/versions", content=b"".join(chunks) if declared else iter(chunks))
    assert refusal(response)[0] == 413
    assert "8 MiB" in refusal(response)[1]


def nested(depth):
    schema = "int"
    for level in range(depth):
        schema = {"type": "record", "name": f"R{level}", "fields": [{"name": "x", "type": schema}]}
    return schema


def doubling(times):
    """Each definition uses the next one twice."""
    definitions = {
        f"d{n}": {"type": "object", "properties": {name: {"$ref": f"#/$defs/d{n + 1}"} for name in "ab"}}
        for n in range(times)
    }
    return {"$ref": "#/$defs/d0", "$defs": definitions | {f"d{times}": {"type": "string"}}}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sent", "code", "words"),
    [
        pytest.param(lambda: body(order(doc="x" * 4 * MEBIBYTE)), 42209, "4 MiB", id="size"),
        pytest.param(lambda: body(nested(70)), 42201, "64 levels", id="nesting"),
        pytest.param(lambda: {"schema": "[" * 50_000 + "]" * 50_000}, 42201, "too deeply", id="brackets"),
        pytest.param(lambda: body(doubling(40), schemaType="JSON"), 42201, "written out", id="expansion"),
        pytest.param(
            lambda: body({"properties": {f"{n}": {} for n in range(100_001)}}, schemaType="JSON"),
            42201,
            "100,000 fields",
            id="fields",
        ),
        pytest.param(
            lambda: body("int", references=[{"name": "A", "subject": "a", "version": 1}] * 1001),
            42201,
            "1000 schemas",
            id="references",
        ),
        pytest.param(
            lambda: body({"pattern": "(?=a)" * 33}, schemaType="JSON"), 42201, "32 times", id="look-arounds"
        ),
    ],
)
def test_a_schema_above_a_limit_is_refused_and_not_stored(api, sent, code, words):
    found, message = refusal(api.post("/subjects/a/versions", json=sent()))
    assert found == code
    assert words in message
    assert api.get("/subjects").json() == []


def test_deep_and_wide_schemas_within_the_limits_evolve(api):
    columns = [f"c{n}" for n in range(3000)]
    for subject, versions in {
        "deep": [nested(60), nested(60) | {"doc": "Again"}],
        "wide": [order(*columns), order(*columns, "tax")],
    }.items():
        replies = [api.post(f"/subjects/{subject}/versions", json=body(each)).json() for each in versions]
        assert [reply.get("version") for reply in replies] == [1, 2]


def test_an_id_that_another_server_purged_stops_resolving(api, store_url, monkeypatch):
    for subject, schema in (("kept", "int"), ("gone", "string")):
        api.post(f"/subjects/{subject}/versions", json=body(schema))
    assert api.get("/schemas/ids/2").is_success
    with Registry.open(store_url) as other, other.writing() as tables:
        for permanent in (False, True):
            deletion.delete_subject(tables, "gone", permanent=permanent)
    with monkeypatch.context() as a_second_later:
        a_second_later.setattr(recent, "MAX_AGE_SECONDS", 0)
        assert api.get("/schemas/ids/1").is_success
    assert api.get("/schemas/ids/2").status_code == 404


def test_replies_outlive_a_check_but_not_a_purge(clock):
    clock.freeze()
    now = clock.monotonic()
    replies = ReplyCache()
    replies.put(1, b"one", purges=0, asked_at=now - 50)
    assert [replies.get(1), replies.get(1)] == [None, None]
    replies.put(2, b"two", purges=0, asked_at=now - 0.5)
    assert replies.get(1) == b"one"
    replies.put(2, b"two", purges=1, asked_at=now - 0.1)
    replies.put(1, b"read before the purge", purges=0, asked_at=now - 0.4)
    assert (replies.get(1), replies.get(2)) == (None, b"two")
