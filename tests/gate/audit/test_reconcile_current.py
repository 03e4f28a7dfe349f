"""`reconcile` of a current table with its source, and the other audits of a stream that has one."""

from decimal import Decimal

import psycopg
import pytest

from tests.support.debezium import BYTES, INT, LONG, TEXT, Source, Topic, land, money, struct

ANY_SCALE = struct(
    {"scale": INT, "value": BYTES}, ["scale", "value"], name="io.debezium.data.VariableScaleDecimal"
)
MOMENT = {"type": "string", "name": "io.debezium.time.ZonedTimestamp"}
TABLE = """
CREATE TABLE customers (id int PRIMARY KEY, full_name varchar(20), balance numeric(12,2), ratio numeric,
                        wait interval, prefs jsonb, seen_at timestamptz);
INSERT INTO customers VALUES
  (1, 'Ada', 19.99, 1.50, '1 year 2 months 3 days 04:05:06.5', '{"b": 1, "a": 2}', NULL),
  (2, 'Bo', NULL, 100, '-90 minutes', NULL, 'infinity');
"""
DIFFERENCES = [
    "UPDATE customers SET full_name = 'Eve' WHERE id = 1",
    "UPDATE customers SET ratio = 10 WHERE id = 2",
    "UPDATE customers SET wait = wait + '1 microsecond'",
    "UPDATE customers SET seen_at = '-infinity' WHERE id = 2",
    "DELETE FROM customers WHERE id = 2",
]


@pytest.fixture
def captured(project_on):
    project = project_on.configure({"envelope": "debezium", "as_text": ["seen_at"]})
    others = {"balance": money(), "ratio": ANY_SCALE, "wait": LONG, "prefs": TEXT, "seen_at": MOMENT}
    source = Source({"id": INT, "name": TEXT} | others)
    ada = {"balance": Decimal("19.99"), "ratio": {"scale": 2, "value": b"\0\x96"}, "wait": 37_091_106_500_000}
    source.insert(id=1, name="Ada", prefs='{"a": 2, "b": 1}', **ada)
    source.insert(id=3, name="Gone")
    source.delete(3)
    source.columns = {"id": INT, "full_name": TEXT} | others
    source.insert(
        id=2, full_name="Bo", ratio={"scale": 0, "value": b"d"}, wait=-5_400_000_000, seen_at="infinity"
    )
    land(project, Topic(project).send(source.events))
    project.ask("approve", 1, "--rename", "name=full_name", "--reason", "renamed")
    return project


def test_a_current_table_reconciles_with_its_source_until_one_value_differs(captured, postgres, landing):
    url = postgres.create_database()
    source = ("--source-db", url, "--source", "public.customers")
    with psycopg.connect(url, autocommit=True) as database:
        database.execute(TABLE)
        report = captured.ask("reconcile", "s", *source)
        assert (report["coverage_complete"], report["key"], len(report["columns"])) == (True, ["id"], 7)
        assert captured.ask("reconcile", *source, "--target", "current.s")["checks"] == report["checks"]
        for statement in DIFFERENCES[: None if landing.kind == "duckdb" else 1]:
            database.execute(f"DROP TABLE customers; {TABLE}; {statement}")
            assert not captured.ask("reconcile", "s", *source, status=1)["halted"], statement


@pytest.mark.parametrize("landing", ["duckdb"], indirect=True)
def test_the_gates_own_columns_are_no_drift_and_in_no_contract(captured):
    assert captured.cli("verify-live", "s").status == 0
    for table in ("landing.s", "current.s"):
        text = captured.cli("discover", "--table", table).out
        assert ("balance" in text, "_op" in text, "_position" in text) == (True, False, False)
