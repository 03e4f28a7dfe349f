"""DDL for the warehouses that loaders own, and the reading of their types."""

import pytest

from gate.model.columns import list_of
from gate.model.table import AddColumn, CommentColumn, CreateTable, TableColumn, TableName, WidenColumn
from gate.sinks.open import open_sink
from gate.sinks.sql.ddl import ddl
from gate.sinks.sql.types import read_type
from registry.errors import InputError
from registry.model.types import FLOAT32, FLOAT64, INT32, INT64, Decimal, Json, String, Timestamp

TABLE = TableName("s", "t")
NAMES = {"spark": "`s`.`t`", "snowflake": '"s"."t"', "bigquery": "`s`.`t`"}


def statements(dialect, alteration):
    return [each.replace(NAMES[dialect], "T") for each in ddl(dialect, TABLE, [alteration])]


@pytest.mark.parametrize(
    ("dialect", "expected"),
    [
        ("spark", "`a` TIMESTAMP, `b` TIMESTAMP_NTZ, `c` DECIMAL(38,10), `d` ARRAY<BIGINT>, `e` VARIANT"),
        (
            "snowflake",
            '"a" TIMESTAMP_TZ(6), "b" TIMESTAMP_NTZ(6), "c" NUMBER(38,10),'
            ' "d" ARRAY(NUMBER(19,0)), "e" VARIANT',
        ),
        ("bigquery", "`a` TIMESTAMP, `b` DATETIME, `c` BIGNUMERIC(38,10), `d` ARRAY<INT64>, `e` JSON"),
    ],
)
def test_a_new_table_keeps_zones_and_digits(dialect, expected):
    types = Timestamp(6, True), Timestamp(6, False), Decimal(38, 10), list_of(INT64), Json()
    table = CreateTable(tuple(map(TableColumn, "abcde", types)))
    assert statements(dialect, table) == [f"CREATE TABLE T ({expected})"]


@pytest.mark.parametrize(
    ("dialect", "added", "commented"),
    [
        ("spark", r"""`a``"b` STRING COMMENT 'it\'s \\'""", r"""`a``"b` COMMENT 'it\'s \\'"""),
        ("snowflake", r""""a`""b" VARCHAR COMMENT 'it\'s \\'""", r""""a`""b" COMMENT 'it\'s \\'"""),
        (
            "bigquery",
            r"""`a\`"b` STRING OPTIONS (description = 'it\'s \\')""",
            r"""`a\`"b` SET OPTIONS (description = 'it\'s \\')""",
        ),
    ],
)
def test_names_and_comments_stay_text(dialect, added, commented):
    column = TableColumn('a`"b', String(), "it's \\")
    assert statements(dialect, AddColumn(column)) == [f"ALTER TABLE T ADD COLUMN {added}"]
    assert statements(dialect, CommentColumn(column)) == [f"ALTER TABLE T ALTER COLUMN {commented}"]


@pytest.mark.parametrize(
    ("dialect", "old", "new", "expected"),
    [
        ("spark", INT32, INT64, "`n` TYPE BIGINT"),
        ("spark", list_of(FLOAT32), list_of(FLOAT64), "`n`.element TYPE DOUBLE"),
        ("snowflake", INT32, INT64, '"n" SET DATA TYPE NUMBER(19,0)'),
        ("bigquery", Decimal(10, 2), Decimal(12, 2), "`n` SET DATA TYPE NUMERIC(12,2)"),
        ("bigquery", INT32, INT64, None),
        ("snowflake", FLOAT32, FLOAT64, None),
    ],
)
def test_a_widening_in_place(dialect, old, new, expected):
    found = statements(dialect, WidenColumn(TableColumn("n", new), old))
    assert found == ([f"ALTER TABLE T ALTER COLUMN {expected}"] if expected else [])


def test_more_decimal_places_go_through_a_new_column():
    assert statements("spark", WidenColumn(TableColumn("n", Decimal(12, 4)), Decimal(10, 2))) == [
        "ALTER TABLE T ADD COLUMN `_driftgate_widened` DECIMAL(12,4)",
        "UPDATE T SET `_driftgate_widened` = CAST(`n` AS DECIMAL(12,4)) WHERE TRUE",
        "ALTER TABLE T DROP COLUMN `n`",
        "ALTER TABLE T RENAME COLUMN `_driftgate_widened` TO `n`",
    ]


@pytest.mark.parametrize(
    ("dialect", "there_and_back"),
    [
        ("spark", "CAST(CAST(`n` AS DOUBLE) AS BIGINT) IS DISTINCT FROM `n`"),
        ("snowflake", 'CAST(CAST("n" AS FLOAT) AS NUMBER(19,0)) IS DISTINCT FROM "n"'),
        (
            "bigquery",
            "TO_JSON_STRING(CAST(CAST(`n` AS FLOAT64) AS INT64)) IS DISTINCT FROM TO_JSON_STRING(`n`)",
        ),
    ],
)
def test_a_lossy_widening_checks_before_it_changes_anything(dialect, there_and_back):
    guard, *rest = statements(dialect, WidenColumn(TableColumn("n", FLOAT64), INT64, lossy=True))
    assert there_and_back in guard
    assert [each.split()[0] for each in rest] == ["ALTER", "UPDATE", "ALTER", "ALTER"]


@pytest.mark.parametrize(
    ("dialect", "text", "expected"),
    [
        ("spark", "timestamp", Timestamp(6, True)),
        ("postgres", "timestamp(3) without time zone", Timestamp(3, False)),
        ("snowflake", "TIMESTAMP", Timestamp(9, False)),
        ("snowflake", "INTEGER", Decimal(38, 0)),
        ("bigquery", "INTEGER", INT64),
        ("bigquery", "ARRAY<NUMERIC>", list_of(Decimal(38, 9))),
        ("bigquery", "BIGNUMERIC", None),
        ("duckdb", "FLOAT", FLOAT32),
        ("postgres", "float", FLOAT64),
        ("postgres", "numeric", None),
        ("postgres", "character varying(20)", String(20)),
        ("duckdb", "INTEGER[][]", None),
    ],
)
def test_one_spelling_means_different_types(dialect, text, expected):
    assert read_type(dialect, text) == expected


def test_an_unknown_dialect_lists_the_known_ones():
    with pytest.raises(InputError, match="snowflake"):
        ddl("oracle", TABLE, [])


@pytest.mark.parametrize(
    "setting", ["mysql://user:hunter2@127.0.0.1/shop", "duckdb:///:memory:", {"delta": {}}]
)
def test_an_unknown_warehouse_is_not_repeated(setting):
    with pytest.raises(InputError, match="does not name a warehouse") as mistake:
        open_sink(setting)
    assert "hunter2" not in str(mistake.value)


def test_text_that_looks_like_a_variable_stays_text_in_spark():
    [statement] = statements("spark", CommentColumn(TableColumn("n", INT32, "$5 or ${env:TOKEN}")))
    assert statement.endswith(r"COMMENT '$5 or $\{env:TOKEN}'")
