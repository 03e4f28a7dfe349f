"""A value that its column cannot hold is set aside with its cause, and lands as text if a person asks."""

import json
import shlex
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

from tests.support.project import decimal, field, logical, optional, record

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)
HOURS = 3_600_000_000


def debezium(name, type_):
    return {"type": type_, "connect.name": f"io.debezium.time.{name}"}


ZONED, MICRO_TIME = debezium("ZonedTimestamp", "string"), debezium("MicroTime", "long")
DATE_TIME = {"type": "object", "properties": {"at": {"type": "string", "format": "date-time"}}}


def only_hold(project):
    (hold,) = project.holds()
    return project.ask("holds", hold["id"])


def follow_advice(project, hold):
    return project.ask(*shlex.split(hold["next"])[1:])


@pytest.mark.parametrize(
    ("type_", "good", "stored", "odd", "text", "cause"),
    [
        (ZONED, "2024-05-01T12:00:00Z", NOON, "infinity", "infinity", "is infinity"),
        (ZONED, "2024-05-01T12:00:00Z", NOON, "2016-12-31T23:59:60Z", "2016-12-31T23:59:60Z", "leap second"),
        (MICRO_TIME, HOURS, time(1), 37 * HOURS, "37:00:00", "not a time of day"),
        (MICRO_TIME, HOURS, time(1), -HOURS - 500_000, "-01:00:00.5", "not a time of day"),
        (debezium("MicroTimestamp", "long"), 0, datetime(1970, 1, 1), 2**63 - 1, "infinity", "is infinity"),
        (debezium("Date", "int"), 1, date(1970, 1, 2), 2_146_033_979, "infinity", "is infinity"),
        (debezium("Date", "int"), 1, date(1970, 1, 2), 2_932_897, "10000-01-01", "outside the years"),
        (decimal(60, 2), Decimal("1.50"), Decimal("1.50"), Decimal(10**50), str(10**50), "decimal(38,2)"),
        (
            {"type": "array", "items": ["null", MICRO_TIME]},
            [HOURS, None],
            [time(1), None],
            [HOURS, None, 37 * HOURS],
            '["01:00:00.000000",null,"37:00:00"]',
            "not a time of day",
        ),
    ],
)
def test_an_avro_value_is_set_aside_and_then_lands_as_text(project, type_, good, stored, odd, text, cause):
    v1 = project.register(record(id="long", v=optional(type_)))
    project.feed(v1(id=0, v=good), b"\0\0\0\0\1\xff", v1(id=1, v=None), v1(id=2, v=odd))
    hold = project.ask("holds", next(each["id"] for each in project.holds() if "store" in each["summary"]))
    assert (hold["records"], cause in hold["samples"][0]["reason"]) == (1, True)

    assert follow_advice(project, hold)["landed"] == 1
    project.feed(v1(id=3, v=odd))
    assert [(row["id"], row["v"], row["v__text"]) for row in project.rows()] == [
        (0, stored, None),
        (1, None, None),
        (2, None, text),
        (3, None, text),
    ]


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        ("2024-05-01T12:00:00", "has no time zone"),
        ("2016-12-31T23:59:60Z", "is a leap second"),
        ("-infinity", "is infinity"),
        ("2024-05-01T12:00:00.1234567891Z", "finer than a nanosecond"),
    ],
)
def test_a_json_schemas_date_time_lands_as_text(project, odd, cause):
    v1 = project.register(DATE_TIME, kind="JSON")
    project.feed(v1(at="2024-05-01T12:00:00Z"), v1(at=odd))
    hold = only_hold(project)
    assert cause in hold["samples"][0]["reason"]
    follow_advice(project, hold)
    assert project.rows() == [{"at": NOON, "at__text": None}, {"at": None, "at__text": odd}]


def test_the_setting_takes_any_plain_json_value_on_every_sink(project_on):
    project = project_on
    project.write(
        "c.avsc", record(n=optional(decimal(12, 2), unit="USD"), at=optional(logical("timestamp-micros")))
    )
    project.configure({"contract": "c.avsc", "as_text": ["n", "at"], "consumers": {"bi": {}}})
    values = ['"N/A"', "true", "1e60", "NaN", "[]", '{"a":[NaN,1.10]}', "2.5"]
    project.feed(*(f'{{"n": {each}}}'.encode() for each in values), {"at": "2024-05-01T12:00:00"})
    texts = ["N/A", "true", str(10**60), "NaN", "[]", '{"a":[NaN,1.1]}', None, None]
    assert (project.holds(), project.column("n__text")) == ([], texts)
    assert project.column("n") == [None] * 6 + [Decimal("2.5"), None]
    assert project.column("at__text")[-1] == "2024-05-01T12:00:00"
    assert list(project.query("SELECT * FROM published.bi__s")[0]) == ["n", "at"]


def test_an_inferred_column_stays_a_number_and_still_widens(project):
    project.configure({"as_text": ["ship"]}).feed({"ship": {"kg": 1}})
    project.feed({"ship": {"kg": "heavy"}}, {"ship": {"kg": 1.5}}, {"ship": {"kg": 2**60 + 1}})
    assert project.column("ship__kg") == [1, None, 1.5, None]
    assert project.column("ship__kg__text") == [None, "heavy", None, str(2**60 + 1)]


def test_a_plain_json_hold_for_a_missing_zone_takes_the_option_too(project):
    project.write("c.json", DATE_TIME)
    project.configure({"contract": "c.json"}).feed({"at": "2024-05-01T12:00:00"})
    project.ask("approve", only_hold(project)["id"], "--as-text", "at", "--reason", "r")
    assert project.rows() == [{"at": None, "at__text": "2024-05-01T12:00:00"}]


def test_one_hold_is_approved_a_path_at_a_time(project):
    v1 = project.register(record(a=ZONED, b=MICRO_TIME))
    project.feed(v1(a="infinity", b=0), v1(a="infinity", b=37 * HOURS))
    id_ = only_hold(project)["id"]
    assert project.ask("approve", id_, "--as-text", "a", "--reason", "r", status=1)["landed"] == 1
    hold = only_hold(project)
    assert hold["next"].startswith(f"driftgate approve {id_} --as-text b ")
    follow_advice(project, hold)
    assert (project.holds(), project.column("b__text")) == ([], [None, "37:00:00"])
    ddl = [statement for event in project.events("approved") for statement in event["ddl"]]
    assert [name for name in ("a__text", "b__text") if any(name in each for each in ddl)] == [
        "a__text",
        "b__text",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "--as-text at"),
        (("--as-text", "att"), "no column for `att`"),
        (("--as-text", "n"), "Add --as-text at"),
    ],
)
def test_a_wrong_approval_says_what_to_do(project, options, message):
    v1 = project.register(record(at=ZONED, n="long"))
    project.feed(v1(at="infinity", n=1))
    result = project.cli("approve", 1, *options, "--reason", "r")
    assert (result.status, message in result.err, project.events("approved")) == (2, True, [])


def test_text_survives_a_rebuild_and_leaves_with_its_approval(project):
    v1 = project.register(record(at=ZONED))
    project.feed(v1(at="2024-05-01T12:00:00Z"), v1(at="infinity"))
    follow_advice(project, only_hold(project))
    rows = project.rows()
    for options in ((), ("--afresh",)):
        project.ask("rebuild", "s", *options)
        assert project.rows() == rows

    project.ask("revoke", 1, "--reason", "r")
    project.feed(v1(at="-infinity"))
    project.ask("rebuild", "s", status=1)
    assert (project.rows(), project.held()) == ([{"at": NOON}], [("record", 2)])


def test_a_rebuild_keeps_text_after_the_setting_is_gone(project):
    project.configure({"as_text": ["n"]}).feed({"n": 1}, {"n": "many"})
    project.configure({}).ask("apply")
    project.ask("rebuild", "s")
    assert project.rows() == [{"n": 1, "n__text": None}, {"n": None, "n__text": "many"}]


def test_text_is_in_its_columns_unit(project):
    dollars = project.register(record(a=field(decimal(60, 2), unit="USD")))
    cents = project.register(record(a=field(decimal(60, 2), unit="USD cents")))
    project.configure({"as_text": ["a"]}).feed(dollars(a=Decimal(1)), cents(a=Decimal(10**50)))
    project.ask("approve", 1, "--convert", "a", "--reason", "r")
    assert project.column("a__text") == [None, str(10**48)]


def test_inside_a_json_column_every_time_lands(project):
    v1 = project.register(record(by_day={"type": "map", "values": record("D", at=ZONED, t=MICRO_TIME)}))
    sent = {"a": {"at": "infinity", "t": 37 * HOURS}, "b": {"at": "2024-05-01T12:00:00.1234567Z", "t": 0}}
    project.feed(v1(by_day=sent))
    assert json.loads(project.column("by_day")[0]) == {
        "a": {"at": "infinity", "t": "37:00:00"},
        "b": {"at": "2024-05-01T12:00:00.1234567Z", "t": "00:00:00.000000"},
    }
