"""What the loaders' routes do before and while they read a request."""

import json

import pytest
from fastapi.testclient import TestClient

from gate.config.load import load_config
from gate.web.app import create_app
from tests.support.project import Project, record

TOKEN = {"authorization": "Bearer secret"}
CHECK = "/gate/v1/streams/s/check"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("gate"), server={"tokens": [{"name": "t", "token": "secret"}]})
    project.configure({"contract": project.write("s.avsc", record(n="int")), "managed": False})
    with TestClient(create_app(load_config(project.config))) as opened:
        yield opened


@pytest.mark.parametrize("path", [CHECK, "/subjects/a", "/console/holds/1/approve"])
@pytest.mark.parametrize("body", [b"{", b" " * (8 * 2**20 + 1)], ids=["malformed", "too large"])
def test_the_token_is_checked_before_the_body_is_read(client, path, body):
    refusal = client.post(path, content=body, headers={"content-type": "application/json"})
    assert (refusal.status_code, "www-authenticate" in refusal.headers) == (401, True)


@pytest.mark.parametrize("dialect", ["postgres", "duckdb", "spark"])
@pytest.mark.parametrize(
    "type_", ["int" + "[]" * 2000, "int" + "[]" * 400, "array<" * 2000 + "int" + ">" * 2000], ids=len
)
def test_a_column_type_of_any_depth_gets_an_answer(client, dialect, type_):
    question = {"schema": json.dumps(record(n="int")), "dialect": dialect, "columns": {"n": type_}}
    answer = client.post(CHECK, json=question, headers=TOKEN)
    assert (answer.status_code, answer.json()["allowed"]) == (200, False)
    assert (
        client.post(
            CHECK, json={"schema": json.dumps({"fields": [{"name": "n", "type": type_}]})}, headers=TOKEN
        ).status_code
        == 422
    )


@pytest.mark.parametrize(
    ("schema", "named"),
    [
        (record(n="int"), {}),
        (record(n="int"), {"schemaType": "AVRO"}),
        ([record(n="int")], {"schemaType": "AVRO"}),
        ({"type": "object", "properties": {"n": {"type": "string"}}}, {"schemaType": "JSON"}),
        ({"schema_id": "s", "version": 1, "fields": {"n": "int"}}, {}),
    ],
)
def test_a_schema_as_json_is_answered_as_its_text_is(client, schema, named):
    as_text = client.post(CHECK, json={"schema": json.dumps(schema), **named}, headers=TOKEN).json()
    answer = client.post(CHECK, json={"schema": schema, **named}, headers=TOKEN)
    assert answer.status_code == 200
    assert answer.json() == as_text


@pytest.mark.parametrize("schema", [{}, [], 7, {"type": "lnog"}])
def test_json_that_is_no_arrow_schema_is_refused(client, schema):
    assert (
        client.post(CHECK, json={"schema": schema, "schemaType": "ARROW"}, headers=TOKEN).status_code == 422
    )
