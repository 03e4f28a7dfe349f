"""What is particular to Iceberg: races at the catalog, maintenance, and tables that others use too."""

import shutil
import socket
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.exceptions import CommitFailedException
from pyiceberg.transforms import BucketTransform

from gate.model.columns import list_of
from gate.model.places import PLACES
from gate.model.table import AddColumn, CommitConflict, TableColumn, ViewColumn, WidenColumn
from gate.sinks.base import AlterationRefused
from gate.sinks.iceberg.maintenance import worth_merging
from gate.sinks.iceberg.sink import IcebergSink
from gate.sinks.open import open_sink
from registry.errors import InputError, UnavailableError
from registry.model.types import INT32, INT64, Json, String
from tests.support.commits import ASIDE, ORDERS, commit, create, numbered, only, published, stored, view
from tests.support.iceberg_tables import configure, files, fill, on_disk, orders
from tests.support.sinks import IcebergLanding

pytestmark = only("iceberg")

DAY = 86_400_000_000
TO_TEXT = WidenColumn(TableColumn("n", String()), INT32)


@pytest.fixture
def rival(landing):
    with closing(open_sink(landing.setting)) as other:
        yield other


@pytest.fixture
def at_next_commit(monkeypatch):
    """Runs `action(send)` in the place of the next request to commit, after its files are written."""
    real = SqlCatalog.commit_table

    def arrange(action):
        def intercepted(*arguments):
            monkeypatch.setattr(SqlCatalog, "commit_table", real)
            return action(lambda: real(*arguments))

        monkeypatch.setattr(SqlCatalog, "commit_table", intercepted)

    return arrange


@pytest.mark.parametrize("change", ["deletion", "replacement"])
def test_a_long_commit_that_is_overtaken_keeps_its_files_for_the_retry(
    landing, sink, rival, at_next_commit, change
):
    def data_files():
        return set(Path(orders(landing).location()).glob("data/**/*.parquet"))

    def places(*offsets):
        return pa.Table.from_pylist([{"_partition": 0, "_offset": each} for each in offsets], PLACES)

    def append(to, table, *values):
        commit(to, table=table, rows=numbered(values[0], n=values, _partition=[0] * len(values)))

    source = ORDERS if change == "deletion" else ASIDE
    for table in {ORDERS, source}:
        create(sink, {"n": INT32}, table=table)
    append(sink, source, 0, 1)
    append(sink, source, 2, 3)
    how = {"deleted": places(0, 4)} if change == "deletion" else {"replacement": ASIDE}
    before = data_files()
    at_next_commit(lambda send: (commit(rival), send()))
    with pytest.raises(CommitConflict):
        commit(sink, **how)
    [written] = data_files() - before
    append(rival, source, 4, 5)

    commit(sink, **how)

    assert stored(sink, "n") == ([1, 2, 3, 5] if change == "deletion" else [0, 1, 2, 3, 4, 5])
    assert str(written) in {task.file.file_path for task in orders(landing).scan().plan_files()}


def test_the_files_of_an_overtaken_deletion_do_not_serve_another(sink, rival, at_next_commit):
    first, second = (pa.Table.from_pylist([{"_partition": 0, "_offset": each}], PLACES) for each in (0, 1))
    create(sink, {"n": INT32}, rows=numbered(n=[0, 1, 2], _partition=[0] * 3))
    at_next_commit(lambda send: (commit(rival), send()))
    with pytest.raises(CommitConflict):
        commit(sink, deleted=first)
    commit(sink, deleted=second)
    assert stored(sink, "n") == [0, 2]


@pytest.mark.parametrize("rows", [None, {"n": [1]}], ids=["head only", "rows"])
def test_a_commit_that_is_overtaken_is_not_retried_whatever_the_table_says(
    landing, sink, rival, at_next_commit, rows
):
    fill(sink, 1)
    configure(landing, {"commit.retry.num-retries": "10"})
    at_next_commit(lambda send: (commit(rival), send()))
    with pytest.raises(CommitConflict):
        commit(sink, rows=rows)
    assert (sink.read(ORDERS).head.number, stored(sink, "n")) == (2, [0])
    assert on_disk(landing) == files(orders(landing))


def test_a_commit_or_a_rewrite_that_only_maintenance_overtakes_is_taken(sink, rival, at_next_commit):
    fill(sink, 5)
    at_next_commit(lambda send: (rival.maintain(ORDERS), send())[1])
    commit(sink, TO_TEXT, rows=numbered(5, n=["five"]))
    assert stored(sink, "n") == ["0", "1", "2", "3", "4", "five"]


def test_a_rewrite_does_not_undo_another_engines_write(landing, sink, at_next_commit):
    fill(sink, 2)
    at_next_commit(lambda send: (orders(landing).delete("n = 0"), send()))
    with pytest.raises(CommitConflict):
        commit(sink, TO_TEXT)
    commit(sink, TO_TEXT)
    assert stored(sink, "n") == ["1"]


@pytest.mark.parametrize(
    ("alterations", "expected"),
    [([], [0, 1, 2, 3, 4]), ([TO_TEXT], list("01234"))],
    ids=["commit", "rewrite"],
)
def test_maintenance_that_is_overtaken_changes_no_head_and_no_row(
    sink, rival, at_next_commit, alterations, expected
):
    fill(sink, 5)
    won = []
    at_next_commit(lambda send: (won.append(commit(rival, *alterations)), send()))
    sink.maintain(ORDERS)
    assert ([sink.read(ORDERS)], stored(sink, "n")) == (won, expected)


@pytest.mark.parametrize("answer", [CommitFailedException("sent twice"), ConnectionError("lost")], ids=str)
def test_a_commit_whose_answer_is_lost_keeps_its_files(sink, at_next_commit, answer):
    def taken_but_not_said(send):
        send()
        raise answer

    fill(sink, 1)
    at_next_commit(taken_but_not_said)
    if isinstance(answer, ConnectionError):
        with pytest.raises(UnavailableError):
            commit(sink, rows=numbered(1, n=[1]))
    else:
        commit(sink, rows=numbered(1, n=[1]))
    assert (sink.read(ORDERS).head.number, stored(sink, "n")) == (2, [0, 1])


def test_rows_are_partitioned_by_day_and_only_a_rewrite_touches_old_files(landing, sink):
    create(sink, {"n": INT32}, rows=numbered(n=[0, 1, 2, 3, 4], _timestamp=[-1, 0, DAY - 1, DAY, None]))
    table = orders(landing)
    counts = {task.file.partition[0]: task.file.record_count for task in table.scan().plan_files()}
    assert counts == {-1: 1, 0: 2, 1: 1, None: 1}
    commit(sink, WidenColumn(TableColumn("n", INT64), INT32))
    assert files(orders(landing)) == files(table)
    commit(sink, WidenColumn(TableColumn("n", String()), INT64))
    assert files(orders(landing)).isdisjoint(files(table))
    assert sorted(
        orders(landing).scan(snapshot_id=table.current_snapshot().snapshot_id).to_arrow()["n"].to_pylist()
    ) == [0, 1, 2, 3, 4]


def test_a_rollback_takes_the_head_back(landing, sink):
    first = create(sink, {"n": INT32})
    snapshot = orders(landing).current_snapshot().snapshot_id
    commit(sink, rows={"n": [1]})
    orders(landing).manage_snapshots().rollback_to_snapshot(snapshot).commit()
    assert sink.read(ORDERS) == first


@pytest.mark.parametrize("version", ["1", "2"])
def test_an_adopted_table_keeps_its_partitioning_and_its_other_columns(landing, sink, version):
    theirs = pa.table(
        {
            "n": pa.array([1], pa.int32()),
            "shop": pa.array([7], pa.int32()),
            "point": [{"x": 1}],
            "_offset": [0],
        }
    )
    landing.catalog.create_namespace("landing")
    table = landing.catalog.create_table(
        "landing.orders", theirs.schema, properties={"format-version": version}
    )
    table.update_spec().add_identity("shop").add_field("_offset", BucketTransform(4)).commit()
    table.append(theirs)
    assert [column.type for column in sink.read(ORDERS).columns] == [INT32, INT32, None, INT64]

    commit(sink, TO_TEXT, rows=numbered(1, n=["two", "three"], shop=[7, 8]))

    assert orders(landing).scan('shop = 8 AND "_offset" = 2').to_arrow()["n"].to_pylist() == ["three"]
    assert (stored(sink, "n"), stored(sink, "point")) == (["1", "two", "three"], [{"x": 1}, None, None])
    with pytest.raises(AlterationRefused, match="partitioning uses shop"):
        commit(sink, WidenColumn(TableColumn("shop", String()), INT32))


def test_a_name_that_would_make_the_table_unreadable_is_refused(sink):
    create(sink, {"tags": list_of(String())})
    with pytest.raises(AlterationRefused) as refused:
        commit(sink, AddColumn(TableColumn("tags.element", String())))
    assert refused.value.column == "tags.element"


def test_statements_show_json_as_the_string_that_it_is(sink):
    assert sink.statements(ORDERS, [AddColumn(TableColumn("doc", Json()))]) == [
        "ALTER TABLE `landing`.`orders` ADD COLUMN `doc` STRING"
    ]


def test_a_deleted_warehouse_is_explained(landing, sink):
    fill(sink, 1)
    Path(*on_disk(landing)).unlink()
    with pytest.raises(UnavailableError, match="parquet"):
        stored(sink, "n")
    shutil.rmtree(landing.setting["iceberg"]["warehouse"])
    with pytest.raises(InputError, match="files are gone"):
        sink.read(ORDERS)


def test_a_disk_that_takes_no_file_is_an_outage(landing, sink):
    before = create(sink, {"n": INT32})
    obstacle = Path(orders(landing).location(), "data")
    obstacle.touch()
    with pytest.raises(UnavailableError):
        commit(sink, rows={"n": [1]})
    obstacle.unlink()
    assert sink.read(ORDERS) == before
    commit(sink, rows={"n": [1]})
    assert stored(sink, "n") == [1]


@pytest.mark.parametrize("uri", ["http://user:hunter2@{}", "postgresql+psycopg://user:hunter2@{}/catalog"])
def test_a_catalog_that_is_down_is_an_outage(landing, uri):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        sink = IcebergSink({"uri": uri.format(f"127.0.0.1:{closed.getsockname()[1]}")})
        with pytest.raises(UnavailableError) as outage:
            sink.read(ORDERS)
    assert "hunter2" not in str(outage.value)


def test_a_wrong_catalog_is_bad_input(landing):
    with pytest.raises(InputError, match=r"landing\.iceberg"):
        IcebergSink({"type": "nonesuch"}).read(ORDERS)


def test_on_s3(landing, tmp_path, s3):
    bucket = IcebergLanding(tmp_path, s3)
    with closing(open_sink(bucket.setting)) as sink:
        fill(sink, 5)
        sink.maintain(ORDERS)
        [file] = files(orders(bucket))
        assert file.startswith(f"s3://{s3.bucket}/")
        commit(sink, TO_TEXT, views=[view(ViewColumn("n", String(), INT32))])
        assert sorted(row["n"] for row in published(sink)) == [0, 1, 2, 3, 4]
        create(sink, {"n": INT32}, table=ASIDE, rows={"n": [9]})
        commit(sink, replacement=ASIDE)
        assert (stored(sink, "n"), sink.tables("landing")) == ([9], [ORDERS])


@pytest.mark.parametrize(
    ("sizes", "merged"),
    [
        pytest.param([1, 1, 1, 1], [], id="too few"),
        pytest.param([1, 1, 5, 1, 1, 1], [1, 1, 5, 1, 1, 1], id="the largest doubles"),
        pytest.param([1, 1, 6, 1, 1, 1], [1, 1, 1, 1, 1], id="the largest is left"),
    ],
)
def test_what_is_worth_merging(landing, sizes, merged):
    assert worth_merging(sizes, int) == merged
