import json
from itertools import product
from pathlib import Path

import pytest

from gate.audit.reconcile import workspace
from gate.audit.reconcile.rows import canonical_json
from gate.sinks.duckdb.inspection import DuckDBInspector
from tests.support.in_process import driftgate
from tests.support.sinks import DuckDBLanding

on_duckdb = pytest.mark.parametrize("landing", ["duckdb"], indirect=True)
on_postgres = pytest.mark.parametrize("landing", ["postgres"], indirect=True)

COLUMNS = (
    "id bigint, name text, pay numeric(12,2), ratio double precision, ok boolean, day date, seen timestamptz,"
    " raw bytea, tags text[], sums numeric(30,2)[]"
)
ROWS = [
    "(1, 'Ann \"A\", ø\n', 1.50, 0.1, true, '2026-01-01', '2026-01-01 10:00:00.123456+02', 'ab',"
    " ARRAY['a,b', NULL, 'NULL'], ARRAY[1234567890123456789012.34])",
    "(2, '', -0.01, 'NaN', false, '1901-12-31', '2026-06-01 00:00:00+00', '', ARRAY[''], NULL)",
    "(3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)",
    "(4, 'Zoe', 7654.32, 1e300, true, '2026-12-25', NULL, NULL, NULL, NULL)",
]


@pytest.fixture
def other(db, tmp_path_factory):
    """A DuckDB file, to compare each engine with."""
    return type(db)(DuckDBLanding(tmp_path_factory.mktemp("other")))


def failed(report):
    return {check["name"]: check for check in report["checks"] if not check["passed"]}


def test_copies_on_two_engines_reconcile_and_each_fault_is_found(db, other, monkeypatch):
    monkeypatch.setattr(workspace, "ROWS_A_PASS", 3)
    db.make("t", COLUMNS, ", ".join(ROWS))

    def against(*rows, status=1):
        other.make("t", COLUMNS, ", ".join(rows))
        return failed(db.ask("reconcile", "--target-db", other.url, "--key", "id", status=status))

    assert against(*reversed(ROWS), status=0) == {}

    changed = against(*ROWS[:3], ROWS[3].replace("7654.32", "7654.33"))
    assert list(changed) == ["row_digests"]
    assert changed["row_digests"]["values"] == [
        {"problem": "changed", "key": {"id": "4"}, "source": {"pay": "7654.32"}, "target": {"pay": "7654.33"}}
    ]

    missing = against(*ROWS[:3], ROWS[2].replace("3", "5"), ROWS[1])
    assert list(missing) == ["row_counts", "null_rates", "date_bounds", "key_coverage", "duplicate_keys"]
    assert [
        (each["problem"], each["key"]) for name in list(missing)[3:] for each in missing[name]["values"]
    ] == [
        ("missing in target", {"id": "4"}),
        ("missing in source", {"id": "5"}),
        ("duplicate in target", {"id": "2"}),
    ]
    assert missing["date_bounds"]["columns"] == ["day"]


@on_duckdb
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("'a', 'bc'", "'ab', 'c'"),
        ("NULL, ''", "'', NULL"),
        ("'-', 'x'", "NULL, 'x'"),
        ("'a', 'b'", "'b', 'a'"),
    ],
)
def test_values_never_run_together(db, first, second):
    db.make("t", "a text, b text", f"({first})")
    db.make("u", "a text, b text", f"({second})")
    assert "row_digests" in failed(db.ask("reconcile", "--target", "shop.u", status=1))


@on_postgres
def test_what_only_postgres_spells_its_way_is_the_same_value(db, other):
    rest = "doc {}, id uuid, code {}, ends timestamp, old date, zero double precision, big text"
    values = (
        "'{}', '123e4567-e89b-12d3-a456-426614174000', 'ab', 'infinity', '{}', '{}', repeat('x', 3000000))"
    )
    db.make(
        "t",
        "n numeric, " + rest.format("jsonb", "char(4)"),
        "(1.500, " + values.format('{"b":1e2,"a":[1.0]}', "0044-03-15 BC", "-0"),
    )
    other.make(
        "t",
        "n decimal(38,9), " + rest.format("json", "text"),
        "(1.5, " + values.format('{"b": 100, "a": [1]}', "0044-03-15 (BC)", "0"),
    )
    assert db.ask("reconcile", "--target-db", other.url)["passed"]

    db.landing.execute("UPDATE shop.t SET n = 1.5000000000001")
    assert list(failed(db.ask("reconcile", "--target-db", other.url, status=1))) == ["row_digests"]


def test_json_numbers_keep_all_their_digits():
    assert canonical_json("[1" + "0" * 40 + "1]") != canonical_json("[1" + "0" * 40 + "2]")


@pytest.mark.parametrize("landing", ["duckdb", "postgres"], indirect=True)
def test_the_key_is_the_primary_key_or_else_the_whole_row(db):
    db.make("t", "a int, b int, v text, PRIMARY KEY (b, a)", "(1, 1, 'x')")
    db.make("u", "a int, b int, v text", "(1, 1, 'x'), (NULL, 1, 'x')")
    db.make("w", "a int, b int, v text", "(1, 1, 'x'), (NULL, 1, 'x'), (1, 1, 'x')")

    keyed = db.ask("reconcile", "--target", "shop.u", status=1)
    bags = db.ask("reconcile", "--target", "shop.w", table="shop.u", status=1)

    assert (keyed["key"], failed(keyed)["null_keys"]["target"]) == (["b", "a"], 1)
    assert (bags["key"], failed(bags)["row_digests"]["missing_in_source"]) == ([], 1)


def test_rows_are_compared_under_the_remediation_plan(db, other, contract):
    file = contract("id: int", "pay: decimal(10,2)", "email: string")
    db.make("t", "id int not null, pay numeric(14,4) not null, email text, added int", "(1, 1.2350, NULL, 9)")
    other.make("t", "id int not null, pay numeric(10,2) not null, email text not null", "(1, 1.24, 'none')")
    arguments = "reconcile", "--target-db", other.url, "--contract", file, "--key", "id"

    report = db.ask(*arguments, "--null-as", "email=none")

    plan = report["plans"]["source"]
    assert (plan["projections"], plan["casts"], plan["coalesce"]) == (["added"], ["pay"], ["email"])
    assert failed(db.ask(*arguments, status=1))["row_digests"]["columns"] == ["email"]


@on_duckdb
def test_seconds_are_rounded_to_the_contracts_places(db, contract):
    db.make("t", "seen timestamp not null", "('2026-01-01 00:00:00.1236')")
    db.make("u", "seen timestamp not null", "('2026-01-01 00:00:00.124')")
    for type_, status in (("timestamp(3)", 0), ("timestamp(6)", 1)):
        db.ask("reconcile", "--target", "shop.u", "--contract", contract(f"seen: {type_}"), status=status)


@on_duckdb
def test_breaking_drift_halts_before_a_row_is_read(db, monkeypatch):
    db.make("t", "id int, pay numeric(12,4)", "(1, 1)")
    db.make("u", "id int, pay numeric(12,2)", "(1, 1)")
    monkeypatch.delattr(DuckDBInspector, "copy")

    report = db.ask("reconcile", "--target", "shop.u", status=1)

    assert (report["halted"], report["checks"], report["drift"][0]["kind"]) == (True, [], "scale_narrowed")


@on_duckdb
@pytest.mark.parametrize(
    ("ours", "theirs", "declared", "option"),
    [
        ("int", "bigint", None, None),
        ("bigint", "int", None, None),
        ("int", "bigint", "int", "--policy landing"),
        ("bigint", "int", "bigint", "--no-halt"),
        ("int", "text", None, "--policy landing"),
        ("text", "int", None, "--no-halt"),
    ],
)
def test_keys_of_two_types_are_compared_or_the_halt_says_how(db, contract, ours, theirs, declared, option):
    db.make("t", f"id {ours} not null, v text", "(1, 'a'), (2, 'b')")
    db.make("u", f"id {theirs} not null, v text", "(1, 'a'), (2, 'B')")
    arguments = ["reconcile", "--target", "shop.u", "--key", "id"]
    if declared:
        arguments += "--contract", contract(f"id: {declared}", "v: {type: text, nullable: true}")
    if option:
        assert f"To compare the rows all the same, add {option}." in db.cli(*arguments).out
        arguments += option.split()
    [(name, check)] = failed(db.ask(*arguments, status=1)).items()
    assert (name, check["changed"], check["values"][0]["key"]) == ("row_digests", 1, {"id": "2"})


@on_postgres
def test_a_column_that_a_partial_contract_leaves_out_is_compared_unless_it_is_ignored(db, here):
    db.make("t", "id int primary key, price money", "(1, 5)")
    db.make("u", "id int primary key, price money", "(1, 999)")
    db.make("w", "id int primary key", "(1)")
    (here / "c.yml").write_text(db.cli("discover").out)
    arguments = "reconcile", "--contract", "c.yml", "--target"

    assert failed(db.ask(*arguments, "shop.u", status=1))["row_digests"]["columns"] == ["price"]
    assert db.ask(*arguments, "shop.w", status=1)["halted"]
    for target in ("shop.u", "shop.w"):
        report = db.ask(*arguments, target, "--ignore", "Price")
        assert report["summary"].endswith("reconcile. Not compared: `price`.")
        assert not report["coverage_complete"]


@on_duckdb
def test_what_was_not_compared_or_was_rounded_is_said(db, contract):
    db.make("t", "id int not null, pay numeric(12,4) not null, more text", "(1, 1.001, 'a')")
    db.make("u", "id int not null, pay numeric(10,2) not null, more text", "(1, 1, 'b')")
    arguments = "reconcile", "--target", "shop.u", "--contract", contract("id: int", "pay: decimal(10,2)")

    assert db.ask(*arguments)["not_compared"] == [
        {"side": side, "column": "more", "reason": "the contract lacks it"} for side in ("source", "target")
    ]
    for format in ("text", "markdown"):
        out = db.cli(*arguments, "--format", format).out
        assert "The target's `more` was not compared: the contract lacks it." in out
        assert "The source's `pay` is compared and shown rounded, as decimal(10,2)." in out


@on_postgres
def test_an_unbounded_numeric_is_compared_with_all_its_places(db, other, here):
    db.make("t", "id int primary key, n numeric", "(1, 1::numeric / 3)")
    (here / "c.yml").write_text(db.cli("discover").out)
    for copy in (db, other):
        for last, status in (("3", 0), ("4", 1)):
            copy.make("u", "id int primary key, n numeric(38,20)", f"(1, 0.{'3' * 19}{last})")
            for contract in ([], ["--contract", "c.yml"]):
                report = db.ask(
                    "reconcile", "--target-db", copy.url, "--target", "shop.u", *contract, status=status
                )
    [shown] = failed(report)["row_digests"]["values"]
    assert (shown["source"], shown["target"]) == ({"n": f"0.{'3' * 20}"}, {"n": f"0.{'3' * 19}4"})


@on_postgres
@pytest.mark.parametrize("theirs", ["numeric(12,2)", "numeric(14,4)", "numeric", "double precision"])
def test_nan_is_a_value_like_any_other(db, theirs):
    db.make("t", "id int primary key, n numeric(12,2)", "(1, 'NaN'), (2, 1.5), (3, 'NaN'), (4, 0)")
    db.make("u", f"id int primary key, n {theirs}", "(1, 'NaN'), (2, 1.5), (3, NULL), (4, 'NaN')")
    values = failed(db.ask("reconcile", "--target", "shop.u", "--no-halt", status=1))["row_digests"]["values"]
    assert [(each["key"]["id"], each["source"]["n"] == "NaN", each["target"]["n"]) for each in values] == [
        ("3", True, None),
        ("4", False, "NaN"),
    ]


@on_duckdb
def test_each_run_leaves_a_record_without_values(db, contract):
    db.make("t", "id text, day date", "('KEY1', '1987-01-01'), (NULL, NULL)")
    db.make("u", "id text, day date", "('KEY2', '1986-01-01')")
    db.make("w", "id text")
    file = contract("id: string", "day: {type: date, nullable: true}")
    arguments = "reconcile", "--contract", file, "--null-as", "id=STANDIN", "--target"
    reports = [db.ask(*arguments, target, status=1) for target in ("shop.u", "shop.w", "shop.w")]
    Path("driftgate.yml").write_text("streams: {}")

    logged = driftgate("log", "__tables", "--format", "json").out

    differ, halted, _ = records = json.loads(logged)
    assert [(each["event"], each["passed"], each["halted"]) for each in records] == [
        ("reconciled", False, False),
        *[("reconciled", False, True)] * 2,
    ]
    assert (differ["source"]["table"], differ["target"]["table"]) == ("shop.t", "shop.u")
    assert (differ["columns"], differ["contract_version"], differ["policy"]) == (
        ["id", "day"],
        "v1",
        "reconciliation",
    )
    assert differ["plans"]["source"]["fingerprint"] == reports[0]["plans"]["source"]["fingerprint"]
    assert [c["name"] for c in differ["checks"] if not c["passed"]] == list(failed(reports[0]))
    assert halted["summary"] == reports[1]["summary"]
    assert [each for each in ("KEY1", "KEY2", "1987-", "1986-", "STANDIN") if each in logged] == []
    assert driftgate("log", "--verify").status == 0


@on_duckdb
@pytest.mark.parametrize("format", ["text", "json", "markdown"])
def test_a_locked_report_has_no_raw_value(db, format, here):
    columns = "id text, name text, day date"
    db.make("t", columns, "('KEY1', 'ANN', '1987-01-01'), ('KEY2', NULL, NULL)")
    db.make("u", columns, "('KEY1', 'ZOE', '1986-01-01'), ('KEY3', NULL, NULL), ('KEY3', NULL, NULL)")
    arguments = (
        "reconcile",
        "--target",
        "shop.u",
        "--key",
        "id",
        "--format",
        format,
        "--null-as",
        "name=STANDIN",
    )
    secrets = ["KEY1", "KEY2", "KEY3", "ANN", "ZOE", "1987-", "1986-"]

    shown, locked = db.cli(*arguments), db.cli(*arguments, "--locked", "--output", "report")

    assert [each for each in secrets if each not in shown.out] == []
    assert [each for each in [*secrets, "STANDIN"] if each in locked.out + locked.err] == []
    assert (locked.status, "row_digests" in locked.out, (here / "report").read_text()) == (
        1,
        True,
        locked.out,
    )


HISTORY = "id int, city text, valid_from date, valid_to date, is_current boolean"
SOUND = (
    "(1, 'Oslo', '2020-01-01', '2021-01-01', false), (1, 'Rome', '2021-01-01', NULL, true),"
    " (2, 'Bern', '2020-01-01', '9999-12-31', true)"
)


def test_a_history_is_compared_with_a_plain_source_by_its_current_rows(db, other, monkeypatch):
    monkeypatch.setattr(workspace, "ROWS_A_PASS", 3)
    other.make("t", "id int, city text", "(1, 'Rome'), (2, 'Bern')")
    db.make("t", HISTORY, SOUND + ", (3, 'Gone', '2019-01-01', '2020-01-01', false)")
    for flag in ([], ["--current", "is_current"]):
        assert db.ask("reconcile", "--source-db", other.url, "--business-key", "id", *flag)["passed"]


@on_duckdb
@pytest.mark.parametrize(
    ("row", "checks"),
    [
        pytest.param("(1, 'x', '2019-01-01', '2020-01-01', false)", [], id="a period that touches"),
        pytest.param("(1, 'x', '2019-01-01', '2020-01-02', false)", ["scd2_overlaps"], id="a day too long"),
        pytest.param(
            "(1, 'x', '2030-01-01', '2031-01-01', false)", ["scd2_overlaps"], id="inside an open one"
        ),
        pytest.param("(1, 'x', '2019-01-01', '2020-01-01', true)", ["scd2_current_rows"], id="two current"),
        pytest.param(
            "(3, 'x', '2019-01-01', '2020-01-01', false)", ["scd2_alignment", "scd2_current_rows"], id="none"
        ),
    ],
)
def test_each_fault_of_a_history_is_found(db, row, checks):
    db.make("t", HISTORY, SOUND)
    db.make("u", HISTORY, f"{SOUND}, {row}")
    report = db.ask(
        "reconcile", "--target", "shop.u", "--business-key", "id", "--current", "is_current", status=1
    )
    found = {name: check for name, check in failed(report).items() if name.startswith("scd2")}
    assert list(found) == checks
    assert all(check["values"][0]["key"] == {"id": row[1]} for check in found.values())


def test_a_source_reconciles_with_a_streams_table_without_its_tombstones(project_on, other):
    other.make("t", '"Id" bigint, city text', "(1, 'Oslo')")
    project_on.feed({"Id": 1, "city": "Oslo"}, None)
    assert project_on.ask(
        "reconcile", "--source-db", other.url, "--source", "shop.t", "--target", "s", "--key", "Id"
    )["passed"]


@on_postgres
def test_a_login_that_only_reads_a_streams_table_still_leaves_a_record(project_on, db):
    project_on.feed({"id": 1})
    db.make("t", "id bigint", "(1)")
    db.landing.execute("CREATE ROLE audit_reader LOGIN IN ROLE pg_read_all_data")
    project_on.configure(landing=db.url.replace("postgres@", "audit_reader@"))

    project_on.ask("reconcile", "--source", "shop.t", "--target", "s")

    assert [(each["stream"], each["passed"]) for each in project_on.events("reconciled")] == [
        ("__tables", True)
    ]


def test_empty_tables_reconcile(db):
    db.make("t", "id int, day date")
    db.make("u", "id int, day date")
    assert db.ask("reconcile", "--target", "shop.u", "--key", "id")["passed"]


@on_postgres
def test_rows_that_a_policy_hides_are_an_error_not_a_difference(db):
    db.make("t", "id int", "(1)")
    db.make("u", "id int", "(1)")
    db.landing.execute(
        "CREATE ROLE audit_tenant LOGIN; GRANT USAGE ON SCHEMA shop TO audit_tenant;"
        " GRANT SELECT ON shop.t, shop.u TO audit_tenant; ALTER TABLE shop.u ENABLE ROW LEVEL SECURITY"
    )
    db.url = db.url.replace("postgres@", "audit_tenant@")
    result = db.cli("reconcile", "--target", "shop.u")
    assert (result.status, "row-level security" in result.err) == (2, True)


@on_duckdb
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "are one table"),
        (["s", "--target", "shop.u"], "Name a stream alone"),
        (["--target", "shop.none"], "has no table shop.none"),
        (["--target", "shop.u", "--key", "idd"], "Did you mean `id`?"),
        (["--target", "shop.u", "--ignore", "idd"], "neither table has a column `idd`"),
        (["--target", "shop.u", "--business-key", "id"], "no column `valid_from`"),
        (["--target", "shop.u", "--current", "id"], "need --business-key"),
        (["--target", "shop.u", "--valid-to", "id"], "need --business-key"),
        (["--target", "shop.u", "--null-as", "id=x"], "Could not convert"),
        (["--target", "shop.u", "--null-as", "id=0.5"], "`id` has 0 decimal places"),
    ],
)
def test_a_wrong_request_is_bad_input(db, arguments, message):
    db.make("t", "id int", "(NULL)")
    db.make("u", "id int")
    result = db.cli("reconcile", *arguments)
    assert (result.status, message in result.err) == (2, True), result


def test_a_report_is_json_alone(here):
    DuckDBLanding(here).execute("CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE b AS FROM a")
    result = driftgate(
        "reconcile",
        "--db",
        "duckdb:///warehouse.duckdb",
        "--source",
        "a",
        "--target",
        "b",
        "--format",
        "json",
    )
    assert json.loads(result.out)["summary"] == "main.a and main.b reconcile."


@on_postgres
def test_an_interval_is_the_same_in_both_engines(db, other):
    steps = product((-14, -12, -1, 0, 1, 25), (-10, -1, 0, 1), ("-100:00:00", "0 s", "01:02:03.45"))
    values = [f"INTERVAL '{m} months' + INTERVAL '{d} days' + INTERVAL '{t}'" for m, d, t in steps]
    rows = [f"({at}, {each}, ARRAY[{each}, NULL])" for at, each in enumerate(values)]
    rows += ["(-1, NULL, NULL)", "(-2, NULL, CAST(ARRAY[] AS interval[]))"]
    columns = "id int, one interval, many interval[]"
    db.make("t", columns, ", ".join(rows))
    other.make("t", columns, ", ".join(rows))
    assert failed(db.ask("reconcile", "--target-db", other.url, "--key", "id")) == {}

    other.landing.execute("UPDATE shop.t SET one = -one, many = [] WHERE id = 0")
    report = db.ask("reconcile", "--target-db", other.url, "--key", "id", status=1)
    assert failed(report)["row_digests"]["summary"] == "The rows of 1 key differ, in `one` and `many`."
