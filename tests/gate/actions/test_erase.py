"""A marker is planted wherever a value can live, and after `erase` it is nowhere."""

import json
import sqlite3
from contextlib import closing
from unittest import mock

import pytest

from gate.actions import archive_maintenance, erasure_traces, rebuild
from gate.actions import erase as action
from gate.actions.actor import Actor
from gate.actions.archive_maintenance import maintain_archive
from gate.actions.erasure_commits import ErasureCommits
from gate.actions.erasure_search import Search
from gate.actions.shadow_table import ShadowTable
from gate.ledger import entries
from gate.ledger.database import Ledger
from gate.sinks.iceberg import cleanup
from tests.release.state import STATES, unpack
from tests.release.story import order
from tests.support.debezium import current
from tests.support.erasures import BOB, counts, erase, traces
from tests.support.markers import MARKER
from tests.support.project import batch_of
from tests.support.statuses import status_of


class Killed(BaseException):
    pass


def kill(*_, **__):
    raise Killed


def die_in(project, monkeypatch, owner, name, work):
    with monkeypatch.context() as patch, project.services() as services:
        patch.setattr(owner, name, kill)
        with pytest.raises(Killed):
            work(services, services.stream("s"))


def plant(project, monkeypatch):
    """Leaves the marker in every store, through rows, holds, and crashes in commits and in a rebuild."""
    checks = {"learn_records": 20, "window_records": 10}
    project.configure({"current": True, "checks": checks, "consumers": {"crm": {}}})
    ann, bob = ({"id": id_, "email": email} for id_, email in ((1, MARKER), (2, BOB)))
    project.feed(*[ann, bob] * 30, key=[b"1", b"2"] * 30)
    project.feed(b'{"email": "%b", ' % MARKER.encode(), b"{broken", key=[b"8", b"9"])
    project.ask("reject", 1, "--reason", "Corrupt")
    project.feed(ann | {"id": {"a": 1}}, bob | {"id": {"a": 1}}, key=[b"1", b"2"])
    project.ask("monitor")
    with closing(sqlite3.connect(project.folder / ".driftgate/ledger.db")) as ledger, ledger:
        ledger.execute("UPDATE gate_snapshots SET content = replace(content, 'email', ?)", [MARKER])

    def rebuild_without_cleaning_up(services, stream):
        monkeypatch.setattr(services.sink, "drop", kill)
        rebuild.rebuild(services, stream, rebuild.Options(), Actor())

    def land_one(services, stream):
        services.pipeline(stream).land(
            batch_of([json.dumps(ann).encode(), MARKER.encode()], 64, key=[b"1"] * 2)
        )

    die_in(project, monkeypatch, rebuild._Rebuild, "_swap", rebuild_without_cleaning_up)
    die_in(project, monkeypatch, entries, "stage", land_one)
    with project.services() as services:
        die_in(project, monkeypatch, type(services.sink), "commit", land_one)


def test_a_marker_in_every_store_is_gone_and_stays_gone(project_on, landing, monkeypatch):
    plant(project := project_on, monkeypatch)
    tables = ("landing.s", '"current".s', "published.crm__s")
    planted = {*tables, "raw.parquet", "ledger.gate_letters", "ledger.gate_memory", "ledger.gate_snapshots"}
    planted |= {"warehouse.parquet", "warehouse.avro"} if landing.kind == "iceberg" else set()
    assert traces(project, *tables) >= planted
    if landing.kind == "postgres":  # Its statistics have the commonest values of a column.
        landing.execute("ANALYZE")
        tables += ("(SELECT most_common_vals::text FROM pg_stats) AS statistics",)
        assert tables[-1] in traces(project, *tables)
    assert project.ask("erase", "s", "--where", f"email={MARKER}", "--dry-run")["rows"] == 30
    assert counts(project) == (60, 4, 0)

    assert erase(project, f"email={MARKER}") == (30, 2, 32)

    assert traces(project, *tables) == set()
    assert counts(project) == (30, 2, 32)
    assert current(project) == [{"id": 2, "email": BOB}]
    with project.services() as services:
        assert [each.name for each in services.sink.tables("landing")] == ["s"]
    assert [(each["state"], each["records"]) for each in project.ask("holds", "--all")] == [
        ("rejected", 1),
        ("open", 1),
    ]
    [event] = project.events("erased")
    assert (event["reason"], event["paths"], event["rows"]) == ("Asked by [erased]", ["email"], 30)

    late = {"id": 1, "email": MARKER}, b'{"email":"%b' % MARKER.encode(), {"id": 1}, None, {"id": 3}
    project.feed(*late, key=[b"7", b"8", b"1", b"1", b"3"])
    project.ask("rebuild", "s")
    assert counts(project) == (31, 2, 36)
    assert project.column("id") == [2] * 30 + [3]
    assert traces(project, *tables) == set()
    assert project.cli("log", "--verify").status == 0


def test_a_marker_is_erased_from_what_the_first_release_stored(tmp_path):
    project = unpack(STATES / "0.1.0.tar.xz", tmp_path)
    assert traces(project, "landing.orders", marker="Osaka") >= {"landing.orders", "raw.parquet"}
    project.feed(
        order("kilos", 9, weight=2, city="Osaka"), order("first", 0, city="Osaka")[:-2], stream="orders"
    )

    # The one row came as `town`, which was approved as a new name of `city`.
    assert erase(project, "city=Osaka", "id=8", stream="orders") == (1, 3, 4)

    assert traces(project, "landing.orders", "published.sales__orders", marker="Osaka") == set()
    assert counts(project, "orders") == (6, 1, 4)
    assert project.ask("holds", 7)["state"] == "erased"
    assert project.ask("rebuild", "orders")["landed"] == 6
    assert project.cli("log", "--verify").status == 0


def test_rows_are_found_in_the_table_alone_and_in_the_archive_alone(project):
    project.configure({"raw": False, "json_columns": ["extra"]})
    project.feed({"id": 1, "extra": {"email": MARKER}}, {"id": 2, "extra": {"email": BOB}})
    project.configure({"json_columns": ["extra"]}).feed({"id": 3, "phone": MARKER}, {"id": 4, "phone": "1"})
    project.ask("rebuild", "s", "--without", "phone")

    assert erase(project, f"extra.email={MARKER}", f"phone={MARKER}") == (2, 0, 1)

    assert project.ask("rebuild", "s")["landed"] == 2
    assert sorted(project.column("id")) == [2, 4]


STEPS = [(Search, "run"), (ErasureCommits, "remove"), (erasure_traces, "remove"), (Ledger, "compact")]


@pytest.mark.parametrize("landing", ["iceberg"], indirect=True)
def test_an_erasure_that_is_killed_at_any_step_is_finished_by_the_next(project_on, monkeypatch):
    (project := project_on).feed({"email": MARKER}, {"email": BOB}, MARKER.encode())

    def run(services, stream):
        action.erase(services, stream, {"email": {MARKER}}, Actor("Asked"))

    for number, step in enumerate(STEPS, 1):
        die_in(project, monkeypatch, *step, run)
        project.feed({"email": MARKER})
        assert sum(counts(project)) == 3 + number
        assert "has not finished" in project.cli("rebuild", "s").err
    erase(project, f"email={MARKER}")

    assert counts(project) == (1, 0, 6)
    assert status_of(project)["note"] is None
    assert traces(project, "landing.s") == set()


def test_an_erasure_is_safe_beside_a_worker_a_merge_and_a_rebuild(project, monkeypatch):
    with project.services() as worker:
        pipeline, partitions = worker.pipeline(stream := worker.stream("s")), iter(range(100))

        def land_both():
            pipeline.land(
                batch_of(
                    [json.dumps({"email": each}).encode() for each in (MARKER, BOB)], 0, next(partitions)
                )
            )

        def before_next(owner, name, interruption):
            original = getattr(owner, name)

            def once(*arguments, **options):
                monkeypatch.setattr(owner, name, original)
                interruption()
                return original(*arguments, **options)

            monkeypatch.setattr(owner, name, once)

        for _ in range(20):
            land_both()

        def merge_and_land():
            files = set(project.folder.glob(".driftgate/raw/s/*"))
            maintain_archive(worker, stream)
            assert set(project.folder.glob(".driftgate/raw/s/*")) == files
            # A merge that began just before the erasure did goes on.
            with mock.patch.object(archive_maintenance, "_is_erasing", return_value=False):
                maintain_archive(worker, stream)
            land_both()

        # The files are merged, and a batch lands, after the search has read them.
        before_next(action, "list_files", merge_and_land)
        # The worker has decoded its batch, and the rebuild has read the archive, before the erasure begins.
        before_next(ShadowTable, "store", land_both)
        commit = pipeline.committer.commit
        pipeline.committer.commit = lambda prepare: (
            delattr(pipeline.committer, "commit"),
            erase(project, f"email={MARKER}"),
            commit(prepare),
        )
        assert project.ask("rebuild", "s")["landed"] == 22

    assert counts(project) == (22, 0, 22)
    assert traces(project, "landing.s") == set()


def test_a_split_streams_erasure_covers_its_types_and_those_still_to_come(project, monkeypatch):
    project.configure({"split_by": {"field": "kind"}})
    project.feed({"kind": "a", "email": MARKER}, {"kind": "a", "email": BOB}, {"email": MARKER})
    running = action._Erasure.running

    with monkeypatch.context() as patch, project.services() as services:
        patch.setattr(
            action._Erasure, "running", lambda it, by: (kill if it._stream.parent else running)(it, by)
        )
        with pytest.raises(Killed):
            action.erase(services, services.stream("s"), {"email": {MARKER}}, Actor("Asked"))
    assert "erasure" in status_of(project)["note"]

    assert erase(project, f"email={MARKER}") == (1, 0, 1)
    project.feed({"kind": "b", "email": MARKER}, {"kind": "b", "email": BOB})
    assert (counts(project, "s__a"), counts(project, "s__b")) == ((1, 0, 1), (1, 0, 1))
    assert traces(project) == set()


def test_the_report_names_what_is_beyond_reach(project):
    project.feed({"email": MARKER, "seen": {MARKER: 1}})
    project.feed({"email": BOB}, None, key=[None, MARKER.encode()])
    min(project.folder.glob(".driftgate/raw/s/*"), key=lambda each: -each.stat().st_mtime_ns).write_text("?")
    people = project.folder / "people.txt"
    people.write_text(f"email = {MARKER}\r\n\r\n", "utf-16")

    result = project.cli("erase", "s", "--from", people, "--reason", "Asked")

    assert result.status == 1
    for words in (
        "Erased 1 row",
        "is damaged",
        "Kafka's topics s and s.dlq",
        "Backups",
        "free space",
        "1 event",
        "The `_key` of 1 other row",
    ):
        assert words in result.out
    assert MARKER not in result.out + result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ("--where", f"emial={MARKER}", "--reason", "r"),
            "no field `emial`, so nothing was erased. Did you mean",
        ),
        (("--where", MARKER, "--reason", "r"), "--where number 1 is not PATH=VALUE"),
        (("--where", "email=", "--reason", "r"), "is not PATH=VALUE"),
        (("--reason", "r"), "names nobody"),
        (("--where", f"email={MARKER}"), "Say why"),
    ],
)
def test_a_wrong_request_changes_nothing_and_quotes_no_value(project, arguments, message):
    project.feed({"email": MARKER})
    result = project.cli("erase", "s", *arguments)
    assert (result.status, MARKER in result.err, counts(project)) == (2, False, (1, 0, 0))
    assert message in result.err


@pytest.mark.parametrize("landing", ["iceberg"], indirect=True)
def test_a_busy_worker_does_not_keep_old_snapshots_from_being_removed(project_on, monkeypatch):
    (project := project_on).feed({"email": MARKER}, {"email": BOB})
    list_files = cleanup.own_and_marked

    def land_meanwhile(table):
        """As a worker does, unless it must wait."""
        with project.services() as worker, worker.ledger.locked("stream s", 0) as is_free:
            pass
        if is_free:
            project.feed({"email": BOB})
        return list_files(table)

    monkeypatch.setattr(cleanup, "own_and_marked", land_meanwhile)

    assert erase(project, f"email={MARKER}") == (1, 0, 1)
    assert traces(project, "landing.s") == set()
