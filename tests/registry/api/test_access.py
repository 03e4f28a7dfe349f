import re

import pytest

from registry.api.access import Grant
from tests.support.registries import body

TOKENS = {"read": "r-secret", "write": "w:secret", "approve": "a-secret"}
# These take a body, and change nothing.
QUESTIONS = ("/subjects/{subject}", "/compatibility/subjects/{subject}/versions")


@pytest.fixture
def guarded(app, api):
    app.state.grants = [Grant.of(role, token, [role]) for role, token in TOKENS.items()]
    return api


def bearer(token):
    return {"authorization": f"Bearer {token}"}


def test_every_route_needs_a_token_and_every_change_needs_write(app, guarded):
    operations = [(method, path) for path, methods in app.openapi()["paths"].items() for method in methods]
    assert len(operations) > 35
    for method, path in operations:
        asks = method == "post" and (path in QUESTIONS or path.startswith(QUESTIONS[1]))
        url, sent = re.sub(r"{\w+}", "1", path), None if method == "get" else {}
        assert guarded.request(method, url, json=sent).status_code == 401, (method, path)
        for role, token in TOKENS.items():
            status = guarded.request(method, url, json=sent, headers=bearer(token)).status_code
            allowed = method == "get" or asks or role == "write"
            assert (status not in (401, 403)) == allowed, (method, path, role)


def test_a_token_is_the_basic_password_of_any_user(guarded):
    assert guarded.post("/subjects/a/versions", json=body("int"), auth=("ci", "w:secret")).is_success


@pytest.mark.parametrize(
    "header", ["", "Bearer", "Bearer r-secre", "Bearer r-secrets", "r-secret", "Basic r-secret", "Basic Og=="]
)
def test_anything_else_is_challenged(guarded, header):
    response = guarded.get("/subjects", headers={"authorization": header})
    assert (response.status_code, response.json()["error_code"]) == (401, 401)
    assert response.headers["www-authenticate"].startswith("Basic")
    assert "secre" not in response.text


def test_a_cached_reply_needs_a_token_too(guarded):
    guarded.post("/subjects/a/versions", json=body("int"), headers=bearer("w:secret"))
    assert guarded.get("/schemas/ids/1", headers=bearer("r-secret")).is_success
    assert guarded.get("/schemas/ids/1").status_code == 401


def test_another_sites_page_changes_nothing_even_without_tokens(api):
    response = api.post("/subjects/a/versions", json=body("int"), headers={"sec-fetch-site": "cross-site"})
    assert response.status_code == 403
    assert api.get("/subjects").json() == []
