"""No route leads to a column with two units or two meanings, and every such hold has a way out."""

import json
import shlex
from decimal import Decimal

import pytest

from registry.store import Registry
from registry.store.deletion import delete_subject
from tests.support.project import decimal, field, optional, record

MONEY = decimal(12, 2)
# Each wraps an item's type, and says how a value of the item is wrapped.
CONTAINERS = {
    "list": (lambda item: {"type": "array", "items": item}, lambda value: [value]),
    "map": (lambda item: {"type": "map", "values": item}, lambda value: {"k": value}),
    "list of lists": (
        lambda item: {"type": "array", "items": {"type": "array", "items": item}},
        lambda value: [[value]],
    ),
    "union": (lambda item: [item, "string"], lambda value: value),
    "record": (lambda item: record("Inner", x=item), lambda value: {"x": value}),
}


def long(**annotations):
    return {"type": "long", **annotations}


def with_contract(project, schema, **stream):
    return project.configure({"contract": project.write("contract.avsc", schema), **stream})


def follow_advice(project, hold):
    result = project.cli(*shlex.split(project.ask("holds", hold)["next"])[1:])
    assert result.status == 0, result


def kinds(project):
    return [{each["kind"] for each in hold["changes"]} for hold in project.holds()]


@pytest.mark.parametrize("unit", ["USD cents", "EUR"])
def test_a_conversion_of_type_does_not_cover_another_unit(project_on, unit):
    p = with_contract(project_on, record(a=field(MONEY, unit="USD")))
    p.feed(p.register(record(a=field("double", unit="USD")))(a=1.5))
    p.ask("approve", 1, "--convert", "a", "--reason", "a double now")
    p.feed(p.register(record(a=field("double", unit=unit)))(a=600.0))
    assert p.column("a") == [Decimal("1.50")]
    assert "unit_changed" in kinds(p)[0]
    p.ask("approve", 2, "--convert", "a=0.01", "--reason", "the rate")
    assert p.column("a") == [Decimal("1.50"), Decimal("6.00")]


def test_a_factor_for_a_column_with_no_unit_does_not_cover_two_units(project):
    project.feed(project.register(record(a=MONEY))(a=Decimal("1.50")))
    project.feed(project.register(record(a=field("double", unit="USD cents")))(a=600.0))
    project.ask("approve", 1, "--convert", "a=0.01", "--reason", "cents")
    project.feed(project.register(record(a=field("double", unit="USD")))(a=7.0))
    assert project.column("a") == [Decimal("1.50"), Decimal("6.00")]
    assert project.held() == [("schema", 1)]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("contract_states_it_on", ["container", "item"])
def test_a_container_and_its_items_share_one_unit(project, container, contract_states_it_on):
    wrap, value = CONTAINERS[container]
    on_container = lambda unit: record(a=field(wrap(long()), unit=unit))  # noqa: E731
    on_item = lambda unit: record(a=wrap(long(unit=unit)))  # noqa: E731
    first, second = (
        (on_container, on_item) if contract_states_it_on == "container" else (on_item, on_container)
    )
    with_contract(project, first("USD"))
    project.feed(
        project.register(first("USD"))(a=value(5)), project.register(second("USD cents"))(a=value(600))
    )
    assert (len(project.rows()), project.held()) == (1, [("schema", 1)])
    assert project.cli("approve", 1, "--accept-breaking", "--reason", "no matter").status == 2

    follow_advice(project, 1)
    column = next(iter(project.rows()[0]))
    assert project.holds() == []
    assert "600" not in str(project.rows()[1][column])


@pytest.mark.parametrize("container", ["list", "map", "union"])
def test_a_container_and_its_items_share_one_meaning(project, container):
    wrap, value = CONTAINERS[container]
    with_contract(project, record(a=field(wrap(long()), meaning="gross")))
    project.feed(project.register(record(a=wrap(long(meaning="net"))))(a=value(1)))
    assert "meaning_changed" in kinds(project)[0]
    assert project.cli("approve", 1, "--accept-breaking", "--reason", "no matter").status == 2
    follow_advice(project, 1)
    assert project.rows()[0]["a"] is None


@pytest.mark.parametrize("container", CONTAINERS)
def test_the_same_unit_may_move_from_a_container_to_its_items(project, container):
    wrap, value = CONTAINERS[container]
    with_contract(project, record(a=field(wrap(long()), unit="USD")))
    project.feed(project.register(record(a=wrap(long(unit="us dollars"))))(a=value(5)))
    assert (len(project.rows()), project.holds()) == (1, [])


def test_a_conversion_of_a_list_does_not_hide_a_new_meaning_of_its_items(project):
    wrap, _ = CONTAINERS["list"]
    with_contract(project, record(a=field(wrap(long()), unit="USD", meaning="gross")))
    project.feed(project.register(record(a=field(wrap(long()), unit="USD cents")))(a=[600]))
    project.ask("approve", 1, "--convert", "a", "--reason", "cents")
    project.feed(project.register(record(a=field(wrap(long(meaning="net")), unit="USD cents")))(a=[700]))
    assert project.column("a") == [[6]]


def test_a_record_gives_its_unit_only_to_numbers_that_state_none(project):
    price = record("Price", net="long", kg=field("long", unit="kg"), currency="string")
    project.feed(project.register(record(p=field(price, unit="USD")))(p={"net": 1, "kg": 2, "currency": "x"}))
    comments = project.query("SELECT column_name, comment FROM duckdb_columns() WHERE comment IS NOT NULL")
    units = {each["column_name"]: json.loads(each["comment"])["unit"] for each in comments}
    assert units == {"p__net": "USD", "p__kg": "kg"}


@pytest.mark.parametrize(
    "steps",
    [
        pytest.param([long(unit="USD cents")], id="at once"),
        pytest.param([long(), long(unit="USD cents")], id="through a version with no unit"),
        pytest.param([{"type": "double", "unit": "USD cents"}], id="with another type"),
    ],
)
def test_a_unions_branch_keeps_its_unit(project, steps):
    project.feed(project.register(record(u=[long(unit="USD"), "string"]))(u=5))
    for branch in steps:
        project.feed(project.register(record(u=[branch, "string"]))(u=600 if "unit" in branch else 6))
        accepted = [
            project.cli("approve", each["id"], "--accept-breaking", "--reason", "r")
            for each in project.holds()
        ]
    assert [each.status for each in accepted] == [2]
    follow_advice(project, project.holds()[0]["id"])
    assert (project.column("u")[-1], json.loads(project.column("u_usd_cents")[-1]).popitem()[1]) == (
        None,
        600,
    )


def test_branches_may_differ_from_each_other_in_any_order(project):
    money, weight = record("Money", n=field("long", unit="USD")), record("Weight", n=field("long", unit="kg"))
    for branches in ([money, weight], [weight, money]):
        project.feed(project.register(record(u=branches))(u=("Money", {"n": 1})))
    assert (len(project.rows()), project.holds()) == (2, [])


def test_a_contract_cannot_move_the_unit_of_an_empty_column_either(project):
    assert with_contract(project, record(a=field("long", unit="USD"))).cli("apply").status == 0
    assert with_contract(project, record(a=field("long", unit="USD cents"))).cli("apply").status == 2


def test_a_conversion_does_not_count_as_a_producer_stating_its_unit(project):
    with_contract(project, record(a=field(MONEY, unit="USD")))
    project.feed(project.register(record(a="double"))(a=6.0))
    project.ask("approve", 1, "--convert", "a", "--reason", "The same dollars")
    refused = with_contract(project, record(a=field(MONEY, unit="USD cents"))).cli("apply")
    assert (refused.status, "no producer states its unit" in refused.err) == (2, True)


def test_a_contract_is_judged_against_the_columns_unit(project_on):
    def apply(**unit):
        with_contract(project_on, record(a=field("long", **unit)), consumers={"finance": {}})
        return project_on.cli("apply")

    assert apply(unit="USD").status == 0
    project_on.feed({"a": 6})
    assert apply().status == 0
    refused = apply(unit="USD cents")
    assert (refused.status, "from USD to USD cents" in refused.err) == (2, True)
    assert project_on.query("SELECT a FROM published.finance__s") == [{"a": 6}]


@pytest.mark.parametrize("registered_again", [1, 3])
def test_a_subject_that_starts_again_has_no_older_versions(project, registered_again):
    for extra in ("a", "ab", "abc"):
        newest = project.register(record(id="int", city="string", **dict.fromkeys(extra, optional("int"))))
    project.feed(newest(id=1, city="Oslo"))
    with project.services() as services, Registry.open(services.config.registry.store) as registry:
        for permanent in (False, True):
            with registry.writing() as tables:
                delete_subject(tables, "s-value", permanent=permanent)
    first, *_ = (
        project.register(record(id="int", **dict.fromkeys("xyz"[:number], optional("int"))))
        for number in range(registered_again)
    )
    project.feed(first(id=2))
    assert (project.column("id"), "removed_required" in kinds(project)[0]) == ([1], True)


@pytest.mark.parametrize("plain_json", [False, True])
def test_a_new_column_for_another_type_has_the_old_columns_unit(project, plain_json):
    with_contract(project, record(a=field(MONEY, unit="USD")))
    project.feed({"a": True} if plain_json else project.register(record(a="boolean"))(a=True))
    project.ask("approve", 1, "--new-column", "a=b", "--reason", "another type")
    project.feed(project.register(record(a=field("boolean", unit="EUR")))(a=False))
    assert (project.column("b"), "unit_changed" in kinds(project)[0]) == ([True], True)


def test_items_may_state_another_unit_than_their_list(project):
    schema = record(a=field({"type": "array", "items": long(unit="USD cents")}, unit="USD"))
    with_contract(project, schema, consumers={"finance": {}}).feed(project.register(schema)(a=[600]))
    assert project.query("SELECT a FROM published.finance__s") == [{"a": [600]}]


def test_a_union_may_gain_a_branch_with_a_unit_of_its_own(project):
    money, weight = record("Money", n=field("long", unit="USD")), record("Weight", n=field("long", unit="kg"))
    for branches in ([money, "string"], [money, "string", weight]):
        project.feed(project.register(record(u=branches))(u="x"))
    assert (len(project.rows()), project.holds()) == (2, [])


def test_a_contract_cannot_move_the_unit_of_a_json_column(project):
    dollars, cents = (
        record(a=field({"type": "map", "values": "long"}, unit=each)) for each in ("USD", "USD cents")
    )
    with_contract(project, dollars).feed(project.register(dollars)(a={"k": 1}))
    assert "a view cannot convert a JSON column" in with_contract(project, cents).cli("apply").err


def test_a_contract_cannot_move_the_unit_of_a_unions_branch(project):
    with_contract(project, record(a=[long(unit="USD"), "string"]))
    project.feed(project.register(record(a=field(["long", "string"], unit="USD")))(a=1))
    refused = with_contract(project, record(a=[long(unit="USD cents"), "string"])).cli("apply")
    assert (refused.status, "from USD to USD cents" in refused.err) == (2, True)


def test_a_new_column_leaves_no_trace_of_its_unit_on_the_old_one(project):
    with_contract(project, record(a=record("A", x=field("long", unit="USD"))))
    project.feed(project.register(record(a=record("A", x="long")))(a={"x": 1}))
    project.feed(project.register(record(a=field(record("A", x="long"), unit="EUR")))(a={"x": 2}))
    project.ask("approve", 1, "--new-column", "a.x=euros", "--reason", "Apart")
    project.feed(project.register(record(a=record("A", x="int")))(a={"x": 3}))
    assert kinds(project) == [{"annotation_removed", "type_narrowed"}]
