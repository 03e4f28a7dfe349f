"""`driftgate register` and `driftgate import-registry`."""

import json
import socket
import sys
from functools import partial
from pathlib import Path

import httpx
import pytest

from gate.cli.main import main
from gate.web.server import serving
from registry.api import remote
from registry.store import Registry
from tests.support.registries import body, config_in, order, write_config
from tests.support.schema_texts import record

TOKEN = "top-secret"


@pytest.fixture
def driftgate(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder. Returns its exit status and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["driftgate", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = "".join(capsys.readouterr())
        assert TOKEN not in printed
        return stopped.value.code, printed

    return run


@pytest.fixture
def other(tmp_path):
    """A client of another registry, which needs a token."""
    server = {"tokens": [{"name": "all", "token": TOKEN, "roles": ["write"]}]}
    with (
        serving(config_in(tmp_path / "other", server=server)) as url,
        httpx.Client(base_url=url, auth=("me", TOKEN)) as client,
    ):
        client.url = url.replace("//", f"//me:{TOKEN}@")
        yield client


@pytest.fixture
def silent_url():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://me:{TOKEN}@127.0.0.1:{reserved.getsockname()[1]}"


def file(schema, name="schema.avsc"):
    Path(name).write_text(json.dumps(schema))
    return name


@pytest.mark.parametrize("place", ["store", "url"])
def test_register(driftgate, request, tmp_path, place):
    if place == "url":
        write_config(tmp_path, registry={"url": request.getfixturevalue("other").url})
    for _ in range(2):
        assert driftgate("register", "a", file(order())) == (0, "a version 1 has id 1.\n")
    status, printed = driftgate("register", "a", file(order("tax")), "--format", "json")
    assert (status, json.loads(printed)) == (0, {"subject": "a", "version": 2, "id": 2})

    status, printed = driftgate("register", "a", file(order(type="string")))
    assert status == 1
    assert "`amount` is int in version 2" in printed

    box = file(record("Box", order="Order"))
    assert driftgate("register", "b", box, "--reference", "Order=a:latest") == (0, "b version 1 has id 3.\n")
    assert driftgate("register", "b", box, "--reference", "Order=a:9")[0] == 2

    Path("c.yml").write_text("type: object\nproperties:\n  km: {type: number, unit: km}\n")
    assert driftgate("register", "c", "c.yml") == (0, "c version 1 has id 4.\n")
    assert Path(".driftgate/registry.db").exists() == (place == "store")


@pytest.mark.parametrize(
    ("arguments", "content", "words"),
    [
        (["a", "missing.avsc"], {}, "missing.avsc"),
        (["a", "schema.avsc"], order(type="innt"), "schema.avsc: at `amount`"),
        (["a", "schema.avsc"], {"schema_id": "s", "version": "1", "fields": {}}, "field list"),
        (["__GLOBAL", "schema.avsc"], order(), "not valid"),
        (["a", "schema.avsc", "--reference", "Order"], order(), "--reference"),
    ],
)
def test_register_refuses_bad_input(driftgate, arguments, content, words):
    file(content)
    status, printed = driftgate("register", *arguments)
    assert status == 2
    assert words in printed


def test_a_registry_that_is_down_or_misspelt(driftgate, tmp_path, silent_url):
    for url, status in ((silent_url, 3), (silent_url.replace("http", "htp"), 2)):
        write_config(tmp_path, registry={"url": url, "max.retries": 0})
        assert driftgate("register", "a", file(order()))[0] == status
        assert driftgate("import-registry", url)[0] == status


def test_import_copies_everything_and_catches_up(driftgate, other, tmp_path):
    def add(subject, schema, **members):
        other.post(f"/subjects/{subject}/versions", json=body(schema, **members)).raise_for_status()

    add("z%2Forder", order(unit="USD"), metadata={"properties": {"owner": "shop"}})
    add("z%2Forder", order("tax"))
    add(
        "box",
        record("Box", order="Order"),
        references=[{"name": "Order", "subject": "z/order", "version": 1}],
    )
    add("%2E%2E", {"type": "string"}, schemaType="JSON")
    other.delete("/subjects/z%2Forder/versions/2").raise_for_status()
    other.put("/config/box", json={"compatibility": "FULL"})
    assert driftgate("import-registry", other.url) == (0, "Versions copied: 4. Already here: 0.\n")
    assert driftgate("import-registry", other.url) == (0, "Versions copied: 0. Already here: 4.\n")

    add("late", "long")
    add("purged", "bytes")
    for query in ("", "?permanent=true"):
        other.delete(f"/subjects/purged{query}").raise_for_status()
    assert driftgate("import-registry", other.url) == (0, "Versions copied: 1. Already here: 4.\n")

    with serving(config_in(tmp_path)) as url, httpx.Client(base_url=url) as here:
        ours, theirs = (
            [each | {"ts": None} for each in client.get("/schemas?deleted=true").json()]
            for client in (here, other)
        )
        assert ours == theirs
        assert here.get("/config/box").json() == {"compatibilityLevel": "FULL"}
        assert here.post("/subjects/new/versions", json=body("double")).json()["id"] == 7


def test_import_takes_a_token_and_overwrites_nothing(driftgate, other, monkeypatch):
    driftgate("register", "mine", file(order()))
    for subject, schema in (("clash", "int"), ("fine", "long")):
        other.post(f"/subjects/{subject}/versions", json=body(schema))
    assert driftgate("import-registry", other.base_url)[0] == 2
    monkeypatch.setenv("DRIFTGATE_IMPORT_TOKEN", TOKEN)
    status, printed = driftgate("import-registry", other.base_url)
    assert status == 1
    assert "skipped: clash v1: Overwrite new schema with id 1 is not permitted" in printed
    with Registry.open("sqlite:///.driftgate/registry.db") as registry:
        assert [registry.ids_in(each) for each in ("mine", "clash", "fine")] == [{1: 1}, {}, {1: 2}]


def test_import_from_an_older_registry_with_what_is_not_supported(driftgate, silent_url, monkeypatch):
    """It gives no `schemaType` for Avro, no GUID and no highest id, and it ignores paging."""
    replies = {
        "/subjects": ["a", "__EMPTY"],
        "/subjects/a/versions": [3, 4, 5],
        "/subjects/a/versions/3": {"id": 20, "schema": '"int"'},
        "/subjects/a/versions/4": {"id": 30, "schema": "struct A {}", "schemaType": "THRIFT"},
        "/subjects/a/versions/5": {
            "id": 40,
            "schema": '"long"',
            "ruleSet": {"domainRules": [{"kind": "NEW"}]},
        },
    }

    def answer(request):
        return httpx.Response(200 if request.url.path in replies else 404, json=replies.get(request.url.path))

    monkeypatch.setattr(remote.httpx, "Client", partial(httpx.Client, transport=httpx.MockTransport(answer)))
    status, printed = driftgate("import-registry", silent_url, "--format", "json")
    outcome = json.loads(printed)
    assert (status, outcome["copied"]) == (1, 1)
    assert sorted(each.partition(": ")[0] for each in outcome["skipped"]) == ["__EMPTY", "a v4", "a v5"]
    assert driftgate("register", "a", file({"type": "double"})) == (0, "a version 4 has id 41.\n")


def test_a_file_with_references_is_registered_as_its_producer_would_send_it(driftgate, tmp_path, other):
    write_config(tmp_path, registry={"url": str(other.base_url), "basic.auth.user.info": f"me:{TOKEN}"})
    fields = '[{"name": "order", "type": "Order"}, {"name": "kg", "type": "double", "default": 0.00}]'
    Path("box.avsc").write_text(text := f'{{"type": "record", "name": "Box", "fields": {fields}}}')
    assert driftgate("register", "a", file(order()))[0] == 0
    assert driftgate("register", "b", "box.avsc", "--reference", "Order=a:1")[0] == 0
    sent = {"schema": text, "references": [{"name": "Order", "subject": "a", "version": 1}]}
    assert other.post("/subjects/b", json=sent).json()["version"] == 1
