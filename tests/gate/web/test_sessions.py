"""Signing in to the console and out again."""

import pytest

from tests.support.console import TOKENS, Page, console, held_in_cents

pytestmark = pytest.mark.slow

BROWSER = {"accept": "text/html"}


@pytest.fixture(scope="module")
def server(tmp_path_factory, quick_broker):
    with console(
        held_in_cents(tmp_path_factory.mktemp("c"), quick_broker, server={"tokens": TOKENS})
    ) as client:
        client.headers.update(BROWSER)
        yield client


@pytest.fixture
def client(server):
    server.cookies.clear()
    return server


def test_a_browser_signs_in_comes_back_to_its_page_and_signs_out(client):
    refused = client.get("holds/1?x=1")
    assert ("www-authenticate" in refused.headers, "amount" in refused.text) == (False, False)
    form = Page(refused, 401).inputs
    assert "not one of" in Page(client.post("sign-in", data=form | {"token": "wrong"}), 401).text

    signed_in = client.post("sign-in", data=form | {"token": "a-secret"}, follow_redirects=True)
    assert signed_in.url.raw_path == b"/console/holds/1?x=1"
    assert all(each in Page(signed_in).text for each in ("Signed in as on-call", "Sign out", "1999"))
    cookie = signed_in.history[0].headers["set-cookie"]
    assert ("HttpOnly" in cookie, "a-secret" in cookie) == (True, False)

    client.post("sign-out")
    assert [client.get("holds/1").status_code, client.post("holds/1/replay").status_code] == [401, 401]


def test_a_session_has_its_tokens_roles_in_the_console_alone_and_for_a_while(client, clock):
    client.post("sign-in", data={"token": "r-secret"})
    cookie = {"cookie": f"driftgate_session={client.cookies['driftgate_session']}"}
    assert [client.get(each).status_code for each in ("holds/1", "holds/1/records.jsonl")] == [200, 403]
    assert client.post("holds/1/replay").status_code == 403
    assert client.get("../subjects", headers=cookie).status_code == 401
    prolonged = {"cookie": cookie["cookie"].replace("=", "=9")}
    assert client.get("holds/1", headers=prolonged).status_code == 401
    clock.advance(12 * 3600 + 1)
    assert client.get("holds/1", headers=cookie).status_code == 401


@pytest.mark.parametrize("wanted", ["//other.example", "https://other.example", "holds/../../x", "a\r\nb: c"])
def test_signing_in_leads_only_to_the_console(client, wanted):
    assert client.post("sign-in", data={"token": "r-secret", "next": wanted}).headers["location"] == "./"


def test_another_sites_page_signs_nobody_in_or_out(client):
    for route in ("sign-in", "sign-out"):
        response = client.post(route, data={"token": "r-secret"}, headers={"sec-fetch-site": "cross-site"})
        assert (response.status_code, "set-cookie" in response.headers) == (403, False)
