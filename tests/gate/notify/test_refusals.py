"""Receivers that refuse one notification, limit its length, or never answer."""

import pytest
from apprise.plugins import discord, pagerduty

from gate.config.settings import Receiver
from gate.notify.messages import Notification
from gate.notify.sender import Sender
from registry.errors import UnavailableError
from tests.support.inbox import open_inbox

NOTICE = "a notification was refused"
LONG = Notification(
    f"Driftgate: {'s' * 100}: held", f"{'x' * 2100}\nReason: {'y' * 200}\nNext: driftgate holds 1", "page"
)


@pytest.fixture
def inbox():
    with open_inbox() as inbox:
        yield inbox


@pytest.mark.parametrize(
    ("url", "limit", "texts"),
    [
        ("pagerduty://key@token", 1024, lambda sent: sent["payload"]["summary"]),
        (f"discord://{'1' * 24}/{'t' * 64}", 2000, lambda sent: sent["content"]),
    ],
)
def test_a_message_is_cut_to_the_receivers_limit_and_keeps_its_next_step(
    inbox, monkeypatch, url, limit, texts
):
    address = f"http://127.0.0.1:{inbox.server_port}"
    monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", address)
    monkeypatch.setattr(discord.NotifyDiscord, "notify_url", address)
    Sender("pager", Receiver(url=url)).send(LONG)
    [[text]] = [map(texts, each) for each in inbox.got.values()]
    assert limit - 50 < len(text) <= limit
    assert text.endswith("Next: driftgate holds 1")


def test_a_refused_notification_is_reported_and_later_ones_arrive(project, inbox, caplog):
    inbox.refused["s: created"] = 400
    project.configure(notify={"pager": {"url": inbox.url("pager")}}).feed({"n": 1})
    project.feed({"n": [2]})
    assert inbox.titles("pager") == [NOTICE, "s: held"]
    [created] = project.events("created")
    assert created["id"] in inbox.got["pager"][0]["message"]
    assert f"refused the notification of event {created['id']}" in caplog.text
    assert "s3cret" not in caplog.text


def test_a_receiver_that_refuses_everything_loses_nothing(inbox):
    inbox.refused["Driftgate"] = 400
    with pytest.raises(UnavailableError, match=r"HTTP 400.*keeps it"):
        Sender("pager", Receiver(url=inbox.url("pager"))).send_or_report(LONG, "event 1")


def test_a_message_that_always_crashes_its_receiver_is_reported_at_the_fifth_attempt(inbox):
    inbox.refused["held"] = 500
    sender = Sender("pager", Receiver(url=inbox.url("pager")))
    for _ in range(4):
        with pytest.raises(UnavailableError):
            sender.send_or_report(LONG, "event 1")
    sender.send_or_report(LONG, "event 1")
    assert inbox.titles("pager") == [NOTICE]


def test_a_silent_receiver_is_an_outage(inbox):
    inbox.hanging.add("pager")
    with pytest.raises(UnavailableError, match="keeps it"):
        Sender("pager", Receiver(url=inbox.url("pager")), call_seconds=0.1).send(LONG)
