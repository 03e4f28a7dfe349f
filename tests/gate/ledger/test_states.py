import time

from gate.ledger import queries, states
from gate.model.health import Health, Report, State
from tests.release.state import STATES, unpack


def test_workers_reports_stand_side_by_side_until_they_expire(ledger):
    def beat(worker, now):
        report = Report(worker, Health(State.FAILING, "it's down", 1.5), frozenset({0, 2}), now, now + 30)
        with ledger.writing() as connection:
            states.write(connection, {"s": report}, now)
            found = states.read(connection)["s"]
        assert report in found
        return sorted(each.worker for each in found)

    assert [beat("a", 0), beat("b", 10), beat("b", 29), beat("b", 30)] == [
        ["a"],
        ["a", "b"],
        ["a", "b"],
        ["b"],
    ]


def test_of_two_workers_that_announce_a_stop_only_one_is_logged(ledger):
    for body, after in [("stopped", 0), ("stopped too", 0), ("resumed", 1)]:
        with ledger.writing() as connection:
            states.append_event(connection, "s", body, after)
    with ledger.reading() as connection:
        assert [logged.body for _, logged in queries.log(connection, "s")] == ["stopped", "resumed"]
        assert states.last_events(connection)["s"].body == "resumed"
        assert queries.stream_names(connection) == []


def test_the_ledger_of_the_first_release_is_migrated_and_takes_reports(tmp_path):
    project = unpack(STATES / "0.1.0.tar.xz", tmp_path)
    project.config.write_text(
        project.config.read_text() + "\ntimeouts: {call_seconds: 0.1}"
    )  # It has no broker.
    assert {each["state"] for each in project.ask("status") if each["stream"] == "orders"} == {"no_worker"}
    report = Report("w", Health(State.LAGGING, "Slow.", 86_400), frozenset(), time.time(), time.time() + 600)
    with project.services() as services, services.ledger.writing() as connection:
        states.write(connection, {"orders": report}, time.time())
    (orders,) = (each for each in project.ask("status") if each["stream"] == "orders")
    expected = {"state": "lagging", "reason": "Slow.", "since": "1970-01-02T00:00:00+00:00", "landed": 7}
    assert expected.items() <= orders.items()
    assert "orders: lagging since 1970-01-02 00:00:00 UTC. Slow." in project.cli("status").out
