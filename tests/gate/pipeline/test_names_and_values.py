"""Faults that users of other loaders have reported, on every sink. Each `feed` is a fresh start."""

import json
import math
import time
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from gate.model.messages import Batch, message_table
from tests.support.project import decimal, field, logical, record


@pytest.fixture
def p(project_on):
    return project_on


def filled(rows):
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


def parsed(value):
    return json.loads(value) if isinstance(value, str) else value


def test_keys_that_differ_in_case_or_nesting_get_their_own_columns(p):
    p.feed({"sku": "a"})
    p.feed({"SKU": "b"}, {"a": {"b": 1}, "a__b": 2})
    p.feed({"SKU": "c", "sku": "d"})
    first, second, nested, both = filled(p.rows())
    (other,) = second
    assert (first, both) == ({"sku": "a"}, {"sku": "d", other: "c"})
    assert nested.pop("a__b") == 1
    assert list(nested.values()) == [2]


def test_long_keys_get_their_own_columns_once(p):
    message = {"k" * 63 + "1": 1, "k" * 63 + "2": 2, "é" * 40: 3}
    p.feed(message)
    p.feed(message)
    assert [list(row.values()) for row in p.rows()] == [[1, 2, 3], [1, 2, 3]]
    assert p.kinds() == ["created"]


def test_keys_that_look_like_sql_or_the_gates_own_are_data(p):
    p.feed({"order": 1, 'a"; drop table x': 2, "_offset": "north", "%s {x} $1": 3, "": 4}, start=7)
    assert [list(row.values()) for row in p.rows()] == [[1, 2, "north", 3, 4]]
    assert p.column("_offset") == [7]


def test_a_nul_is_stored_where_it_can_be_and_a_lone_surrogate_nowhere(p, landing):
    p.feed({"t": "a"}, {"t": "b\0c"}, {"t": "\ud800"}, {"t": "d"})
    assert p.column("t") == (["a", "d"] if landing.kind == "postgres" else ["a", "b\0c", "d"])
    assert sum(records for _, records in p.held()) == (2 if landing.kind == "postgres" else 1)
    assert {cause for cause, _ in p.held()} == {"record"}


@pytest.mark.parametrize("batches", [2, 1])
def test_a_fraction_is_held_if_a_stored_integer_would_not_survive(p, batches):
    messages = [{"n": 9007199254740993}, {"n": 0.5}]
    for batch in [messages] if batches == 1 else [messages[:1], messages[1:]]:
        p.feed(*batch)
    assert p.column("n") == [9007199254740993]
    assert p.held() == [("schema", 1)]


def test_a_fraction_widens_a_column_of_small_integers_and_a_huge_one_is_then_refused(p):
    p.feed({"n": 10})
    p.feed({"n": 10.5})
    p.feed({"n": 9007199254740993}, {"n": 11})
    assert p.column("n") == [10, 10.5, 11]
    assert [records for _, records in p.held()] == [1]


@pytest.mark.parametrize(("consumers", "expected"), [({}, ["19.99", "19.999"]), ({"finance": {}}, ["19.99"])])
def test_a_decimal_is_never_rounded(p, consumers, expected):
    contract = {"schema_id": "s", "version": "1", "fields": {"fee": {"type": "decimal(10,2)"}}}
    p.configure({"contract": p.write("c.json", contract), "consumers": consumers})
    p.feed(b'{"fee":19.99}', b'{"fee":19.999}')
    assert p.column("fee") == [Decimal(each) for each in expected]
    assert sum(records for _, records in p.held()) == 2 - len(expected)


def test_nan_and_infinity_are_kept(p):
    v = p.register(record(x="double", m={"type": "map", "values": "double"}))
    p.feed(v(x=math.nan, m={"a": math.nan}), v(x=-math.inf, m={"a": math.inf, "b": 1.5}))
    first, second = p.rows()
    assert math.isnan(first["x"])
    assert second["x"] == -math.inf
    assert [parsed(first["m"]), parsed(second["m"])] == [{"a": "NaN"}, {"a": "Infinity", "b": 1.5}]


def test_an_explicit_null_is_not_the_default(p):
    v = p.register(record(region=field(["string", "null"], default="eu")))
    p.feed(v(region=None), v(region="us"))
    assert p.column("region") == [None, "us"]


def test_a_column_widens_to_text_once(p):
    for code in (7, "007", 8):
        p.feed({"code": code})
    assert p.column("code") == ["7", "007", "8"]
    assert p.kinds() == ["created", "evolved"]


def test_a_list_in_a_scalar_column_is_held_alone(p):
    p.feed({"tag": 4})
    p.feed({"tag": [4]}, {"tag": 5}, {"tag": {"x": 1}})
    assert p.rows() == [{"tag": 4}, {"tag": 5}]
    assert p.held() == [("schema", 1), ("schema", 1)]
    assert [event["ddl"] for event in p.events()[1:]] == [[], []]


def test_empty_values_make_no_column(p):
    p.feed({"a": None, "b": [], "c": {}})
    assert p.rows() == [{}]
    p.feed({"a": 2, "b": [3], "c": {"d": True}})
    assert filled(p.rows()) == [{}, {"a": 2, "b": [3], "c__d": True}]


def test_far_and_negative_timestamps_are_exact_or_alone(p):
    v = p.register(record(id="int", ms=logical("timestamp-millis"), us=logical("timestamp-micros")))
    p.feed(v(id=1, ms=253402300800000, us=0), v(id=2, ms=0, us=-1500000), v(id=3, ms=2**62, us=0))
    assert p.query("SELECT us FROM landing.s WHERE id = 2") == [
        {"us": datetime(1969, 12, 31, 23, 59, 58, 500000, UTC)}
    ]
    far = p.query("SELECT CAST(ms AS text) AS ms FROM landing.s WHERE id <> 2")
    assert far in ([], [{"ms": "10000-01-01 00:00:00+00"}])
    assert sum(records for _, records in p.held()) == 2 - len(far)


def test_no_nanosecond_is_lost(p):
    v = p.register(record(at=logical("timestamp-nanos")))
    p.feed(v(at=1_700_000_000_123_456_789), v(at=-1))
    assert p.rows() == [
        {"at": datetime(2023, 11, 14, 22, 13, 20, 123456, UTC), "at__nanos": 789},
        {"at": datetime(1969, 12, 31, 23, 59, 59, 999999, UTC), "at__nanos": 999},
    ]


def test_a_local_timestamp_is_read_in_no_zone(p, monkeypatch, request):
    request.addfinalizer(time.tzset)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        p.feed(p.register(record(at=logical("local-timestamp-millis")))(at=(8 * 60 + 30) * 60_000))
        assert p.column("at") == [datetime(1970, 1, 1, 8, 30)]


def test_truncated_and_padded_messages_are_set_aside_alone(p):
    v = p.register(record(id="long", name="string", price=decimal(8, 2)))
    messages = [v(id=n, name=f"name {n}", price=Decimal(n)) for n in range(200)]
    messages[50], messages[120] = messages[50][:-4], messages[120] + b"\x02"
    p.feed(*messages)
    assert p.rows() == [{"id": n, "name": f"name {n}", "price": n} for n in range(200) if n not in (50, 120)]
    assert p.held() == [("record", 2)]


def test_what_is_not_one_json_object_is_set_aside(p):
    p.feed(b"", b"\xff\xfe", b"[1]", b'{"a":1}{"a":2}', b'{"a":1,"a":2}', b"\x00", b"[" * 100_000, {"a": 3})
    assert p.rows() == [{"a": 3}]
    assert p.held() == [("record", 7)]


@pytest.mark.parametrize("landing", ["postgres"], indirect=True)
def test_the_row_that_the_sink_refuses_is_the_one_that_pauses_its_partition(p):
    values = [b"junk", b'{"t":"later"}', b'{"t":"a"}', b'{"t":"\\u0000"}', b'{"t":"b"}']
    messages = message_table(5, partition=[0, 0, 1, 1, 1], offset=[0, 1, 0, 1, 2], value=values)
    with p.configure({"on_hold": "pause"}).services() as services:
        services.pipeline(services.stream("s")).land(Batch(messages, {0: 0, 1: 0}, {0: 2, 1: 3}))
    assert (p.column("t"), p.held()) == (["a"], [("record", 1), ("record", 1)])


def test_an_offset_past_32_bits_is_stored_exactly(p):
    p.feed({"a": 1}, start=2147483700)
    assert p.column("_offset") == [2147483700]
