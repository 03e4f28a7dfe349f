"""The columns that a query uses. DuckDB is the oracle: a column whose values change the result is used."""

import random

import duckdb
import pytest

from gate.dbt.sql import read_sql
from gate.dbt.usage import EVERY_COLUMN

COLUMNS = {"l.t": "abcde", "l.u": "axy"}


def used(sql, table="l.t", dialect="duckdb"):
    return {each.column for each in read_sql(sql, dialect).uses() if each.table == table}


@pytest.fixture(scope="module")
def results():
    """Runs a query on the tables as they are, and again with other values in each column in turn."""
    numbers, connections = random.Random(1), {}
    values = {(t, c): [numbers.randrange(6) for _ in range(14)] for t in COLUMNS for c in COLUMNS[t]}
    database = duckdb.connect(config={"threads": 1})
    for at, changed in enumerate([None, *values]):
        data = values | ({changed: [numbers.randrange(6) for _ in range(14)]} if changed else {})
        connection = connections[changed] = database.cursor()
        connection.execute(f"ATTACH ':memory:' AS d{at}; USE d{at}; CREATE SCHEMA l")
        for table, columns in COLUMNS.items():
            lists = ", ".join(f"unnest({data[table, each]}) AS {each}" for each in columns)
            connection.execute(f"CREATE TABLE {table} AS SELECT {lists}")
    yield lambda sql: {
        key: sorted(map(repr, each.execute(sql).fetchall())) for key, each in connections.items()
    }
    database.close()


def assert_none_is_missed(sql, results):
    found = results(sql)
    for table, column in (key for key, rows in found.items() if rows != found[None]):
        assert used(sql, table) & {column, EVERY_COLUMN}, (table, column, sql)


@pytest.mark.parametrize(
    ("sql", "columns"),
    [
        ("select a, b + c as total from l.t", "abc"),
        ('select "T"."A" from l.t as "T"', "a"),
        ("select a from l.t where b > 2 order by c, a limit 3", "abc"),
        ("select t.b from l.t join l.u on t.c = u.x", "bc"),
        ("select u.x from l.t join l.u using (a)", "a"),
        ("with s as (select * from l.t), r as (select * from s where b > 1) select a from r", "ab"),
        ("with s as (select a, b as z, c from l.t) select z from s", "b"),
        ("with s as (select * exclude (a) replace (c + d as b) from l.t) select b from s", "cd"),
        ("with s as (select * rename (a as z) from l.t) select z from s", "a"),
        ("with s(p, q) as (select a, b from l.t) select q from s", "b"),
        ("with unused as (select e from l.t) select a from l.t", "a"),
        ("select count(*) from l.t", ""),
        ("select n from (select a, count(*) n from l.t group by 1)", "a"),
        ("select n from (select a, b, sum(c) n, sum(d) m from l.t group by all)", "abc"),
        ("select a from (select distinct a, b from l.t)", "ab"),
        ("select sum(a) over (partition by b order by c) from l.t", "abc"),
        ("select sum(a) over w from l.t window w as (partition by b)", "ab"),
        ("select a from l.t qualify rank() over (order by d) = 1", "ad"),
        ("select a from l.t group by a having max(e) > 3", "ae"),
        ("select x from l.u where a in (select b from l.t)", "b"),
        ("select x from l.u where exists (select * from l.t where t.c = u.y + 3)", "c"),
        ("select (select max(x) from l.u where u.y = t.d) from l.t", "d"),
        ("select p from (select a p, b q from l.t union all select c, d from l.t)", "ac"),
        ("select p from (select a p, b q from l.t union select c, d from l.t)", "abcd"),
        ("select a + 1 as z, z * 2 as w from l.t where z > 2", "a"),
        ("select n from l.t, unnest([a, b]) as each(n)", "ab"),
        ("select * from l.t", "*"),
        ("with s as (select * from l.t) select s.* from s", "*"),
        ("from l.t", "*"),
        ("select a from l.t; -- the end", "a"),
        ("select a.abs(), t.b.abs() from l.t", "ab"),
        ("select n from (select a, b, c, count(*) n from l.t group by rollup (a, b), 3)", "abc"),
        ("select a from (select a, b from l.t order by all desc limit 3)", "ab"),
        (
            "select p from (select a p, b, e from l.t union all select c, d, e from l.t order by 2 limit 3)",
            "abcd",
        ),
        ("select a from (select a, unnest(range(b)) as n, c from l.t)", "ab"),
        ("select k from (select unnest({'k': a}), b as z from l.t)", "a"),
        ('select "sum(a)" from (select sum(a), max(b) as z from l.t)', "a"),
        ("select a from (select (a), b from l.t)", "a"),
        ("select a from (select * exclude (u.a) from l.u, l.t)", "a"),
    ],
)
def test_a_query_uses_just_these_columns(sql, columns, results):
    certain = {each.column for each in read_sql(sql, "duckdb").uses() if each.table == "l.t"}
    assert certain & {*COLUMNS["l.t"], EVERY_COLUMN} == set(columns)
    assert_none_is_missed(sql, results)


@pytest.mark.parametrize(
    "sql",
    [
        "select to_json(t) from l.t",
        "select max(columns('[ab]')) from l.t",
        "select #2 from l.t",
        "select b from (select columns('[ab]') from l.t)",
        "select b from (select * like 'b%' from l.t)",
        "select q from l.t as s(p, q)",
        "select x from l.t natural join l.u",
        "select count(*) from (select distinct * from l.t)",
        "select count(distinct t) from l.t",
        "select count(*) from (select * from l.t except select * replace (a + 1 as a) from l.t)",
        "select x from (select a, x, y, 1, 2 from l.u union all select * from l.t)",
        'select "1" from l.t pivot (sum(b) for a in (1, 2))',
        "select v from (unpivot l.t on a, b into name n value v)",
        "with recursive r as (select a, b from l.t union select b, a + 9 from r where a < 3) select a from r",
        "select z from l.t, lateral (select c + d as z)",
        "select list_transform([1], lambda v: v + e) from l.t",
        "select a from l.t order by all limit 2",
        "select a from (select a, b from l.t order by all limit 3)",
        "select f from (select first(a order by b, a) f from l.t)",
        "select string_agg(a) from (select * from l.t order by b, a)",
        "select t.b from l.t asof join l.u on t.c >= u.x",
    ],
)
def test_no_column_is_missed_in_unusual_sql(sql, results):
    if not read_sql(sql, "duckdb").unknown:
        assert_none_is_missed(sql, results)
    assert used(sql) or read_sql(sql, "duckdb").unknown


@pytest.mark.parametrize(
    ("adapter", "sql", "columns"),
    [
        ("duckdb", "select coalesce(a -> 'k', b ->> 'k'), unnest(c -> '$[*]') from l.t", "abc"),
        ("duckdb", "select a.u.id from l.t join l.u on true", "a"),
        ("postgres", "select jsonb_array_length(a -> 'items') from l.t", "a"),
        ("postgres", "with s as (select sum(a), max(b) from l.t) select sum, s.max from s", "ab"),
        ("bigquery", "select (select sum(i.n) from t.a i) from l.t t", "a"),
        ("bigquery", "with s as (select a.*, b from l.t) select city from s", "a"),
        ("databricks", "with s as (select explode(a) as (k, v) from l.t) select v from s", "a"),
        ("clickhouse", "select x from l.t array join a as x, b as y", "ab"),
        ("snowflake", "select t.$1 from l.t t", "*"),
        ("snowflake", "select identifier('a') from l.t", "*"),
        ("snowflake", "select z from l.u join l.t on true pivot (sum(a) for b in (1 z))", "ab*"),
        ("sqlserver", "select top 1 [a], z = b from [db].[l].[t]", "ab"),
    ],
)
def test_nested_values_and_other_dialects(adapter, sql, columns):
    assert used(sql, dialect=adapter) & {*COLUMNS["l.t"], EVERY_COLUMN} == set(columns)


def generated(numbers, depth):
    """Returns a query and the names of its columns."""
    if depth == 0:
        table = numbers.choice(list(COLUMNS))
        return f"select * from {table}", list(COLUMNS[table])
    (inner, names), pick = generated(numbers, depth - 1), numbers.choice
    a, b, c, new = pick(names), pick(names), pick(names), f"n{depth}"
    other, others = generated(numbers, numbers.randrange(depth))
    theirs = pick(others)
    sql, outputs = pick(
        [
            (f"select * from s where {a} <> 2", names),
            (f"select *, {a} + {b} as {new} from s", [*names, new]),
            (f"select {a} as {new}, {b} * 2 as {c} from s", [new, c]),
            (f"select * replace ({b} as {a}) from s", names),
            (f"select {a}, sum({b}) as {new} from s group by {pick([a, '1', 'all'])}", [a, new]),
            (f"select distinct {a}, {b} as {new} from s", [a, new]),
            (
                f"select s.*, o.{theirs} as {new} from s join ({other}) o on s.{a} = o.{pick(others)}",
                [*names, new],
            ),
            (f"select {a} from s where {b} in (select {theirs} from ({other}))", [a]),
            (
                f"select {a} from s {pick(['union all', 'union', 'except'])} select {theirs} from ({other})",
                [a],
            ),
            (f"select {a}, sum({b}) over (partition by {c}) as {new} from s", [a, new]),
        ]
    )
    return pick([f"with s as ({inner}) {sql}", sql.replace("from s", f"from ({inner}) s", 1)]), outputs


def test_no_column_is_missed_in_generated_queries(results):
    numbers, narrow = random.Random(7), 0
    for _ in range(60):
        sql, names = generated(numbers, numbers.randint(1, 3))
        sql = f"select {numbers.choice(names)} from ({sql})"
        assert_none_is_missed(sql, results)
        narrow += EVERY_COLUMN not in used(sql)
    assert narrow == 60


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("snowflake", 'select A, B:x::int from DB.L.T, lateral flatten(input => "C")'),
        ("bigquery", "select a, b.x, n from `project`.`l`.`t`, unnest(c) n"),
        ("spark", "select a, b.x, n from l.t lateral view explode(c) e as n"),
        ("postgres", """select distinct on (a) b->>'x', c[1] from "db"."l"."t" """),
        ("an_adapter_that_sqlglot_lacks", "select a, b, c from l.t"),
    ],
)
def test_each_adapter_is_read_in_its_dialect(dialect, sql):
    assert used(sql, dialect=dialect) - {"n"} == set("abc")


@pytest.mark.parametrize("sql", ["select from from", "call f()", "select 1; select 2", "(" * 5000, "'"])
def test_what_is_not_one_query_is_unknown(sql):
    assert read_sql(sql, "duckdb").unknown
