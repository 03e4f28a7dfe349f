"""The rules of deciding, as a stream's users meet them."""

from datetime import UTC, datetime

import pytest

from gate.commit.pending import MOST_HOLDS
from tests.support.project import decimal, field, logical, optional, record

USD = record(id="long", amount=field("long", unit="USD"))
CENTS = record(id="long", amount=field("long", unit="USD cents"))
ANYTHING_GOES = {"extends": "landing"} | dict.fromkeys(
    (
        "unit_changed",
        "meaning_changed",
        "timezone_changed",
        "type_changed",
        "type_narrowed",
        "removed_required",
    ),
    "non_breaking",
)


def changes(report):
    return [(each["path"], each["kind"]) for each in report["changes"]]


def test_an_unsafe_schema_is_held_whole_while_others_land(project):
    project.configure(
        {"consumers": {"finance": {"reads": ["amount"], "owner": "fin"}, "ops": {"reads": ["id"]}}}
    )
    v1, v2 = project.register(USD), project.register(CENTS)
    project.feed(v1(id=1, amount=5), v2(id=2, amount=500), v1(id=3, amount=7))
    project.feed(v2(id=4, amount=800))
    assert project.column("id") == [1, 3]
    (hold,) = project.holds()
    assert (hold["cause"], hold["status"], hold["records"]) == ("schema", "breaking", 2)
    assert changes(hold) == [("amount", "unit_changed")]
    (event,) = project.events("held")
    assert (event["route"], event["schema"], event["owners"]) == ("page", "s-value v2", ["fin"])
    assert event["consumers"] == {"finance": "breaking", "ops": "unchanged"}
    assert all(word in event["summary"] for word in ("`amount`", "semantic", "finance"))


@pytest.mark.parametrize(
    ("consumer", "lands", "route"),
    [
        pytest.param({"policy": "strict"}, False, "page", id="reads everything"),
        pytest.param({"policy": "strict", "reads": ["b"]}, True, "channel", id="reads another field"),
        pytest.param({"policy": "landing"}, True, "channel", id="accepts widening"),
        pytest.param({"policy": "strict", "blocking": False}, True, "page", id="is only told"),
    ],
)
def test_the_worst_cell_of_the_matrix_decides(project, consumer, lands, route):
    project.configure({"consumers": {"c": consumer}})
    v1, v2 = project.register(record(a="int", b="int")), project.register(record(a="long", b="int"))
    project.feed(v1(a=1, b=1), v2(a=2, b=2))
    assert project.column("a") == ([1, 2] if lands else [1])
    assert project.events()[-1]["route"] == route


def test_consumers_judge_from_the_contract_and_the_table_from_the_newest(project):
    project.configure({"policy": "lax", "consumers": {"c": {}}}, policies={"lax": ANYTHING_GOES})
    versions = [
        project.register(each)
        for each in (record(a="int"), record(a="int", b="int"), record(a="int", c="int"))
    ]
    project.feed(*(version(a=1, b=2, c=3) for version in versions))
    last = project.events()[-1]
    assert changes(last) == [("b", "removed_required"), ("c", "added_field")]
    assert last["consumers"] == {"c": "non_breaking"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (field("long", unit="s"), field("long", unit="ms")),
        (field("long", meaning="gross"), field("long", meaning="net")),
        (logical("timestamp-millis"), logical("local-timestamp-millis")),
        ("long", {"type": "array", "items": "long"}),
    ],
)
def test_no_policy_lets_a_column_hold_two_things(project, old, new):
    project.configure({"policy": "lax"}, policies={"lax": ANYTHING_GOES})
    project.feed(
        project.register(record(x=old)).prefix + b"\x00", project.register(record(x=new)).prefix + b"\x00"
    )
    assert (len(project.rows()), project.held()) == (1, [("schema", 1)])


def test_a_unit_is_remembered_through_a_version_without_the_field(project):
    project.configure({"policy": "lax"}, policies={"lax": ANYTHING_GOES})
    project.feed(*(project.register(each)(id=1, amount=1) for each in (USD, record(id="long"), CENTS)))
    assert (len(project.rows()), project.held()) == (2, [("schema", 1)])


def test_a_column_is_not_narrowed(project):
    project.configure({"policy": "lax"}, policies={"lax": ANYTHING_GOES})
    project.feed(project.register(record(n="long"))(n=2**40), project.register(record(n="int"))(n=1))
    assert project.column("n") == [2**40, 1]


def test_a_unit_inside_a_json_column_is_still_judged(project):
    def legs(unit):
        return project.register(
            record(legs={"type": "array", "items": record("Leg", far=field("int", unit=unit))})
        )

    project.feed(legs("km")(legs=[{"far": 1}]), legs("mi")(legs=[{"far": 2}]))
    assert changes(project.holds()[0]) == [("legs[].far", "unit_changed")]


def test_a_producer_without_annotations_takes_the_contracts(project):
    project.configure({"contract": project.write("c.avsc", USD), "consumers": {"finance": {}}})
    project.feed(project.register(record(id="long", amount="long"))(id=1, amount=1))
    assert (project.holds(), project.kinds()) == ([], ["created"])


def test_a_producer_that_stops_stating_a_unit_is_held(project):
    project.feed(
        project.register(USD)(id=1, amount=1),
        project.register(record(id="long", amount="long"))(id=2, amount=1),
    )
    assert changes(project.holds()[0]) == [("amount", "annotation_removed")]


@pytest.mark.parametrize(("reads", "held"), [(["a"], []), (["b"], [("schema", 1)])])
def test_an_older_version_may_lack_a_field_unless_a_consumer_requires_it(project, reads, held):
    newer = record(a="long", b="int")
    v1, _ = project.register(record(a="int")), project.register(newer)
    project.configure({"contract": project.write("c.avsc", newer), "consumers": {"c": {"reads": reads}}})
    project.feed(v1(a=1))
    assert project.held() == held


def test_json_schema_records_are_validated_and_open_properties_observed(project):
    schema = {
        "type": "object",
        "properties": {
            "n": {"type": "integer", "minimum": 0},
            "at": {"type": "string", "format": "date-time"},
        },
        "required": ["n"],
    }
    v = project.register(schema, kind="JSON")
    project.feed(v(n=1, at="2024-01-01T01:00:00+01:00"), v(n=-1), v(at="x"), v(n=2, extra=True))
    assert project.rows() == [
        {"n": 1, "at": datetime(2024, 1, 1, tzinfo=UTC), "extra": None},
        {"n": 2, "at": None, "extra": True},
    ]
    assert project.held() == [("record", 2)]
    assert "/n" in project.ask("holds", 1)["samples"][0]["reason"]


def test_plain_json_must_have_what_the_contract_requires(project):
    project.configure({"contract": project.write("c.avsc", record(id="long", note=optional("string")))})
    project.feed({"id": 1}, {"note": "x"}, {"id": 2, "note": 5})
    assert project.rows() == [{"id": 1, "note": None}, {"id": 2, "note": "5"}]
    assert changes(project.holds()[0]) == [("id", "removed_required")]


def test_keys_made_from_data_are_found_however_thinly_a_batch_has_them(project):
    project.feed(*({"hits": {f"u{n}": 1}} if n % 200 == 0 else {"id": n} for n in range(6000)))
    assert (list(project.rows()[0]), project.held()) == (["id"], [("limit", 30)])


def test_json_columns_land_whole(project):
    project.configure({"json_columns": ["hits"]}).feed(*({"hits": {f"u{n}": n}} for n in range(50)))
    assert project.rows()[7] == {"hits": '{"u7":7}'}


def columns(count, start=0):
    return {"x" * n + "y": 1 for n in range(start, start + count)}


def test_the_first_batch_is_bound_by_the_total_cap_alone(project):
    project.configure({"limits": {"new_columns_per_batch": 2, "new_columns_per_day": 3, "columns": 12}})
    project.feed(columns(13), columns(10))
    assert (len(project.rows()[0]), project.held()) == (10, [("limit", 1)])


def test_a_batch_that_only_fits_the_contract_is_still_the_first(project):
    project.configure(
        {"contract": project.write("c.avsc", record(id="long")), "limits": {"new_columns_per_batch": 1}}
    )
    project.feed({"id": 1})
    project.feed({"id": 2, "a": 1, "b": 1})
    assert project.held() == [("limit", 1)]


def test_the_batch_cap_counts_nested_fields_of_all_schemas_together(project):
    project.configure({"limits": {"new_columns_per_batch": 2}}).feed({"a": 1})
    project.feed({"b": {"x": 1, "y": 1}}, {"c": 1})
    assert (list(project.rows()[0]), project.held()) == (["a", "b__x", "b__y"], [("limit", 1)])


def test_the_daily_cap_is_a_rolling_day(project, clock):
    project.configure({"limits": {"new_columns_per_day": 1}})
    for hours, key in ((0, "a"), (1, "b"), (24.9, "c"), (25.1, "d")):
        clock.set(datetime(2030, 1, 1, tzinfo=UTC).timestamp() + hours * 3600)
        project.feed({key: 1})
    assert list(project.rows()[0]) == ["a", "b", "d"]


def test_causes_without_end_do_not_open_holds_without_end(project):
    keys = list(columns(MOST_HOLDS + 20))
    project.feed(dict.fromkeys(keys, 1))
    project.feed(*({key: [1]} for key in keys))
    assert project.held() == [("schema", 1)] * MOST_HOLDS + [("schema", 20)]


def test_keys_are_readable(project):
    key = project.register(record("K", id="int"), "s-key")
    project.feed(*[{"a": 1}] * 5, key=[key(id=7), "é".encode(), b"\xff\x00", None, (9).to_bytes(8)])
    assert project.column("_key") == ['{"id":7}', "é", "0xff00", None, "0x0000000000000009"]


def test_decisions_are_the_same_on_any_host(tmp_path):
    from tests.support.project import Project

    def history(name):
        (tmp_path / name).mkdir()
        project = Project(tmp_path / name)
        schemas = (record(a=decimal(8, 2)), record(a=decimal(10, 3), z="int", b="int"), record(q="int"))
        project.feed(*(project.register(each)(a=b"\x01", z=1, b=1, q=1) for each in schemas))
        return [(event["changes"], event["ddl"], event["fingerprint"]) for event in project.events()]

    first = history("one")
    assert len(first) == 3
    assert first == history("two")
