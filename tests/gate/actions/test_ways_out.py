"""The advised way out of a hold works, loses nothing, and lifts no cap that the hold did not show."""

import json
import shlex
from decimal import Decimal

import pytest

from tests.support.project import decimal, field, optional, record


def advice(project, hold=1):
    details = project.ask("holds", hold)
    commands = [details["next"], *details["alternatives"]]
    return [each.removeprefix("driftgate ").removesuffix(' --reason "..."') for each in commands]


def follow(project, command, status=0):
    return project.ask(*shlex.split(command), "--reason", "r", status=status)


def test_an_object_with_columns_lands_as_json_and_those_columns_go_on_filling(project_on):
    project = project_on.configure({"consumers": {"bi": {}}})
    project.feed({"seen_by": {"user_1": 1}})
    sent = [{"user_1": n, f"user_{n}": 0} for n in range(2, 202)]
    project.feed(*({"seen_by": each} for each in sent))
    assert advice(project) == ["approve 1 --as-json seen_by", "approve 1 --accept-breaking"]
    assert follow(project, advice(project)[0])["landed"] == 200

    project.feed({"seen_by": {"user_1": 202, "anyone": True}})
    rows = project.rows()
    assert [row["seen_by__user_1"] for row in rows] == list(range(1, 203))
    assert [json.loads(row["seen_by"]) for row in rows[1:-1]] == sent
    assert (list(rows[0]), project.holds()) == (["seen_by__user_1", "seen_by"], [])
    assert project.query("SELECT * FROM published.bi__s ORDER BY 1")[-1] == {"seen_by__user_1": 202}
    project.ask("rebuild", "s")
    assert project.rows() == rows


def test_a_hold_names_every_object_with_keys_made_from_data(project):
    project.feed({"id": 0})
    project.feed(*({"id": n, "a": {f"user_{n}": 1}, "b": {f"sku_{n}": 1}} for n in range(300)))
    assert "the keys of `a` and `b`" in project.holds()[0]["summary"]
    refused = project.cli("approve", 1, "--as-json", "a", "--reason", "r")
    assert (refused.status, "Add --as-json b," in refused.err) == (2, True)
    assert follow(project, advice(project)[0])["landed"] == 300
    assert list(project.rows()[0]) == ["id", "a", "b"]


def test_landing_an_object_as_json_lifts_no_cap(project):
    project.feed({"id": 0})
    names = {f"name_{a}{b}": 1 for a in "abcdef" for b in "abcde"}
    project.feed(*({"a": {f"user_{n}": 1}} | names for n in range(30)))
    assert follow(project, advice(project)[0], status=1)["holds"] == [2]
    assert "limits.new_columns_per_batch" in project.holds()[0]["summary"]
    assert follow(project, advice(project, 2)[0])["landed"] == 30


def test_the_daily_cap_is_lifted_only_if_the_hold_shows_it(project):
    def names(prefix, count):
        return ({f"{prefix}_{'x' * n}": 1} for n in range(count))

    project.configure({"limits": {"new_columns_per_batch": 0, "new_columns_per_day": 10}}).feed({"id": 0})
    for prefix in "ab":
        project.feed(*names(prefix, 8))
    assert "per_day" not in project.holds()[0]["summary"]
    assert follow(project, "approve 1", status=1)["landed"] == 10
    assert "limits.new_columns_per_day" in project.holds()[0]["summary"]
    assert follow(project, "approve 2")["landed"] == 6

    project.feed(*names("c", 11))
    assert all(each in project.holds()[0]["summary"] for each in ("per_batch", "per_day"))
    assert follow(project, "approve 3")["landed"] == 11


@pytest.mark.parametrize("first", [[], [{"id": 0}]], ids=["in a new table", "beside a column"])
def test_keys_made_from_data_at_the_top_level_land_as_one_column(project, first):
    sent = [{"id": n, f"sensor_{n}": n} for n in range(1, 41)]
    for batch in filter(None, (first, sent)):
        project.feed(*batch)
    assert advice(project)[0] == "approve 1 --as-json ."
    follow(project, advice(project)[0])
    project.feed({"id": 41, "other": 1})
    rows = project.rows()[len(first) :]
    assert [json.loads(row["value"]) for row in rows] == [*sent, {"id": 41, "other": 1}]
    assert [row.get("id") for row in rows] == (list(range(1, 42)) if first else [None] * 41)


def test_an_object_whose_keys_are_names_can_land_as_json(project):
    project.feed({"id": 0})
    project.feed({"likes": {a + b: 1 for a in "abcdef" for b in "uvxyz"}})
    assert advice(project) == ["approve 1", "approve 1 --as-json likes"]
    follow(project, advice(project)[1])
    assert list(project.rows()[0]) == ["id", "likes"]


@pytest.mark.parametrize("aliases", [[], ["amount"]])
def test_a_rename_with_a_new_unit_is_advised_with_its_conversion(project, aliases):
    dollars = project.register(record(amount=field(decimal(12, 2), unit="USD")))
    cents = project.register(record(amount_cents=field("long", unit="USD cents", aliases=aliases)))
    project.configure({"consumers": {"finance": {}}}).feed(
        dollars(amount=Decimal(5)), cents(amount_cents=650)
    )
    assert "`amount_cents` is in USD cents, and `amount` in USD." in project.holds()[0]["summary"]
    assert advice(project) == [
        "approve 1 --rename amount=amount_cents --convert amount",
        "approve 1 --accept-breaking",
    ]
    assert "  or:   driftgate approve 1 --accept-breaking" in project.cli("holds", 1).out
    follow(project, advice(project)[0])
    assert project.query("SELECT amount FROM published.finance__s") == [
        {"amount": 5},
        {"amount": Decimal("6.5")},
    ]


@pytest.mark.parametrize(
    ("old", "new", "is_likely"),
    [
        ({"name": "string"}, {"full_name": "string"}, True),
        ({"order_id": "long"}, {"orderId": "long"}, True),
        ({"adress": "string"}, {"address": "string"}, True),
        ({"qty": field("long", meaning="Units sold")}, {"sold": field("long", meaning="Units sold")}, True),
        ({"took_s": field("double", unit="s")}, {"took_ms": field("long", unit="ms")}, True),
        ({"amount": "long"}, {"carrier": "long"}, False),
        ({"amount": "long"}, {"net_amount": "long"}, False),
        ({"address_line_1": "string"}, {"address_line_2": "string"}, False),
        ({"amount": field("long", unit="USD")}, {"amount_cents": "long"}, False),
        ({"amount": field("long", unit="USD")}, {"amount_eur": field("long", unit="EUR")}, False),
        ({"price": field("long", meaning="List")}, {"sale_price": field("long", meaning="Paid")}, False),
        ({"amount": "long"}, {"tax_amount": "long"}, False),
        ({"amount": field("long", unit="USD")}, {"amount_minor": "long"}, False),
        ({"timeout_s": "long"}, {"timeout_ms": field("long", unit="ms")}, False),
        ({"amount": field("long", unit="USD")}, {"amount_cents": field("long", aliases=["amount"])}, False),
        ({"code": "long"}, {"code_name": "string"}, False),
    ],
    ids=lambda each: next(iter(each)) if isinstance(each, dict) else None,
)
def test_a_rename_is_advised_only_where_it_is_likely_and_safe(project, old, new, is_likely):
    for fields in (old, new):
        values = {name: "a" if type_ == "string" else 1000 for name, type_ in fields.items()}
        project.feed(project.register(record(**fields))(values))
    assert ("--rename" in advice(project)[0]) == is_likely
    assert follow(project, advice(project)[0])["landed"] == 1
    assert len(project.rows()[0]) == (1 if is_likely else 2)


ACCEPT = "approve 1 --accept-breaking"


@pytest.mark.parametrize(
    ("sent", "advised"),
    [
        ({"total": 6.5}, [ACCEPT, "approve 1 --rename amount=total"]),
        ({"total": 6.5, "note": "x"}, [ACCEPT, "approve 1 --rename amount=total"]),
        ({"Amount_": 6.5, "tax": 1}, ["approve 1 --rename amount=Amount_", ACCEPT]),
        ({"amount_cents": 650}, ["approve 1 --rename amount=amount_cents --convert amount=1/100", ACCEPT]),
        ({"amount_eur": 6.5}, [ACCEPT]),
        ({"net_amount": 6.5}, [ACCEPT]),
        ({"total": 6.5, "tax": 1}, [ACCEPT]),
        ({"paid": True}, [ACCEPT]),
    ],
    ids=lambda each: " and ".join(each) if isinstance(each, dict) else "",
)
def test_a_json_key_that_looks_renamed_is_advised_as_a_rename(project, sent, advised):
    project.write("c.avsc", record(amount=field(decimal(12, 2), unit="USD")))
    project.configure({"contract": "c.avsc"}).feed({"amount": 5}, sent)
    assert advice(project) == advised
    for command in set(advised) - {ACCEPT}:
        follow(project, command)
        assert project.column("amount") == [5, Decimal("6.5")]


def test_a_factor_that_the_units_contradict_is_warned_of(project):
    dollars, cents = (
        project.register(record(a=optional("long", unit=each))) for each in ("USD", "USD cents")
    )
    project.feed(dollars(a=5), cents(a=600))
    warning = "`a` is multiplied by 100, but the factor from USD cents to USD is 1/100."
    assert project.cli("approve", 1, "--convert", "a=0.01", "--dry-run").err == ""
    assert project.cli("approve", 1, "--convert", "a=100", "--dry-run").err == f"warning: {warning}\n"
    assert follow(project, "approve 1 --convert a=100")["warnings"] == [warning]
    assert warning in project.events("approved")[0]["summary"]


def test_corrupt_messages_are_advised_to_be_rejected(project):
    project.feed(b"not JSON", b"\0\0\0\0\x63")
    assert [advice(project, each) for each in (1, 2)] == [["reject 1", "replay 1"], ["replay 2", "reject 2"]]
    follow(project, "reject 1")
    assert project.ask("holds", 1)["records"] == 1


def test_a_record_is_not_advised_to_be_renamed_onto_other_units(project):
    for name, unit in (("pay", "USD"), ("pay_info", "USD cents")):
        project.feed(
            project.register(record(**{name: record("P", a=field("long", unit=unit))}))({name: {"a": 1}})
        )
    assert advice(project) == ["approve 1 --accept-breaking"]


@pytest.mark.parametrize("path", ["m", "."])
def test_avro_goes_on_filling_the_columns_of_an_object_that_lands_as_json(project, path):
    v1 = project.register(record(m=record("M", x="long", raw="bytes")))
    project.configure({"consumers": {"bi": {"policy": "landing"}}}).feed(v1(m={"x": 1, "raw": b"\0"}))
    project.feed(*({"m": {"x": 2, "raw": None, f"user_{n}": n}} for n in range(30)))
    hold = next(each["id"] for each in project.holds() if each["cause"] == "limit")
    follow(project, f"approve {hold} --as-json {path}")
    project.feed(v1(m={"x": 3, "raw": b"\xff"}))
    assert project.query("SELECT * FROM published.bi__s ORDER BY 1")[-1] == {"m__x": 3, "m__raw": b"\xff"}
    assert '{"x":3,"raw":"/w=="}' in project.column("m" if path == "m" else "value")[-1]

    refused = project.cli("rebuild", "s", "--without", "m.raw")
    assert (refused.status, "inside the JSON column" in refused.err) == (2, True)


def test_any_value_lands_in_an_inferred_object_once_it_is_json(project):
    project.feed({"m": {"user_1": 1}})
    project.feed(*({"m": {f"user_{n}": 1}} for n in range(2, 40)))
    follow(project, "approve 1 --as-json m")
    project.feed({"m": []}, {"m": [1]}, {"m": "x"})
    assert (project.holds(), project.column("m")[-3:]) == ([], ["[]", "[1]", '"x"'])


@pytest.mark.parametrize("kind", ["AVRO", "JSON"])
def test_a_value_with_no_exact_conversion_lands_as_a_fraction(project, kind):
    def version(unit):
        as_json = {"type": "object", "properties": {"t": {"type": "integer", "unit": unit}}}
        return project.register(record(t=field("long", unit=unit)) if kind == "AVRO" else as_json, kind=kind)

    minutes, seconds = version("min"), version("s")
    project.feed(minutes(t=1), seconds(t=120), seconds(t=100))
    follow(project, advice(project)[0], status=1)
    assert advice(project, 2) == ["approve 2 --as-text t"]
    follow(project, advice(project, 2)[0])
    assert [tuple(row.values()) for row in project.rows()] == [(1, None), (2, None), (None, "5/3")]


@pytest.mark.parametrize("number", ["1e400", "1e-400"])
def test_an_extreme_number_under_a_decimal_is_set_aside_alone(project, number):
    project.configure({"contract": project.write("c.avsc", record(a=decimal(12, 2)))})
    project.feed(f'{{"a": {number}}}'.encode())
    assert advice(project) == ["approve 1 --as-text a"]


def test_a_new_column_is_not_advised_under_a_name_that_is_taken(project):
    dollars, euros = (project.register(record(a=field("long", unit=u), a_eur="long")) for u in ("USD", "EUR"))
    project.feed(dollars(a=1, a_eur=2), euros(a=3, a_eur=4))
    follow(project, advice(project)[0])
    assert project.rows()[1] == {"a": None, "a_eur": 4, "a_eur_2": 3}


@pytest.mark.parametrize(("old", "new"), [("km", "m"), ("length_km", "length_m")])
def test_a_rename_inside_a_list_is_advised_with_its_conversion(project, old, new):
    for name, unit, length in ((old, "km", 1), (new, "m", 1500)):
        legs = {"type": "array", "items": record("Leg", **{name: field("long", unit=unit)})}
        project.feed(project.register(record(legs=legs))(legs=[{name: length}]))
    follow(project, advice(project)[0])
    assert [json.loads(each) for each in project.column("legs")] == [[{old: 1}], [{old: 1.5}]]


@pytest.mark.parametrize(("cap", "expected"), [(2, ["approve 1 --as-json o", "replay 1"]), (1, ["replay 1"])])
def test_past_the_total_cap_json_is_advised_if_there_is_room_for_it(project, cap, expected):
    project.configure({"limits": {"columns": cap}}).feed(project.register(record(a="int"))(a=1))
    project.feed(project.register(record(a="int", o=record("O", x="int", y="int")))(a=2, o={"x": 1, "y": 2}))
    assert advice(project) == expected
    assert "raise `limits.columns`, and then replay" in project.cli("holds", 1).out
    if cap == 1:
        project.configure({"limits": {"columns": 3}})
    assert follow(project, expected[0])["landed"] == 1


@pytest.mark.parametrize("command", ["replay 2", "approve 2 --as-json b"])
def test_an_object_that_another_holds_approval_has_made_json_needs_only_a_replay(project, command):
    project.feed({"id": 0})
    project.feed(*({"a": {f"user_{n}": 1}, "b": {f"sku_{n}": 1}} for n in range(30)), {"b": {"sku_99": 1}})
    follow(project, advice(project)[0])
    assert advice(project, 2) == ["replay 2"]
    assert follow(project, command)["landed"] == 1


@pytest.mark.parametrize("new", [{"a": "USD cents"}, {"a": "EUR"}, {"a_cents": "USD cents"}])
def test_a_mapping_that_another_holds_approval_has_given_is_not_advised_again(project, new):
    for units in ({"a": "USD", "km": "km"}, new | {"km": "km"}, new | {"km": "m"}):
        version = project.register(record(**{name: field("long", unit=each) for name, each in units.items()}))
        project.feed(version(dict.fromkeys(units, 1000)))
    follow(project, advice(project)[0])
    assert advice(project, 2) == ["approve 2 --convert km"]
    assert follow(project, advice(project, 2)[0])["landed"] == 1
    assert project.rows()[2] == project.rows()[1] | {"km": 1}
