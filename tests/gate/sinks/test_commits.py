"""What every sink promises of a commit."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing

import pyarrow as pa
import pytest

from gate.model.table import (
    AddColumn,
    CommentColumn,
    CommitConflict,
    Head,
    TableColumn,
    TableName,
    ViewColumn,
    WidenColumn,
)
from gate.sinks.base import AlterationRefused, RowsRefused, TableState
from gate.sinks.open import open_sink
from registry.errors import InputError
from registry.model.types import FLOAT64, INT32, INT64, Decimal, Json, String, Time
from tests.support.commits import (
    ASIDE,
    ORDERS,
    commit,
    create,
    creation,
    next_commit,
    numbered,
    only,
    published,
    race,
    select,
    stored,
    view,
)

NOTHING = TableState(Head(), None)


def test_an_empty_warehouse_has_nothing_to_read_drop_or_maintain(sink):
    sink.drop(ORDERS)
    sink.maintain(ORDERS)
    assert (sink.read(ORDERS), sink.tables("landing")) == (NOTHING, [])
    assert select(sink, "SELECT 1 AS one").to_pylist() == [{"one": 1}]


def test_a_commit_returns_what_another_sink_then_reads(landing, sink):
    first = create(sink, {"n": INT32}, rows=numbered(n=[1]))
    note = TableColumn("note", String(), """{"meaning": "it's 100% \\ \\"net\\""}""")
    priced = TableColumn("n", INT32, '{"unit": "USD"}')
    second = next_commit(first, AddColumn(note), CommentColumn(priced), rows=numbered(1, note=["a"]))
    state = sink.commit(second)
    assert state == TableState(second.head, (priced, *first.columns[1:], note))
    with closing(open_sink(landing.setting)) as other:
        assert other.read(ORDERS) == state
        assert (stored(other, "n"), stored(other, "note")) == ([1, None], [None, "a"])
        assert other.tables("landing") == [ORDERS]


@pytest.mark.parametrize("rows", [None, {"n": []}, {"n": [2]}], ids=["head only", "no rows", "rows"])
def test_only_one_of_two_commits_on_a_head_is_taken(sink, rows):
    state = create(sink, {"n": INT64})
    won = sink.commit(next_commit(state, rows=rows))
    for late in (next_commit(state), next_commit(state, rows={"n": [3]})):
        with pytest.raises(CommitConflict):
            sink.commit(late)
    assert won.head.number == 2
    assert sink.read(ORDERS) == won
    assert stored(sink, "n") == (rows["n"] if rows else [])


def test_a_head_with_the_same_number_and_another_id_is_a_conflict(sink):
    state = create(sink, {"n": INT64})
    with pytest.raises(CommitConflict):
        sink.commit(next_commit(TableState(Head(1, "another"), state.columns)))
    with pytest.raises(CommitConflict):
        sink.commit(next_commit(NOTHING, creation({"n": INT64})))


def test_a_column_added_by_hand_is_a_conflict_until_it_has_been_read(landing, sink):
    state = create(sink, {"n": INT64})
    if landing.kind == "iceberg":
        with landing.catalog.load_table("landing.orders").transaction() as change:
            change.update_schema().union_by_name(pa.schema({"extra": pa.int64()})).commit()
    else:
        landing.execute("ALTER TABLE landing.orders ADD COLUMN extra BIGINT")
    with pytest.raises(CommitConflict):
        sink.commit(next_commit(state, rows={"n": [1]}))
    assert commit(sink, rows={"extra": [2]}).columns[-1] == TableColumn("extra", INT64)
    assert stored(sink, "extra") == [2]


@pytest.mark.parametrize(
    ("error", "fault"),
    [
        pytest.param(RowsRefused, {"rows": {"at": [0, 86_400_000_001]}}, id="a row"),
        pytest.param(AlterationRefused, {"views": [view(ViewColumn("gone", INT32, INT32))]}, id="a view"),
        pytest.param(InputError, {"views": [view(ViewColumn("n", INT64, INT64, null_as="x"))]}, id="null_as"),
    ],
)
def test_a_commit_that_fails_at_a_late_step_leaves_nothing(sink, error, fault):
    with pytest.raises(error):
        create(sink, {"n": INT64, "at": Time(6)}, **{"rows": {"n": [1]}, **fault})
    assert sink.read(ORDERS) == NOTHING

    views = [view(ViewColumn("n", INT32, INT32))]
    before = create(sink, {"n": INT32, "at": Time(6)}, rows={"n": [1]}, views=views)
    alterations = AddColumn(TableColumn("m", INT32)), WidenColumn(TableColumn("n", FLOAT64), INT32)
    with pytest.raises(error):
        commit(sink, *alterations, **{"rows": {"n": [2.5]}, "views": views, **fault})
    assert (sink.read(ORDERS), stored(sink, "n"), published(sink)) == (before, [1], [{"n": 1}])


def test_rows_of_another_type_than_their_column_are_never_rounded_into_it(sink):
    before = create(sink, {"fee": Decimal(10, 2)})
    with pytest.raises(TypeError, match="fee"):
        commit(sink, rows=pa.table({"fee": [1.239]}))
    assert sink.read(ORDERS) == before


def test_a_head_without_a_table(landing, sink):
    if landing.kind == "iceberg":
        with pytest.raises(AlterationRefused, match="does not exist"):
            commit(sink)
        assert sink.read(ORDERS) == NOTHING
    else:
        state = commit(sink)
        assert (state.head.number, state.columns, sink.read(ORDERS)) == (1, None, state)
        assert create(sink, {"n": INT64}).head.number == 2


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(3, multiprocessing.get_context("spawn")) as pool:
        yield pool


def test_racing_processes_make_one_chain(landing, sink, processes):
    """Each lands the number of the head that it makes, from the table's creation on."""
    won = processes.map(race, [landing.setting] * 3, [24] * 3)
    assert sorted(number for numbers in won for number in numbers) == list(range(1, 25))
    assert stored(sink, "_offset") == list(range(1, 25))


def test_threads_share_a_sink_and_tables_have_their_own_heads(sink):
    def fill(table):
        create(sink, {"n": INT64}, table=table)
        for n in range(len(table.name)):
            commit(sink, table=table, rows=numbered(n, n=[n]))
        return sink.read(table).head.number, stored(sink, "n", table)

    with ThreadPoolExecutor(3) as threads:
        found = list(threads.map(fill, [TableName("landing", name) for name in ("a", "bb", "ccc")]))
    assert found == [(2, [0]), (3, [0, 1]), (4, [0, 1, 2])]


@pytest.mark.parametrize("aside", [ASIDE, TableName("rebuilding", "orders")], ids=["beside", "other schema"])
def test_a_replacement_takes_the_tables_place(sink, aside):
    old_view, new_view = view(ViewColumn("n", String(), String())), view(ViewColumn("n", INT32, INT32))
    create(sink, {"n": String(), "junk": INT32}, rows=numbered(n=["old"], junk=[1]), views=[old_view])
    create(sink, {"doc": Json(), "n": INT32}, table=aside, rows=numbered(n=[1, 2], doc=["[1]", None]))
    built = commit(sink, CommentColumn(TableColumn("n", INT32, "counted")), table=aside)
    last = pa.table({"n": pa.array([3], pa.int32()), "_offset": [2]})

    state = commit(sink, replacement=aside, rows=last, views=[new_view])

    assert (state.head.number, state.columns, sink.read(ORDERS)) == (2, built.columns, state)
    assert (stored(sink, "n"), stored(sink, "doc")) == ([1, 2, 3], ["[1]", None, None])
    assert sorted(row["n"] for row in published(sink)) == [1, 2, 3]
    assert (sink.read(aside), sink.tables("landing")) == (NOTHING, [ORDERS])
    with pytest.raises(CommitConflict, match="gone"):
        commit(sink, replacement=aside)


def test_a_replacement_can_stand_for_a_table_that_is_missing(sink):
    create(sink, {"doc": Json()}, table=ASIDE, rows={"doc": ["1"]})
    assert commit(sink, replacement=ASIDE).columns[0] == TableColumn("doc", Json())
    assert stored(sink, "doc") == ["1"]


def test_a_replacement_that_loses_the_race_keeps_both_tables(sink):
    stale = create(sink, {"n": INT64}, rows={"n": [1]})
    create(sink, {"n": INT64}, table=ASIDE, rows={"n": [2]})
    commit(sink)
    with pytest.raises(CommitConflict):
        sink.commit(next_commit(stale, replacement=ASIDE))
    assert (stored(sink, "n"), stored(sink, "n", ASIDE)) == ([1], [2])
    sink.drop(ASIDE)
    assert sink.read(ASIDE) == NOTHING


@pytest.mark.parametrize("name", ['a"; drop table x; --', "shop.eu.orders", "../up #1?%s"])
def test_hostile_names_are_only_names(sink, name):
    names = [
        "order",
        'a"; drop table x',
        "it's",
        "é" * 31,
        "a.b",
        "a b",
        "a_x20b",
        "%s %(x)s",
        "1",
        "\\",
        "$1 ?",
    ]
    names += ["_timestamp_day", "rowid", "item", "c0"]
    table = TableName("my schema", name)
    views = [view(*(ViewColumn(each, INT64, INT32) for each in names))]
    create(sink, dict.fromkeys(names[:4], INT32), table=table, rows={"order": [-1], "_tombstone": [True]})
    added = [AddColumn(TableColumn(each, INT32, each)) for each in names[4:]]
    commit(sink, *added, table=table, rows={each: [n] for n, each in enumerate(names)})
    commit(
        sink, *(WidenColumn(TableColumn(each, FLOAT64), INT32) for each in names), table=table, views=views
    )
    assert published(sink) == [{each: n for n, each in enumerate(names)}]
    assert sink.tables("my schema") == [table]


@pytest.mark.parametrize(
    "sql",
    [
        ["DELETE FROM landing.orders", "DROP TABLE landing.orders", "CREATE TABLE t AS SELECT 1"],
        ["SELECT 1; COMMIT; DELETE FROM landing.orders", "COPY landing.orders TO '{file}'", ""],
        ["WITH d AS (DELETE FROM landing.orders RETURNING n) SELECT * FROM d", "SELECT 1 INTO t"],
        ["SELEC 1", "SELECT * FROM landing.missing", "SELECT CAST(n || 'x' AS int) FROM landing.orders"],
    ],
    ids=["writes", "not one query", "hidden writes", "mistakes"],
)
def test_a_query_only_reads(sink, tmp_path, sql):
    before = create(sink, {"n": INT64}, rows={"n": [1]})
    for statement in sql:
        with pytest.raises(InputError):
            select(sink, statement.format(file=tmp_path / "out.csv"))
    assert (sink.read(ORDERS), stored(sink, "n")) == (before, [1])
    assert not (tmp_path / "out.csv").exists()


def test_queries_join_sum_and_page(sink):
    create(sink, {"n": INT64}, rows=numbered(n=range(25_000)))
    joined = "SELECT sum(a.n) AS total FROM LANDING.Orders a JOIN landing.orders b USING (n) WHERE b.n < 4;"
    assert select(sink, joined).to_pylist() == [{"total": 6}]
    assert stored(sink, "n") == list(range(25_000))
    assert select(sink, "SELECT n FROM landing.orders WHERE n < 0").schema.types == [pa.int64()]
    listed = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'landing'"
    assert select(sink, listed).column(0).to_pylist() == ["orders"]


def test_a_slow_reader_holds_up_no_commit(sink):
    create(sink, {"n": INT32}, rows={"n": [1]})
    with sink.query("SELECT n FROM landing.orders") as reader:
        commit(sink, WidenColumn(TableColumn("n", String()), INT32), rows={"n": ["two"]})
        assert reader.read_all().to_pylist() == [{"n": 1}]


@only("duckdb", "postgres")
def test_rows_that_break_a_users_constraints_are_refused_alone(landing, sink):
    landing.execute(
        "CREATE SCHEMA landing; CREATE TABLE landing.orders"
        " (n bigint UNIQUE CHECK (n > 0), small smallint, at_ms timestamp(3), _offset bigint NOT NULL)"
    )
    rows = {
        "n": [1, -1, 1, 4, 5, 6, 7],
        "small": [1, 1, 1, 40_000, 1, 1, -32_768],
        "at_ms": [0, 0, 0, 0, 1500, 0, 2000],
        "_offset": [0, 1, 2, 3, 4, None, 6],
    }
    with pytest.raises(RowsRefused) as refused:
        commit(sink, rows=rows)
    assert sorted(refused.value.reasons) == [1, 2, 3, 4, 5]
    commit(sink, rows={name: [values[0], values[6]] for name, values in rows.items()})
    assert (stored(sink, "n"), stored(sink, "small")) == ([1, 7], [1, -32_768])
