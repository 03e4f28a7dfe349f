"""Stored names and types that Spark reads, partitioning, and what a query reads."""

import datetime as dt
import re
from contextlib import closing
from decimal import Decimal as D

import pytest

from gate.model.columns import list_of
from gate.model.partitioning import canonical_partition
from gate.model.table import AddColumn, Layout, TableColumn, WidenColumn
from gate.sinks.iceberg import compat
from gate.sinks.open import open_sink
from registry.model.types import (
    FLOAT64,
    INT32,
    INT64,
    Binary,
    Boolean,
    Date,
    Decimal,
    String,
    Time,
    Timestamp,
)
from tests.support.commits import ORDERS, commit, create, numbered, only, select, stored
from tests.support.iceberg_tables import files, orders
from tests.support.project import logical, record

pytestmark = only("iceberg")

DAY = 86_400_000_000
AS_RELEASED = Layout(partition_column="_partition")
ZONED = Timestamp(6, zoned=True)


def as_stored(table):
    return {field.name: str(field.field_type) for field in table.schema().fields}


def spec(table):
    return [
        f"{each.transform} {table.schema().find_column_name(each.source_id)}" for each in table.spec().fields
    ]


def test_a_new_table_has_no_reserved_name_and_no_time(landing, sink):
    types = {"_file": String(), "_file_": INT32, "_kafka_partition": String(), "at": Time(6)}
    values = {"_file": ["f"], "_file_": [1], "_kafka_partition": ["k"], "at": [DAY - 1], "_partition": [7]}
    state = create(sink, types | {"ats": list_of(Time(6))}, rows=numbered(**values, ats=[[0, None]]))

    [theirs] = orders(landing).scan().to_arrow().to_pylist()
    assert {name: value for name, value in theirs.items() if value} == {
        "_file_": "f",
        "_file__": 1,
        "_kafka_partition_": "k",
        "at": "23:59:59.999999",
        "ats": ["00:00:00.000000", None],
        "_kafka_partition": 7,
    }
    assert [column.name for column in state.columns][:6] == [*types, "ats", "_partition"]
    assert [stored(sink, name)[0] for name in (*values, "ats")] == [
        "f",
        1,
        "k",
        dt.time.max,
        7,
        [dt.time.min, None],
    ]
    assert sink.diagnose(ORDERS, []) == []


def test_an_old_table_stays_as_it_is_until_it_is_renamed_in_place(project_on, landing, monkeypatch):
    monkeypatch.chdir(project_on.folder)  # `verify-live` writes a report there.
    project = project_on.configure({"partition_column": "_partition"})
    project.feed({"_pos": 1})
    project.configure({}).feed({"_pos": 2, "_file": "f"})
    project.ask("rebuild", "s")
    before = landing.catalog.load_table("landing.s")
    assert {"_partition", "_pos", "_file"} <= as_stored(before).keys()

    with project.services() as running:
        [fault] = running.sink.diagnose(running.stream("s").table, [])
        assert "partition_column: _kafka_partition" in fault.fix
        [applied] = project.configure({"partition_column": "_kafka_partition"}).ask("apply")
    assert [
        each.removeprefix("ALTER TABLE `landing`.`s` RENAME COLUMN ") for each in sorted(applied["ddl"])
    ] == [
        "`_file` TO `_file_`",
        "`_partition` TO `_kafka_partition`",
        "`_pos` TO `_pos_`",
    ]
    assert files(landing.catalog.load_table("landing.s")) == files(before)

    project.configure({}).feed({"_pos": 3}, partition=4)  # As a worker with the older config would.
    project.ask("rebuild", "s")
    assert not {"_partition", "_pos", "_file"} & as_stored(landing.catalog.load_table("landing.s")).keys()
    rows = project.query("SELECT _pos, _partition, _kafka_partition FROM landing.s ORDER BY 1")
    assert [tuple(row.values()) for row in rows] == [(1, 0, 0), (2, 0, 0), (3, 4, 4)]
    assert project.cli("verify-live").status == 0


def test_the_rename_turns_times_to_text_and_lengthens_the_released_history(landing, sink):
    state = create(sink, {"at": Time(6)}, rows=numbered(at=[1, None]), layout=AS_RELEASED)
    orders(landing).transaction().set_properties(
        {"history.expire.max-snapshot-age-ms": "1"}
    ).commit_transaction()
    assert as_stored(orders(landing))["at"] == "time"
    assert commit(sink, layout=Layout(partition_column="part")).columns == state.columns
    table = orders(landing)
    assert table.scan().to_arrow()["at"].to_pylist() == ["00:00:00.000001", None]
    assert int(table.properties["history.expire.max-snapshot-age-ms"]) >= 86_400_000


def test_a_column_that_someone_has_renamed_is_not_added_again(landing, sink):
    state = create(sink, {"n": INT32}, layout=AS_RELEASED)
    orders(landing).update_schema().rename_column("_partition", "_kafka_partition").commit()
    assert sink.read(ORDERS) == state


def test_the_advice_opens_a_table_to_spark_after_someone_has_renamed_its_column(landing, sink):
    create(sink, {"at": Time(6), "_pos": INT32}, rows=numbered(at=[0]), layout=AS_RELEASED)
    orders(landing).update_schema().rename_column("_partition", "_kafka_partition").commit()
    [fault] = sink.diagnose(ORDERS, [])
    for name in re.findall(r"`partition_column: (\w+)`", fault.fix):
        commit(sink, layout=Layout(partition_column=name))
    assert (sink.diagnose(ORDERS, []), stored(sink, "at")) == ([], [dt.time.min])


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"partition_by": ["week(at)"]}, "there is no transform `week`"),
        ({"partition_by": ["bucket(0, id)"]}, "needs a size from 1"),
        ({"partition_by": ["day(at"]}, "is not a column, or a transform"),
        ({"partition_by": ["day(att)"]}, "the table has no column `att`"),
        ({"partition_by": ["day(id)"]}, "which day does not take"),
        ({"partition_by": ["day(at)", "hour(at)"]}, "two periods of `at`"),
        ({"partition_column": "_pos"}, "which is reserved"),
        ({"partition_column": "id"}, "has a column id already"),
        ({"partition_column": "Kafka Partition"}, "lower-case letters"),
    ],
)
def test_a_wrong_layout_is_refused(project_on, settings, error):
    contract = project_on.write("s.avsc", record(id="long", at=logical("timestamp-micros")))
    result = project_on.configure({"contract": contract, **settings}).cli("apply")
    assert (result.status, error in result.err) == (2, True), result.err


def test_other_warehouses_refuse_a_layout(landing, project):
    assert "Iceberg only" in project.configure({"partition_by": ["id"]}).cli("apply").err


def test_entries_have_one_spelling(landing):
    entries = [" Days( ship.At )", "bucket(16,id)", "identity(id)"]
    assert list(map(canonical_partition, entries)) == ["day(ship__at)", "bucket(16, id)", "id"]


def test_partitioning_waits_for_its_column_and_evolves(project_on, landing):
    def table():
        return landing.catalog.load_table("landing.s")

    project = project_on.configure({"partition_by": ["shop", "bucket(4, id)"]})
    project.feed({"id": 1})
    assert spec(table()) == ["bucket[4] id"]
    project.feed({"id": 2, "shop": "a"})
    assert spec(table()) == ["identity shop", "bucket[4] id"]
    old = files(table())

    [applied] = project.configure({"partition_by": ["shop", "hour(_timestamp)"]}).ask("apply")
    assert applied["ddl"] == [
        "ALTER TABLE `landing`.`s` DROP PARTITION FIELD bucket(4, `id`)",
        "ALTER TABLE `landing`.`s` ADD PARTITION FIELD hour(`_timestamp`)",
    ]
    assert (spec(table()), files(table())) == (["identity shop", "hour _timestamp"], old)
    project.configure({}).feed({"id": 3, "shop": "b"})
    project.ask("rebuild", "s")
    assert {task.file.partition[0] for task in table().scan().plan_files()} == {None, "a", "b"}
    project.configure({"partition_by": []}).ask("apply")
    assert (spec(table()), project.column("id")) == ([], [1, 2, 3])


def test_a_partition_column_widens(landing, sink):
    layout = Layout(("bucket(4, n)", "n"))
    create(sink, {"n": INT32}, rows=numbered(n=[1, 2]), layout=layout)
    commit(sink, WidenColumn(TableColumn("n", INT64), INT32), rows=numbered(2, n=[2**40]), layout=layout)
    assert select(sink, f"SELECT n FROM {ORDERS} WHERE n IN (2, {2**40}) ORDER BY n")[0].to_pylist() == [
        2,
        2**40,
    ]
    commit(sink, WidenColumn(TableColumn("n", FLOAT64), INT64), layout=layout)
    assert spec(orders(landing)) == []
    commit(sink, WidenColumn(TableColumn("n", String()), FLOAT64), rows=numbered(3, n=["x"]), layout=layout)
    assert spec(orders(landing)) == ["bucket[4] n", "identity n"]
    assert select(sink, f"SELECT _offset FROM {ORDERS} WHERE n = '2'")[0].to_pylist() == [1]
    sink.maintain(ORDERS)
    assert stored(sink, "n") == ["1", "2", str(2**40), "x"]


# The buckets follow from the hashes in the appendix of Iceberg's specification.
PARTITIONS = {
    "bucket(1000, i)": (INT32, 34, 2017239379 % 1000),
    "bucket(1000, s)": (String(), "iceberg", 1210000089 % 1000),
    "bucket(1000, d)": (Decimal(4, 2), D("14.20"), (-500754589 & 2**31 - 1) % 1000),
    "bucket(1000, z)": (ZONED, 1510871468000000, (-2047944441 & 2**31 - 1) % 1000),
    "bucket(1000, b)": (Binary(), bytes(range(4)), (-188683207 & 2**31 - 1) % 1000),
    "truncate(10, l)": (INT64, -1, -10),
    "truncate(2, t)": (String(), "éèe", "éè"),
    "truncate(50, m)": (Decimal(4, 2), D("10.65"), D("10.50")),
    "year(y)": (Date(), 2**31 - 2, 5879610),
    "month(o)": (ZONED, -1, -1),
    "hour(h)": (Timestamp(6, zoned=False), DAY, 24),
    "flag": (Boolean(), True, True),
    "a b": (Date(), 3, 3),
}


def test_each_transform_gives_the_specifications_value(landing, sink):
    names = [entry.removesuffix(")").replace("(", ", ").split(", ")[-1] for entry in PARTITIONS]
    types, values, expected = zip(*PARTITIONS.values(), strict=True)
    rows = {name: [value, None] for name, value in zip(names, values, strict=True)}
    create(sink, dict(zip(names, types, strict=True)), rows=rows, layout=Layout(tuple(PARTITIONS)))
    found = [task.file.partition for task in orders(landing).scan().plan_files()]
    assert {tuple(each[n] for n in range(len(names))) for each in found} == {expected, (None,) * len(names)}


@pytest.mark.parametrize(
    ("entry", "type_", "value", "partition", "conditions"),
    [
        ("truncate(10, v)", INT32, -(2**31), -(2**31), ["< 0", f"= {-(2**31)}"]),
        ("truncate(10, v)", INT64, 1 - 2**63, -(2**63), ["< 0", f"= {1 - 2**63}"]),
        ("truncate(50, v)", Decimal(4, 2), D("-99.99"), D("-99.99"), ["< 0", "= -99.99"]),
        ("truncate(1000, v)", Decimal(2, 0), D(-1), D(-99), ["< 0", "= -1"]),
        ("truncate(10, v)", Decimal(38, 0), D(1 - 10**38), D(1 - 10**38), ["< 0"]),
        ("hour(v)", ZONED, 9 * 10**18, 2**31 - 1, ["> '2020-01-01'"]),
        ("hour(v)", ZONED, -9 * 10**18, -(2**31), ["< '2020-01-01'"]),
    ],
)
def test_a_partition_beyond_its_types_range_is_the_nearest_within(
    landing, sink, entry, type_, value, partition, conditions
):
    create(sink, {"v": type_}, rows=numbered(v=[value, None]), layout=Layout((entry,)))
    assert {task.file.partition[0] for task in orders(landing).scan().plan_files()} == {partition, None}
    for condition in conditions:
        assert select(sink, f"SELECT _offset FROM {ORDERS} WHERE v {condition}")[0].to_pylist() == [0]


QUERIES = {
    "SELECT sum(n) FROM {0} WHERE at >= '1970-01-03'": (5, 2, {"n", "at"}),
    "SELECT sum(n) FROM {0} WHERE at < '1970-01-02' OR at IS NULL": (4, 2, {"n", "at"}),
    "SELECT sum(n) FROM {0} WHERE text IN ('1', '3')": (4, 2, {"n", "text"}),
    "SELECT sum(n) FROM {0} WHERE price = 2.00": (2, 1, {"n", "price"}),
    "SELECT sum(n) FROM {0} WHERE ratio > 9": (3, 5, {"n", "ratio"}),
    "SELECT sum(n) FROM {0} WHERE at < 'infinity' AND late IS NULL": (6, 5, {"n", "at", "late"}),
    "SELECT count(*) FROM (SELECT * FROM {0})": (5, 5, {"late"}),
    "SELECT count(*) FROM {0} a JOIN {0} b ON a.text < b.text WHERE a.n = 0 AND b.n = 2": (
        1,
        4,
        {"n", "text"},
    ),
    "SELECT count(*) FROM {0} a LEFT JOIN {0} b ON a.n = b.n AND b.n = 2": (5, 10, {"n"}),
}


def test_a_query_reads_only_the_columns_and_files_that_it_needs(landing, sink, monkeypatch):
    types = {"n": INT32, "at": ZONED, "text": String(), "price": Decimal(3, 2), "ratio": FLOAT64}
    rows = {"n": range(5), "at": [0, DAY, 2 * DAY, 3 * DAY, None], "text": list("01234")}
    rows |= {"price": list(map(D, range(5))), "ratio": [0, 0, 0, float("nan"), 0]}
    create(sink, types, rows=rows, layout=Layout(("day(at)",)))
    commit(sink, AddColumn(TableColumn("late", INT32)))
    read, real = [], compat.record_batches
    monkeypatch.setattr(compat, "record_batches", lambda *given: (read.append(given[1]), real(*given))[1])
    with closing(open_sink(landing.setting)) as reader:
        for sql, expected in QUERIES.items():
            read.clear()
            answer = select(reader, sql.replace("at ", '"at" ').format(ORDERS))[0][0].as_py()
            assert (answer, len(read), {f.name for schema in read for f in schema.fields}) == expected, sql
