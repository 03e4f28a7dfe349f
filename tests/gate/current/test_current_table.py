"""The current table on each sink: what it keeps, and how it follows settings, DDL and rebuilds."""

import json
from datetime import date
from decimal import Decimal

import pytest

from registry.errors import UnavailableError
from tests.support.debezium import BYTES, DATE, INT, LONG, TEXT, Source, Topic, array, current, land, money

only_duckdb = pytest.mark.parametrize("landing", ["duckdb"], indirect=True)


def test_it_follows_changes_ddl_a_truncate_and_a_rebuild_and_views_read_it(project_on):
    project = project_on.configure({"envelope": "debezium", "consumers": {"crm": {"policy": "landing"}}})
    source, topic = Source({"id": INT, "visits": INT, "balance": money(), "note": TEXT}), Topic(project)

    def check():
        land(project, topic.send(source.events))
        source.events.clear()
        assert current(project) == source.table()
        assert project.query("SELECT id FROM published.crm__s ORDER BY 1") == current(project, "id")

    for id_ in range(6):
        source.insert(id=id_, visits=1, balance=Decimal("19.99"), note="n")
    check()
    source.columns |= {"visits": LONG, "balance": money(14, 4), "born": DATE}
    source.update(1, visits=2**40, balance=Decimal("1.2345"), born=date(1990, 5, 17))
    source.delete(2)
    source.update(3, id=30)
    check()
    source.truncate()
    source.insert(id=4, note="again")
    check()
    project.ask("rebuild", "s", "--without", "note")
    assert current(project) == [{"id": 4, "visits": None, "balance": None, "born": None}]


@pytest.mark.parametrize("converter", ["connect", "avro"])
def test_a_placeholder_of_any_type_takes_the_last_real_value_also_from_an_old_key(project_on, converter):
    large = {
        "text": (TEXT, "long"),
        "bytes": (BYTES, b"long"),
        "texts": (array(TEXT), ["a", None]),
        "blobs": (array(BYTES), [b"a"]),
        "ints": (array(INT), [1, 2]),
        "dates": (array(DATE), [date(2020, 1, 1)]),
        "sums": (array(money()), [Decimal("1.50")]),
    }
    project = project_on.configure({"envelope": "debezium"})
    source = Source(
        {"day": DATE, "n": INT} | {name: each[0] for name, each in large.items()}, ("day",), large
    )
    source.insert(day=date(2020, 1, 1), n=0, **{name: each[1] for name, each in large.items()})
    source.update(date(2020, 1, 1), n=1)
    source.update(date(2020, 1, 1), day=date(2021, 1, 1))
    created, updated, *rest = Topic(project, converter, partitions=1).send(source.events)
    land(project, [created], [updated])
    assert current(project) == [source.table()[0] | {"day": date(2020, 1, 1)}]
    land(project, rest[:2], rest[2:])
    assert current(project) == source.table()


@only_duckdb
def test_a_placeholder_with_no_earlier_value_is_null(project_on):
    source = Source({"id": INT, "n": INT, "bio": TEXT}, toasted=["bio"])
    source.insert(id=1, bio="before the topic began")
    source.update(1, n=1)
    land(project_on.configure({"envelope": "debezium"}), Topic(project_on).send(source.events[1:]))
    assert current(project_on) == [{"id": 1, "n": 1, "bio": None}]


@only_duckdb
def test_a_tombstone_deletes_where_compaction_has_removed_the_delete_before_it(project_on):
    source = Source({"id": INT})
    source.insert(id=1)
    source.delete(1)
    created, tombstone = Topic(project_on).send(source.events[::2])
    land(project_on.configure({"envelope": "debezium"}), [created], [tombstone])
    assert current(project_on) == []


def test_turning_it_on_fills_it_from_the_table_and_another_setting_fills_it_anew(project_on):
    project = project_on.configure({"consumers": {"crm": {}}})
    rows = [{"id": 1, "v": 9}, {"id": 1, "v": 5}, {"id": 2, "v": 1}, None, {"id": 3, "v": 1}]
    keys = [b'{"id":1,"x":1.0}', b'{ "x":1, "id":1 }', b'{"id":2,"x":0}', b'{"id":2,"x":0}', None]
    project.feed(*rows, key=keys)
    for setting, expected in [
        (True, [{"id": 1, "v": 5}]),
        ({"key": ["id"], "order_by": ["v"]}, [{"id": 1, "v": 9}, {"id": 3, "v": 1}]),
    ]:
        project.configure({"consumers": {"crm": {}}, "current": setting}).ask("apply")
        assert current(project) == project.query("SELECT * FROM published.crm__s ORDER BY 1") == expected
    project.configure({"consumers": {"crm": {}}}).ask("apply")
    assert len(project.query("SELECT * FROM published.crm__s")) == 4


@only_duckdb
@pytest.mark.parametrize(
    ("type_", "older", "newer"),
    [
        ("bigint", -2, 1),
        ("double", -2.5, -0.5),
        ("decimal(20,2)", "-0.01", "100000000000000000.00"),
        ("string", "a", "a b"),
        ("date", "1969-12-31", "1970-01-02"),
        ("timestamptz(9)", "2024-01-01T00:00:00.000000001Z", "2024-01-01T00:00:00.000000002Z"),
    ],
)
def test_order_by_takes_a_column_of_any_type(project_on, type_, older, newer):
    fields = {"at": {"type": type_}, "name": {"type": "string"}}
    contract = project_on.write("c.json", {"schema_id": "c", "version": "v1", "fields": fields})
    project_on.configure({"contract": contract, "current": {"order_by": ["at"]}})
    project_on.feed({"at": newer, "name": "newer"}, {"at": older, "name": "older"}, key=[b"k"] * 2)
    assert current(project_on, "name") == [{"name": "newer"}]


def test_a_long_key_and_one_that_looks_like_sql_are_keys_like_any_other(project_on):
    keys = [json.dumps([each * 7919 for each in range(3000)]).encode(), b"'); DROP TABLE s; --%s $1", b""]
    project_on.configure({"current": True})
    for version in (1, 2):
        project_on.feed(*({"id": id_, "v": version} for id_ in range(3)), key=keys)
    assert current(project_on) == [{"id": id_, "v": 2} for id_ in range(3)]


@only_duckdb
def test_a_later_file_wins_and_the_topic_wins_over_files(project_on):
    project = project_on.configure({"current": {"key": ["id"]}})
    project.feed({"id": 1, "v": "topic"})
    for name in ("first", "second"):
        project.ask("ingest", "s", project.write(f"{name}.json", [{"id": id_, "v": name} for id_ in (1, 2)]))
    assert current(project) == [{"id": 1, "v": "topic"}, {"id": 2, "v": "second"}]


@pytest.mark.parametrize("landing", ["duckdb", "postgres"], indirect=True)
def test_a_table_of_that_name_is_never_overwritten_and_a_dropped_one_is_filled_again(project_on, landing):
    landing.execute('CREATE SCHEMA "current"; CREATE TABLE "current".s AS SELECT 7 AS id')
    with pytest.raises(UnavailableError, match=r"current\.s exists, and the gate did not make it"):
        project_on.configure({"current": True}).feed({"id": 1}, key=[b"1"])
    assert current(project_on) == [{"id": 7}]
    landing.execute('DROP TABLE "current".s')
    project_on.feed({"id": 1}, key=[b"1"])
    landing.execute('DROP TABLE "current".s')
    project_on.feed({"id": 2}, key=[b"2"])
    assert current(project_on) == [{"id": 1}, {"id": 2}]


@only_duckdb
def test_a_setting_that_names_no_field_is_refused(project_on):
    project_on.feed({"order_id": 1})
    result = project_on.configure({"current": {"key": ["orderid"]}}).cli("apply")
    assert result.status == 2
    assert (
        "`current.key` has `orderid`, but the table has no such field. Did you mean `order_id`?" in result.err
    )
