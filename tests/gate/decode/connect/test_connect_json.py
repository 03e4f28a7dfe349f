"""`format: connect_json`: each message's own schema is its writer schema."""

import json
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

from gate.decode.connect import schema as translation
from gate.schemas import cache
from tests.support.debezium import BYTES, DATE, INT, LONG, TEXT, array, money, struct
from tests.support.project import batch_of

ANY_SCALE = struct(
    {"scale": INT, "value": BYTES}, ["scale", "value"], name="io.debezium.data.VariableScaleDecimal"
)


def named(name, type_="int64", **parameters):
    return {"type": type_, "name": name, "parameters": parameters}


def message(fields, **payload):
    return json.dumps({"schema": struct(fields), "payload": payload}, separators=(",", ":")).encode()


@pytest.fixture
def connect(project):
    return project.configure({"format": "connect_json"})


def test_each_type_lands_as_itself(connect):
    cases = [
        ({"type": "int8"}, -128, -128),
        ({"type": "int16"}, 7, 7),
        (LONG, 2**63 - 1, 2**63 - 1),
        ({"type": "float"}, 0.5, 0.5),
        ({"type": "double"}, "-Infinity", float("-inf")),
        ({"type": "boolean"}, False, False),
        (TEXT, "Zoë", "Zoë"),
        (BYTES, "AP8Q", b"\x00\xff\x10"),
        (money(), "B88=", Decimal("19.99")),
        (money(), -0.05, Decimal("-0.05")),
        (ANY_SCALE, {"scale": 24, "value": "MDk="}, "0.000000000000000000012345"),
        (DATE, -1, date(1969, 12, 31)),
        (named("org.apache.kafka.connect.data.Timestamp"), 1500, datetime(1970, 1, 1, 0, 0, 1, 500_000, UTC)),
        (named("io.debezium.time.MicroTimestamp"), 1, datetime(1970, 1, 1, 0, 0, 0, 1)),
        (named("io.debezium.time.MicroTime"), 86_399_999_999, time(23, 59, 59, 999_999)),
        (
            named("io.debezium.time.ZonedTimestamp", "string"),
            "2024-03-10T12:00:00+02:00",
            datetime(2024, 3, 10, 10, tzinfo=UTC),
        ),
        (array(money()), ["B88=", None], [Decimal("19.99"), None]),
        (array(struct({"on": DATE})), [{"on": 0}], '[{"on":"1970-01-01"}]'),
        ({"type": "map", "keys": TEXT, "values": money()}, {"a": "B88="}, '{"a":19.99}'),
        ({"type": "map", "keys": INT, "values": TEXT}, [[1, "x"]], '[{"key":1,"value":"x"}]'),
    ]
    names = [f"c{chr(97 + number)}" for number in range(len(cases))]
    fields, sent, landed = (dict(zip(names, each, strict=True)) for each in zip(*cases, strict=True))
    connect.feed(message(fields, **sent), message(fields))
    assert connect.rows() == [landed, dict.fromkeys(names)]


def test_a_rename_a_drop_and_a_narrower_scale_are_held(connect):
    connect.feed(message({"name": TEXT, "legacy": INT, "balance": money()}))
    connect.feed(
        message({"full_name": TEXT, "legacy": INT, "balance": money()}),
        message({"name": TEXT, "balance": money()}),
        message({"name": TEXT, "legacy": INT, "balance": money(12, 1)}),
    )
    changes = [{(each["path"], each["kind"]) for each in hold["changes"]} for hold in connect.holds()]
    assert changes == [
        {("name", "removed_optional"), ("full_name", "added_field")},
        {("legacy", "removed_optional")},
        {("balance", "scale_narrowed")},
    ]


def test_an_enums_allowed_values_are_judged(connect):
    connect.configure({"format": "connect_json", "consumers": {"billing": {}}})
    for allowed in (r"free,a\,b", r"free,a\,b,team"):
        connect.feed(
            message({"tier": named("io.debezium.data.Enum", "string", allowed=allowed)}, tier="free")
        )
    [hold] = connect.holds()
    assert '`tier` may now be "team"' in hold["summary"]


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b'{"n":"1"}', "Expected `int | null`, got `str` - at `$.n`"),
        (b'{"n":2147483648}', "`n` does not fit in 32 bits"),
        (b'{"f":1e300}', "at `$.f`"),
        (b'{"n":1,"more":2}', "unknown field `more`"),
        (b'{"m":"19.99"}', "at `$.m`"),
        (b'{"m":0.001}', "Expected a decimal with the scale 2"),
        (b'{"n":1},"more":2', ""),
    ],
)
@pytest.mark.parametrize("place", [0, 1])
def test_a_payload_that_breaks_its_schema_is_a_dead_letter_alone(connect, payload, reason, place):
    messages = [message({"n": INT, "m": money(), "f": {"type": "float"}}, n=1)]
    messages.insert(place, messages[0].replace(b'{"n":1}', payload))
    connect.feed(*messages)
    assert connect.column("n") == [1]
    [sample] = connect.ask("holds", 1)["samples"]
    assert (sample["offset"], reason in sample["reason"]) == (place, True)


def test_spacing_and_order_do_not_matter_and_a_null_payload_is_a_tombstone(connect):
    schema = struct({"n": INT})
    connect.feed(
        json.dumps({"payload": {"n": 1}, "schema": schema}, indent=2).encode(),
        message({"n": INT}, n=2),
        {"schema": None, "payload": {"n": 3}},
        {"n": 4},
        {"schema": None, "payload": None},
    )
    assert (connect.column("n"), connect.column("_tombstone")) == ([1, 2, 3, 4, None], [False] * 4 + [True])


def test_a_schema_that_is_not_connects_is_named_as_the_cause(connect):
    connect.feed({"schema": {"type": "record"}, "payload": {}})
    assert "not a Kafka Connect schema: the type 'record' is unknown" in connect.holds()[0]["summary"]


def test_a_key_lands_without_its_schema_and_with_its_types(connect):
    connect.feed(message({"n": INT}, n=1), key=[message({"day": DATE, "sum": money()}, day=1, sum="B88=")])
    assert connect.column("_key") == ['{"day":"1970-01-02","sum":19.99}']


def test_a_schema_is_read_once_while_it_is_in_a_cache_of_bounded_size(connect, monkeypatch):
    read = []
    monkeypatch.setattr(cache, "as_avro", lambda source: read.append(source) or translation.as_avro(source))
    monkeypatch.setattr(cache, "MOST_SCHEMAS", 2)
    with connect.services() as services:
        pipeline = services.pipeline(services.stream("s"))
        for names, count in (("aaba", 2), ("ab", 2), ("cda", 5)):
            pipeline.decode(batch_of([message({name: INT}) for name in names]).messages)
            assert len(read) == count


def test_without_the_setting_it_lands_as_before_with_one_hint_and_a_rebuild_reads_it_anew(project):
    project.feed(message({"m": money()}, m="B88="))
    project.feed(message({"m": money(), "n": INT}, m="B88=", n=1))
    assert project.column("payload__m") == ["B88="] * 2
    assert ["format: connect_json" in each["summary"] for each in project.events()] == [True, False]

    project.configure({"format": "connect_json"})
    refused = project.cli("apply")
    assert (refused.status, "--afresh" in refused.err) == (2, True)
    project.ask("rebuild", "s", "--afresh")
    project.feed(message({"m": money(), "n": INT}, m="AQ==", n=2))
    project.ask("rebuild", "s")
    amounts = map(Decimal, ("19.99", "19.99", "0.01"))
    assert project.rows() == [{"m": m, "n": n} for m, n in zip(amounts, (None, 1, 2), strict=True)]
