"""Protobuf messages, from their bytes to the table."""

import json
import shlex
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from tests.support.protobuf import Registered, framed, meta, order, proto3

pytestmark = pytest.mark.slow

EVERYTHING = order(
    f"""
    uint64 id = 1; optional int32 stock = 2; Sort sort = 3; Ship ship = 4; repeated Ship stops = 5;
    map<string, int64> counts = 6; repeated string tags = 7; google.protobuf.Timestamp at = 8;
    google.protobuf.Duration took = 9; google.protobuf.StringValue note = 10;
    google.protobuf.Struct extra = 11;
    confluent.type.Decimal price = 12 {meta(precision=12, scale=2, unit="USD")};
    confluent.type.Decimal rate = 13;
    oneof end {{ google.protobuf.Empty lost = 14; string signed_by = 15; }}
    """,
    "enum Sort { PLAIN = 0; } message Ship { string city = 1; }",
)


def test_every_type_lands_exactly(project_on):
    sent = Registered(project_on, EVERYTHING)
    full = sent(
        id=2**64 - 1,
        stock=0,
        sort=7,
        ship={},
        stops=[{"city": "Oslo"}],
        counts={"b": -(2**63), "a": 1},
        tags=["x"],
        at={"seconds": 253_402_300_799, "nanos": 999_999_123},
        took={"seconds": -1, "nanos": -5},
        note={"value": ""},
        extra={"k": [1.5, None, True]},
        price={"value": b"\xff\x85", "scale": 1},
        rate={"value": b"\x01" + bytes(17), "scale": 40},
        lost={},
    )
    project_on.feed(full, sent(), full[:-1], full + b"\xf8\x7f\x01")
    first, second = project_on.rows()
    for name in ("stops", "counts", "extra", "lost"):
        first[name] = json.loads(first[name])
    assert first == {
        "id": 2**64 - 1,
        "stock": 0,
        "sort": "7",
        "ship__city": "",
        "stops": [{"city": "Oslo"}],
        "counts": {"a": 1, "b": -(2**63)},
        "tags": ["x"],
        "at": datetime(9999, 12, 31, 23, 59, 59, 999_999, UTC),
        "at__nanos": 123,
        "took": Decimal("-1.000000005"),
        "note": "",
        "extra": {"k": [1.5, None, True]},
        "price": Decimal("-12.30"),
        "rate": "8.7112285931760246646623899502532662132736",
        "lost": {},
        "signed_by": None,
    }
    present = {name: value for name, value in second.items() if value is not None}
    assert present == {"id": 0, "sort": "PLAIN", "stops": "[]", "counts": "{}", "tags": []}
    records = [json.loads(line) for line in project_on.cli("holds", "1", "--records").out.splitlines()]
    assert [each["reason"] for each in records] == [
        "`Order` is cut short",
        "`Order` has field 2047, which its schema lacks",
    ]


def test_a_decimal_that_its_column_cannot_hold_is_not_rounded(project):
    sent = Registered(project, order(f"confluent.type.Decimal price = 1 {meta(precision=4, scale=2)};"))
    project.feed(sent(price={"value": b"\x01", "scale": 2}), sent(price={"value": b"\x01", "scale": 3}))
    assert project.column("price") == [Decimal("0.01"), Decimal("0.001")]


def test_indexes_choose_the_message_in_either_framing(project):
    project.configure({"split_by": "record"})
    text = proto3(
        "message Order { int32 id = 1; message Line { string sku = 1; } } message Refund { bool full = 1; }"
    )
    sent, single = Registered(project, text), Registered(project, order("int32 id = 1;"), "other-value")
    values = [
        sent(id=1),
        sent("Refund", b"\x02\x02", full=True),
        sent("Order.Line", b"\x04\x00\x00", sku="a"),
        sent.bare("Refund", full=False),
        framed(single.id, single.bare(id=2), indexes=b""),
        sent("Order", b"\x02\x04", id=3),
        framed(sent.id, sent.bare(id=4), indexes=b""),
    ]
    header = [("__value_schema_id", b"\x01" + sent.guid + b"\x02\x02")]
    project.feed(*values, headers=[None, None, None, header, None, None, None])
    assert project.rows("s__order") == [{"id": 1}, {"id": 2}]
    assert project.rows("s__refund") == [{"full": True}, {"full": False}]
    assert project.rows("s__line") == [{"sku": "a"}]
    ((hold, records),) = ((each["id"], each["records"]) for each in project.holds())
    assert records == 2
    assert "its message indexes name no message" in project.cli("holds", hold, "--records").out


@pytest.mark.slow
@pytest.mark.parametrize("label", ["", "repeated"])
def test_a_message_and_a_field_inside_it_are_renamed_together(project, label):
    def send(outer, inner, value):
        version = Registered(
            project, order(f"{label} Place {outer} = 1;", f"message Place {{ string {inner} = 1; }}")
        )
        project.feed(version(**{outer: [{inner: value}] if label else {inner: value}}))

    old, new = ("ship[].city", "dest[].town") if label else ("ship.city", "dest.town")
    project.configure({"consumers": {"finance": {"reads": [old]}}})
    send("ship", "city", "Oslo")
    send("dest", "town", "Bern")
    assert (
        f"approve 1 --rename ship=dest --rename {shlex.quote(f'{old}={new}')} --r"
        in project.cli("holds", 1).out
    )

    outer_alone = project.cli("approve", 1, "--rename", "ship=dest", "--reason", "r")
    assert (outer_alone.status, "This is breaking" in outer_alone.err) == (2, True)
    project.ask("approve", 1, "--rename", f"{old}={new}", "--rename", "ship=dest", "--reason", "r")

    cities = ["Oslo", "Bern"]
    assert project.rows() == [{"ship": f'[{{"city":"{c}"}}]'} if label else {"ship__city": c} for c in cities]


@pytest.mark.slow
def test_the_hold_for_unframed_messages_names_the_setting(project):
    project.feed(Registered(project, order("int64 id = 1;")).bare(id=1))
    assert "set `format: {bare: FILE}`" in project.cli("holds", 1).out


def test_a_field_is_its_number_through_renames_approvals_and_a_rebuild(project):
    def version(fields):
        return Registered(project, order(f"int64 id = 1; {fields}"))

    def only_hold(phrase):
        (hold,) = project.holds()
        assert phrase in hold["summary"]
        return hold["id"]

    first = version(f"int32 weight = 2 {meta(unit='kg')}; string note = 3;")
    project.feed(first(id=1, weight=2, note="a"))
    renamed = version(f"int32 mass = 2 {meta(unit='kg')};")
    project.feed(renamed(id=2, mass=3))
    project.ask(
        "approve", only_hold("`weight` is renamed to `mass`"), "--rename", "weight=mass", "--reason", "r"
    )
    project.feed(version(f"sint32 mass = 2 {meta(unit='kg')};")(id=3, mass=-4))
    project.ask(
        "approve", only_hold("changes type from int32 to sint32"), "--accept-breaking", "--reason", "r"
    )
    project.feed(version(f"sint32 mass = 2 {meta(unit='g')};")(id=4, mass=5000))
    project.ask("approve", only_hold("changes unit from kg to g"), "--convert", "weight", "--reason", "r")
    project.feed(version(f"sint32 mass = 2 {meta(unit='g')}; string city = 3;")(id=5, city="Oslo"))
    only_hold("`city` reuses a number: note = 3 is now string city = 3")
    project.ask("rebuild", "s")
    assert [(row["weight"], row["note"]) for row in project.rows()] == [
        (2, "a"),
        (3, None),
        (-4, None),
        (5, None),
    ]


def test_keys_are_decoded_and_a_current_table_goes_by_them(project):
    project.configure({"current": True, "key_columns": True})
    text = proto3("message Order { string state = 1; } message Key { uint64 id = 1; string shop = 2; }")
    value, key = Registered(project, text), Registered(project, text, "s-key")
    one, zero = key("Key", b"\x02\x02", id=2**64 - 1, shop="a"), key("Key", b"\x02\x02")
    header = [("__key_schema_id", b"\x01" + key.guid + b"\x02\x02")]
    project.feed(value(state="new"), value(state="gone"), key=[one, zero])
    project.feed(value(state="paid"), None, key=[one[7:], zero], headers=[header, None])
    assert project.query("SELECT _key, _key__id, state FROM current.s") == [
        {"_key": '{"id":18446744073709551615,"shop":"a"}', "_key__id": 2**64 - 1, "state": "paid"}
    ]


def test_a_contract_fixes_a_decimals_scale_and_gives_units(project):
    contract = proto3(
        "message Other {} message Order { confluent.type.Decimal price = 1 "
        f"{meta(precision=9, scale=2, unit='EUR')}; }}"
    )
    project.configure({"contract": project.write("c.proto", contract) + "#Order"})
    project.feed(
        Registered(project, order("confluent.type.Decimal price = 1;"))(price={"value": b"\x7d", "scale": 1})
    )
    assert project.rows() == [{"price": Decimal("12.50")}]
    assert (
        "EUR"
        in project.query("SELECT comment FROM duckdb_columns() WHERE column_name = 'price'")[0]["comment"]
    )


def test_a_field_that_a_rule_encrypts_is_held(project):
    text = order('string email = 1 [(confluent.field_meta).tags = "PII"];')
    project.feed(Registered(project, text)(email="a@example.com"))
    rule = {"name": "e", "kind": "TRANSFORM", "mode": "WRITEREAD", "type": "ENCRYPT", "tags": ["PII"]}
    project.feed(Registered(project, text, ruleSet={"domainRules": [rule]})(email="Y2lwaGVy"))
    assert (project.column("email"), project.held()) == (["a@example.com"], [("schema", 1)])


def test_a_contract_from_the_registry_names_its_message(project):
    Registered(project, proto3("message Key { string id = 1; } message Order { int32 n = 1; }"))
    project.configure({"contract": {"subject": "s-value", "version": 1, "message": "Order"}})
    project.ask("apply")
    assert project.column("n") == []
