"""What is particular to DuckDB: one file, at which processes take turns."""

import shutil
import subprocess
import sys
from contextlib import closing
from subprocess import PIPE

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from gate.model.table import CommitConflict, Head, TableColumn, TableName, WidenColumn
from gate.sinks.base import AlterationRefused, TableState
from gate.sinks.duckdb import file, tuning
from gate.sinks.duckdb.sink import DuckDBSink
from gate.sinks.open import open_sink
from registry.errors import UnavailableError
from registry.model.types import INT32, INT64, String
from tests.support.commits import ASIDE, ORDERS, commit, create, next_commit, only, stored
from tests.support.kafka import wait_until

pytestmark = only("duckdb")

READER = """
import sys
from gate.sinks.open import open_sink
with open_sink(sys.argv[1]).query("SELECT count(*) FROM landing.orders") as rows:
    print(rows.read_all()[0][0])
"""
ANALYST = """
import duckdb, sys
with duckdb.connect(sys.argv[1], read_only=True):
    print(flush=True)
    sys.stdin.read()
"""
KILLED_WRITER = """
import os, sys
from gate.sinks.open import open_sink
from tests.support.commits import commit
commit(open_sink(sys.argv[1]), rows={"n": [1]})
os._exit(9)
"""


@pytest.fixture
def backlog(monkeypatch):
    """The file is never let go for being idle."""
    monkeypatch.setattr(tuning, "_LEAST_SECONDS", 3600)
    monkeypatch.setattr(tuning, "_MOST_SECONDS", 3600)


def can_open(path):
    try:
        duckdb.connect(path).close()
    except duckdb.Error:
        return False
    return True


def test_a_query_in_another_process_gets_its_turn_during_a_backlog(backlog, landing, sink):
    create(sink, {"n": INT32}, rows={"n": [0]})
    assert not can_open(landing.path)
    with subprocess.Popen([sys.executable, "-c", READER, landing.setting], stdout=subprocess.PIPE) as reader:
        while reader.poll() is None:
            state = commit(sink, rows={"n": [1]})
        assert 1 <= int(reader.stdout.read()) <= state.head.number


def test_a_kept_file_is_handed_to_another_writer_whose_commit_is_then_seen(backlog, landing, sink):
    stale = create(sink, {"n": INT32})
    with closing(open_sink(landing.setting)) as other:
        commit(other)
        with pytest.raises(CommitConflict):
            sink.commit(next_commit(stale))


def test_an_idle_sink_holds_no_file_even_if_it_keeps_reading(landing, sink):
    create(sink, {"n": INT32})
    wait_until(lambda: sink.read(ORDERS) and can_open(landing.path), "the file is free")
    assert not landing.path.with_suffix(".duckdb.wal").exists()


def test_a_commit_outlives_a_process_that_dies_with_the_file_attached(landing, sink):
    create(sink, {"n": INT32})
    assert subprocess.run([sys.executable, "-c", KILLED_WRITER, landing.setting]).returncode == 9
    assert (sink.read(ORDERS).head.number, stored(sink, "n")) == (2, [1])


def test_a_file_that_is_deleted_or_restored_while_attached_is_noticed(backlog, landing, sink, tmp_path):
    first = create(sink, {"n": INT32})
    sink.close()
    shutil.copy(landing.path, tmp_path / "backup")
    second = commit(sink, rows={"n": [1]})
    (tmp_path / "backup").replace(landing.path)
    with pytest.raises(CommitConflict):
        sink.commit(next_commit(second))
    assert sink.read(ORDERS) == first
    third = commit(sink)
    landing.path.unlink()
    with pytest.raises(CommitConflict):
        sink.commit(next_commit(third))
    assert sink.read(ORDERS) == TableState(Head(), None)


def test_two_spellings_of_a_name_have_one_head(backlog, sink):
    shouted = TableName("LANDING", "ORDERS")
    stale = create(sink, {"n": INT32})
    assert sink.read(shouted) == stale
    commit(sink)
    with pytest.raises(CommitConflict):
        sink.commit(next_commit(stale, table=shouted))


def test_a_file_that_another_program_keeps_is_an_outage(landing, sink, monkeypatch):
    monkeypatch.setattr(file, "WAIT_SECONDS", 0.1)
    with duckdb.connect(landing.path), pytest.raises(UnavailableError, match="in use"):
        create(sink, {"n": INT32})
    assert create(sink, {"n": INT32}).head.number == 1


def test_the_program_that_keeps_the_file_is_named(landing, sink):
    state = create(sink, {"n": INT32})
    sink.close()
    with subprocess.Popen([sys.executable, "-c", ANALYST, landing.path], stdin=PIPE, stdout=PIPE) as analyst:
        analyst.stdout.readline()
        with pytest.raises(UnavailableError, match=rf"in use by \S*python.* \(PID {analyst.pid}\)"):
            DuckDBSink(landing.path, call_seconds=0.1).commit(next_commit(state))


def test_in_light_traffic_the_file_is_free_as_soon_as_a_commit_returns(backlog, landing, sink, clock):
    clock.advance(7200)
    create(sink, {"n": INT32})
    assert can_open(landing.path)
    commit(sink)
    assert not can_open(landing.path)


def test_look_ups_of_several_tables_share_the_file_and_a_commit_still_follows(backlog, landing, sink):
    state = create(sink, {"n": INT32})
    sink.close()
    sink.read(ORDERS)
    assert can_open(landing.path)
    sink.read(ASIDE)
    assert not can_open(landing.path)
    with closing(open_sink(landing.setting)) as other:
        newer = other.commit(next_commit(state))
    assert sink.read(ORDERS) == newer
    commit(sink, rows={"n": [1]})
    assert stored(sink, "n") == [1]


def test_a_wide_table_gets_short_row_groups_and_longer_ones_stay_whole(monkeypatch, sink):
    create(sink, {"n": INT32}, rows={"n": range(10_000)})
    monkeypatch.setattr(tuning, "_ROW_GROUP_VALUES", 4_096)
    for start in (10_000, 20_000):
        sink.close()
        commit(sink, rows={"n": range(start, start + 10_000)})
    sink.close()
    assert sorted(stored(sink, "n")) == list(range(30_000))
    storage = "pragma_storage_info('landing.orders') WHERE column_name = 'n' AND segment_type <> 'VALIDITY'"
    with sink.query(f"SELECT sum(count) FROM {storage} GROUP BY row_group_id ORDER BY row_group_id") as found:
        first, *later = found.read_all()[0].to_pylist()
    assert (first, max(later)) == (10_000, 4_096)


def test_only_a_file_in_duckdbs_own_default_format_is_too_new_for_older_readers(landing, sink, tmp_path):
    create(sink, {"n": INT32})
    assert sink.diagnose(ORDERS, []) == []
    duckdb.connect(tmp_path / "theirs.duckdb").close()
    with closing(DuckDBSink(tmp_path / "theirs.duckdb")) as other:
        create(other, {"n": INT32})
        assert "1.x cannot open" in other.diagnose(ORDERS, [])[0].problem


def test_a_file_that_is_no_database_is_an_outage(landing, sink):
    landing.path.write_text("not a database")
    with pytest.raises(UnavailableError, match=landing.path.name):
        sink.read(ORDERS)


def test_an_index_that_is_in_the_way_is_named(landing, sink):
    create(sink, {"n": INT32}, rows={"n": [1]})
    create(sink, {"n": INT32}, table=ASIDE)
    landing.execute("CREATE INDEX by_n ON landing.orders (n)")
    widening = WidenColumn(TableColumn("n", INT64), INT32)
    for blocked in (lambda: commit(sink, widening), lambda: commit(sink, replacement=ASIDE)):
        with pytest.raises(AlterationRefused, match="index by_n"):
            blocked()
    landing.execute("DROP INDEX landing.by_n")
    assert commit(sink, widening).columns[0].type == INT64


def test_a_file_may_be_named_like_a_schema(landing, tmp_path):
    with closing(open_sink(f"duckdb:///{tmp_path}/landing.duckdb")) as sink:
        create(sink, {"n": INT32}, rows={"n": [1]})
        assert stored(sink, "n") == [1]


def test_a_backlog_is_not_written_twice_and_a_trickle_leaves_few_row_groups(backlog, landing, sink):
    def row_groups():
        storage = "pragma_storage_info('landing.orders')"
        return landing.execute(f"SELECT count(DISTINCT row_group_id) FROM {storage}")[0][0]

    create(sink, {"n": INT64})
    for _ in range(3):
        commit(sink, rows=pa.table({"n": np.arange(130_000)}))
    sink.close()
    assert row_groups() == 6  # Each commit's full one, and its rest.
    for _ in range(8):
        commit(sink, rows={"n": [1]})
        sink.close()
    assert row_groups() <= 6


def test_a_backlog_of_few_but_large_rows_is_not_written_twice(landing, sink):
    create(sink, {"text": String()})
    for _ in range(3):
        commit(sink, rows=pa.table({"text": [f"{number:01000}" for number in range(20_000)]}))
        sink.close()
    groups = "SELECT count(DISTINCT row_group_id) FROM pragma_storage_info('landing.orders')"
    assert landing.execute(groups)[0][0] == 3
