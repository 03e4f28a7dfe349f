import json
import socket
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest

from gate.config.load import load_config, parse_config
from gate.schemas.source import open_registry
from gate.web.server import serving
from registry import load_schema
from registry.model.schema import fields_by_path
from tests.support.in_process import driftgate
from tests.support.schema_texts import record

TOKEN = "hunter/2"
CITY = {
    "type": "record",
    "name": "Address",
    "fields": [{"name": "city", "type": "string", "meaning": "Town"}],
}
NAME = {"type": "string", "meaning": "A name"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files():
    return sorted(path.as_posix() for path in Path().rglob("*") if path.is_file())


@pytest.mark.parametrize("config", ["driftgate.yml", "new/folder/gate.yml"])
def test_the_starter_passes_strict_lint(config):
    assert driftgate("init", "--config", config).status == 0
    assert files() == [config, (Path(config).parent / "schemas/orders.avsc").as_posix()]
    assert driftgate("lint", "--strict", "--config", config) == (0, "passed: no findings\n", "")


@pytest.mark.parametrize("existing", ["driftgate.yml", "schemas/orders.avsc", "schemas"])
def test_nothing_is_written_if_a_file_is_in_the_way(existing):
    Path(existing).parent.mkdir(exist_ok=True)
    Path(existing).write_text("mine")
    status, out, err = driftgate("init")
    assert (status, out, files(), Path(existing).read_text()) == (2, "", [existing], "mine")
    assert err.startswith(f"error: {existing} exists already")


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    server = {"tokens": [{"name": "test", "token": TOKEN, "roles": ["write"]}]}
    config = parse_config({"streams": {}, "server": server}, tmp_path_factory.mktemp("registry"))
    with serving(config) as url, httpx.Client(base_url=url, auth=("test", TOKEN)) as client:

        def register(subject, schema, schema_type="AVRO", **references):
            listed = [{"name": name, "subject": to, "version": 1} for name, to in references.items()]
            body = {"schema": json.dumps(schema), "schemaType": schema_type, "references": listed}
            client.post(f"/subjects/{quote(subject, safe='')}/versions", json=body).raise_for_status()

        register("address", CITY)
        register("orders-key", "string")
        register("orders-value", record("Order", ship="Address", old=NAME), Address="address")
        register("orders-value", record("Order", ship="Address"), Address="address")
        register("orders-value", record("Order"))
        client.delete("/subjects/orders-value/versions/3").raise_for_status()
        register("Orders-value", {"type": "object", "properties": {"who": NAME}}, "JSON")
        register("name", NAME, "JSON")
        register("1.10-value", {"properties": {"who": {"$ref": "name"}}}, "JSON", name="name")
        for subject in ("../escape-value", "orders.dlq-value"):
            register(subject, CITY)
        yield url


def test_from_a_registry(url, monkeypatch):
    monkeypatch.setenv("DRIFTGATE_IMPORT_TOKEN", TOKEN)
    status, out, _ = driftgate("init", "--from-registry", url)

    assert (status, files()) == (0, ["driftgate.yml", "schemas/Orders.json", "schemas/orders_.avsc"])
    skipped = [line.split(": ")[1] for line in out.splitlines() if line.startswith("skipped")]
    assert skipped == ["../escape-value", "address", "name", "orders.dlq-value"]
    assert list(fields_by_path(load_schema("schemas/orders_.avsc"))) == ["", "ship", "ship.city"]
    assert driftgate("lint", "--strict").status == 0

    monkeypatch.setenv("DRIFTGATE_REGISTRY_TOKEN", TOKEN)
    streams = load_config("driftgate.yml").streams
    assert {name: each.topic for name, each in streams.items()} == {
        "1.10": None,
        "Orders": None,
        "orders_": "orders",
    }
    assert streams["1.10"].contract.model_dump(exclude_unset=True) == {"subject": "1.10-value", "version": 1}


def test_a_context_is_taken_from_its_own_url(tmp_path_factory):
    two = 'syntax = "proto3"; message Key { int64 id = 1; } message Order { string sku = 1; }'
    with serving(parse_config({"streams": {}}, tmp_path_factory.mktemp("registry"))) as url:
        httpx.post(
            f"{url}/subjects/:.eu:orders-value/versions", json={"schema": two, "schemaType": "PROTOBUF"}
        )
        whole = driftgate("init", "--from-registry", url, "--config", "whole/driftgate.yml").out
        own = driftgate("init", "--from-registry", f"{url}/contexts/.eu").out

    assert "it is in another context. End the URL in /contexts/.eu." in whole
    assert list(load_config("driftgate.yml").streams) == ["orders"]
    assert "only `Key` is judged. Pick one as schemas/orders.proto#Order." in own
    assert "warning[ambiguous_message]: orders.proto has several messages" in driftgate("lint").out


@pytest.mark.parametrize("login", [True, False], ids=["login", "token"])
def test_no_secret_is_written_and_the_config_reaches_the_registry(url, monkeypatch, login):
    if login:
        url = url.replace("://", f"://test:{quote(TOKEN, safe='')}@")
    else:
        monkeypatch.setenv("DRIFTGATE_IMPORT_TOKEN", TOKEN)
    out = driftgate("init", "--from-registry", url).out
    assert "hunter" not in out + Path("driftgate.yml").read_text()

    variable = "DRIFTGATE_REGISTRY_LOGIN" if login else "DRIFTGATE_REGISTRY_TOKEN"
    assert variable in out
    monkeypatch.setenv(variable, f"test:{TOKEN}" if login else TOKEN)
    with closing(open_registry(load_config("driftgate.yml").registry)) as directory:
        assert directory.versions("orders-value") == [1, 2]


def test_a_registry_that_refuses_or_is_down_leaves_nothing(url):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        down = f"http://127.0.0.1:{silent.getsockname()[1]}"
        statuses = [driftgate("init", "--from-registry", each).status for each in (url, "nonsense", down)]
    assert (statuses, files()) == ([2, 2, 3], [])
