"""Audits of the table of a stream with `managed: false`."""

import json

import pytest

from gate import Gate
from tests.support.project import decimal, field, logical, optional, record

pytestmark = pytest.mark.parametrize("landing", ["duckdb", "postgres"], indirect=True)

FIELDS = {"OrderId": "int", "at": logical("timestamp-nanos"), "ship": record("Ship", city="string")}
FIRST = record(**FIELDS, amount=field(decimal(12, 2), unit="USD"))
WIDER = record(**FIELDS, amount=field(decimal(14, 4), unit="USD"), note=optional("string"))


def ask(project, db, schema, how="admit"):
    """Returns a function that runs the DDL, as the loader would."""
    with Gate.open(project.config) as gate:
        answer = getattr(gate, how)("s", json.dumps(schema), dialect=db.kind, columns=present(db))
    assert answer.allowed
    return lambda: db.landing.execute(";".join(["CREATE SCHEMA IF NOT EXISTS landing", *answer.ddl]))


def present(db):
    if db.kind == "postgres":
        rows = db.landing.execute(
            "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute"
            " WHERE attrelid = to_regclass('landing.s') AND attnum > 0"
        )
    else:
        rows = db.landing.execute(
            "SELECT column_name, data_type FROM duckdb_columns() WHERE table_name = 's'"
        )
    return dict(rows)


@pytest.mark.parametrize("how", ["by name", "watched elsewhere"])
def test_the_gates_ddl_is_no_drift_and_a_hand_made_change_is(project, db, how):
    stream = {"managed": False, "contract": project.write("c.avsc", FIRST)}
    if how == "by name":
        named = ["s"]
        project.configure(stream, landing=db.landing.setting)
    else:
        named, watched = [], {"db": db.landing.setting, "table": "landing.s", "contract": "c.avsc"}
        project.configure(stream, landing="duckdb:///own.duckdb", live={"tables": [watched]})

    def found(command, status=0):
        findings = project.ask(command, *named, "--fail-on", "all", status=status)["findings"]
        return {each["column"] for each in findings}

    ask(project, db, FIRST)()
    assert found("verify-live") == found("monitor") == set()
    alter = ask(project, db, WIDER)
    assert found("monitor") == set()
    assert found("verify-live", 1) == {"amount", "note"}  # Admitted, and not made yet.
    alter()
    assert found("verify-live") == found("monitor") == set()
    assert project.events("table_drift") == []

    db.landing.execute("ALTER TABLE landing.s ALTER amount TYPE numeric(12,2)")
    assert found("verify-live", 1) == found("monitor", 1) == {"amount"}


def test_ddl_from_a_check_that_stored_nothing_is_no_drift(project_on, db):
    file = project_on.write("c.avsc", FIRST)
    ask(project_on.configure({"managed": False, "contract": file}), db, FIRST, "check")()
    for options in (["s"], ["s", "--contract", file], ["--table", "landing.s", "--contract", file]):
        assert project_on.ask("verify-live", *options, "--fail-on", "all")["findings"] == []


def test_a_table_that_the_loader_made_as_the_contract_says_is_no_drift(project_on, db):
    fields = "{Id: int2, code: varchar(9), ship: {fields: {city: text}}, note: {type: text, nullable: true}}"
    file = project_on.write("c.yml", f"schema_id: s\nversion: 1\nfields: {fields}")
    project_on.configure({"managed": False, "contract": file}).ask("apply")
    db.landing.execute(
        "CREATE SCHEMA IF NOT EXISTS landing; CREATE TABLE landing.s"
        ' ("Id" smallint not null, code varchar(9), ship json, note text not null)'
    )
    findings = project_on.ask("verify-live", "s")["findings"]
    assert [(each["column"], each["kind"]) for each in findings] == [("note", "nullable_to_nonnullable")]
