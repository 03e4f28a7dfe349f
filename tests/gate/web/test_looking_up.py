"""The pages follow what is applied, and what they have can be found."""

import re

import pytest
import sqlalchemy as sa

from gate.actions.apply import apply_once
from gate.ledger import tables
from gate.web.console.descriptions import described
from gate.web.console.search import Search
from tests.support.console import TOKENS, Page, console
from tests.support.project import Project, field, optional, record

pytestmark = pytest.mark.slow

LEG = record("Leg", km=field("double", unit="kilometre", meaning="Driven distance", doc="By odometer"))
FIRST = {
    "id": "long",
    "status": "string",
    "carrier_fee": field("long", doc="What the haulier bills"),
    "legs": {"type": "array", "items": LEG},
}
MANY = {f"extra_{number}": optional("int") for number in range(30)}
CONSUMERS = {"finance": {"reads": ["carrier_fee"]}, "strict": {"reads": ["id"], "blocking": False}}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("shop")).configure(
        {"consumers": CONSUMERS, "limits": {"new_columns_per_batch": 30}}
    )
    for fields in (FIRST, FIRST | MANY):
        row = {"id": 1, "status": "a", "carrier_fee": 1, "legs": []}
        project.feed(project.register(record(**fields))(row))
    changed = FIRST | MANY | {"carrier_fee": field("boolean", doc="Now a flag"), "id": "string"}
    for fields in (changed, changed | {"note": optional("string")}):
        project.register(record(**fields))
    with console(project) as client:
        yield client


@pytest.mark.parametrize(
    ("typed", "text", "expected"),
    [
        ("carrier fee", "carrier_fee", True),
        ("Carrier Fee", "carrierFee", True),
        ("carrierFee", "carrier_fee", True),
        ("carrier_fee", "the carrier fee", True),
        ("legs.km", "legs[].km", True),
        ("STRAßE", "Straße", True),
        ("carrier tax", "carrier_fee", False),
        ("%", "carrier_fee", False),
        ("%", "in %", True),
    ],
)
def test_what_a_search_finds(typed, text, expected):
    assert Search(typed).finds(text) is expected


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("carrier fee", ["carrier_fee"]),
        ("haulier", ["carrier_fee"]),
        ("kilometre", ["legs[].km inside legs"]),
        ("driven", ["legs[].km inside legs"]),
        ("odometer", ["legs[].km inside legs"]),
        ("now a flag", []),
    ],
)
def test_columns_are_found_by_unit_meaning_and_doc_inside_lists_too(shop, typed, expected):
    rows = Page(shop.get("streams/s", params={"find": typed})).rows
    assert [row[0] for row in rows if row[0] not in ("Column", "Consumer", *CONSUMERS)] == expected


def test_descriptions_follow_named_types_and_references():
    node = record("Node", next=["null", "Node"], size=field("int", doc="Bytes"))
    assert described(record(a=node, b={"type": "map", "values": "Node"}))["b{}.size"] == "Bytes"
    place = {"properties": {"description": {"description": "Free text"}}}
    schema = {"properties": {"stops": {"items": {"$ref": "#/$defs/place"}}}, "$defs": {"place": place}}
    assert described(schema) == {"stops[].description": "Free text"}


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ({"find": "carrier fee"}, ["Created"]),
        ({"find": "EXTRA_29"}, ["Evolved"]),
        ({"find": "fingerprint"}, []),
        ({"find": "%"}, []),
        ({"column": "status"}, ["Created"]),
        ({"column": "extra_9", "stream": "s"}, ["Evolved"]),
        ({"column": "legs[].km", "stream": "s"}, ["Created"]),
        ({"column": "extra"}, []),
        ({"column": "s"}, []),
    ],
)
def test_the_log_is_searched_by_text_and_by_column(shop, asked, expected):
    assert re.findall(r"<b>(\w+)</b>", shop.get("log", params=asked).text) == expected


def test_each_of_many_added_columns_has_a_page(shop):
    link = "../log?stream=s&column=extra_9"
    assert link in Page(shop.get("streams/s")).links
    history = Page(shop.get(link.removeprefix("../"))).text
    assert ("extra_9 added field" in history, "extra_8 added field" in history) == (True, False)
    log = Page(shop.get("log"))
    assert (log.text.count("added field"), "All 30 changes" in log.text) == (25, True)
    assert "./log/2" in log.links
    assert Page(shop.get("log/2")).text.count("added field") == 30


def test_versions_show_what_the_gate_would_do(shop):
    held = Page(shop.get("versions?subject=s-value&old=3&new=4"))
    assert "The gate would hold version 4" in held.text
    assert "Side by side: 1 difference" in held.text
    assert [
        "carrier_fee type changed int64 → boolean",
        "✕ breaking",
        "✕ breaking",
        "not affected",
    ] in held.rows
    assert "The gate would land version 2" in Page(shop.get("versions?subject=s-value&new=2")).text


@pytest.mark.parametrize("address", ["versions?subject=s-value", "policies?stream=s", "streams/s"])
def test_a_consumer_that_is_only_told_is_marked(shop, address):
    cells = [cell for row in Page(shop.get(address)).rows for cell in row]
    marked = [each for each in cells if each.startswith(("strict", "finance")) and "told only" in each]
    assert [each.split()[0] for each in marked] == ["strict"]


def test_an_edit_is_followed_and_shows_old_and_new(project):
    stream = {"policy": "mine", "consumers": {"finance": {"reads": ["a"]}, "old": {}}}
    project.configure(stream, policies={"mine": {"extends": "landing"}}).feed({"a": 1, "b": 2})
    with console(project) as client:
        edited = {"policy": "mine", "consumers": {"finance": {"reads": ["b"]}}, "limits": {"columns": 7}}
        project.configure(edited, policies={"mine": {"extends": "landing", "added_field": "review"}})

        def verdict():
            return next(row[-1] for row in Page(client.get("policies")).rows if row[0] == "added_field")

        assert project.cli("apply", "--dry-run").status == 0
        assert verdict() == "✓ ok"
        project.ask("apply")
        assert verdict() == "? review"
        assert "consumers.finance.reads a b" in Page(client.get("log")).text
    assert [tuple(each.values()) for each in project.events("contract_changed")[0]["edits"]] == [
        ("limits.columns", "1000", "7"),
        ("policies.mine.added_field", "non_breaking", "review"),
        ("consumers.finance.reads", "a", "b"),
        ("consumers.old", "policy strict; reads every field; blocking true", None),
    ]


def test_a_new_stream_is_shown_and_decided_without_a_restart(project):
    with console(project) as client, project.services() as older:
        project.configure(streams={"new": {"topic": "t", "table": "shop.trips"}})
        assert client.get("streams/new").status_code == 404
        project.ask("apply")
        apply_once(older, older.stream("s"))
        assert "From t to shop.trips" in Page(client.get("streams/new")).text
        assert [row[0] for row in Page(client.get("")).rows[1:]] == ["new"]

        hours, minutes = (project.register(record(a=field("long", unit=u)), "t-value") for u in ("h", "min"))
        project.feed(hours(a=1), minutes(a=120), stream="new")
        form = Page(client.get("holds/1/preview", params=Page(client.get("holds/1")).inputs)).inputs
        assert client.post("holds/1/approve", data=form | {"by": "me", "reason": "Fine"}).status_code == 303
    assert [row["a"] for row in project.query("SELECT a FROM shop.trips ORDER BY _offset")] == [1, 2]


def test_a_new_streams_value_hold_is_not_let_through_by_a_replay(project):
    with console(project) as client:
        project.configure(streams={"new": {"checks": {"columns": {"price": {"magnitude": "hold"}}}}})
        for count, factor in ((2000, 1), (2000, 1), (2000, 1), (500, 100)):
            project.feed(*({"price": factor * (10 + n % 7)} for n in range(count)), stream="new")
        assert "still held: 500 records" in Page(client.post("holds/1/replay", follow_redirects=True)).text


def test_another_config_file_adds_its_streams_and_the_ledger_gets_no_secret(project):
    with console(project) as client:
        (folder := project.folder / "other").mkdir()
        other = Project(folder, ledger=f"sqlite:///{project.folder}/.driftgate/ledger.db")
        other.configure(streams={"t": {}}, server={"tokens": TOKENS}, kafka={"sasl.password": "k-secret"})
        other.ask("apply")
        assert [client.get(f"streams/{each}").status_code for each in "st"] == [200, 200]
    with project.services() as services, services.ledger.reading() as connection:
        assert connection.scalars(sa.select(tables.configs.c.content)).all() == ['{"streams":{"t":{}}}']


def test_a_search_on_postgres_folds_case_and_reads_past_its_first_batch(project, postgres_url, monkeypatch):
    monkeypatch.setattr("gate.ledger.listings._EVENTS_AT_ONCE", 2)
    monkeypatch.setattr("gate.web.console.log.PAGE_SIZE", 3)
    project.configure(ledger=postgres_url)
    for name in ("id", "FeeA", "FeeB", "other", "FeeC", "FeeD"):
        project.feed({name: 1})
    with console(project) as client:
        newest = Page(client.get("log?find=fee"))
        older = Page(client.get(f"log{newest.older}"))
    assert [sorted(set(re.findall("Fee[A-D]", each.text))) for each in (newest, older)] == [
        ["FeeB", "FeeC", "FeeD"],
        ["FeeA"],
    ]


def test_a_columns_history_is_found_however_its_name_is_typed(project):
    for each in ({"id": 1}, {"carrier_fee": 1}, {"carrier": 1}):
        project.feed(each)
    with console(project) as client:
        for asked in ("column=carrier fee", "column=Carrier_Fee&stream=s"):
            text = Page(client.get(f"log?{asked}")).text
            assert (text.count("Evolved · s"), "carrier_fee added field" in text) == (1, True)
