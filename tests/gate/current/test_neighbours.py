"""The current table beside the value watch, other writers, and what users add to the warehouse."""

from decimal import Decimal
from unittest import mock

import pyarrow as pa
import pytest

from gate.sinks.iceberg import current as iceberg_current
from tests.support.debezium import (
    BYTES,
    INT,
    LONG,
    PLACEHOLDER,
    SOURCE,
    TEXT,
    Source,
    Topic,
    current,
    land,
    money,
    struct,
)

ENVELOPE = {"envelope": "debezium"}
NANOS = {"type": "int64", "name": "io.debezium.time.NanoTimestamp"}


def on(*kinds):
    return pytest.mark.parametrize("landing", kinds, indirect=True)


def send(project, topic, source):
    land(project, topic.send(source.events))
    source.events.clear()


def test_the_watch_does_not_take_deletes_for_nulls(project):
    project.configure(ENVELOPE | {"checks": {"learn_records": 200, "columns": {"state": "hold"}}})
    source, topic = Source({"id": INT, "state": TEXT}), Topic(project)
    for id_ in range(600):
        source.insert(id=id_, state="paid")
    send(project, topic, source)
    for id_ in range(300):
        source.delete(id_)
    send(project, topic, source)
    assert (project.holds(), project.events("value_drift")) == ([], [])


@on("postgres")
def test_a_maps_placeholder_stays_out_after_a_rebuild(project_on):
    row = struct({"id": INT, "tags": {"type": "map", "keys": TEXT, "values": TEXT}})
    schema = struct({"before": row, "after": row, "source": SOURCE, "op": TEXT})
    for lsn, tags in enumerate([{"a": "b"}, {PLACEHOLDER: PLACEHOLDER}], 1):
        payload = {
            "op": "u",
            "source": {"connector": "postgresql", "lsn": lsn},
            "after": {"id": 1, "tags": tags},
        }
        project_on.configure(ENVELOPE).feed({"schema": schema, "payload": payload}, key=[b'{"id":1}'])
    project_on.ask("rebuild", "s")
    assert current(project_on) == [{"id": 1, "tags": '{"a": "b"}'}]


@pytest.mark.parametrize(
    ("type_", "old", "new", "key"),
    [
        (money(), Decimal("1.50"), Decimal("2.50"), []),
        (NANOS, 123456789, 5, ["k"]),
        (BYTES, b"\0", b"x", ["k"]),
    ],
)
def test_a_key_update_keeps_a_large_value_whatever_the_keys_type(project, type_, old, new, key):
    source = Source({"k": type_, "bio": TEXT}, key=("k",), toasted=["bio"])
    source.insert(k=old, bio="long")
    source.update(old, k=new)
    send(project.configure(ENVELOPE | {"current": {"key": key}}), Topic(project), source)
    assert current(project, "bio") == [{"bio": "long"}]


def test_named_keys_that_differ_by_nanoseconds_are_two_rows(project):
    source = Source({"k": NANOS}, key=("k",))
    source.insert(k=1001)
    source.insert(k=1002)
    send(project.configure(ENVELOPE | {"current": {"key": ["k"]}}), Topic(project), source)
    assert len(current(project)) == 2


@on("iceberg")
def test_a_refresh_that_another_has_overtaken_does_not_go_back(project_on):
    project_on.configure({"current": True}).feed({"v": 1}, key=[b"k"])
    refresh = iceberg_current.refresh

    def overtaken(*arguments):
        with mock.patch.object(iceberg_current, "refresh", refresh):
            if current(project_on) == [{"v": 1}]:
                project_on.feed({"v": 2}, key=[b"k"])
        refresh(*arguments)

    with mock.patch.object(iceberg_current, "refresh", overtaken), project_on.services() as services:
        services.sink.refresh_current(services.stream("s").table)
    assert current(project_on) == [{"v": 2}]


@on("iceberg")
def test_maintenance_leaves_a_table_that_the_gate_did_not_make(project_on, landing):
    landing.catalog.create_namespace("current")
    theirs = landing.catalog.create_table("current.s", pa.schema([("id", pa.int64())]))
    for id_ in range(25):
        theirs.append(pa.table({"id": [id_]}))
    project_on.configure({"current": True}).feed({"id": 1}, key=[b"1"])
    with project_on.services() as services:
        services.sink.maintain(services.stream("s").table)
    assert landing.catalog.load_table("current.s").metadata_location == theirs.metadata_location


@on("duckdb", "postgres")
def test_a_column_that_a_user_added_is_not_dropped(project_on, landing):
    project_on.configure({"current": True}).feed({"id": 1}, key=[b"1"])
    landing.execute("""ALTER TABLE "current".s ADD COLUMN note TEXT DEFAULT 'mine'""")
    project_on.feed({"id": 2}, key=[b"2"])
    assert current(project_on)[0] == {"id": 1, "note": "mine"}


@on("duckdb", "postgres")
@pytest.mark.parametrize("table", ["landing", "current"])
@pytest.mark.parametrize(
    "statement", ['CREATE VIEW mine AS SELECT n FROM "{}".s', 'CREATE INDEX mine ON "{}".s (n)']
)
def test_a_users_view_or_index_holds_only_the_widening_that_it_blocks(project_on, landing, table, statement):
    source, topic = Source({"id": INT, "n": INT}), Topic(project_on.configure(ENVELOPE))
    source.insert(id=1, n=1)
    send(project_on, topic, source)
    landing.execute(statement.format(table))
    source.insert(id=2, n=2)
    source.columns["n"] = LONG
    source.insert(id=3, n=2**40)
    send(project_on, topic, source)
    assert current(project_on, "id")[:2] == [{"id": 1}, {"id": 2}]


@on("iceberg")
def test_icebergs_current_tables_keep_ten_minutes_of_snapshots(project_on, landing):
    project_on.configure({"current": True}).feed({"a": 1}, key=[b"1"])
    for name in ("current.s", "current._deletes_s"):
        assert landing.catalog.load_table(name).properties["history.expire.max-snapshot-age-ms"] == "600000"
