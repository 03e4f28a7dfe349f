"""Which snapshots are kept, and when files are deleted."""

import shutil
import uuid
from pathlib import Path

import pytest
from pyiceberg.catalog.sql import SqlCatalog

from gate.model.table import Layout, TableColumn, TableName, WidenColumn
from gate.sinks.iceberg import cleanup, retention
from gate.sinks.iceberg.datafiles import DataFileWriter
from registry.errors import UnavailableError
from registry.model.types import INT32, String
from tests.support.commits import ORDERS, commit, create, numbered, only, stored
from tests.support.iceberg_tables import configure, files, fill, on_disk, orders

pytestmark = only("iceberg")

HOUR, DAY = 3600, 86_400
AGE, COUNT = "history.expire.max-snapshot-age-ms", "history.expire.min-snapshots-to-keep"
NO_HISTORY = {AGE: "1", COUNT: "1"}


def with_history(table, seconds, **main):
    """Gives the loaded table a snapshot at each of these times, numbered from 1."""
    first, ref = table.current_snapshot(), table.metadata.refs["main"]
    snapshots = [
        first.model_copy(
            update={
                "snapshot_id": n,
                "parent_snapshot_id": n - 1,
                "sequence_number": n,
                "timestamp_ms": at * 1000,
            }
        )
        for n, at in enumerate(seconds, 1)
    ]
    refs = {"main": ref.model_copy(update={"snapshot_id": len(snapshots), **main})}
    table.metadata = table.metadata.model_copy(update={"snapshots": snapshots, "refs": refs})
    return table


def kept_times(table, now):
    gone = {each.snapshot_id for each in retention.expired(table, now)}
    return [each.timestamp_ms // 1000 for each in table.snapshots() if each.snapshot_id not in gone]


def test_by_default_a_day_is_kept_by_the_half_hour_and_the_newest_snapshots_in_full(landing, sink):
    fill(sink, 1)
    times = range(0, 2 * DAY + 1, 20)
    kept = kept_times(with_history(orders(landing), times), 2 * DAY)
    assert kept[-300:] == list(times[-300:])
    assert kept[:-300] == list(range(23 * HOUR, times[-300], HOUR // 2))


@pytest.mark.parametrize(
    ("properties", "main", "count"),
    [
        pytest.param({AGE: "1000000"}, {}, 1001, id="the table's age is not thinned"),
        pytest.param({COUNT: "1500"}, {}, 1501, id="the table's count, and the first half hour's snapshot"),
        pytest.param(NO_HISTORY, {"max_snapshot_age_ms": 1_000_000}, 1001, id="the branch's longer age"),
        pytest.param({}, {"max_snapshot_age_ms": 99_000}, 100, id="the branch's shorter age"),
        pytest.param(NO_HISTORY, {"min_snapshots_to_keep": 70}, 70, id="the branch's count"),
        pytest.param(NO_HISTORY | {"gc.enabled": "false"}, {}, 2000, id="no collection"),
    ],
)
def test_retention_that_someone_has_set_is_obeyed(landing, sink, properties, main, count):
    fill(sink, 1)
    configure(landing, properties)
    assert len(kept_times(with_history(orders(landing), range(2000), **main), 1999)) == count


def test_a_thinned_history_stays_readable_and_its_files_go_in_the_end(landing, sink, clock, monkeypatch):
    monkeypatch.setattr(retention, "UNBROKEN_SNAPSHOTS", 2)
    clock.set(clock.time() // HOUR * HOUR + HOUR)
    fill(sink, 6)
    configure(landing, {COUNT: "1"})
    for n in range(6, 21):
        clock.advance(HOUR * (n % 5 == 0))
        commit(sink, rows=numbered(n, n=[n]))
        if n % 5 == 4:
            sink.maintain(ORDERS)
    clock.advance(2 * HOUR)
    sink.maintain(ORDERS)
    table = orders(landing)
    counts = [table.scan(snapshot_id=each.snapshot_id).to_arrow().num_rows for each in table.snapshots()]
    assert counts[:2] == [1, 11]
    assert len(counts) < 15

    configure(landing, NO_HISTORY | {"driftgate.delete-after-seconds": "0"})
    for _ in range(10):
        commit(sink)
    sink.maintain(ORDERS)
    commit(sink)
    assert on_disk(landing) == files(orders(landing))
    assert stored(sink, "n") == list(range(21))


def test_manifests_stay_few_and_files_outlive_their_snapshots_by_the_grace(landing, sink):
    fill(sink, 25)
    state, early = sink.read(ORDERS), orders(landing)
    assert len(early.current_snapshot().manifests(early.io)) < 20

    sink.maintain(ORDERS)
    assert (sink.read(ORDERS), len(files(orders(landing)))) == (state, 1)
    assert orders(landing).current_snapshot().summary["total-records"] == "25"
    idle = orders(landing).metadata_location
    sink.maintain(ORDERS)
    assert orders(landing).metadata_location == idle

    configure(landing, NO_HISTORY)
    commit(sink)
    sink.maintain(ORDERS)
    assert orders(landing).snapshot_by_id(early.current_snapshot().snapshot_id) is None
    assert early.scan().to_arrow().num_rows == 25

    configure(landing, {"driftgate.delete-after-seconds": "0"})
    sink.maintain(ORDERS)
    assert on_disk(landing) == files(orders(landing))
    assert stored(sink, "n") == list(range(25))


def test_a_tagged_snapshot_keeps_its_files(landing, sink):
    fill(sink, 12)
    table = orders(landing)
    table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "audit").commit()
    configure(landing, NO_HISTORY | {"driftgate.delete-after-seconds": "0"})
    commit(sink, WidenColumn(TableColumn("n", String()), INT32))
    for n in range(12, 17):
        commit(sink, rows=numbered(n, n=["new"]))
    sink.maintain(ORDERS)
    assert len(orders(landing).snapshots()) == 3
    assert orders(landing).scan().use_ref("audit").to_arrow().num_rows == 12


@pytest.mark.parametrize("is_released", [False, True], ids=["today's markers", "markers of 0.1.0"])
def test_a_table_spares_the_files_of_a_renamed_one_in_its_folder(landing, sink, clock, is_released):
    layout = Layout(partition_column="_partition" if is_released else None)
    create(sink, {"n": INT32}, rows=numbered(n=[7]), layout=layout)
    configure(landing, NO_HISTORY)
    for _ in range(11):
        commit(sink)
    sink.maintain(ORDERS)
    [marker] = Path(orders(landing).location()).glob("metadata/expired/*")
    if is_released:
        marker = marker.rename(marker.with_name(f"{clock.time():.0f}-{uuid.uuid4()}.json"))
    landing.catalog.rename_table("landing.orders", "landing.backup")
    backup = TableName("landing", "backup")

    fill(sink, 1)
    clock.advance(2 * DAY)
    sink.maintain(ORDERS)
    sink.drop(ORDERS)
    assert (stored(sink, "n", backup), marker.exists()) == ([7], True)
    sink.maintain(backup)
    assert (stored(sink, "n", backup), marker.exists()) == ([7], False)


def test_a_replaced_file_is_no_orphan_while_a_query_may_be_reading_it(landing, sink, clock):
    fill(sink, 12)
    configure(landing, NO_HISTORY)
    clock.advance(2 * DAY)
    being_read = orders(landing)
    commit(sink, WidenColumn(TableColumn("n", String()), INT32))
    sink.maintain(ORDERS)
    assert orders(landing).snapshot_by_id(being_read.metadata.current_snapshot_id) is None
    assert being_read.scan().to_arrow().num_rows == 12


def test_only_the_gates_own_orphans_are_deleted_and_only_after_a_day(landing, sink, clock, monkeypatch):
    def die(*_):
        raise ConnectionError

    fill(sink, 2)
    folder = Path(orders(landing).location())
    shutil.copy(min(on_disk(landing)), folder / "data" / "00000-0-of-another-engine.parquet")
    wanted = set(folder.rglob("*"))
    with monkeypatch.context() as patch:
        patch.setattr(SqlCatalog, "commit_table", die)
        with pytest.raises(UnavailableError):
            commit(sink, rows={"n": [9]})
    clock.advance(DAY - HOUR)
    sink.maintain(ORDERS)
    assert len(set(folder.rglob("*")) - wanted) == 3  # A data file, a manifest and a manifest list.
    clock.advance(2 * HOUR)
    sink.maintain(ORDERS)
    assert set(folder.rglob("*")) == wanted


def test_a_worker_that_is_frozen_while_it_looks_for_orphans_spares_newer_files(landing, sink, clock):
    fill(sink, 1)
    stale = orders(landing)
    commit(sink, rows=numbered(1, n=[1]))
    clock.advance(2 * DAY)
    cleanup.delete_orphans(stale, lambda: orders(landing))
    assert stored(sink, "n") == [0, 1]


def test_a_commit_whose_files_may_have_been_taken_for_orphans_gives_up(sink, clock, monkeypatch):
    fill(sink, 1)
    write = DataFileWriter.write
    monkeypatch.setattr(DataFileWriter, "write", lambda *arguments: (write(*arguments), clock.advance(DAY)))
    with pytest.raises(UnavailableError, match="took so long"):
        commit(sink, rows={"n": [1]})
    assert stored(sink, "n") == [0]
