"""The first page says what keeps streams from landing, worst first."""

import socket

import pytest
from confluent_kafka import Producer

from registry import clock
from tests.support.console import Page, console, report_states
from tests.support.kafka import wait_until
from tests.support.project import Project

pytestmark = [pytest.mark.usefixtures("stopped_wall_clock"), pytest.mark.slow]

RETENTION = 'Retention deleted unread messages. Run `driftgate reposition f --reason "..."`.'


def test_states_come_worst_first_with_their_reason_and_next_step(project):
    project.configure(streams={name: {} for name in "abcdefgh"})
    report_states(project, a="landing", b="idle", c=("lagging", "Messages have waited."))
    with console(project) as client:
        for state, reason, headline, words in [
            ({"d": "paused"}, "A hold has paused partition 0.", "4 streams have no worker", "driftgate run"),
            (
                {"e": "failing"},
                "The warehouse is silent.",
                "1 stream cannot land",
                "silent. The gate keeps trying.",
            ),
            (
                {"f": "stopped"},
                RETENTION,
                "2 streams cannot land",
                'Run driftgate reposition f --reason "...".',
            ),
            ({"g": "no_topic"}, "", "2 streams cannot land", "The topic g does not exist. Create it"),
        ]:
            report_states(project, **{name: (each, reason) for name, each in state.items()})
            page = Page(client.get(""))
            assert page.text.startswith(headline)
            assert words in page.text
        report_states(project, h="landing", silent_for=7200)
        page = Page(client.get(""))
        assert [" ".join(row[:2]) for row in page.rows[1:]] == [
            *("f stopped", "e failing", "h no worker", "g no topic", "d paused", "c lagging"),
            *("a ✓ landing", "b idle"),
        ]
        assert "no worker h for 2 hours Its last worker no longer sends heartbeats." in page.text
        assert "Retention deleted" in Page(client.get("streams/f")).text
        assert Page(client.get("?find=a")).text.startswith("2 streams cannot land")


def test_a_dead_workers_lag_has_its_age(tmp_path, quick_broker):
    project = Project(tmp_path, kafka=quick_broker, streams={"waits": {}})
    producer = Producer(quick_broker)
    for hours, partition in ((3, 1), (1, 0), (1, 1)):
        producer.produce(
            "waits", b"{}", partition=partition, timestamp=int((clock.time() - hours * 3600) * 1000)
        )
    producer.flush()
    report_states(project, waits="landing", silent_for=900)
    with console(project) as client:
        wait_until(lambda: "3 hours old" in client.get("").text, "the lag has an age")
        page = Page(client.get(""))
    assert "Start driftgate run. Lag: 3 messages, the oldest 3 hours old." in page.text
    assert page.rows[1][:2] == ["waits", "no worker"]


def test_a_new_projects_first_load_says_that_a_topic_is_missing(tmp_path, quick_broker):
    with console(Project(tmp_path, kafka=quick_broker, streams={"s": {"topic": "misspelt"}})) as client:
        text = Page(client.get("")).text
    assert "No worker has run this stream" in text
    assert "The topic misspelt does not exist." in text


def test_a_new_projects_first_load_says_that_kafka_is_down(project):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        project.configure(kafka={"bootstrap.servers": f"127.0.0.1:{closed.getsockname()[1]}"})
        with console(project) as client:
            text = Page(client.get("")).text
    assert text.startswith("1 stream cannot reach Kafka")
    assert "Kafka is unavailable" in text


def test_files_and_loaders_need_no_worker(project):
    project.configure(streams={"s": {}, "own": {"managed": False}})
    project.ask("ingest", "s", project.write("a.jsonl", {"a": 1}))
    with console(project) as client:
        page = Page(client.get(""))
    assert page.text.startswith("Nothing is held")
    assert [row[1] for row in page.rows[1:]] == ["own loader", "from files landed just now"]


def test_the_hold_of_a_stream_that_left_the_config_is_still_in_the_headline(project):
    project.feed(b"junk")
    with console(project.configure(streams={})) as client:
        text = Page(client.get("")).text
    assert (text.startswith("1 hold is waiting"), "Nothing is held" in text) == (True, False)


def test_finding_and_paging_keep_the_page_refreshing(project):
    project.configure(streams={f"s{number:03}": {} for number in range(70)})
    with console(project) as client:
        first = Page(client.get("?refresh=1"))
        found = client.get("", params=first.inputs | {"find": "s06"})
        rest = client.get(first.older)
        assert "refresh" not in client.get("").headers
    assert found.headers["refresh"] == "10; url=?period=hour&refresh=True&find=s06"
    assert "refresh" in rest.headers
    assert [len(page.rows) - 1 for page in (first, Page(found), Page(rest))] == [50, 10, 20]
