"""Schema histories that have tripped other loaders, on every sink."""

import json
from decimal import Decimal

import pytest

from tests.support.project import decimal, optional, record


@pytest.fixture
def p(project_on):
    return project_on


def test_unscaled_decimals_are_read_by_their_own_schema(p):
    v1, v2 = p.register(record(x=decimal(8, 2))), p.register(record(x=decimal(9, 3)))
    unscaled_1250 = b"\x04\x04\xe2"
    p.feed(v1.prefix + unscaled_1250)
    p.feed(v2.prefix + unscaled_1250, v1.prefix + unscaled_1250)
    assert p.column("x") == [Decimal("12.5"), Decimal("1.25"), Decimal("12.5")]


def test_evolution_follows_the_schema_and_not_the_values(p):
    v1 = p.register(record(parcel=optional(record("P", width="int"))))
    v2 = p.register(record(parcel=optional(record("P", width="int", depth=optional("int")))))
    p.feed(v1(parcel={"width": 1}))
    p.feed(v2(parcel=None))
    assert p.rows() == [
        {"parcel__width": 1, "parcel__depth": None},
        {"parcel__width": None, "parcel__depth": None},
    ]


def test_a_record_with_no_fields_can_gain_one(p):
    p.feed(p.register(record())({}))
    p.feed(p.register(record(a=optional("int")))(a=1))
    assert p.rows() == [{"a": None}, {"a": 1}]


def test_a_unions_branch_can_be_told_afterwards(p):
    v = p.register(record(u=["null", "long", "string"], r=[record("Cat", n="int"), record("Dog", n="int")]))
    p.feed(v(u=8, r=("Cat", {"n": 1})), v(u="8", r=("Dog", {"n": 1})))
    first, second = p.query(
        "SELECT CAST(u AS text) AS u, CAST(r AS text) AS r FROM landing.s ORDER BY _offset"
    )
    assert json.loads(first["u"]) != json.loads(second["u"])
    assert [json.loads(first["r"]), json.loads(second["r"])] == [{"Cat": {"n": 1}}, {"Dog": {"n": 1}}]


def test_a_type_that_two_references_share_is_not_recursion(p):
    def refer(*names):
        return [{"name": name, "subject": name, "version": 1} for name in names]

    p.register(record("Point", x="int"), "Point")
    p.register(record("Start", at="Point"), "Start", references=refer("Point"))
    p.register(record("End", at="Point"), "End", references=refer("Point"))
    trip = p.register(record("Trip", start="Start", end="End"), references=refer("Start", "End"))
    p.feed(trip(start={"at": {"x": 1}}, end={"at": {"x": 2}}))
    assert p.rows() == [{"start__at__x": 1, "end__at__x": 2}]


@pytest.mark.parametrize("order", [(1, 2, 1), (2, 1, 2)])
def test_versions_land_in_any_order(p, order):
    versions = {1: p.register(record(a="int")), 2: p.register(record(a="int", b="int"))}
    for number in order:
        p.feed(versions[number](a=number, b=0))
    assert p.column("a") == list(order)
    assert not [
        each for event in p.events() for each in event["changes"] if each["kind"].startswith("removed")
    ]


def test_keys_made_from_data_are_one_hold_and_real_fields_still_land(p):
    p.feed(*({"hits": {f"u{n}": 1}} for n in range(2500)))
    p.feed(*({"hits": {f"u{n}": 1}} for n in range(2500, 4999)))
    p.feed({"hits": {"u4999": 1}}, {"country": "NZ"})
    assert p.rows() == [{"country": "NZ"}]
    assert p.held() == [("limit", 5000)]
    assert p.kinds() == ["held", "created"]


def test_the_daily_cap_stops_one_new_key_a_batch(p):
    p.configure({"limits": {"new_columns_per_day": 4}})
    for key in "abcdefgh":
        p.feed({key: 1})
    assert list(p.rows()[0]) == ["a", "b", "c", "d", "e"]
    assert p.held() == [("limit", 3)]


def test_a_first_batch_of_tombstones_lands_with_no_event(p):
    p.feed(None, None, key=[b"a", b"b"])
    assert p.query("SELECT _key, _tombstone FROM landing.s ORDER BY _offset") == [
        {"_key": "a", "_tombstone": True},
        {"_key": "b", "_tombstone": True},
    ]
    assert p.events() == []
