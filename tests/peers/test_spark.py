"""Spark reads, deletes from, compacts and streams the gate's Iceberg tables."""

import datetime as dt
import itertools
import threading
import uuid
from contextlib import closing, contextmanager
from decimal import Decimal as D

import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog import load_catalog

from gate.model.columns import list_of
from gate.model.table import Layout, TableColumn, ViewColumn, WidenColumn
from gate.sinks.iceberg.sink import IcebergSink
from gate.sinks.sql.engine_casts import EngineCasts
from gate.sinks.sql.views import view_query
from registry.model.types import INT32, INT64, Boolean, String, Time, Timestamp
from tests.gate.sinks.test_views import EXACT, INEXACT, publish
from tests.peers.engines import SparkError
from tests.support.commits import FINANCE, ORDERS, commit, create, numbered, stored, view
from tests.support.iceberg_java import rest_catalog
from tests.support.project import decimal, logical, record
from tests.support.topics import LiveProject

MOMENT = dt.datetime(2026, 3, 4, 5, 6, 7, 890123)
CLOCK = logical("time-micros")
# Each field's Avro type, the value that is sent, and the value that Spark gives, if it differs.
FIELDS = {
    "flag": ("boolean", True),
    "small": ("int", -(2**31)),
    "large": ("long", 2**63 - 1),
    "single": ("float", 0.5),
    "double": ("double", 0.1 + 0.2),
    "money": (decimal(9, 2), D("-19.99")),
    "huge": (decimal(38, 10), D("1234567890123456789012345678.0123456789")),
    "text": ("string", "é😀'\\"),
    "blob": ("bytes", b"\0\xff"),
    "day": (logical("date", "int"), MOMENT.date()),
    "clock": (CLOCK, MOMENT.time(), "05:06:07.890123"),
    "coarse_clock": (logical("time-millis", "int"), dt.time(23, 59, 59, 999000), "23:59:59.999000"),
    "local": (logical("local-timestamp-micros"), MOMENT),
    "zoned": (logical("timestamp-micros"), MOMENT.replace(tzinfo=dt.UTC), MOMENT),
    "numbers": ({"type": "array", "items": "long"}, [1, 2]),
    "clocks": ({"type": "array", "items": CLOCK}, [dt.time.min], ["00:00:00.000000"]),
    "document": ({"type": "map", "values": "int"}, {"a": 1}, '{"a":1}'),
    "_file": ("string", "a producer's"),
    "_pos": ("int", 7),
}
SCHEMA = record(id="long", **{name: field[0] for name, field in FIELDS.items()})
SENT = {name: field[1] for name, field in FIELDS.items()}
PUBLISHED = {name: field[-1] for name, field in FIELDS.items()}
STORED = {f"{name}_" if name.startswith("_") else name: value for name, value in PUBLISHED.items()}


@pytest.fixture
def catalog(spark, tmp_path):
    """The properties of a SQLite catalog, which Spark uses too."""
    properties = {"name": f"c{uuid.uuid4().hex[:8]}", "uri": f"sqlite:///{tmp_path}/catalog.db"}
    properties["warehouse"] = str(tmp_path / "warehouse")
    with load_catalog(**properties) as opened:
        opened.create_namespace("published")
    spark.use(properties)
    return properties


@pytest.fixture
def sink(catalog):
    with closing(IcebergSink(catalog)) as opened:
        yield opened


@contextmanager
def traffic(live, version):
    """Sends a record every half second, with the ids 0, 1, ... Yields the list of those that were sent."""
    sent, stop = [], threading.Event()

    def send():
        for id_ in itertools.count():
            live.send(version(id=id_, **SENT))
            sent.append(id_)
            if stop.wait(0.5):
                return

    thread = threading.Thread(target=send)
    thread.start()
    try:
        yield sent
    finally:
        stop.set()
        thread.join()


def rewrite(spark, statement):
    """Once a minute the gate merges small files itself, and a statement that had read them must run again."""
    try:
        return spark.sql(statement)
    except SparkError as error:
        if "Missing required files" not in str(error) and "missing data files" not in str(error):
            raise
        return spark.sql(statement)


@pytest.mark.parametrize("origin", ["new", "renamed"])
def test_spark_works_on_a_table_while_a_worker_lands(spark, catalog, kafka, tmp_path, monkeypatch, origin):
    monkeypatch.chdir(tmp_path)  # `verify-live` writes a report there.
    live = LiveProject(tmp_path, kafka, landing={"iceberg": catalog})
    settings = {"contract": live.write("s.avsc", SCHEMA), "consumers": {"finance": {}}}
    # With this name, the table is stored as release 0.1.0 stored it.
    live.configure(settings | ({"partition_column": "_partition"} if origin == "renamed" else {}))
    version = live.register(SCHEMA)
    with live.worker():
        with traffic(live, version) as sent:
            live.wait_for(3)
            if origin == "renamed":
                with pytest.raises(SparkError, match=r"reserved|time"):
                    spark.sql("SELECT * FROM landing.s")
                live.configure(settings | {"partition_column": "_kafka_partition"}).ask("apply")
            live.wait_for(len(sent) + 5)

            rows = spark.sql("SELECT * FROM landing.s ORDER BY id")
            assert [(row["id"], row["_kafka_partition"]) for row in rows] == [
                (n, 0) for n in range(len(rows))
            ]
            assert [{name: row[name] for name in STORED} for row in rows] == [STORED] * len(rows)

            # The rename has rewritten the times, and a stream can only begin after that.
            rewrites = "SELECT unix_millis(committed_at), summary['total-records'] FROM landing.s.snapshots"
            options, first = {}, 0
            for each in spark.sql(f"{rewrites} WHERE operation = 'overwrite'"):
                at, records = each.values()
                options, first = {"stream-from-timestamp": at + 1}, int(records)
            streamed = spark.stream(f"{catalog['name']}.landing.s", "id", options)
            assert sorted(streamed) == list(range(first, max(len(rows), first + len(streamed))))

            snapshots = "SELECT *, summary['total-records'] AS records FROM landing.s.snapshots"
            [then] = spark.sql(f"{snapshots} ORDER BY committed_at DESC LIMIT 1")
            rewrite(spark, "DELETE FROM landing.s WHERE id = 1 AND length(text) > 0")
            compaction = "CALL system.rewrite_data_files('landing.s', options => map('rewrite-all', 'true'))"
            assert rewrite(spark, compaction)[0]["rewritten_data_files_count"] > 0
            spark.sql("ALTER TABLE landing.s SET TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')")
            rewrite(spark, "DELETE FROM landing.s WHERE id = 2")

            for moment in (
                f"VERSION AS OF {then['snapshot_id']}",
                f"TIMESTAMP AS OF '{then['committed_at']}'",
            ):
                ids = spark.column(f"SELECT id FROM landing.s {moment} ORDER BY id")
                assert ids == list(range(int(then["records"])))

            spark.sql(live.cli("views", "s", "--dialect", "spark").out)
            assert spark.sql("SELECT * FROM published.finance__s WHERE id = 0") == [{"id": 0, **PUBLISHED}]
            live.wait_for(len(sent) + 6)
        live.wait_for(len(sent))

    with live.services() as services:
        services.sink.maintain(services.stream("s").table)
    expected = [id_ for id_ in sent if id_ not in (1, 2)]
    assert spark.column("SELECT id FROM landing.s ORDER BY id") == expected
    assert live.column("id") == expected
    assert live.column("clock") == [MOMENT.time()] * len(expected)
    assert (live.holds(), live.cli("verify-live").status) == ([], 0)


def test_spark_reads_a_table_whose_partitioning_evolves_and_whose_partition_column_widens(spark, sink):
    by_n = Layout(("bucket(4, n)", "n", "month(at)"))
    create(sink, {"n": INT32, "at": Timestamp(6, True)}, rows=numbered(n=[0, 1]))
    commit(sink, rows=numbered(2, n=[2, 3], at=[0, None]), layout=by_n)
    commit(sink, WidenColumn(TableColumn("n", INT64), INT32), rows=numbered(4, n=[2**40]), layout=by_n)
    assert spark.column(f"SELECT _offset FROM {ORDERS} WHERE n IN (1, 3, {2**40}) ORDER BY 1") == [1, 3, 4]

    commit(sink, WidenColumn(TableColumn("n", String()), INT64), rows=numbered(5, n=["x"]), layout=by_n)
    assert spark.column(f"SELECT _offset FROM {ORDERS} WHERE n IN ('3', 'x') ORDER BY 1") == [3, 5]
    assert spark.column(f"SELECT sum(record_count) FROM {ORDERS}.files") == [6]
    spark.sql(f"DELETE FROM {ORDERS} WHERE _offset = 0 AND length(n) = 1")
    spark.sql(f"CALL system.rewrite_data_files('{ORDERS}', options => map('rewrite-all', 'true'))")
    commit(sink, rows=numbered(6, n=["y"]), layout=by_n)
    assert stored(sink, "n") == ["1", "2", "3", str(2**40), "x", "y"]


def test_spark_reads_the_files_of_release_0_1_0_after_the_rename(spark, sink, monkeypatch):
    write = pq.write_table
    with monkeypatch.context() as patch:
        patch.setattr(
            pq, "write_table", lambda *given, **more: write(*given, **more | {"data_page_version": "2.0"})
        )
        create(
            sink, {"flag": Boolean()}, rows=numbered(flag=[True, False]), layout=Layout(None, "_partition")
        )
    commit(sink, layout=Layout(None, "_kafka_partition"))
    assert [row["flag"] for row in spark.sql(f"SELECT * FROM {ORDERS} ORDER BY _offset")] == [True, False]


def as_spark_gives(value):
    if isinstance(value, dt.time):
        return value.isoformat("microseconds")
    return value.replace(tzinfo=None) if isinstance(value, dt.datetime) else value


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_a_view_in_spark_gives_what_the_contract_promised_or_fails(spark, sink, ansi):
    publish(sink, EXACT | INEXACT)
    [published] = sink.stored_views(ORDERS)

    def query(names):
        columns = (each for each in published.columns if each.name in names)
        return view_query(EngineCasts("spark"), ORDERS, view(*columns))

    spark.set("spark.sql.ansi.enabled", ansi)
    try:
        [row] = spark.sql(query(EXACT))
        assert row == {name: as_spark_gives(case[-1]) for name, case in EXACT.items()}
        for name in INEXACT:
            with pytest.raises(SparkError, match=r"(?i)not exactly"):
                spark.sql(query([name]))
    finally:
        spark.set("spark.sql.ansi.enabled", "true")


def test_spark_reads_the_views_that_the_gate_writes_to_a_rest_catalog(spark, tmp_path):
    types = {"n": INT32, "_pos": INT32, "clocks": list_of(Time(6))}
    columns = [ViewColumn(name, type_, type_) for name, type_ in types.items()]
    with rest_catalog(tmp_path) as uri, closing(IcebergSink({"uri": uri})) as sink:
        spark.use({"uri": uri})
        rows = {"n": [1, None], "_pos": [2, None], "clocks": [[1], None], "_tombstone": [False, True]}
        create(sink, types, rows=rows, views=[view(columns[0])])
        assert spark.sql(f"SELECT * FROM {FINANCE}") == [{"n": 1}]
        commit(sink, WidenColumn(TableColumn("n", String()), INT32), views=[view(*columns)])
        assert spark.sql(f"SELECT * FROM {FINANCE}") == [{"n": 1, "_pos": 2, "clocks": ["00:00:00.000001"]}]
