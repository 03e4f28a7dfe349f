"""What each release has stored must keep working. Never write a released version's state again."""

import sqlite3
from contextlib import closing

import pyarrow.parquet as pq
import pytest

from gate.ledger.database import Ledger
from registry.store import Registry
from tests.release.state import STATES, unpack
from tests.release.story import alter_warehouse, order, readings, schema

FIRST = STATES / "0.1.0.tar.xz"
ORDERS = "SELECT id, amount, fee, fee_eur, weight, city, note, coupon, gift FROM landing.orders ORDER BY id"
STORED_ORDERS = [
    (1, 10, 1, None, 500, "Lyon", "Ring", None, None),
    (2, 10, 1, None, 500, "Lyon", "Ring", "SPRING", None),
    (3, 12.5, 1, None, 500, "Lyon", "Ring", None, None),
    (4, 10, 1, None, 500, "Osaka", "Ring", None, None),
    (5, 10, 1, None, 500, "Lyon", "Knock", None, None),
    (6, 10, 1, None, 500, "Lyon", "Ring", None, True),
    (7, 10, None, 2, 500, "Lyon", "Ring", None, None),
]


@pytest.fixture(params=sorted({FIRST, *STATES.glob("*.tar.xz")}), ids=lambda path: path.name)
def stored(request, tmp_path):
    return unpack(request.param, tmp_path)


def rows(project, sql):
    return [tuple(row.values()) for row in project.query(sql)]


def counts(project):
    """Those of the streams that every release's state has."""
    return {
        each["stream"]: (each["landed"], each["dead_lettered"], each["open_holds"])
        for each in project.ask("status")
        if each["stream"] in ("orders", "visits", "readings")
    }


def test_a_stored_state_can_be_read(stored):
    assert counts(stored) == {"orders": (7, 2, 1), "visits": (3, 0, 0), "readings": (1200, 200, 1)}
    assert [(each["id"], each["cause"], each["records"]) for each in stored.holds()] == [
        (7, "schema", 1),
        (9, "record", 200),
    ]
    hold = stored.ask("holds", 7)
    judged = zip(hold["changes"], hold["matrix"][0]["verdicts"], strict=True)
    assert [(each["path"], each["kind"]) for each, verdict in judged if verdict != "non_breaking"] == [
        ("weight", "unit_changed")
    ]
    assert stored.ask("holds", 6)["state"] == "rejected"
    events = stored.events()
    assert [each["hold"] for each in events if each["event"] == "approved"] == [1, 1, 2, 3, 5, 8]
    assert {each["by"] for each in events} == {None, "data-team"}
    assert stored.cli("log", "--verify").status == 0
    assert rows(stored, ORDERS) == STORED_ORDERS
    assert rows(stored, "SELECT count(*), sum(amount) FROM published.finance__orders") == [(7, 72.5)]
    assert stored.register(schema("cents"), "orders-value").id == 3


def test_work_goes_on_from_a_stored_state(stored):
    stored.ask("approve", 7, "--convert", "weight", "--reason", "Kilograms now")
    stored.feed(
        order("cents", 9, amount=250),
        order("town", 10, town="Oslo"),
        order("reworded", 11, note="Wait"),
        order("euros", 12, fee=3),
        stream="orders",
    )
    assert rows(stored, ORDERS) == [
        *STORED_ORDERS,
        (8, 10, None, 1, 2000, "Lyon", "Ring", None, None),
        (9, 2.5, 1, None, 500, "Lyon", "Ring", None, None),
        (10, 10, 1, None, 500, "Oslo", "Ring", None, None),
        (11, 10, 1, None, 500, "Lyon", "Wait", None, None),
        (12, 10, None, 3, 500, "Lyon", "Ring", None, None),
    ]
    assert stored.ask("ingest", "visits", stored.folder / "visits.jsonl")["skipped"] == 2
    stored.feed({"page": "d", "seen": {"tenant_99": 1}}, stream="visits")
    assert stored.rows("visits").count({"page": "d", "seen": '{"tenant_99":1}'}) == 1
    stored.feed(*readings(20_000, 200), stream="readings")
    assert stored.ask("approve", 9, "--reason", "The level is right")["landed"] == 400

    for stream in ("orders", "visits", "readings"):
        everything = f"SELECT * FROM landing.{stream} ORDER BY _partition, _offset"
        before = stored.query(everything)
        stored.ask("rebuild", stream)
        assert stored.query(everything) == before
    assert counts(stored) == {"orders": (12, 1, 0), "visits": (4, 0, 0), "readings": (1600, 0, 0)}
    assert rows(stored, "SELECT count(*) FROM published.sales__orders") == [(12,)]
    assert stored.cli("log", "--verify").status == 0


@pytest.mark.parametrize(("name", "open_"), [("ledger.db", Ledger), ("registry.db", Registry.open)])
def test_a_stored_database_is_migrated_to_what_a_new_one_has(stored, name, open_):
    def layout(file):
        open_(f"sqlite:///{file}").close()
        with closing(sqlite3.connect(file)) as database:
            columns = 'SELECT m.name, c.name, c.type, c."notnull" FROM sqlite_master m'
            return set(database.execute(f"{columns} LEFT JOIN pragma_table_info(m.name) c"))

    assert layout(stored.folder / ".driftgate" / name) == layout(stored.folder / name), "Add a migration."


def test_the_monitor_compares_with_its_stored_snapshot(stored):
    alter_warehouse(stored, "ALTER TABLE crm.customers ADD email VARCHAR")
    findings = stored.ask("monitor", status=1)["findings"]
    assert [(each["path"], each["kind"]) for each in findings] == [("email", "added_field")]


@pytest.mark.parametrize(
    ("name", "table", "command"),
    [
        ("ledger.db", "gate_format", ("status",)),
        ("ledger.db", "gate_format", ("approve", 7, "--convert", "weight", "--reason", "Kilograms")),
        ("registry.db", "registry_format", ("rebuild", "orders")),
        ("registry.db", "registry_format", ("serve", "--port", 0)),
    ],
)
def test_a_newer_database_is_refused_and_left_alone(tmp_path, name, table, command):
    project = unpack(FIRST, tmp_path)
    with closing(sqlite3.connect(tmp_path / ".driftgate" / name, isolation_level=None)) as database:
        database.execute(f"UPDATE {table} SET version_num = '9999'")
        before = list(database.iterdump())
        outcome = project.cli(*command)
        assert list(database.iterdump()) == before
    assert outcome.status == 2
    assert f"{name} was written by a newer Driftgate: its format is 9999" in outcome.err
    assert "Upgrade Driftgate" in outcome.err
    assert rows(project, ORDERS) == STORED_ORDERS


def test_a_newer_archive_is_refused_and_the_table_left_alone(tmp_path):
    project = unpack(FIRST, tmp_path)
    file = max(tmp_path.glob(".driftgate/raw/orders/*.parquet"))
    pq.write_table(pq.read_table(file).replace_schema_metadata({"driftgate.archive.version": "9999"}), file)
    outcome = project.cli("rebuild", "orders")
    assert outcome.status == 2
    assert file.name in outcome.err
    assert "format version 9999" in outcome.err
    assert "Upgrade Driftgate" in outcome.err
    assert rows(project, ORDERS) == STORED_ORDERS


def test_heads_that_are_not_understood_stop_the_stream(stored):
    """They have no format version: a head counts only if the ledger, which has one, names it."""
    alter_warehouse(stored, "UPDATE _driftgate.heads SET id = 'v2:' || id")
    outcome = stored.cli("approve", 7, "--convert", "weight", "--reason", "Kilograms")
    assert outcome.status == 2
    assert "--trust-ledger" in outcome.err
    assert rows(stored, ORDERS) == STORED_ORDERS
