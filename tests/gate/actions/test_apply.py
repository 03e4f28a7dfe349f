"""Contracts, consumers and their published views."""

from decimal import Decimal

import pytest
from msgspec.structs import replace

from gate.decide.apply_config import applied
from gate.model.semantics import Semantics
from registry.drift import policies
from registry.drift.kinds import Kind
from registry.errors import InputError
from tests.support.decisions import started
from tests.support.project import decimal, field, optional, record

CONTRACT = record(id="int", price=field(decimal(8, 2), unit="USD", meaning="Price"), email="string")


def contracted(project, consumers, contract=CONTRACT):
    return project.configure({"contract": project.write("c.avsc", contract), "consumers": consumers})


def view(project, consumer):
    return project.query(f"SELECT * FROM published.{consumer}__s ORDER BY 1")


def test_a_view_keeps_the_contracts_form_as_the_table_evolves(project_on):
    p = contracted(
        project_on,
        {"recon": {"policy": "reconciliation", "null_as": {"email": "none"}}, "ids": {"reads": ["id"]}},
    )
    v2 = p.register(record(id="int", price=decimal(12, 4), email=["null", "string"], added="int"))
    p.feed(v2(id=1, price=Decimal("12345678.0050"), email=None, added=1), None)
    assert view(p, "recon") == [{"id": 1, "price": Decimal("12345678.01"), "email": "none"}]
    assert view(p, "ids") == [{"id": 1}]
    plan = p.events()[-1]["plan"]
    assert (plan["projections"], plan["casts"], plan["coalesce"]) == (["added"], ["price"], ["email"])


def test_a_wider_range_passes_through_or_fails_loudly(project_on):
    p = contracted(project_on, {"lax": {"policy": "landing"}, "firm": {"blocking": False}}, record(id="int"))
    v2 = p.register(record(id="long"))
    p.feed(v2(id=1))
    assert view(p, "firm") == [{"id": 1}]
    p.feed(v2(id=2**40))
    assert view(p, "lax") == [{"id": 1}, {"id": 2**40}]
    with pytest.raises(InputError):
        view(p, "firm")


def test_a_view_changes_only_when_a_person_applies_it(project_on):
    p = contracted(project_on, {"a": {}, "b": {}}, record(id="int"))
    newer = record(id="int", note=optional("string"))
    p.feed(p.register(newer)(id=1, note="x"))
    contracted(p, {"a": {}}, newer)
    (dry,) = p.ask("apply", "--dry-run")
    assert dry["changed"]
    assert "note" in dry["ddl"][-1]
    assert view(p, "a") == view(p, "b") == [{"id": 1}]

    p.ask("apply")
    assert view(p, "a") == [{"id": 1, "note": "x"}]
    assert p.cli("query", "SELECT * FROM published.b__s").status == 2
    assert not p.ask("apply")[0]["changed"]
    assert p.kinds() == ["created", "evolved", "contract_changed"]


def test_a_contract_that_moves_to_another_unit_is_converted_in_the_view(project):
    contracted(project, {"c": {}}, record(price=field(decimal(8, 2), unit="USD")))
    project.feed(project.register(record(price=field(decimal(8, 2), unit="USD")))(price=Decimal("19.99")))
    contracted(project, {"c": {}}, record(price=field("long", unit="USD cents"))).ask("apply")
    assert (view(project, "c"), project.column("price")) == ([{"price": 1999}], [Decimal("19.99")])


def test_a_contract_cannot_move_a_unit_that_no_producer_states(project):
    contracted(project, {}, record(price=field("long", unit="USD"))).feed({"price": 5})
    result = contracted(project, {}, record(price=field("long", unit="USD cents"))).cli("apply")
    assert (result.status, "no producer states its unit" in result.err) == (2, True)


@pytest.mark.parametrize(
    "streams",
    [
        {"s": {"consumers": {"F": {}, "f": {}}}},
        {"b__c": {"consumers": {"a": {}}}, "c": {"consumers": {"a__b": {}}}},
    ],
)
def test_two_consumers_cannot_share_a_views_name(project, streams):
    result = project.configure(streams=streams).cli("apply")
    assert (result.status, "already has" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("price", "advice"),
    [
        (field(decimal(8, 2), unit="EUR", meaning="Price"), "another name"),
        (field("boolean"), "another name"),
        (field(decimal(8, 2), unit="USD", meaning="The price"), "--same-meaning price"),
    ],
)
def test_a_contract_that_the_table_cannot_keep_is_refused(project, price, advice):
    contracted(project, {}).ask("apply")
    result = contracted(project, {}, record(price=price)).cli("apply")
    assert (result.status, advice in result.err, project.kinds()) == (2, True, ["created"])
    if "same" in advice:
        assert project.ask("apply", *advice.split())[0]["changed"]


def test_a_contract_may_be_a_registered_version(project):
    project.configure({"contract": {"subject": "s-value", "version": 1}})
    assert "no version 1" in project.cli("apply").err
    project.register(CONTRACT)
    project.ask("apply")
    assert project.events()[0]["schema"] == "s-value v1"


def test_names_choose_the_schemas(project):
    project.configure({"consumers": {"c": {}}}, names={"landing": "bronze", "published": "gold"}).feed(
        {"n": 1}
    )
    assert project.query("SELECT n FROM bronze.s") == project.query("SELECT * FROM gold.c__s") == [{"n": 1}]


def test_an_upgrade_that_adds_a_kind_of_change_logs_no_edit(project, monkeypatch):
    project.configure({"consumers": {"c": {"policy": "landing"}}})
    monkeypatch.setattr(policies, "_FIRST_RELEASE", policies._FIRST_RELEASE - {Kind.DEFAULT_CHANGED})
    with monkeypatch.context() as earlier_release:
        verdicts = dict(policies.BUILT_IN["landing"].verdicts)
        del verdicts[Kind.DEFAULT_CHANGED]
        earlier_release.setattr(policies, "BUILT_IN", {"landing": policies.Policy("landing", verdicts)})
        project.feed({"n": 1})
    project.feed({"n": 2})
    with project.services() as services:
        stored = services.snapshot(services.stream("s")).state.rules
    assert (Kind.DEFAULT_CHANGED in stored.consumers[0].policy.verdicts, project.kinds()) == (
        True,
        ["created"],
    )


def test_a_contract_may_declare_a_decimal_for_a_column_of_floats(project_on):
    project_on.feed({"a": 1.25})
    contract = project_on.write("contract.avsc", record(a=decimal(12, 2)))
    project_on.configure({"contract": contract, "consumers": {"c": {}}}).feed({"a": 2.5})
    assert project_on.query("SELECT a FROM published.c__s ORDER BY a") == [
        {"a": Decimal("1.25")},
        {"a": Decimal("2.50")},
    ]


@pytest.mark.parametrize(
    ("type_", "inner", "unit"),
    [({"type": "array", "items": "long"}, "a[]", "USD"), (record("Inner", x="long"), "a.x", "EUR")],
)
def test_a_second_unit_that_an_earlier_release_stored_does_not_stop_the_stream(type_, inner, unit):
    """`unit` is the one in the column's comment."""
    state = started(a=field(type_, unit="USD"))
    stored = replace(state.shape, semantics={"a": Semantics("USD"), inner: Semantics("EUR")})
    upgraded = applied(replace(state, shape=stored), state.rules, state.contract)
    assert upgraded.shape.semantics_of(inner).unit == unit
