"""From settled events to a receiver on loopback."""

import json
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from unittest import mock

import pytest

from gate import Client
from gate.config.load import load_config
from gate.ledger import entries
from gate.notify import notifier
from gate.notify.messages import week_of
from gate.web.server import serving
from tests.support.damage import damage_first_event
from tests.support.inbox import open_inbox
from tests.support.kafka import wait_until
from tests.support.project import Project, batch_of, record
from tests.support.sinks import DuckDBLanding

WEEK = 7 * 86_400


@pytest.fixture
def project(tmp_path, quick_broker):
    """With a broker of its own, since `status` asks for the lag."""
    return Project(tmp_path, kafka=quick_broker)


@pytest.fixture
def inbox():
    with open_inbox() as inbox:
        yield inbox


def receivers(inbox, **settings):
    return {name: {"url": inbox.url(name)} | each for name, each in settings.items()}


def deliver(project):
    with project.services() as services:
        return sum(each.deliver() for each in services.notifier.deliveries)


def test_each_cause_is_one_message_to_those_whom_it_concerns(project, inbox):
    consumers = {"finance": {"reads": ["n"], "owner": "fin"}, "crm": {"reads": ["who"], "owner": "sales"}}
    notify = receivers(
        inbox,
        pager={"routes": ["page"]},
        channel={"routes": ["channel"]},
        fin={"owners": ["fin"]},
        sales={"owners": ["sales"]},
        elsewhere={"streams": ["other"]},
    )
    project.configure({"consumers": consumers}, notify=notify).feed({"n": 1, "who": "a"})
    project.feed({"n": 2, "new": 1})
    for _ in range(2):
        project.feed(*[{"n": [3]}] * 500)

    assert {name: inbox.titles(name) for name in notify} == {
        "pager": ["s: held"],
        "channel": ["s: created", "s: evolved"],
        "fin": ["s: created", "s: held"],
        "sales": ["s: created"],
        "elsewhere": [],
    }
    [page], [event] = inbox.got["pager"], project.events("held")
    assert page["type"] == "failure"
    assert all(
        each in page["message"] for each in ("'n'", "finance (owner fin)", "driftgate holds 1", event["id"])
    )


def test_drift_that_holds_data_pages_once(project, inbox):
    project.configure({"checks": {"new_code": "hold", "learn_records": 200}}, notify=receivers(inbox, all={}))
    project.feed(*[{"state": "paid"}] * 200)
    project.feed({"state": "<!channel> @here *now*"})
    assert inbox.titles("all") == ["s: created", "s: held"]
    assert '"＜!channel＞ ＠here ＊now＊"' in inbox.got["all"][1]["message"]


@pytest.mark.parametrize("ledger", ["sqlite", "postgres"])
def test_a_failing_receiver_loses_nothing_and_keeps_no_other_waiting(request, project, inbox, caplog, ledger):
    caplog.set_level(logging.INFO)
    if ledger == "postgres":
        project.configure(ledger=request.getfixturevalue("postgres_url"))
    inbox.failing.add("down")
    project.configure(notify=receivers(inbox, down={}, up={})).feed({"n": 1})
    project.feed({"n": [2]})
    assert (inbox.titles("down"), inbox.titles("up")) == ([], ["s: created", "s: held"])
    assert list(project.ask("notify", status=3)["failed"]) == ["down"]
    assert "The receiver down did not take" in caplog.text
    assert not any(secret in caplog.text for secret in ("s3cret", "127.0.0.1", "/down"))

    inbox.failing.clear()
    with ThreadPoolExecutor() as pool:
        assert sum(pool.map(deliver, [project] * 3)) == 2
    assert inbox.titles("down") == inbox.titles("up")


def test_data_lands_and_the_process_may_exit_while_a_receiver_hangs(project, inbox, monkeypatch):
    monkeypatch.setattr(notifier, "CLOSE_SECONDS", 0.1)
    inbox.hanging.add("slow")
    before = set(threading.enumerate())
    project.configure(notify=receivers(inbox, slow={"url": f"{inbox.url('slow')}?rto=600"}, quick={}))
    with project.services() as services:
        pipeline = services.pipeline(services.stream("s"))
        pipeline.land(batch_of([b'{"n": 1}']))
        pipeline.land(batch_of([b'{"n": 2, "new": 1}'], 1))
        wait_until(lambda: len(inbox.got["quick"]) == 2, "the quick receiver has both")
    assert (project.column("n"), inbox.got["slow"]) == ([1, 2], [])
    assert [each.name for each in set(threading.enumerate()) - before if not each.daemon] == []


def test_a_damaged_log_entry_does_not_stop_later_messages(project, inbox, caplog, clock):
    inbox.failing.add("all")
    project.configure(notify=receivers(inbox, all={"routes": ["page", "channel", "digest"]})).feed({"n": 1})
    damage_first_event(project)
    project.feed({"n": [2]})
    inbox.failing.clear()
    clock.advance(WEEK)
    deliver(project)
    assert inbox.titles("all") == ["s: held"]
    assert "driftgate log --verify" in caplog.text


def test_a_new_receiver_gets_no_history(project, inbox, clock):
    project.feed({"n": 1})
    project.feed({"n": 1, "old": 1})
    project.configure(notify=receivers(inbox, late={"routes": ["page", "digest"]}, later={})).feed({"n": [2]})
    clock.advance(WEEK)
    assert deliver(project) == 0
    assert inbox.titles("late") == inbox.titles("later") == ["s: held"]


def test_an_event_is_sent_only_once_it_has_settled_and_then_despite_a_crash(project, inbox):
    class Killed(BaseException):
        pass

    project.configure(notify=receivers(inbox, all={}))
    with mock.patch.object(entries, "settle", side_effect=Killed), pytest.raises(Killed):
        project.feed({"n": 1})
    assert project.ask("notify")["sent"] == {"all": 0}
    project.ask("status")
    assert project.ask("notify")["sent"] == {"all": 1}


def test_the_digest_has_each_weeks_additions_once(project, inbox, clock):
    def deliver_after(weeks):
        clock.advance(weeks * WEEK)
        return deliver(project)

    project.configure(notify=receivers(inbox, weekly={"routes": ["digest"]})).feed({"n": 1})
    project.feed({"n": 1, "coupon": "a"}, {"n": [1]})
    assert [deliver_after(weeks) for weeks in (0, 1, 0, 1)] == [0, 1, 0, 0]
    project.feed({"n": 1, "gift": True})
    assert deliver_after(1) == 1
    lines = [each["message"].splitlines()[0] for each in inbox.got["weekly"]]
    assert lines == ["In s: a new table and 'coupon'", "In s: 'gift'"]


def test_the_digest_has_what_the_monitor_found_and_only_a_failed_reconciliation_is_sent(
    project, inbox, clock
):
    shop = DuckDBLanding(project.folder)
    shop.execute("CREATE TABLE t AS SELECT 1 AS id, 2 AS old; CREATE TABLE u AS FROM t")
    notify = receivers(inbox, weekly={"routes": ["digest"]}, channel={"routes": ["channel"]})
    project.configure(landing=shop.setting, live={"tables": [{"table": "main.t"}]}, notify=notify).ask(
        "monitor"
    )
    project.ask("reconcile", "--source", "t", "--target", "u")
    shop.execute("ALTER TABLE t DROP old; ALTER TABLE t ADD new text")
    project.ask("monitor", status=1)
    project.ask("reconcile", "--source", "t", "--target", "u", status=1)
    project.feed({"n": 1})
    clock.advance(WEEK)

    deliver(project)

    assert inbox.titles("weekly") == ["the week's drift in 1 table and additions in 1 stream"]
    assert inbox.got["weekly"][0]["message"].splitlines()[:2] == [
        "Drift in main.t: 'new' (add) and 'old' (drop)",
        "In s: a new table",
    ]
    sent = sorted(title.partition(": ")[2] for title in inbox.titles("channel"))
    assert sent == ["created", "reconciled", "table drift"]


def test_a_week_begins_on_monday():
    monday = datetime(2026, 3, 2, tzinfo=UTC).timestamp()
    assert week_of(monday - 1) + 1 == week_of(monday) == week_of(monday + WEEK - 1)


def test_a_loader_that_only_asks_the_server_is_told(project, inbox):
    project.configure({"managed": False}, notify=receivers(inbox, pager={"routes": ["page"]}))
    with serving(load_config(project.config)) as url:
        for type_ in ("long", "boolean"):
            Client(url).admit("s", json.dumps(record(n=type_)))
        wait_until(lambda: inbox.got["pager"], "the page has come")
    assert inbox.titles("pager") == ["s: held"]


def test_receivers_can_be_tried(project, inbox):
    assert project.cli("notify").status == 2
    project.configure(notify=receivers(inbox, all={}))
    assert project.ask("notify", "--test") == {"sent": {"all": 1}, "failed": {}}
    assert inbox.titles("all") == ["a test"]


def test_a_bad_url_is_named_but_not_shown(project):
    result = project.configure(notify={"team": {"url": "nosuchkind://s3cret"}}).cli("notify")
    assert (result.status, "notify.team.url" in result.err, "s3cret" in result.err) == (2, True, False)
