import json
import logging
import time
from contextlib import closing

import pytest
import sqlalchemy as sa

from gate.audit.read_tables import observe, violations
from gate.audit.targets import Targets
from gate.ledger import audit_state
from gate.ledger.tables import live_tables, snapshots
from gate.worker.audit_timers import LiveChecks
from tests.support.kafka import wait_until
from tests.support.ports import free_port
from tests.support.project import record

on_duckdb = pytest.mark.parametrize("landing", ["duckdb"], indirect=True)


def watch(project, db, table="shop.t", live=None, **settings):
    project.write("c.yml", "schema_id: t\nversion: 1\nfields: {id: {type: int, nullable: true}}")
    watched = {"db": db.landing.setting, "table": table, **settings}
    return project.configure(live={"tables": [watched], **(live or {})}, landing="duckdb:///own.duckdb")


def drift(project):
    return [[(f["column"], f["class"]) for f in event["findings"]] for event in project.events("table_drift")]


def test_a_change_is_reported_once_with_its_class_a_rename_and_its_readers(project, db):
    watch(
        project,
        db,
        consumers={"crm": {"reads": ["customer_name"], "owner": "sales"}, "ops": {"reads": ["id"]}},
    )
    db.make("t", "id int, customer_name text")
    assert project.ask("monitor")["findings"] == []
    db.make("t", "id int, client_name text")

    changed, again = project.ask("monitor", status=1), project.ask("monitor")

    [event] = project.events("table_drift")
    assert event["summary"] == changed["tables"][0]["summary"]
    assert event["summary"] == (
        "shop.t has drifted: `customer_name` is removed (renamed to `client_name`?) (drop, destructive)"
        " and `client_name` is added as string (add, additive); read by crm (owner sales)."
    )
    assert (event["owners"], event["consumers"]) == (["sales"], {"crm": "breaking", "ops": "unchanged"})
    assert again["findings"] == []
    assert project.cli("log", "--verify").status == 0
    with project.services() as services, services.ledger.reading() as connection:
        kept = connection.scalars(sa.select(snapshots.c.content).order_by(snapshots.c.id)).all()
    assert ["customer_name" in kept[0], "client_name" in kept[1], kept[2]] == [True, True, None]


@on_duckdb
@pytest.mark.parametrize(
    ("baseline", "statuses", "events", "suppressed"),
    [
        ("previous", [0, 1, 0, 1, 1, 1], 4, 0),
        ("declared", [0, 1, 1, 0, 1, 0], 2, 0),
        ("previous-suppress-reverts", [0, 1, 0, 0, 1, 0], 2, 2),
    ],
)
def test_a_flapping_column_under_each_baseline(project, db, baseline, statuses, events, suppressed):
    watch(project, db, contract="c.yml")
    for type_, status in zip(("int", "text", "text", "int", "text", "int"), statuses, strict=True):
        db.make("t", f"id {type_}")
        report = project.ask("monitor", "--baseline", baseline, status=status)

    assert drift(project) == [[("id", "type-mismatch")]] * events
    assert report["suppressed"] == suppressed
    assert ("Reverts suppressed so far: 2 of `id`" in report["tables"][0]["summary"]) == bool(suppressed)


@on_duckdb
def test_declared_needs_a_contract(project, db):
    db.make("t", "id int")
    result = watch(project, db).cli("monitor", "--baseline", "declared")
    assert (result.status, "needs a contract" in result.err) == (2, True)


def test_a_pattern_takes_in_new_tables_and_pages_once_for_a_dropped_one(project, db):
    watch(project, db, "shop.*")
    db.make("a", "id int")
    project.ask("monitor")
    db.make("b", "id int")
    db.drop("a")

    report = project.ask("monitor", status=1)

    assert [each["summary"][:22] for each in report["tables"]] == [
        "shop.a is gone: `id` i",
        "shop.b has its first s",
    ]
    assert [each["table"] for each in project.ask("monitor")["tables"]] == ["shop.b"]
    assert [(each["table"], each["route"]) for each in project.events("table_drift")] == [("shop.a", "page")]


@on_duckdb
def test_a_snapshot_that_could_not_be_taken_is_said_and_is_no_finding(project, db):
    watch(project, db, live={"attempts": 1})
    db.make("t", "id int")
    project.ask("monitor")
    path = db.landing.path
    whole = path.read_bytes()
    path.write_bytes(whole[:5000])
    failed = project.ask("monitor", status=3)
    path.write_bytes(whole)

    resumed = project.ask("monitor")

    assert (failed["findings"], failed["missed"], failed["coverage_complete"]) == ([], 1, False)
    assert "1 snapshot was missed since" in resumed["tables"][0]["summary"]
    assert (project.ask("monitor")["missed"], drift(project)) == (0, [])


@on_duckdb
def test_two_workers_take_one_snapshot_a_time_and_say_which_times_were_missed(project, db, caplog, clock):
    watch(project, db, live={"monitor_cron": "0 * * * *"})
    db.make("t", "id int")
    project.ask("monitor")
    hour = time.time() // 3600 * 3600
    clock.set(hour - 10)
    with project.services() as services, caplog.at_level(logging.WARNING, "driftgate"):
        with services.ledger.writing() as connection:
            connection.execute(sa.update(live_tables).values(snapshot_at=hour - 3 * 3600 + 1))
        workers = [LiveChecks(Targets(services), services.config.live) for _ in range(2)]
        taken = []
        for now in (hour - 5, hour, hour + 1):
            clock.set(now)
            for worker in workers:
                worker.monitor_if_due()
            with services.ledger.reading() as connection:
                taken.append(connection.scalar(sa.select(sa.func.count()).select_from(snapshots)))

    assert taken == [1, 2, 2]
    assert [each[:24] for each in caplog.messages] == ["2 snapshots were missed "]


@on_duckdb
def test_a_crash_after_the_event_does_not_log_it_twice(project, db, monkeypatch):
    watch(project, db)
    db.make("t", "id int")
    project.ask("monitor")
    db.make("t", "id text")
    with monkeypatch.context() as patch:
        patch.setattr(audit_state, "store", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            project.cli("monitor")

    project.ask("monitor", status=1)

    assert drift(project) == [[("id", "type-mismatch")]]


def test_the_timer_logs_each_cause_once_and_the_gates_own_ddl_never(project_on, db):
    project_on.configure(live={"cache_seconds": 0}).feed({"id": 1})
    project_on.ask("monitor")
    project_on.feed({"id": 2, "grown": True})
    assert project_on.ask("monitor")["findings"] == []

    with project_on.services() as services, closing(Targets(services)) as targets:
        checks = LiveChecks(targets, services.config.live)
        for change in (db.add_column, db.drop_column, db.add_column):
            change("landing.s", "by_hand")
            checks.verify()
            checks.verify()
    project_on.ask("monitor", status=1)

    assert drift(project_on) == [[("by_hand", "add")]] * 2
    assert {each["stream"] for each in project_on.events("table_drift")} == {"s"}
    assert project_on.cli("log", "--verify").status == 0


def test_ddl_that_lands_between_the_ledger_and_the_catalog_is_no_drift(project):
    project.feed({"id": 1})
    with project.services() as services, closing(Targets(services)) as targets:
        before = targets.own()
        project.feed({"id": 2, "grown": True})
        [(target, reading)] = observe(targets, before)

    assert [each.column for each in violations(before[0], reading.table)] == ["grown"]
    assert violations(target, reading.table) == []


@on_duckdb
def test_a_dropped_landing_table_pages_and_is_not_made_again(project_on, db):
    project_on.feed({"id": 1})
    db.landing.execute("DROP TABLE landing.s")
    with project_on.services() as services, closing(Targets(services)) as targets:
        checks = LiveChecks(targets, services.config.live)
        checks.verify()
        checks.verify()

    [event] = project_on.events("table_drift")
    assert (event["route"], event["summary"][:17]) == ("page", "landing.s is gone")
    assert db.landing.execute("SELECT * FROM duckdb_tables() WHERE table_name = 's'") == []


@pytest.mark.parametrize("cron", ["hourly", "0 0 31 2 *"])
def test_a_cron_that_never_fires_is_refused(project, cron):
    result = project.configure(live={"monitor_cron": cron}).cli("monitor")
    assert (result.status, "live.monitor_cron" in result.err) == (2, True)


@on_duckdb
def test_a_worker_runs_both_and_lands_on_while_a_database_is_down(project_on, db, kafka):
    project, topic = project_on, kafka.create_topic("live")
    down = {"db": f"postgresql://postgres@127.0.0.1:{free_port()}/x", "table": "a.b"}
    live = {"verify_seconds": 0.3, "cache_seconds": 0, "attempts": 1, "monitor_cron": "* * * * * *"}
    stream = {"topic": topic, "contract": project.write("c.avsc", record(id="long"))}
    db.make("t", "id int")
    project.configure(stream, kafka=kafka.settings(), live=live | {"tables": [down, {"table": "shop.t"}]})
    project.ask("apply")
    project.ask("monitor", "--table", "shop.t")
    db.add_column("shop.t", "theirs")
    db.add_column("landing.s", "ours")

    worker = project.start("run")
    try:
        wait_until(
            lambda: len(drift(project)) == 2 and "A snapshot was missed" in project.output, "both have run"
        )
        kafka.produce(topic, [b'{"id": 1}'])
        wait_until(lambda: project.column("id") == [1], "the message has landed")
    finally:
        worker.terminate()
    assert worker.wait() == 0
    assert sorted(drift(project)) == [[("ours", "add")], [("theirs", "add")]]


@pytest.mark.parametrize("table", ["landing.s", "landing.*"])
def test_the_gates_own_ddl_is_no_drift_when_its_table_is_named(project, table):
    project.feed({"a": 1})
    project.ask("monitor", "--table", table)
    project.feed({"a": 1, "b": 2})
    assert project.ask("monitor", "--table", table)["findings"] == []


@on_duckdb
@pytest.mark.parametrize(
    ("after", "reads", "route"),
    [
        pytest.param("id int", "note", "page", id="dropped"),
        pytest.param("id int, remark text", "note", "page", id="renamed"),
        pytest.param("id int", "id", "channel", id="read by nobody"),
    ],
)
def test_losing_a_nullable_column_that_a_consumer_reads_is_a_page(project, db, after, reads, route):
    watch(project, db, consumers={"bi": {"reads": [reads]}})
    db.make("t", "id int, note text")
    project.ask("monitor")
    db.make("t", after)
    project.ask("monitor", status=1)
    assert [each["route"] for each in project.events("table_drift")] == [route]


@on_duckdb
def test_reads_match_columns_however_they_are_spelled_and_the_rest_are_warned_of(project, db):
    reads = {"a": ["amount"], "b": ["ship.km"], "c": ["Ship"], "d": ["amuont"], "e": ["ship_km", "id"]}
    watch(project, db, consumers={name: {"reads": each} for name, each in reads.items()})
    db.make("t", 'id int, "Amount" decimal(12,4), ship__km decimal(12,4)')
    assert "consumer `d` reads `amuont`, which matches no column" in project.cli("monitor").err
    db.make("t", 'id int, "Amount" decimal(12,2), ship__km decimal(12,2)')

    report = project.ask("monitor", status=1)

    assert [(f["column"], f["read_by"]) for f in report["findings"]] == [
        ("Amount", ["a"]),
        ("ship__km", ["b", "c"]),
    ]
    assert report["tables"][0]["unmatched_reads"] == {"d": ["amuont"], "e": ["ship_km"]}


@pytest.mark.parametrize("landing", ["postgres"], indirect=True)
def test_a_snapshot_from_the_first_release_is_read_as_today(project, db):
    db.landing.execute("CREATE TYPE mood AS ENUM ('ok')")
    db.make("t", "kept numeric, cut numeric, mood mood")
    watch(project, db).ask("monitor")
    decimal = {"type": {"type": "decimal", "precision": 38, "scale": 9}, "sql_type": "numeric"}
    text = {"type": {"type": "string"}, "sql_type": "text"}
    columns = [{"name": "kept", **decimal}, {"name": "cut", **decimal}, {"name": "mood", **text}]
    with project.services() as services, services.ledger.writing() as connection:
        content = json.dumps({"snapshot": {"engine": "postgres", "columns": columns}})
        connection.execute(sa.update(live_tables).values(content=content))
    db.landing.execute("ALTER TABLE shop.t ALTER cut TYPE numeric(38,9)")

    assert {each["column"] for each in project.ask("monitor", status=1)["findings"]} == {"cut"}
