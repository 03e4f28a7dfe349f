"""DDL for a table as its loader describes it: half widened, in its own spelling, or without its digits."""

from decimal import Decimal as D

import pytest

import gate
from tests.support.project import decimal, field, logical, optional, record

CENTS, FINE, FINER = decimal(12, 2), decimal(14, 4), decimal(16, 6)
EVERY_TYPE = record(
    **{name: name for name in ("boolean", "int", "long", "float", "double", "string", "bytes")},
    money=CENTS,
    day=logical("date", "int"),
    clock=logical("time-micros"),
    local=logical("local-timestamp-micros"),
    zoned=logical("timestamp-nanos"),
    document={"type": "map", "values": "int"},
)


def on(*kinds):
    return pytest.mark.parametrize("warehouse", kinds, indirect=True)


@pytest.fixture
def asked(project):
    with gate.Gate.open(project.configure({"managed": False}).config) as opened:
        yield opened


def short(answer):
    assert answer.allowed, answer.summary
    return [each.replace("`", '"').replace('"landing"."s"', "T").replace('"', "") for each in answer.ddl]


def test_a_table_of_every_type_reads_back_as_it_was_made(project, asked, warehouse):
    assert warehouse.columns() == {}
    first = warehouse.admit(asked, EVERY_TYPE)
    warehouse.run(first.ddl)
    again = warehouse.admit(asked, EVERY_TYPE)
    assert (again.ddl, again.columns, project.kinds()) == ([], first.columns, ["created"])


@on("duckdb", "postgres")
def test_columns_are_those_of_the_one_table(warehouse):
    warehouse.query('CREATE SCHEMA other; CREATE TABLE other."It\'s" (x int)')
    warehouse.query('CREATE TABLE landing."It\'s" (gone int, "A b" decimal(9,3)[])')
    warehouse.query('ALTER TABLE landing."It\'s" DROP gone')
    assert warehouse.columns("It's") in ({"A b": "numeric(9,3)[]"}, {"A b": "DECIMAL(9,3)[]"})


@pytest.mark.parametrize(
    ("dialect", "type_", "text"),
    [
        ("snowflake", "string", "VARCHAR(134217728)"),
        ("snowflake", "string", "TEXT"),
        ("snowflake", "bytes", "BINARY(67108864)"),
        ("snowflake", logical("local-timestamp-micros"), "TIMESTAMP_NTZ(9)"),
        ("snowflake", logical("timestamp-nanos"), "TIMESTAMP_LTZ(9)"),
        ("snowflake", {"type": "array", "items": "string"}, "ARRAY(VARCHAR(16777216))"),
        ("snowflake", {"type": "array", "items": "int"}, "ARRAY(NUMBER(10,0))"),
        ("snowflake", CENTS, "NUMBER"),
        ("spark", logical("time-micros"), "string"),
        ("bigquery", "int", "INT64"),
        ("bigquery", "float", "FLOAT64"),
        ("bigquery", CENTS, "NUMERIC(12, 2)"),
        ("postgres", CENTS, "numeric"),
        ("postgres", {"type": "array", "items": CENTS}, "ARRAY"),
    ],
)
def test_a_catalogs_own_spelling_is_no_change(project, asked, dialect, type_, text):
    columns = {each.name: each.type for each in asked.admit("s", record(n=type_), dialect=dialect).columns}
    assert short(asked.admit("s", record(n=type_), dialect=dialect, columns=columns | {"n": text})) == []
    assert project.kinds() == ["created"]


@pytest.mark.parametrize(
    ("dialect", "text", "old", "new"),
    [
        ("snowflake", "NUMBER", CENTS, FINE),
        ("postgres", "ARRAY", {"type": "array", "items": CENTS}, {"type": "array", "items": FINE}),
    ],
)
def test_a_type_without_its_digits_is_not_widened_blindly(project, asked, dialect, text, old, new):
    asked.admit("s", record(n=old))
    with pytest.raises(gate.InputError, match="read_columns"):
        asked.admit("s", record(n=new), dialect=dialect, columns={"n": text})
    assert project.kinds() == ["created"]


@on("postgres")
@pytest.mark.parametrize(
    ("made", "expected"),
    [("numeric", "numeric"), ("numeric(12,2)", "numeric(14,4)"), ("numeric(9,7)", "numeric(17,7)")],
)
def test_a_bare_numeric_is_widened_if_it_needs_it_and_never_narrowed(asked, warehouse, made, expected):
    warehouse.query(f'CREATE TABLE landing.s ("It\'s $$ 5%" {made})')
    for digits in ("12,2", "14,4", "14,4"):  # The loader crashes before it runs the first two answers.
        schema = {"schema_id": "s", "version": digits, "fields": {"It's $$ 5%": f"decimal({digits})"}}
        answer = warehouse.admit(asked, schema, columns={"It's $$ 5%": "numeric"})
    warehouse.run(answer.ddl)
    assert warehouse.columns() == {"It's $$ 5%": expected}


def test_a_column_that_is_wider_than_the_shape_keeps_its_digits(asked):
    asked.admit("s", record(n="int"), dialect="bigquery")
    answer = asked.admit("s", record(n=FINE), dialect="bigquery", columns={"n": "INT64"})
    assert (answer.allowed, answer.columns[0].type) == (True, "NUMERIC(23,4)")


def test_ddl_and_columns_have_the_loaders_spelling(asked):
    asked.admit("s", record(OrderId="int"))
    wider = record(OrderId="long", Note=optional("string"))
    answer = asked.check("s", wider, dialect="postgres", columns={"OrderId": "integer"}, table="Raw.Orders")
    assert answer.ddl == [
        'ALTER TABLE "Raw"."Orders" ALTER COLUMN "OrderId" TYPE bigint',
        'ALTER TABLE "Raw"."Orders" ADD COLUMN "note" text',
    ]
    assert [each.name for each in answer.columns] == ["OrderId", "note"]
    assert short(asked.check("s", wider, dialect="snowflake", columns={"ORDERID": "NUMBER(10,0)"})) == [
        "ALTER TABLE T ALTER COLUMN ORDERID SET DATA TYPE NUMBER(19,0)",
        "ALTER TABLE T ADD COLUMN NOTE VARCHAR",
    ]


def test_names_that_differ_only_in_case_are_told_apart(asked):
    schema = record(Id="int", id="string", n="int")
    made = {each.name: each.type for each in asked.admit("s", schema, dialect="postgres").columns}
    for columns in (made, {"Id": "integer", "id": "text", "n": "integer"}):
        answer = asked.check("s", schema, dialect="postgres", columns=columns | {"N": "date"})
        assert (short(answer), [each.name for each in answer.columns]) == ([], list(columns))
    with pytest.raises(gate.InputError, match="`ID` and `iD` could each be `id`"):
        asked.check("s", schema, columns={"ID": "int", "iD": "int"})


def test_a_unit_that_is_stated_later_gets_its_comment(asked):
    asked.admit("s", record(n="int"))
    answer = asked.admit("s", record(n=field("int", unit="USD")), dialect="postgres", columns={"n": "int"})
    assert answer.ddl == ["""COMMENT ON COLUMN "landing"."s"."n" IS '{"unit": "USD"}'"""]


@pytest.mark.parametrize("spare", ["_driftgate_widened__RATE", "_driftgate_widened"])
@pytest.mark.parametrize("dialect", ["snowflake", "spark", "bigquery"])
def test_the_steps_that_remain(asked, dialect, spare):
    asked.admit("s", record(fee=CENTS, rate=CENTS))
    schema = record(fee=FINE, rate=FINE, tax=optional(FINE))
    asked.admit("s", schema)
    dropped = {"FEE": "DECIMAL(14,4)", spare: "DECIMAL(14,4)"}
    added = short(asked.admit("s", schema, dialect=dialect, columns=dropped | {"RATE": "DECIMAL(12,2)"}))
    *_, fill, drop, rename, add = added
    assert fill.startswith(f"UPDATE T SET {spare} = CAST(RATE AS")
    assert [drop, rename] == [
        "ALTER TABLE T DROP COLUMN RATE",
        f"ALTER TABLE T RENAME COLUMN {spare} TO RATE",
    ]
    assert add.upper().startswith("ALTER TABLE T ADD COLUMN TAX")
    remaining = short(asked.admit("s", schema, dialect=dialect, columns=dropped))
    assert [each.upper() for each in remaining] == [rename.upper(), add.upper()]


@on("snowflake")
@pytest.mark.parametrize("spare", ["_driftgate_widened__rate", "_driftgate_widened"])
def test_a_spare_is_never_taken_for_that_of_a_column_that_widened_later(asked, warehouse, spare):
    asked.admit("s", record(fee=CENTS, rate=FINE))
    warehouse.query(f'CREATE TABLE {warehouse.table()} ("fee" NUMBER(12,2), "{spare}" NUMBER(14,4))')
    warehouse.query(f"INSERT INTO {warehouse.table()} VALUES (1.25, 7.5)")
    wider = record(fee=FINE, rate=FINE)
    first, second = warehouse.admit(asked, wider), warehouse.admit(asked, wider)
    if spare == "_driftgate_widened":  # Now nothing tells whose it is, so the DDL stops before it harms it.
        with pytest.raises(Exception, match="has values that its column lacks"):
            warehouse.run(second.ddl)
    else:
        assert second.ddl == first.ddl
    warehouse.run(first.ddl)
    assert (warehouse.values("fee"), warehouse.values("rate")) == ([D("1.25")], [D("7.5")])


@on("snowflake")
def test_a_column_that_was_added_again_gets_its_history_back(asked, warehouse):
    warehouse.run(warehouse.admit(asked, record(rate=FINER)).ddl)
    warehouse.query(f'ALTER TABLE {warehouse.table()} ADD COLUMN "_driftgate_widened__rate" NUMBER(14,4)')
    warehouse.query(f"INSERT INTO {warehouse.table()} VALUES (NULL, 1.25), (2.000001, NULL)")
    warehouse.run(warehouse.admit(asked, record(rate=FINER)).ddl)
    assert (list(warehouse.columns()), warehouse.values("rate")) == (["rate"], [D("1.25"), D("2.000001")])


@on("snowflake")
def test_a_value_written_during_a_widening_is_checked_too(asked, warehouse):
    warehouse.run(warehouse.admit(asked, record(n="long")).ddl)
    warehouse.run(warehouse.admit(asked, record(n="double")).ddl[:3])
    warehouse.query(f'INSERT INTO {warehouse.table()} ("n") VALUES ({2**53 + 1})')
    with pytest.raises(Exception, match="would not survive"):
        warehouse.run(warehouse.admit(asked, record(n="double")).ddl)
    assert warehouse.values("n") == [2**53 + 1]


def test_a_field_with_a_spares_name_is_a_column_like_any_other(asked):
    spares = {"_driftgate_widened": FINE, "_driftgate_widened__n": FINE}
    columns = {each.name: each.type for each in asked.admit("s", record(n=CENTS, **spares)).columns}
    assert short(asked.admit("s", record(n=CENTS, **spares), dialect="spark", columns=columns)) == []
    with pytest.raises(gate.InputError, match="Rename that field"):
        asked.admit("s", record(n=FINE, **spares), dialect="spark", columns=columns)
