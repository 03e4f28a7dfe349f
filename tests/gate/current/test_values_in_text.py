"""Times and numbers in text still order and delete rows, and a new `format` keeps what it should."""

import pytest

from tests.support.debezium import INT, TEXT, Source, Topic, current, land


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("2024-01-01T00:00:00Z", "2024-01-01T00:00:00.500Z"),
        ("2024-01-01T10:00:00+02:00", "2024-01-01T09:00:00Z"),
        ("9", "10"),
    ],
)
def test_order_by_reads_times_and_numbers_in_text(project, older, newer):
    project.configure({"current": {"order_by": ["v"]}}).feed({"v": older}, {"v": newer}, key=[b"k"] * 2)
    assert current(project) == [{"v": newer}]


def test_a_stray_text_in_the_order_turns_no_other_row_back(project):
    project.configure({"current": {"order_by": ["v"]}})
    project.feed({"id": 1, "v": 9, "n": "old"}, {"id": 1, "v": 10, "n": "new"}, key=[b"1"] * 2)
    project.feed({"id": 2, "v": "n/a"}, key=[b"2"])
    assert current(project, "id, n")[0] == {"id": 1, "n": "new"}


def test_a_sources_number_in_text_orders_as_a_number(project):
    project.configure({"envelope": "debezium", "current": {"order_by": ["source.scn"]}})
    events = ({"op": "u", "source": {"scn": scn}, "after": {"n": scn}} for scn in ("999", "1000"))
    project.feed(*events, key=[b"k"] * 2)
    assert current(project) == [{"n": "1000"}]


def test_a_timestamp_in_plain_json_marks_a_deleted_row(project):
    project.configure({"current": {"deleted": "deleted_at"}})
    project.feed({"id": 1, "deleted_at": "2024-01-01T00:00:00Z"}, key=[b"1"])
    assert current(project) == []


def test_a_field_that_was_left_out_stays_out_under_a_new_format(project):
    project.feed({"id": 1, "ssn": "secret"})
    project.ask("rebuild", "s", "--without", "ssn")
    project.configure({"format": "connect_json"}).ask("rebuild", "s", "--afresh")
    assert project.rows() == [{"id": 1}]


def test_a_hold_from_before_the_envelope_is_judged_again_by_the_rebuild(project):
    source, topic = Source({"id": INT, "n": TEXT}), Topic(project, "avro")
    source.insert(id=1, n="a")
    land(project, topic.send(source.events))
    source.columns = {"id": INT, "m": TEXT}
    source.insert(id=2, m="b")
    land(project, topic.send(source.events[1:]))
    project.configure({"envelope": "debezium"}).cli("rebuild", "s", "--afresh")
    [hold] = project.holds()
    assert {each["path"] for each in hold["changes"]} == {"m", "n"}
