"""A mapping that comes with a rename is for the renamed field, and never for one that has the old name."""

from decimal import Decimal

import msgspec
import pytest

from gate.decide.mappings import apply_mappings
from gate.decide.state import Approval
from gate.transform.mappings import remap_records
from registry.model.schema import Schema
from registry.model.types import INT64, Field, Record
from tests.support.project import field, record

IN_CENTS = "--rename", "amount=amount_cents", "--convert", "amount_cents=0.01"


def contract(project, amount="decimal(12,2)"):
    fields = f'{{id: {{type: bigint}}, amount: {{type: "{amount}", unit: USD}}}}'
    project.write("c.yml", f"schema_id: s\nversion: v1\nfields: {fields}\n")
    project.configure({"contract": "c.yml", "consumers": {"finance": {"reads": ["amount"]}}})


def approve(project, hold, *options):
    project.ask("approve", hold, *options, "--reason", "a test")


def amounts(project, name="amount"):
    return {row["id"]: row[name] for row in project.rows()}


def rebuilt(project, *options):
    project.ask("rebuild", "s", *options, "--reason", "a test")
    return project


@pytest.mark.parametrize("named", ["amount", "amount_cents"])
def test_plain_json_under_the_old_name_is_not_converted(project, named):
    contract(project)
    project.feed({"id": 1, "amount": 3}, {"id": 2, "amount_cents": 1250})
    approve(project, 1, "--rename", "amount=amount_cents", "--convert", f"{named}=0.01")
    project.feed({"id": 3, "amount": 7})
    project.feed(
        {"id": 4, "amount_cents": 700},
        {"id": 5, "amount": 7},
        {"id": 6, "amount": 7.5},
        {"id": 7, "amount_cents": 1250.0},
        {"id": 8, "amount": 9, "amount_cents": 900},
    )
    expected = {1: 3, 2: 12.5, 3: 7, 4: 7, 5: 7, 6: 7.5, 7: 12.5, 8: 9}
    assert amounts(project) == expected
    assert amounts(project, "amount_cents")[8] == 900
    assert amounts(rebuilt(project)) == expected
    assert amounts(rebuilt(project, "--afresh")) == expected


def test_each_of_two_new_names_is_converted_once_though_the_column_has_their_type(project):
    contract(project, "bigint")
    project.feed({"id": 1, "amount": 3}, {"id": 2, "amount_cents": 1200})
    refused = project.cli("approve", 1, *IN_CENTS[:3], "amount", "--reason", "a test")
    assert "Give one as --convert amount=FACTOR" in refused.err
    approve(project, 1, *IN_CENTS)
    project.feed({"id": 3, "thousands": 2})
    approve(project, project.holds()[0]["id"], "--rename", "amount=thousands", "--convert", "amount=1000")
    project.feed({"id": 4, "amount": 7}, {"id": 5, "amount_cents": 800}, {"id": 6, "thousands": 9})
    assert amounts(project) == {1: 3, 2: 12, 3: 2000, 4: 7, 5: 8, 6: 9000}


@pytest.mark.parametrize(
    ("option", "old", "new"),
    [
        pytest.param(("--convert", "order.amount=0.01"), [3, 12.5, 7, 8], None, id="converted"),
        pytest.param(
            ("--new-column", "order.amount=cents"), [3, None, 7, None], [1250, 800], id="new column"
        ),
    ],
)
def test_a_field_of_a_renamed_record_is_mapped_only_inside_the_new_one(project, option, old, new):
    inner = {"type": "object", "properties": {"amount": {"type": "number"}}}
    project.write("c.json", {"type": "object", "properties": {"order": inner}, "required": ["order"]})
    project.configure({"contract": "c.json"})
    project.feed({"order": {"amount": 3}}, {"purchase": {"amount": 1250}})
    approve(project, 1, "--rename", "order=purchase", *option)
    project.feed({"order": {"amount": 7}}, {"purchase": {"amount": 800}})
    assert project.column("order__amount") == old
    assert not new or list(filter(None, project.column("cents"))) == new


def test_a_later_conversion_of_the_new_name_leaves_the_old_one_alone(project):
    whole, fractional, total, cents = (
        project.register(record(id="long", **each))
        for each in ({"amount": "int"}, {"amount": "double"}, {"total": "double"}, {"total": "int"})
    )
    project.configure({"consumers": {"finance": {}}})
    project.feed(fractional(id=2, amount=4.5), total(id=3, total=5.5))
    approve(project, 1, "--rename", "amount=total")
    project.feed(cents(id=4, total=650))
    approve(project, 2, "--convert", "total=0.01")
    project.feed(whole(id=5, amount=7), cents(id=6, total=800))
    assert amounts(project) == {2: 4.5, 3: 5.5, 4: 6.5, 5: 7, 6: 8}


def test_an_older_schema_with_the_new_fields_type_is_not_converted(project):
    whole, fractional, cents = (
        project.register(record(id="long", **each))
        for each in ({"amount": "int"}, {"amount": "double"}, {"amount_cents": "int"})
    )
    project.feed(whole(id=1, amount=3), fractional(id=2, amount=4.5), cents(id=3, amount_cents=1250))
    approve(project, 1, *IN_CENTS)
    project.feed(whole(id=4, amount=7), cents(id=5, amount_cents=800), {"id": 6, "amount": 9})
    expected = {1: 3, 2: 4.5, 3: 12.5, 4: 7, 5: 8, 6: 9}
    assert amounts(project) == expected
    assert amounts(rebuilt(project, "--afresh")) == expected


def test_a_json_schemas_undeclared_keys_go_by_their_own_names(project):
    def version(name, type_):
        properties = {"id": {"type": "integer"}, name: {"type": type_}}
        return project.register({"type": "object", "properties": properties}, kind="JSON")

    project.configure({"consumers": {"finance": {"reads": ["amount"]}}})
    old, new = version("amount", "number"), version("amount_cents", "integer")
    project.feed(old(id=1, amount=3), new(id=2, amount_cents=1250))
    approve(project, 1, *IN_CENTS)
    project.feed(old(id=3, amount=7), old(id=4, amount_cents=800), new(id=5, amount=9))
    assert amounts(project) == {1: 3, 2: 12.5, 3: 7, 4: 8, 5: 9}


def test_records_of_the_hold_that_a_rename_does_not_reach_move_to_a_hold_of_their_own(project):
    contract(project)
    project.feed({"id": 1, "amount": 3}, {"id": 2, "total": 4}, {"id": 3, "amount_cents": 500})
    assert project.ask("approve", 1, "--rename", "amount=total", "--reason", "r", status=1)["holds"] == [2]
    assert amounts(project) == {1: 3, 2: 4}
    approve(project, 2, *IN_CENTS)
    project.feed({"id": 4})
    assert (amounts(project), project.held()) == ({1: 3, 2: 4, 3: 5}, [("schema", 1)])


def test_a_rebuild_holds_the_plain_json_of_a_revoked_rename_again(project):
    contract(project)
    project.feed({"id": 1, "amount": 3}, {"id": 2, "amount_cents": 1250})
    approve(project, 1, *IN_CENTS[:2])
    project.feed({"id": 3, "amount_cents": 700}, {"id": 4, "amount": 8})
    project.ask("revoke", 1, "--reason", "It needs a factor")
    project.ask("rebuild", "s", status=1)
    assert (amounts(project), project.held()) == ({1: 3, 4: 8}, [("schema", 2)])
    approve(project, 1, *IN_CENTS)
    assert amounts(project) == {1: 3, 2: 12.5, 3: 7, 4: 8}


def test_a_stated_unit_is_converted_under_either_name(project):
    old, new, back = (
        project.register(record(id="long", **{name: field("long", unit=unit)}))
        for name, unit in (("amount", "USD"), ("amount_cents", "USD cents"), ("amount", "USD cents"))
    )
    project.feed(old(id=1, amount=3), new(id=2, amount_cents=1250))
    approve(project, 1, *IN_CENTS)
    project.feed(old(id=3, amount=7), back(id=4, amount=800))
    assert amounts(project) == {1: 3, 2: 12.5, 3: 7, 4: 8}


@pytest.mark.parametrize(("column", "large"), [("int", 5_000_000_000), ("decimal(4,2)", 1250)])
def test_numbers_that_only_their_size_tells_from_the_old_ones_cannot_be_converted(project, column, large):
    contract(project, column)
    project.feed({"id": 1, "amount": 3}, {"id": 2, "amount": large})
    refused = project.cli("approve", 1, "--convert", "amount=0.01", "--reason", "a test")
    assert "written like those that have landed" in refused.err
    assert amounts(project) == {1: 3}


def test_an_approval_as_the_first_release_stored_it_converts_only_the_new_name():
    when, money = '{"type": "int64"}', '{"type": "decimal", "precision": 12, "scale": 2}'
    stored = f"""{{"hold": 1, "mappings": [
        {{"mapping": "move", "path": "amount_cents", "to": "amount", "when": {when}}},
        {{"mapping": "convert", "path": "amount", "factor": "1/100", "type": {money}, "when": {when}}}]}}"""
    mappings = msgspec.json.decode(stored, type=Approval).mappings
    records = [{"amount": 7}, {"amount_cents": 1250}]
    assert remap_records(records, mappings) == {}
    assert records == [{"amount": 7}, {"amount": Decimal("12.5")}]
    old = Schema(Field("", Record((Field("amount", INT64),))))
    assert apply_mappings(old, mappings).steps == ()
