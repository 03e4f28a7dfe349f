"""By which names the server may be called, and what its root answers."""

import httpx
import pytest
from fastapi.testclient import TestClient

from gate.web import server
from tests.support.console import TOKENS
from tests.support.registries import config_in


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    config = config_in(tmp_path_factory.mktemp("hosts"), server={"hosts": ["Gate.example", "*.svc.example"]})
    with server.serving(config) as url, httpx.Client(base_url=url) as client:
        yield client


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8081", 200),
        ("[::1]:8081", 200),
        ("192.0.2.7", 200),
        ("GATE.example.:443", 200),
        ("gate.data.svc.example", 200),
        ("other.example", 403),
        ("localhost.other.example", 403),
        ("127.0.0.1.other.example:8081", 403),
        ("gate.example.other.example", 403),
    ],
)
def test_every_route_refuses_a_foreign_name(http, host, status):
    for path in ("/", "/subjects", "/healthz", "/openapi.json", "/console/"):
        response = http.get(path, headers={"host": host})
        assert (response.status_code, "`server.hosts`" in response.text) == (status, status == 403)


@pytest.mark.parametrize(
    ("settings", "insecure", "status"),
    [
        ({}, False, 403),
        ({}, True, 200),
        ({"tokens": TOKENS}, False, 200),
        ({"hosts": ["gate.example"]}, True, 403),
        ({"hosts": ["gate.example"], "tokens": TOKENS}, False, 403),
    ],
)
def test_tokens_and_insecure_allow_any_name_until_some_are_listed(tmp_path, settings, insecure, status):
    app = server._server(config_in(tmp_path, server=settings), "127.0.0.1", insecure=insecure).config.app
    with TestClient(app) as client:
        assert client.get("/healthz", headers={"host": "driftgate:8081"}).status_code == status


def test_the_root_sends_only_browsers_to_the_console(http):
    java = {"accept": "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2", "user-agent": "Java/17.0.2"}
    assert [http.get("/", headers=each).text for each in ({}, java)] == ["{}", "{}"]
    for path in ("/", "/console"):
        assert http.get(path, headers={"accept": "text/html"}, follow_redirects=True).url.path == "/console/"
