"""The hold of a stream that has left the config can be read, and has two ways out."""

import json
import shlex

import pytest

from tests.support.console import Page, console, held_in_cents

pytestmark = pytest.mark.slow

SIGNED = {"by": "on-call", "reason": "Retired"}


@pytest.fixture
def project(tmp_path, quick_broker):
    return held_in_cents(tmp_path, quick_broker).configure(streams={"other": {}})


def test_its_pages_say_so_and_offer_only_to_reject(project):
    with console(project) as client:
        assert "2 records held in 1 stream, 1 of them no longer in the config" in Page(client.get("")).text
        assert "../holds/1" in Page(client.get("streams/s")).links
        page = Page(client.get("holds/1"))
        assert "put the stream back and run driftgate apply" in page.text
        assert [each in page.text for each in ("Preview", "Replay", "Reject")] == [False, False, True]
        assert [json.loads(each)["offset"] for each in client.get("holds/1/records.jsonl").iter_lines()] == [
            1,
            2,
        ]
        for action in ("approve", "replay"):
            assert "no longer has the stream" in Page(client.post(f"holds/1/{action}", data=SIGNED), 400).text
        assert client.post("holds/1/reject", data=page.inputs | SIGNED).status_code == 303
        assert "Rejected by on-call" in Page(client.get("holds/1")).text
    assert project.holds() == []


def test_the_advice_closes_it_and_its_records_land_once_the_stream_is_back(project):
    details = project.ask("holds", 1)
    assert (details["next"], len(details["samples"])) == ('driftgate reject 1 --reason "..."', 2)
    assert "put the stream back" in project.cli("holds", 1).out
    assert "put the stream back" in project.cli("replay", 1).err
    project.ask(*shlex.split(details["next"])[1:])
    project.configure({})
    assert project.ask("approve", 1, "--convert", "amount", "--reason", "Back")["landed"] == 2
    assert project.ask("log", "--verify")["intact"]
