import json
import sqlite3
import threading
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import psycopg
import pytest

from tests.support.in_process import driftgate
from tests.support.ports import free_port
from tests.support.project import decimal, field, logical, optional, record

on_duckdb = pytest.mark.parametrize("landing", ["duckdb"], indirect=True)
on_postgres = pytest.mark.parametrize("landing", ["postgres"], indirect=True)

ORDERS = record(
    OrderId="long",
    amount=field(decimal(12, 2), unit="USD", meaning="Gross amount"),
    note=optional("string"),
    at=logical("timestamp-millis"),
    exactly=logical("timestamp-nanos"),
    clock=logical("time-millis", "int"),
    ship=record("Ship", city="string", km=field("float", unit="km")),
    tags={"type": "array", "items": "string"},
    legs={"type": "array", "items": record("Leg", km="int")},
    attrs={"type": "map", "values": "long"},
    either=["int", "string"],
    extra=record("Extra", a="int"),
    code={"type": "fixed", "name": "Code", "size": 4},
)


def classes(report):
    return [(each["column"], each["class"]) for each in report["findings"]]


def test_a_table_that_the_gate_has_just_made_verifies_clean(project_on, db):
    file = project_on.write("orders.avsc", ORDERS)
    project_on.configure({"contract": file, "json_columns": ["extra"]}).ask("apply")

    for report in (
        project_on.ask("verify-live", "s", "--fail-on", "all"),
        project_on.ask("verify-live", "--fail-on", "all"),
        project_on.ask("verify-live", "s", "--contract", file, "--fail-on", "all"),
        db.ask("verify-live", "--contract", file, "--fail-on", "all", table="landing.s"),
    ):
        assert (report["findings"], report["coverage_complete"], report["status"]) == ([], True, "unchanged")


def test_what_the_gate_widened_added_mapped_and_left_out_is_no_drift(project):
    first = record(id="int", amount=field(decimal(8, 2), unit="USD"), secret=optional("string"))
    project.configure({"contract": project.write("c.avsc", first)})
    second = record(id="long", amount=field("long", unit="USD cents"), secret=optional("string"), more="int")
    project.feed(project.register(first)(id=1, amount=Decimal(1)))
    project.feed(project.register(second)(id=2, amount=5, more=1))
    project.ask("approve", project.holds()[0]["id"], "--convert", "amount", "--reason", "cents")
    project.ask("rebuild", "s", "--without", "secret")

    assert project.ask("verify-live", "s", "--fail-on", "all")["findings"] == []


def test_every_class_is_found_and_only_a_type_mismatch_fails(db, contract, here):
    file = contract(
        "id: bigint",
        "amount: {type: 'decimal(12,2)', nullable: true, unit: USD}",
        "customer_name: {type: string, nullable: true}",
        "qty: {type: bigint, nullable: true}",
    )
    columns = "id bigint, amount numeric(12,2), client_name text, qty {}"
    db.make("t", columns.format("bigint"), comments={"amount": {"unit": "EUR"}})

    report = db.ask("verify-live", "--contract", file)

    assert classes(report) == [
        ("amount", "meta-mismatch"),
        ("client_name", "add"),
        ("customer_name", "drop"),
        ("id", "meta-mismatch"),
    ]
    assert report["findings"][2]["possible_rename"] == "client_name"
    assert json.loads((here / "verify-live.json").read_text()) == report
    for fail_on, status in (
        ("all", 1),
        ("add,drop", 1),
        ("meta-mismatch", 1),
        ("type-mismatch", 0),
        ("x", 2),
    ):
        assert db.cli("verify-live", "--contract", file, "--fail-on", fail_on).status == status

    db.make("t", columns.format("int"))
    result = db.cli("verify-live", "--contract", file, "--output", "other.json")
    assert result.status == 1
    assert "error[type-mismatch]: shop.t: `qty` narrows from int64 to int32" in result.out
    assert ("qty", "type-mismatch") in classes(json.loads((here / "other.json").read_text()))


def test_spellings_and_what_an_engine_cannot_store_are_no_difference(db, contract):
    db.make(
        "t",
        '"Id" int not null, name varchar(20), seen timestamptz, ship__city text, tags text[], small smallint',
    )
    file = contract(
        "small: {type: smallint, nullable: true}",
        "id: {type: int4, unit: m, meaning: Only the contract says}",
        "name: {type: varchar(20), nullable: true}",
        "seen: {type: timestamptz(3), required: false}",
        "ship: {nullable: true, fields: {city: string}}",
        "tags: {type: array, items: string, nullable: true}",
    )
    assert db.ask("verify-live", "--contract", file, "--fail-on", "all")["findings"] == []


@on_postgres
def test_the_reader_gives_sizes_positions_and_notes(db, contract):
    db.landing.execute("CREATE DOMAIN cents AS numeric(9,0) NOT NULL; CREATE TYPE mood AS ENUM ('ok')")
    db.make(
        "t", "a varchar(7), b cents, c mood, d uuid", comments={"b": {"unit": "USD cents", "meaning": "Tip"}}
    )

    report = db.ask("verify-live", "--contract", contract("a: {type: varchar(9), nullable: true}"), status=1)

    keys = ("name", "position", "type", "nullable", "length", "precision", "scale", "unit", "meaning")
    assert [tuple(column[key] for key in keys) for column in report["tables"][0]["columns"]] == [
        ("a", 1, "string(7)", True, 7, None, None, None, None),
        ("b", 2, "decimal(9,0)", False, None, 9, 0, "USD cents", "Tip"),
        ("c", 3, "string", True, None, None, None, None, None),
        ("d", 4, "string", True, None, None, None, None, None),
    ]
    assert report["findings"][0]["kind"] == "type_narrowed"


@pytest.mark.parametrize("landing", ["duckdb", "iceberg"], indirect=True)
def test_a_struct_is_compared_inside(db, contract):
    db.make("t", "ship struct(city text, km int)")
    file = contract("ship: {nullable: true, fields: {city: string, km: bigint}}")
    [finding] = db.ask("verify-live", "--contract", file, status=1)["findings"]
    assert (finding["column"], finding["path"], finding["kind"]) == ("ship", "ship.km", "type_narrowed")


@pytest.mark.parametrize("landing", ["duckdb", "postgres"], indirect=True)
def test_an_unknown_type_is_named_and_leaves_the_coverage_incomplete(db, contract):
    db.make("t", "id int not null, wait interval")

    added = db.ask("verify-live", "--contract", contract("id: int"))
    promised = db.ask(
        "verify-live", "--contract", contract("id: int", "wait: {type: text, nullable: true}"), status=1
    )

    assert (added["coverage_complete"], added["status"], classes(added)) == (
        False,
        "review",
        [("wait", "add")],
    )
    assert classes(promised) == [("wait", "type-mismatch")]
    assert promised["findings"][0]["after"].lower() == "interval"


@on_postgres
def test_a_login_that_sees_part_of_a_table_finds_no_drop(db, contract):
    db.make("t", "id int not null, pay int not null")
    db.landing.execute("CREATE ROLE audit_clerk LOGIN; GRANT SELECT (id) ON shop.t TO audit_clerk")
    db.url = db.url.replace("postgres@", "audit_clerk@")

    report = db.ask(
        "verify-live", "--contract", contract("id: int", "pay: int"), "--fail-on", "all", status=1
    )

    assert (report["findings"], report["coverage_complete"]) == ([], False)
    assert report["tables"][0]["gaps"] == ["this login may not read `pay`"]


def test_reading_changes_nothing_where_the_table_is(db, contract, tmp_path):
    db.make("t", "id int not null", "(1)")
    db.make("u", "id int not null", "(1)")
    (tmp_path / "warehouse.duckdb.turn").unlink(missing_ok=True)

    def everything():
        if db.kind == "postgres":
            return db.landing.execute("SELECT count(*), (SELECT count(*) FROM pg_namespace) FROM pg_class")
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before, file = everything(), contract("id: int")
    assert db.cli("verify-live", "--contract", file).status == 0
    assert db.cli("sync-from-live", "--contract", file, "--propose").status == 0
    assert db.cli("discover").status == db.cli("monitor").status == 0
    assert db.cli("reconcile", "--target", "shop.u").status == 0
    assert everything() == before


def test_a_missing_table_is_bad_input(db, contract):
    db.make("other", "id int")
    for command, *more in (["verify-live", "--contract", contract("id: int")], ["discover"], ["monitor"]):
        result = db.cli(command, *more)
        assert (result.status, "has no table shop.t" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("url", "table", "message"),
    [
        ("duckdb:///none.duckdb", "a.b", "There is no DuckDB file"),
        ("duckdb:///contract.yml", "a.b", "is not a DuckDB file"),
        ("iceberg+sqlite:///sub/none.db", "a.b", "There is no Iceberg catalog"),
        ("iceberg+sqlite:///plain.db", "a.b", "is not an Iceberg catalog"),
        ("mysql://me:hunter2@127.0.0.1/x", "a.b", "not a database's URL"),
        ("postgresql://me:hunter2@x@127.0.0.1/x", "a.b", "is not a PostgreSQL address"),
        ("duckdb:///none.duckdb", "a.b.c", "is not a table"),
    ],
)
def test_a_wrong_address_is_bad_input_and_makes_no_file(url, table, message, contract, here):
    sqlite3.connect(here / "plain.db").close()
    result = driftgate("verify-live", "--db", url, "--table", table, "--contract", contract("id: int"))
    assert (result.status, message in result.err, "hunter2" in result.err) == (2, True, False), result
    assert {path.name: path.stat().st_size > 0 for path in here.iterdir()} == {
        "contract.yml": True,
        "plain.db": False,
    }


@on_postgres
def test_a_wrong_password_is_bad_input_and_a_right_one_is_never_shown(db, contract, here):
    db.make("t", "id int not null")
    db.landing.execute("CREATE ROLE audit_keyed LOGIN SUPERUSER PASSWORD 'hunter2'")
    [(rules,)] = db.landing.execute("SHOW hba_file")
    rules = here / rules
    rules.write_text("host all audit_keyed 127.0.0.1/32 scram-sha-256\n" + rules.read_text())
    db.landing.execute("SELECT pg_reload_conf()")
    trusted, file = db.url, contract("id: int")
    db.url = trusted.replace("postgres@", "audit_keyed:hunter3@")
    with pytest.raises(psycopg.OperationalError):  # noqa: PT012
        for _ in range(1000):  # The server reloads in its own time.
            psycopg.connect(db.url).close()

    wrong = db.cli("verify-live", "--contract", file)
    db.url = trusted.replace("postgres@", "audit_keyed:hunter2@")
    right = [
        db.cli(command, "--contract", file, "--format", "json") for command in ("monitor", "verify-live")
    ]

    assert (wrong.status, "refused the login" in wrong.err) == (2, True)
    assert [each.status for each in right] == [0, 0]
    assert "hunter" not in str([wrong, right])
    assert not [path for path in here.rglob("*") if path.is_file() and b"hunter" in path.read_bytes()]


@pytest.mark.parametrize(("code", "status"), [(401, 2), (403, 2), (503, 3)])
def test_a_rest_catalogs_refusal_is_told_from_its_outage(code, status):
    class Catalog(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(code)
            self.end_headers()
            self.wfile.write(json.dumps({"error": {"message": "no", "type": "No", "code": code}}).encode())

    with HTTPServer(("127.0.0.1", 0), Catalog) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            url = f"iceberg+http://127.0.0.1:{server.server_port}?token=hunter2"
            result = driftgate("discover", "--db", url, "--table", "a.b")
        finally:
            server.shutdown()
    assert (result.status, "hunter2" in result.err) == (status, False), result


@on_postgres
def test_an_outage_is_exit_3_unless_a_stale_answer_will_do(db, contract, postgres, here):
    db.make("t", "id text not null")
    file = contract("id: int")
    db.ask("monitor")
    postgres.stop("immediate")
    try:
        refused = db.cli("verify-live", "--contract", file, "--format", "json")
        assert (refused.status, refused.out, (here / "verify-live.json").exists()) == (3, "", False)
        stale = db.ask("verify-live", "--contract", file, "--allow-stale", status=1)
        unseen = db.cli("verify-live", "--contract", file, "--allow-stale", table="shop.unseen")
    finally:
        postgres.start()

    assert (stale["warnings"], classes(stale)) == (["CACHE_STALE"], [("id", "type-mismatch")])
    assert (unseen.status, "no snapshot to answer from" in unseen.err) == (3, True)


@on_duckdb
def test_one_database_that_is_down_hides_no_other_table(db, project):
    db.make("t", "id text not null")
    project.write("c.yml", "schema_id: t\nversion: 1\nfields: {id: int}")
    down = f"postgresql://postgres@127.0.0.1:{free_port()}/x"
    tables = [
        {"db": each, "table": "shop.t", "contract": "c.yml"} for each in (down, "duckdb:///warehouse.duckdb")
    ]

    report = project.configure(live={"tables": tables}).ask("verify-live", status=3)

    assert (classes(report), report["passed"], len(report["errors"])) == ([("id", "type-mismatch")], False, 1)


def test_a_hand_made_change_to_a_streams_table_names_its_readers_and_stays(project_on, db):
    schema = record(id="long", amount="double")
    consumers = {
        "finance": {"reads": ["amount"], "owner": "fin-data", "blocking": True},
        "ops": {"reads": ["id"]},
    }
    project_on.configure({"contract": project_on.write("c.avsc", schema), "consumers": consumers}).ask(
        "apply"
    )
    if db.kind == "postgres":
        db.landing.execute("DROP VIEW published.finance__s")
    db.drop_column("landing.s", "amount")

    for _ in range(2):
        [finding] = project_on.ask("verify-live", "s", "--fail-on", "drop", status=1)["findings"]

    assert (finding["kind"], finding["verdict"], finding["read_by"]) == (
        "removed_required",
        "breaking",
        ["finance"],
    )
    assert finding["message"].endswith("(drop, destructive); read by finance (owner fin-data)")


@on_duckdb
def test_a_pattern_on_the_command_line_takes_each_tables_settings_from_the_config(db, project):
    db.make("t", "id text not null")
    db.make("u", "id text not null")
    project.write("int.yml", "schema_id: t\nversion: 1\nfields: {id: int}")
    project.write("text.yml", "schema_id: u\nversion: 1\nfields: {id: text}")
    tables = [
        {"table": "shop.*", "contract": "int.yml", "consumers": {"bi": None}},
        {"table": "shop.u", "contract": "text.yml"},
    ]
    project.configure(live={"tables": tables})

    def found(*options):
        report = project.ask("verify-live", "--table", "shop.*", *options, status=1)
        return [(each["table"], each["read_by"]) for each in report["findings"]]

    assert found() == [("shop.t", ["bi"])]
    assert found("--contract", project.folder / "int.yml") == [("shop.t", ["bi"]), ("shop.u", [])]


@on_postgres
def test_a_table_that_was_last_seen_gone_gives_no_stale_answer(db, contract, postgres):
    db.make("t", "id int not null")
    file = contract("id: int")
    db.ask("monitor")
    db.drop("t")
    assert db.cli("verify-live", "--contract", file).status == 2
    postgres.stop("immediate")
    try:
        result = db.cli("verify-live", "--contract", file, "--allow-stale")
    finally:
        postgres.start()

    assert (result.status, result.out) == (3, "")


@on_duckdb
def test_a_partial_contract_names_what_it_left_out(db, here):
    db.make("t", "id int not null, wait interval, ship struct(city text, km int)")
    fields = "{id: int, ship: {nullable: true, fields: {city: text}}}"
    (here / "c.yml").write_text(f"schema_id: t\nversion: 1\ncompleteness: partial\nfields: {fields}")

    assert "shop.t: not compared: `ship.km`, `wait`." in db.cli("verify-live", "--contract", "c.yml").out
    [table] = db.ask("verify-live", "--contract", "c.yml", "--fail-on", "all", status=1)["tables"]
    [watched] = db.ask("monitor", "--contract", "c.yml", "--baseline", "declared")["tables"]

    assert table["not_compared"] == ["ship.km", "wait"]
    assert "`ship.km` was not compared, as the contract is partial" in watched["gaps"]


@on_postgres
def test_a_new_enum_value_is_a_finding_at_any_depth(db, here):
    db.landing.execute("CREATE TYPE status AS ENUM ('paid', 'new'); CREATE DOMAIN state AS status")
    db.make("t", "a status not null, b status[] not null, c state not null")
    (here / "c.yml").write_text(discovered := db.cli("discover").out)
    assert "a: {type: string, enum: [new, paid]}" in discovered
    db.ask("monitor")

    db.landing.execute("ALTER TYPE status ADD VALUE 'held'")

    for report in (db.ask("verify-live", "--contract", "c.yml", status=1), db.ask("monitor", status=1)):
        assert [(each["path"], each["kind"], each["after"]) for each in report["findings"]] == [
            (path, "enum_values_added", '"held"') for path in ("a", "b[]", "c")
        ]


@on_duckdb
def test_text_and_an_enum_may_stand_for_each_other_but_a_change_between_them_is_drift(db, contract):
    file = contract("a: {type: text, enum: [x]}", "b: text", "c: {type: text, enum: [x, y]}")
    db.make("t", "a text not null, b enum('x') not null, c enum('x') not null")
    db.ask("monitor")
    [finding] = db.ask("verify-live", "--contract", file, status=1)["findings"]
    db.make("t", "a enum('x') not null, b text not null, c enum('x') not null")

    assert (finding["column"], finding["kind"]) == ("c", "enum_values_removed")
    assert classes(db.ask("monitor", status=1)) == [("a", "type-mismatch"), ("b", "type-mismatch")]


@on_postgres
def test_an_unbounded_numeric_is_not_any_decimal_with_digits(db, contract, here):
    db.make("t", "n numeric not null")
    (here / "c.yml").write_text(discovered := db.cli("discover").out)
    assert "n: {type: numeric}" in discovered
    db.ask("verify-live", "--contract", "c.yml", "--fail-on", "all")
    db.ask("verify-live", "--contract", contract("n: decimal(38,9)"), status=1)
    db.ask("monitor")

    db.landing.execute("ALTER TABLE shop.t ALTER n TYPE numeric(38,9)")

    for report in (db.ask("verify-live", "--contract", "c.yml", status=1), db.ask("monitor", status=1)):
        assert {(each["kind"], each["before"], each["after"]) for each in report["findings"]} == {
            (kind, "numeric", "decimal(38,9)") for kind in ("scale_narrowed", "type_narrowed")
        }


def test_a_numeric_without_digits_is_still_the_gates_decimal(project_on):
    file = project_on.write("c.yml", "schema_id: s\nversion: 1\nfields: {n: numeric}")
    project_on.configure({"contract": file}).ask("apply")
    [table] = project_on.ask("verify-live", "s", "--contract", file, "--fail-on", "all")["tables"]
    assert table["columns"][0]["type"] == "decimal(38,9)"


@on_postgres
@pytest.mark.parametrize(
    ("declared", "same", "other"),
    [
        ("string", ["varchar(200)", "char(3)", "jsonb", "inet"], ["int"]),
        ("int", ["smallint"], ["bigint"]),
        ("double", [], ["numeric", "real"]),
        (logical("timestamp-millis"), ["timestamptz(0)"], ["timestamp(3)"]),
        ({"type": "number"}, ["numeric", "numeric(12,2)", "numeric(9,0)", "real"], ["int", "text"]),
        ({"type": "integer"}, ["smallint", "numeric(20,0)"], ["numeric", "numeric(12,2)"]),
        ({"type": "string"}, ["time", "timestamp", "bytea"], ["varchar(9)", "date"]),
    ],
)
def test_what_a_format_cannot_say_is_no_mismatch(db, here, declared, same, other):
    types = {f"c{at}": each for at, each in enumerate([*same, *other])}
    db.make("t", ", ".join(f"{name} {each} not null" for name, each in types.items()))
    schema = record(**dict.fromkeys(types, declared))
    if isinstance(declared, dict) and "logicalType" not in declared:
        schema = {"type": "object", "properties": dict.fromkeys(types, declared), "required": list(types)}
    (here / "c.json").write_text(json.dumps(schema))
    findings = db.ask("verify-live", "--contract", "c.json", status=1)["findings"]
    assert [types[each["column"]] for each in findings] == other


@on_duckdb
@pytest.mark.parametrize(
    "command",
    [["verify-live"], ["sync-from-live", "--propose"], ["reconcile", "--target", "shop.u"]],
    ids=lambda command: command[0],
)
def test_a_run_that_fails_leaves_no_earlier_report(db, contract, here, command):
    db.make("t", "id int not null")
    db.make("u", "id int not null")
    file = contract("id: int")
    arguments = *command, "--contract", file, "--output"
    assert (db.cli(*arguments, "report").status, (here / "report").exists()) == (0, True)

    assert (db.cli(*arguments, "report", table="shop.gone").status, (here / "report").exists()) == (2, False)
    assert (db.cli(*arguments, file).status, "id: int" in (here / file).read_text()) == (2, True)
