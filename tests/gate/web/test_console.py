"""What the console's pages say."""

import socket
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest
import sqlalchemy as sa
from confluent_kafka import Producer

from gate.changelog.events import Event
from gate.ledger import tables, traffic
from gate.ledger.records import Traffic
from gate.web.console import plots, text
from registry import clock
from tests.support.console import Page, console, held_in_cents
from tests.support.project import Project, field, record

pytestmark = [pytest.mark.usefixtures("stopped_wall_clock"), pytest.mark.slow]

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


@pytest.fixture(scope="module")
def shop(tmp_path_factory, quick_broker):
    project = held_in_cents(tmp_path_factory.mktemp("shop"), quick_broker)
    project.register(record(a="int"), "unlanded")
    project.register(record(a="long"), "unlanded")
    with console(project) as client:
        yield client


def test_the_overview_leads_with_what_is_held(shop):
    page = Page(shop.get(""))
    assert "1 hold is waiting 2 records held in 1 of 1 stream" in page.text
    assert ["s", "no worker 1 hold landed just now", "", "1", "2", "–", "", "2"] in page.rows
    assert "Landed 1 peak 1 per minute" in page.text
    assert "Dead-lettered 2 peak 2 per minute" in page.text


def test_a_stream_has_its_columns_with_unit_meaning_and_readers(shop):
    rows = Page(shop.get("streams/s")).rows
    assert ["id", "int64", "", "", ""] in rows
    assert ["amount", "decimal(12,2)", "USD", "Gross total", "finance"] in rows
    found = [row[0] for row in Page(shop.get("streams/s?find=GROSS")).rows]
    assert ("amount" in found, "id" in found) == (True, False)


def test_the_policy_matrix_has_a_word_in_every_cell(shop):
    rows = Page(shop.get("policies")).rows
    assert rows[0][1:] == ["landing 1 in use", "strict 1 in use", "reconciliation unused", "frozen unused"]
    assert ["enum_values_added", "✓ ok", "✕ breaking", "? review", "✕ breaking"] in rows
    assert ["type_widened", "✓ ok", "✕ breaking"] in Page(shop.get("policies?stream=s")).rows


def test_any_two_versions_stand_side_by_side(shop):
    rows = Page(shop.get("versions?subject=s-value&old=2&new=contract")).rows
    assert ["amount unit changed USD cents → USD", "✕ breaking", "✕ breaking"] in rows
    sides = [f"decimal(12,2) in {unit} “Gross total”" for unit in ("USD cents", "USD")]
    assert ["amount unit changed", *sides] in rows


def test_a_subject_with_no_stream_is_judged_by_every_policy(shop):
    assert "?subject=unlanded" in Page(shop.get("versions")).links
    rows = Page(shop.get("versions?subject=unlanded")).rows
    assert ["a type widened int32 → int64", "✓ ok", "✕ breaking", "✕ breaking", "✕ breaking"] in rows


def test_a_hold_has_its_matrix_samples_and_advice(shop):
    page = Page(shop.get("holds/1"))
    assert ["amount unit changed USD → USD cents", "✕ breaking", "✕ breaking"] in page.rows
    assert "Partition 0, offset 1" in page.text
    assert "1999.00" in page.text
    assert page.inputs["way.0"] == "convert"
    assert "../versions?subject=s-value&new=2" in page.links


def test_every_link_leads_to_a_page(shop):
    seen, waiting = set(), [shop.base_url]
    while waiting:
        if (url := waiting.pop().copy_with(fragment=None)) not in seen:
            seen.add(url)
            response = shop.get(url)
            assert response.headers["content-security-policy"].startswith(
                "default-src 'none'; style-src 'self'"
            )
            page = Page(response)
            assert " --" not in page.text
            waiting += map(url.join, page.links)
    assert {url.path.split("/")[2] for url in seen} == {"", "streams", "holds", "log", "versions", "policies"}


@pytest.mark.parametrize(
    ("address", "status", "words"),
    [
        ("nowhere", 404, "no such page"),
        ("static/base.html", 404, "no such page"),
        ("streams/t", 404, "no stream t"),
        ("holds/2", 404, "no hold 2"),
        (f"holds/{10**30}", 404, "no hold 1000"),
        ("holds/one", 400, "valid integer"),
        (f"log?before={10**30}", 400, "bad before"),
        ("log?stream=%00", 400, "bad stream"),
        ("?period=year", 400, "bad period"),
        ("versions?subject=s-value&old=9", 404, "no version 9"),
        ("versions?subject=s-valeu", 404, "Did you mean s-value?"),
        ("holds?stream=t", 404, "no stream t"),
        ("log?stream=t", 404, "no stream t"),
        ("log/99", 404, "no entry 99"),
        ("log?column=a[", 400, "is not a path"),
        ("holds/1/preview?way.0=convert&factor.0=half", 400, "half is not a factor"),
        ("holds/1/preview?way.0=new-column", 400, "Give the name of the new column for amount"),
        ("holds/1/preview?accept-breaking=on", 400, "no column may hold both"),
    ],
)
def test_a_bad_address_gets_a_page_that_says_why(shop, address, status, words):
    assert words in Page(shop.get(address), status).text


def test_an_empty_project_has_every_page_and_gets_no_ledger(project):
    with console(project) as client:
        for address, words in {
            "": "Nothing is held",
            "streams/s": "No columns yet",
            "holds": "Nothing is held",
            "log": "Nothing has happened yet",
            "versions?subject=s-value": "no version of this subject",
            "policies?stream=s": "added_field",
        }.items():
            assert words in Page(client.get(address)).text
        assert "no hold 1" in Page(client.get("holds/1"), 404).text
    assert not (project.folder / ".driftgate/ledger.db").exists()


def test_producers_text_stays_text(tmp_path, quick_broker):
    markup = "\"'><script>`<img src=x>`{{7*7}}\u202e"
    name = "a/b?c#<script>"
    streams = {name: {"topic": "s", "table": "s", "consumers": {markup: {"owner": markup}}}}
    project = Project(tmp_path, kafka=quick_broker, streams=streams)
    first, second = (
        project.register(record(a=field("string", unit=markup + end, meaning=markup + end))) for end in "12"
    )
    project.feed(first(a=markup), {"a": "", markup: markup}, stream=name)
    project.feed(second(a=markup), stream=name)
    hold = max(each["id"] for each in project.holds())
    with console(project) as client:
        choices = Page(client.get(f"holds/{hold}")).inputs
        responses = [client.get(f"holds/{hold}/preview", params=choices | {markup: markup})]
        addresses = [
            "",
            f"streams/{quote(name, safe='')}",
            "holds",
            f"holds/{hold}",
            "versions?subject=s-value",
        ]
        responses += map(client.get, addresses)
        client.post(f"holds/{hold}/reject", data={"reason": markup, "by": markup})
        responses += [client.get("log"), client.get("policies", params={"stream": name})]
    for page in map(Page, responses):
        assert not {"script", "img"} & page.tags
        assert "<script>" in page.text
        assert "{{7*7}}\\u202e" in page.text
        assert "\u202e" not in page.text


@pytest.mark.parametrize("ledger", ["sqlite", "postgres"])
def test_a_long_log_comes_in_pages_with_no_gap(project, request, ledger):
    if ledger == "postgres":
        project.configure(ledger=request.getfixturevalue("postgres_url"))
    events = [
        Event(
            stream="st"[n % 2], event="held" if n % 10 == 0 else "evolved", summary=f'#{n}# ,"event":"held",'
        )
        for n in range(120)
    ]
    rows = [
        {"stream": each.stream, "number": n, "body": each.model_dump_json(), "hash": "", "published": True}
        for n, each in enumerate(events)
    ]
    rows[7]["body"] = "{"
    with project.services() as services, services.ledger.writing() as connection:
        connection.execute(sa.insert(tables.events), rows)

    def pages(address):
        page = Page(client.get(f"log{address}"))
        return [
            [int(each) for each in page.text.split("#")[1::2]],
            *(pages(page.older) if page.older else ()),
        ]

    with console(project) as client:
        last = [n for n in range(19, -1, -1) if n != 7]
        assert pages("") == [list(range(119, 69, -1)), list(range(69, 19, -1)), last]
        assert "This entry is damaged" in Page(client.get("log?before=10")).text
        assert pages("?stream=s") == [list(range(118, 18, -2)), list(range(18, -1, -2))]
        assert pages("?kind=held") == [list(range(110, -1, -10))]
        assert "Nothing is held" in Page(client.get("")).text


def test_a_quiet_stream_keeps_its_width_and_an_old_gate_opens_on_a_day(tmp_path, quick_broker):
    project = Project(tmp_path, kafka=quick_broker)
    project.feed({"a": 1})
    with project.services() as services, services.ledger.writing() as connection:
        connection.execute(sa.delete(tables.series))
        for hours, landed, width in ((72, 5, 4), (3, 7, 6)):
            at = clock.now() - timedelta(hours=hours)
            traffic.record(connection, "s", Traffic(int(at.timestamp()), landed, 0, width))
    with console(project) as client:
        day, hour, week = (
            Page(client.get(each)).text for each in ("", "?period=hour", "streams/s?period=week")
        )
    assert ("Last 24 hours" in day, "Landed 7 " in day, "Columns 6 +2" in day) == (True, True, True)
    assert ("Landed 0 " in hour, "Columns 6 no change" in hour) == (True, True)
    assert "Landed 12 " in week
    assert ("landed 3 hours ago" in day, "landing" in day.split("Latest changes")[0]) == (True, False)


def test_pages_follow_a_config_that_was_applied_after_the_server_started(tmp_path, quick_broker):
    project = Project(tmp_path, kafka=quick_broker)
    project.feed({"a": 1})
    with console(project) as client:
        assert "paused" not in Page(client.get("")).text
        project.configure({"on_hold": "pause", "limits": {"columns": 1}, "policy": "frozen"})
        assert project.cli("apply").status == 0
        project.feed(b"junk")
        overview, stream, policies = (Page(client.get(each)) for each in ("", "streams/s", "policies"))
    assert (overview.rows[1][1], overview.rows[1][-1]) == (
        "no worker 1 hold, paused landed just now",
        "1 of 1",
    )
    assert "Paused until its holds are closed: partition 0." in stream.text
    assert {"landing unused", "frozen 1 in use"} <= set(policies.rows[0])


def test_lag_is_what_the_gate_has_yet_to_read(tmp_path, quick_broker):
    project = Project(tmp_path, kafka=quick_broker | {"group.protocol": "consumer"}, streams={"behind": {}})
    producer = Producer(quick_broker)
    for count, then in ((2, ["run", "--until-idle"]), (3, None)):
        for _ in range(count):
            producer.produce("behind", b'{"a": 1}')
        producer.flush()
        assert not then or project.cli(*then).status == 0
    with console(project) as client:
        while "being asked" in (page := Page(client.get("streams/behind"))).text:
            pass
    assert "Landed 2 Dead letters 0 Lag 3" in page.text


def test_pages_come_before_a_silent_kafka_has_timed_out(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        project = Project(tmp_path, kafka={"bootstrap.servers": f"127.0.0.1:{silent.getsockname()[1]}"})
        project.feed({"a": 1})
        with console(project) as client:
            page = Page(client.get(""))
            assert "being asked" in page.text
            while "being asked" in page.text:
                page = Page(client.get(""))
    assert "Kafka is unavailable" in page.text
    assert ["s", "no worker landed just now", "", "1", "0", "–", "", "1"] in page.rows


def test_points_fill_their_slots_and_widths_carry_on():
    period = plots.Period("", traffic.Span.HOUR, 7200, 4, "")
    points = [traffic.Point(NOON + timedelta(hours=h), 10, h, 3 + h) for h in (2, 3, 99)]
    found = plots.traffic(points, period, NOON, 2)
    assert [each.values for each in found] == [[0, 20, 0, 10], [0, 5, 0, 99], [2, 6, 6, 102]]
    assert found.landed.bars == "M1.1 100v-100h.8v100zM3.1 100v-50h.8v50z"
    assert plots.Series([1, 1, 4]).steps == "M0 75V75h2V0h1"


@pytest.mark.parametrize(
    ("value", "expected"), [(9999, "9,999"), (12_345, "12.3k"), (999_600, "1M"), (2_500_000_000, "2.5B")]
)
def test_short_numbers(value, expected):
    assert text.short(value) == expected
