from datetime import UTC, datetime, timedelta

from gate.ledger import traffic
from gate.ledger.records import Traffic
from gate.ledger.traffic import Point, Span

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


def record(ledger, stream, at, *counts):
    with ledger.writing() as connection:
        traffic.record(connection, stream, Traffic(int(at.timestamp()), *counts))


def points(ledger, span, since=LONG_AGO, stream=None):
    with ledger.reading() as connection:
        return traffic.points(connection, span, since, stream)


def test_commits_add_up_by_the_minute_and_by_the_hour(ledger):
    record(ledger, "a", NOON, 10, 1, 3)
    record(ledger, "a", NOON + timedelta(seconds=59), 20, 0, 4)
    record(ledger, "a", NOON + timedelta(seconds=60), 5, 2, 6)
    record(ledger, "b", NOON, 7, 0, 1)

    second = Point(NOON + timedelta(minutes=1), 5, 2, 6)
    assert points(ledger, Span.MINUTE) == {"a": [Point(NOON, 30, 1, 4), second], "b": [Point(NOON, 7, 0, 1)]}
    assert points(ledger, Span.HOUR, stream="a") == {"a": [Point(NOON, 35, 3, 6)]}
    assert points(ledger, Span.MINUTE, NOON + timedelta(seconds=90)) == {"a": [second]}


def test_minutes_are_kept_for_a_day_and_hours_for_ninety(ledger):
    for days, landed in ((0, 1), (1, 2), (90, 3)):
        record(ledger, "a", NOON + timedelta(days=days), landed, 0, 1)

    assert [each.landed for each in points(ledger, Span.MINUTE)["a"]] == [3]
    assert [each.landed for each in points(ledger, Span.HOUR)["a"]] == [2, 3]


def test_a_stream_records_each_message_once_though_a_batch_comes_twice(project):
    for _ in range(2):
        project.feed({"a": 1}, {"a": 2, "b": 3}, b"{broken", start=0)

    with project.services() as services:
        [point] = points(services.ledger, Span.HOUR)["s"]
    assert point[1:] == (2, 1, 2)
