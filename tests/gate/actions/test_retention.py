"""Rows, dead letters, archive files and snapshots expire, and a rebuild works with what is left."""

import os
import random
import sqlite3
from contextlib import closing

import pytest

from gate.actions.actor import Actor
from gate.actions.apply import apply_once
from gate.actions.approve import reject
from gate.worker.upkeep import maintain
from tests.gate.current.test_properties import STREAMS, history, with_repeats
from tests.support.debezium import Topic, current, land
from tests.support.project import batch_of, field, record
from tests.support.statuses import status_of

DAY = 86_400


def feed(project, clock, *values, **columns):
    project.feed(*values, timestamp=[int(clock.time() * 1000)] * len(values), **columns)


def counts(project):
    status = status_of(project)
    return status["landed"], status["dead_lettered"], status["expired"]


def test_old_rows_and_closed_holds_expire_and_no_rebuild_brings_them_back(project_on, clock):
    project = project_on.configure({"keep_days": 10, "dead_letter_keep_days": 2})
    feed(project, clock, {"id": 1}, b"{broken", {"id": {"a": 1}})
    clock.advance(9 * DAY)
    feed(project, clock, {"id": 2})
    project.ask("reject", 1, "--reason", "Corrupt")
    clock.advance(1.5 * DAY)
    assert project.cli("expire", "s").out == "Expired 1 row and 0 dead letters of s.\n"
    clock.advance(DAY)
    assert project.cli("expire", "s").out == "Expired 0 rows and 1 dead letter of s.\n"
    project.feed({"id": 3})  # It comes late, and stays until the next expiry.

    project.ask("rebuild", "s")

    assert project.column("id") == [2, 3]
    assert counts(project) == (2, 1, 2)
    assert project.ask("erase", "s", "--where", "id=1", "--reason", "Asked")["archived"] == 2
    assert (counts(project), status_of(project)["erased"]) == ((2, 0, 2), 1)
    assert [(each["rows"], each["dead_letters"]) for each in project.events("expired")] == [(1, 0), (0, 1)]
    assert project.cli("log", "--verify").status == 0


@pytest.mark.parametrize("seed", range(int(os.environ.get("DRIFTGATE_TEST_HISTORIES", "3"))))
def test_the_current_table_is_the_sources_however_many_rows_expire(project, clock, seed):
    draw = random.Random(seed)
    converter, settings = STREAMS[["connect", "by its fields", "unwrapped by offset"][seed % 3]]
    source = history(draw, has_truncates=converter != "unwrapped")
    events = with_repeats(draw, source.events, converter)
    messages = Topic(project.configure(settings | {"keep_days": 1}), converter).send(events)
    step = len(messages) // 3 + 1
    for start in range(0, len(messages), step):
        land(project, messages[start : start + step])
        clock.set(DAY + draw.randrange(start, start + step + 9) / 1000)
        clock.freeze()
        project.ask("expire", "s")

    assert current(project, "id, part, n, bio, scores", "1, 2") == source.table()
    project.ask("rebuild", "s")
    assert current(project, "id, part, n, bio, scores", "1, 2") == source.table()
    assert counts(project)[2] > 0


def test_a_stream_with_every_retention_stops_growing(project, clock):
    days = ("keep_days", "raw_keep_days", "dead_letter_keep_days", "snapshot_keep_days")
    project.configure(
        dict.fromkeys(days, 30) | {"current": True, "checks": {"learn_records": 6, "window_records": 6}}
    )

    def sizes():
        with closing(sqlite3.connect(project.folder / ".driftgate/ledger.db")) as ledger:
            names = [
                name
                for (name,) in ledger.execute(
                    "SELECT name FROM sqlite_master WHERE name LIKE 'gate%' AND type = 'table'"
                )
            ]
            # A hold is a decision, and stays as its events do.
            found = {name: ledger.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in names}
            # The value watch keeps a sample of each batch until its window is full, every second month.
            [(found["memory"],)] = ledger.execute("SELECT sum(length(content)) / 1000 FROM gate_memory")
        del found["gate_events"], found["gate_holds"]
        found |= {
            each: project.query(f"SELECT count(*) AS n FROM {each}")[0]["n"]
            for each in ("landing.s", '"current"._deletes_s')
        }
        return found | {"raw": len(list(project.folder.glob(".driftgate/raw/*/*")))}

    measured = []
    with project.services() as services:
        apply_once(services, stream := services.stream("s"))
        for month in range(13):
            keys = [b"kept", *[b"%d" % month] * 2, b"x"]
            batch = batch_of(
                [b'{"a": 1}', b'{"a": 2}', None, b"{"],
                4 * month,
                key=keys,
                timestamp=[int(clock.time() * 1000)] * 4,
            )
            services.pipeline(stream).land(batch)
            reject(services, month + 1, Actor("Corrupt"))
            project.ask("monitor")
            maintain(services, stream, sweep=True)
            clock.advance(29 * DAY)
            measured += [sizes()] if month in (6, 12) else []

    assert measured[0] == measured[1]
    assert sum(counts(project)) == 52


def test_rows_that_have_left_the_archive_are_carried_over(project_on, clock):
    project = project_on.configure({"raw_keep_days": 1})
    dollars = project.register(record(amount=field("long", unit="USD"), note="string"))
    cents = project.register(record(amount=field("long", unit="USD cents"), note="string"))
    project.feed(dollars(amount=1, note="old"))
    clock.advance(2 * DAY)
    project.feed(cents(amount=200, note="new"))
    project.ask("expire", "s")
    assert len(list(project.folder.glob(".driftgate/raw/s/*"))) == 1
    project.ask("approve", 1, "--convert", "amount=0.1", "--reason", "Wrong")
    project.ask("revoke", 1, "--reason", "Wrong")

    rebuilt = project.ask("rebuild", "s", "--without", "note", status=1)

    assert "carried over from the old table: 1 row; held again: 1 row" in rebuilt["summary"]
    assert project.rows() == [{"amount": 1}]
    project.ask("approve", 1, "--convert", "amount", "--reason", "Right")
    clock.advance(2 * DAY)
    project.ask("expire", "s")
    project.ask("revoke", 1, "--reason", "Too late")
    assert "after a revoked approval cannot be judged again" in project.cli("rebuild", "s").err
    assert project.column("amount") == [1, 2]


@pytest.mark.parametrize("landing", ["duckdb"], indirect=True)
def test_a_rebuild_does_not_bring_back_rows_that_were_deleted_by_hand(project_on, landing):
    (project := project_on).feed({"id": 1}, {"id": 2}, {"id": 3})
    landing.execute("DELETE FROM landing.s WHERE id = 1")
    refused = project.cli("rebuild", "s")
    assert (refused.status, "bring back 1 row" in refused.err, "driftgate erase s" in refused.err) == (
        2,
        True,
        True,
    )

    assert project.ask("erase", "s", "--where", "id=1", "--reason", "Asked")["rows"] == 1
    assert project.ask("rebuild", "s")["landed"] == 2

    landing.execute("DELETE FROM landing.s WHERE id = 2")
    project.ask("rebuild", "s", "--restore-deleted")
    assert project.column("id") == [2, 3]


def test_a_declared_conversion_is_not_passed_over_for_a_carried_row(project):
    project.configure({"raw": False}).feed({"km": 1000}, {"km": 2})
    project.ask("declare", "s", "km", "--offsets", "0:0-0", "--factor", "0.001", "--reason", "Metres")
    assert "answer 1 has converted" in project.cli("rebuild", "s").err
