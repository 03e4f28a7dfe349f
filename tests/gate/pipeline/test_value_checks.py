"""The watch in the gate: its events, its holds, and what it remembers through crashes."""

import json
from unittest import mock

import pytest

from gate.ledger import entries
from tests.support.damage import damage_first_event
from tests.support.project import Project, batch_of, field, optional, record

CHECKS = {"learn_records": 200}
HOLDING = CHECKS | {"columns": {"amount": {"magnitude": "hold"}, "state": "hold"}}
CONSUMERS = {
    "finance": {"reads": ["amount"], "owner": "finance-data"},
    "support": {"reads": ["state"], "owner": "helpdesk"},
}


@pytest.fixture
def project(tmp_path, quick_broker):
    """With a broker of its own, since `status` asks for the lag."""
    return Project(tmp_path, kafka=quick_broker)


def orders(factor=1, count=200, **fields):
    return [{"amount": (10.5 + n * 7 % 20) * factor, "state": "paid"} | fields for n in range(count)]


def taught(project, **stream):
    project.configure({"checks": CHECKS, "consumers": CONSUMERS} | stream).feed(*orders())
    return project


def found(project):
    return [
        (each["path"], each["kind"]) for event in project.events("value_drift") for each in event["changes"]
    ]


def landed(project):
    return project.ask("status")[0]["landed"]


def test_by_default_ingest_lands_the_file_and_says_what_drifted_and_who_reads_it(project):
    project.configure({"consumers": CONSUMERS})
    for name, rows in (("monday", orders(count=1000)), ("tuesday", orders(100)), ("wednesday", orders(101))):
        file = project.write(f"{name}.jsonl", "\n".join(map(json.dumps, rows)))
        assert project.ask("ingest", "s", file)["landed"] == len(rows)

    [event] = project.events("value_drift")
    assert (event["route"], event["consumers"], event["owners"]) == (
        "channel",
        {"finance": "review"},
        ["finance-data"],
    )
    assert [(each["path"], each["before"], each["after"]) for each in event["changes"]] == [
        ("amount", "about 20", "about 2,000")
    ]
    assert "cents" in event["changes"][0]["likely_cause"]
    assert event["summary"].endswith("read by finance (owner finance-data).")


@pytest.mark.parametrize("ledger", ["sqlite", "postgres"])
def test_small_batches_add_up_across_restarts(request, project, ledger):
    if ledger == "postgres":
        project.configure(ledger=request.getfixturevalue("postgres_url"))
    taught(project).feed(*orders(100, 150))
    assert found(project) == []
    project.feed(*orders(100, 50))
    assert found(project) == [("amount", "magnitude")]


@pytest.mark.parametrize("step", ["stage", "settle"])
def test_a_death_neither_loses_nor_repeats_an_alarm(project, step):
    class Killed(BaseException):
        pass

    taught(project)
    with mock.patch.object(entries, step, side_effect=Killed), pytest.raises(Killed):
        project.feed(*orders(100), start=200)
    project.feed(*orders(100), start=200)
    project.feed(*orders(100))
    assert found(project) == [("amount", "magnitude")]


def test_two_workers_raise_one_alarm(project):
    values = [json.dumps(each).encode() for each in orders(100)]
    with taught(project).services() as first, project.services() as second:
        pipelines = [each.pipeline(each.stream("s")) for each in (first, second)]
        for number in (1, 2, 3):
            pipelines[number % 2].land(batch_of(values, 200 * number))
            (first, second)[number % 2].sink.close()
    assert (landed(project), found(project)) == (800, [("amount", "magnitude")])


@pytest.mark.parametrize("at_once", [True, False], ids=["in the same batch", "later"])
def test_a_null_burst_is_linked_to_the_change_that_allowed_it(project, at_once):
    project.configure({"checks": CHECKS})
    v1 = project.register(record(email="string", phone=optional("string")))
    v2 = project.register(record(email=field(["null", "string"]), phone=optional("string")))
    project.feed(*[v1(email="a", phone="1")] * 200)
    if not at_once:
        project.feed(*[v2(email="a", phone="1")] * 200)
    project.feed(*[v2(email=None, phone=None)] * 200)

    _, evolved, drifted = project.events()
    email, phone = drifted["changes"]
    assert (email["related_event"], phone["related_event"]) == (evolved["id"], None)
    assert email["likely_cause"].startswith(f"{evolved['schema']} made it nullable")


def test_a_damaged_log_entry_does_not_keep_a_null_burst_from_landing(project):
    damage_first_event(taught(project))
    project.feed(*orders(state=None))
    assert len(project.rows()) == 400


def test_a_code_that_a_schema_declares_is_not_drift(project):
    project.configure({"checks": CHECKS})
    version = project.register(record(state={"type": "enum", "name": "S", "symbols": ["paid", "void"]}))
    project.feed(*[version(state="paid")] * 200)
    project.feed(*[version(state="void")] * 200)
    assert found(project) == []


@pytest.mark.parametrize(
    ("checks", "expected"),
    [
        (False, []),
        ("off", []),
        (CHECKS | {"new_code": False}, [("amount", "magnitude")]),
        (CHECKS | {"columns": {"amount": "off"}}, [("state", "new_code")]),
        (CHECKS | {"min_factor": 500, "columns": {"amount": {"null_rate": "off"}}}, [("state", "new_code")]),
    ],
)
def test_checks_can_be_muted(project, checks, expected):
    taught(project, checks=checks).feed(*orders(count=800))
    project.feed(*orders(100, state="void"))
    assert found(project) == expected


@pytest.mark.parametrize(
    ("checks", "message"),
    [
        ({"magnitud": "hold"}, "streams.s.checks.magnitud: unknown key. Did you mean `magnitude`?"),
        (
            {"columns": {"a": {"epoch": "block"}}},
            "checks.columns.a.epoch: Input should be 'notify', 'hold' or",
        ),
        ({"min_share": 30}, "checks.min_share: Input should be less than or equal to 0.5"),
    ],
)
def test_a_mistake_in_checks_is_named(project, checks, message):
    result = project.configure({"checks": checks}).cli("status")
    assert result.status == 2
    assert message in result.err


def test_a_hold_is_explained_gathers_what_follows_and_is_approved(project):
    taught(project, checks=HOLDING).feed(*orders(100))
    project.feed(*orders(100, 1))
    project.feed(*orders(1, 3))
    assert (landed(project), project.held()) == (203, [("record", 201)])
    [held] = project.events("held")
    assert (held["route"], held["owners"], held["changes"][0]["path"]) == ("page", ["finance-data"], "amount")
    assert [each["hold"] for each in project.events("value_drift")] == [1]
    shown = project.cli("holds", 1).out
    assert all(
        each in shown for each in ("about 2,000", "finance-data", 'driftgate approve 1 --reason "..."')
    )

    refused = project.cli("approve", 1, "--convert", "amount=0.01", "--reason", "cents")
    assert (refused.status, "no mapping could tell" in refused.err) == (2, True)
    assert project.ask("approve", 1, "--dry-run")["landed"] == 201
    assert project.ask("approve", 1, "--reason", "prices rose")["landed"] == 201
    project.feed(*orders(100))
    assert project.ask("rebuild", "s")["landed"] == 604
    assert (project.holds(), found(project)) == ([], [("amount", "magnitude")])
    assert project.cli("revoke", 1, "--reason", "a slip").status == 2


@pytest.mark.parametrize(
    ("rows", "check"),
    [
        pytest.param(orders(count=1, state="void"), "new_code", id="one new code, before a window is full"),
        pytest.param(orders(count=9999) + orders(count=1, state="void"), "new_code", id="beyond the sample"),
        pytest.param(orders(count=100) + orders(count=100, state=None), "null_rate", id="nulls"),
    ],
)
def test_each_check_can_hold_and_is_quiet_once_approved(project, rows, check):
    taught(project, checks=HOLDING).feed(*rows)
    assert project.held() == [("record", len(rows))]
    project.ask("approve", 1, "--reason", "expected")
    project.feed(*rows)
    assert (landed(project), found(project)) == (200 + 2 * len(rows), [("state", check)])


def test_other_drift_does_not_hide_in_an_open_hold(project):
    taught(project, checks=HOLDING).feed(*orders(100))
    project.feed(*orders(100, state="void"))
    assert [[each["kind"] for each in hold["changes"]] for hold in project.holds()] == [
        ["magnitude"],
        ["magnitude", "new_code"],
    ]


def test_replay_releases_only_once_the_check_no_longer_holds(project):
    taught(project, checks=HOLDING).feed(*orders(100))
    assert project.ask("replay", 1, status=1)["holds"] == [1]
    project.configure({"checks": CHECKS, "consumers": CONSUMERS})
    assert project.ask("replay", 1)["landed"] == 200
    assert (project.holds(), len(found(project))) == ([], 1)


def test_reject_accepts_nothing(project):
    taught(project, checks=HOLDING).feed(*orders(100))
    project.ask("reject", 1, "--reason", "cents")
    project.feed(*orders())
    project.feed(*orders(100))
    assert (landed(project), [each["id"] for each in project.holds()]) == (400, [2])


def test_an_ordered_feed_pauses_and_keeps_its_order(project):
    taught(project, checks=HOLDING, on_hold="pause").feed(*orders(100))
    project.feed(*orders(1, 1), start=400)
    assert (landed(project), project.held()) == (200, [("record", 200)])
    project.ask("approve", 1, "--reason", "expected")
    project.feed(*orders(1, 1), start=400)
    assert project.column("_offset") == list(range(401))


def test_a_held_file_changes_nothing_in_the_table(tmp_path):
    project = taught(Project(tmp_path, batch={"records": 50}), checks=HOLDING)
    file = project.write("f.jsonl", "\n".join(map(json.dumps, orders() + orders(100, 100, extra=1))))
    result = project.ask("ingest", "s", file, "--all-or-nothing", status=1)
    assert (result["landed"], result["dead_lettered"]) == (0, 300)
    assert list(project.rows()[0]) == ["amount", "state"]
    project.ask("approve", 1, "--reason", "expected")
    assert project.column("extra").count(1) == 100
