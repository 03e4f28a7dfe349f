"""In Chromium: a hold's ways out, stale forms, the first page and looking things up, by keyboard alone."""

import socket
from contextlib import contextmanager

import pytest
from confluent_kafka import Producer

from registry import clock
from tests.support.console import chromium, console, held_in_cents, press, report_states, write
from tests.support.kafka import wait_until
from tests.support.project import Project, field, optional, record


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser):
    @contextmanager
    def visiting(project, address=""):
        with console(project) as client, browser.new_context(base_url=str(client.base_url)) as context:
            page = context.new_page()
            page.goto(f"./{address}")
            yield page

    return visiting


def text(page):
    return " ".join(page.inner_text("main").split())


def sign(page, button, reason="Agreed"):
    write(page, "Reason", reason)
    write(page, "Your name", "on-call")
    press(page, button)


def test_every_object_with_keys_made_from_data_lands_as_json(project, visit):
    project.feed({"seen_by": {"user_1": 1}})
    project.feed(*({"seen_by": {f"user_{n}": 1}, "stock": {f"sku_{n}": 1}} for n in range(2, 202)))
    with visit(project, "holds") as page:
        press(page, "Hold 1")
        assert "the keys of seen_by and stock" in text(page)
        press(page, "Preview the approval")
        sign(page, "Approve and land")
        assert "200 records of hold 1 landed." in text(page)
    assert list(project.rows()[0]) == ["seen_by__user_1", "seen_by", "stock"]


def test_an_object_whose_keys_are_names_can_be_chosen_as_json(project, visit):
    project.feed({"id": 1})
    project.feed(*({"by": {first + last: 1}} for first in "abcdef" for last in "uvxyz"))
    with visit(project, "holds/1") as page:
        press(page, "Land it as it comes")
        page.keyboard.press("ArrowUp")
        press(page, "Preview the approval")
        assert "Preview: by lands as one JSON column" in text(page)


def test_a_wrong_factor_is_warned_of_and_a_refused_form_shows_no_success(tmp_path, quick_broker, visit):
    with visit(held_in_cents(tmp_path, quick_broker), "holds/1") as page:
        write(page, "Factor", "100")
        press(page, "Preview the approval")
        assert "but the factor from USD cents to USD is 1/100" in page.get_by_role("alert").inner_text()
        sign(page, "Approve and land", reason=" ")
        assert page.locator(".notice").all_inner_texts() == [
            "The reason is empty. Say why, for whoever reads the change log later."
        ]


def test_corrupt_lines_are_read_replayed_and_rejected(project, visit):
    project.cli("ingest", "s", project.write("a.jsonl", '{"a": 1}\n' + "junk\n" * 55 + "[1]\n" * 2))
    with visit(project, "holds/1") as page:
        assert page.locator("td.n").all_inner_texts() == ["55", "2"]
        stale = page.context.new_page()
        stale.goto("holds/1")
        press(page, "All 57 records")
        press(page, "Later")
        assert page.locator(".samples small").last.inner_text().startswith("a.jsonl, line 58")
        press(page, "hold 1")

        press(page, "Replay, if")
        sign(page, "Replay")
        assert page.locator(".notice.review a").inner_text() == "hold 1"
        press(page, "Replay, if")
        page.keyboard.press("Enter")
        sign(page, "Reject the hold", "A broken export")
        press(page, "Holds")
        press(page, "Closed")
        assert "Rejected by on-call just now: A broken export" in text(page)

        press(stale, "Replay, if")
        sign(stale, "Replay")
        assert "on-call rejected hold 1" in stale.get_by_role("alert").inner_text()
    assert project.kinds()[-2:] == ["replayed", "rejected"]


def test_a_new_projects_first_load_says_what_is_missing(tmp_path, quick_broker, visit):
    project = Project(tmp_path, kafka=quick_broker, streams={"s": {"topic": "misspelt"}})
    with visit(project) as page:
        assert "No worker has run this stream. Start driftgate run." in text(page)
        assert "The topic misspelt does not exist." in text(page)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        project.configure(kafka={"bootstrap.servers": f"127.0.0.1:{closed.getsockname()[1]}"})
        with visit(project) as page:
            assert page.inner_text("h1") == "1 stream cannot reach Kafka"


def test_a_dead_workers_lag_has_its_age(tmp_path, quick_broker, visit):
    project, producer = Project(tmp_path, kafka=quick_broker, streams={"unread": {}}), Producer(quick_broker)
    for hours in (3.5, 1):
        producer.produce("unread", b"{}", partition=0, timestamp=int((clock.time() - hours * 3600) * 1000))
    producer.flush()
    report_states(project, unread="landing", silent_for=900)
    with visit(project) as page:
        wait_until(lambda: page.reload() and "hours old" in text(page), "the lag has an age")
        assert page.inner_text("h1") == "1 stream has no worker"
        assert "Lag: 2 messages, the oldest 3 hours old." in page.inner_text(".problems")


def test_pages_follow_apply_and_the_log_shows_old_and_new(project, visit):
    mine = {"policy": "mine", "consumers": {"bi": {"blocking": False}}}
    project.configure(mine, policies={"mine": {"extends": "landing"}}).feed({"a": 1})
    with visit(project, "policies?stream=s") as page:
        verdict = (
            page.get_by_role("row").filter(has=page.get_by_text("added_field", exact=True)).locator("td")
        )
        assert (verdict.first.inner_text(), "told only" in page.inner_text("thead")) == ("✓ ok", True)
        policies = {"mine": {"extends": "landing", "added_field": "review"}}
        project.configure(streams={"s": mine, "new": {}}, policies=policies).ask("apply")
        page.reload()
        assert verdict.first.inner_text() == "? review"
        press(page, "Streams")
        press(page, "new")
        assert "From new to landing.new" in text(page)
        press(page, "Log")
        press(page, "1 change")
        assert page.locator("del, ins").all_inner_texts() == ["non_breaking", "review"]


def test_one_column_among_many_has_its_history_and_a_misspelt_subject_has_none(project, visit):
    project.configure({"limits": {"new_columns_per_batch": 40}})
    for count in (0, 30):
        added = {f"fee_{n}": optional("long") for n in range(count)}
        project.feed(project.register(record(id=field("long"), **added))(id=1))
    with visit(project, "log") as page:
        write(page, "Column", "fee_9")
        press(page, "Search")
        assert page.locator(".changes code").all_inner_texts() == ["fee_9"]
        press(page, "All 30 changes")
        assert page.locator(".changes li").count() == 30
        press(page, "The log up to here")
        assert page.goto("versions?subject=s-valeu").status == 404
        assert "s-value" in page.get_by_role("alert").inner_text()
