"""Landing from a registry in which one id means another schema in each context."""

import httpx
import pytest

from gate.web.server import serving
from tests.support.project import Project, record
from tests.support.registries import body, config_in


@pytest.fixture
def contexts(project):
    """The id 1 is an amount in `.a`, a weight in `.b`, and something else in the default context."""
    project.register(record(other="long"), "other-value")
    return project.register(record(amount="long"), ":.a:s-value"), project.register(
        record(kg="long"), ":.b:t-value"
    )


def test_the_topics_subject_chooses_the_context(project, contexts):
    project.feed(contexts[0](amount=5))
    assert project.rows() == [{"amount": 5}]


def test_an_id_that_two_contexts_have_for_the_topic_is_held_until_the_config_chooses(project, contexts):
    weight = project.register(record(kg="long"), ":.b:s-value")
    project.feed(weight(kg=5))
    [hold] = project.holds()
    assert "The contexts .a and .b each have its id. Name one in `registry.context`." in hold["summary"]

    project.configure(registry={"context": ".b"}).ask("replay", hold["id"])
    assert project.rows() == [{"kg": 5}]


def test_a_server_is_read_in_the_configured_context_and_imported_with_all(
    project, contexts, tmp_path_factory
):
    with serving(config_in(project.folder)) as url:
        httpx.put(f"{url}/config/:.b:", json={"compatibility": "FULL"})
        httpx.post(f"{url}/subjects/:.b:gone/versions", json=body("int"))
        for query in ("", "?permanent=true"):
            httpx.delete(f"{url}/subjects/:.b:gone{query}")
        remote = Project(tmp_path_factory.mktemp("remote"), registry={"url": url, "context": ".b"})
        remote.feed(contexts[1](kg=5))
        copy = Project(tmp_path_factory.mktemp("copy"), registry={"context": ".b"})
        assert copy.ask("import-registry", url)["copied"] == 3

    copy.feed(contexts[1](kg=5))
    assert remote.rows() == copy.rows() == [{"kg": 5}]
    with serving(config_in(copy.folder)) as url:
        assert httpx.get(f"{url}/contexts/.b/config").json() == {"compatibilityLevel": "FULL"}
        assert httpx.post(f"{url}/subjects/:.b:new/versions", json=body("long")).json()["id"] == 3


def test_the_registry_refuses_a_breaking_schema_in_the_context_that_a_stream_reads(project, contexts):
    project.feed(contexts[0](amount=5))
    project.configure(registry={"enforce_on_register": True})
    renamed = project.write("next.avsc", record(total="long"))
    assert "Stream s would hold" in project.ask("register", ":.a:s-value", renamed, status=1)["refused"]
    assert project.ask("register", ":.dev:s-value", renamed)["version"] == 1
