import sqlite3
from contextlib import closing

import pytest

from gate.ledger.records import next_log_hash


@pytest.fixture
def ledger(project):
    for key in "abc":
        project.feed({key: 1})
    assert project.ask("log", "--verify") == {"intact": True, "problems": []}
    with closing(
        sqlite3.connect(project.folder / ".driftgate/ledger.db", isolation_level=None)
    ) as connection:
        yield connection


@pytest.mark.parametrize(
    ("tampering", "problem"),
    [
        ("UPDATE gate_events SET body = replace(body, '`b`', '`x`')", "entry 2 has been edited"),
        ("DELETE FROM gate_events WHERE number = 1", "entry 1 has been removed"),
        ("DELETE FROM gate_events WHERE number = 3", "entry 3 has been removed"),
        ("DELETE FROM gate_events; DELETE FROM gate_streams", "last committed with"),
    ],
)
def test_tampering_is_found(project, ledger, tampering, problem):
    ledger.executescript(tampering)
    (found,) = project.ask("log", "--verify", status=1)["problems"]
    assert problem in found


def test_a_chain_that_was_recomputed_no_longer_matches_the_table(project, ledger):
    (previous, _), (old, body) = ledger.execute(
        "SELECT hash, body FROM gate_events WHERE number > 1 ORDER BY number"
    )
    body = body.replace("`c`", "`x`")
    new = next_log_hash(previous, body)
    ledger.execute("UPDATE gate_events SET body = ?, hash = ? WHERE number = 3", (body, new))
    ledger.execute(
        "UPDATE gate_streams SET progress = replace(progress, :a, :b), head_id = replace(head_id, :a, :b)",
        {"a": old, "b": new},
    )
    assert "last committed with" in project.ask("log", "s", "--verify", status=1)["problems"][0]
