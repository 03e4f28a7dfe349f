"""`decide_schema` as a pure function: no ledger, no registry and no warehouse."""

import pytest
from msgspec.structs import replace

from gate.decide.alterations import BlockedAlteration
from gate.decide.declared import decide_schema
from gate.decide.mappings import Convert, When
from gate.decide.state import Approval
from gate.model.rules import Caps
from gate.model.table import TableColumn
from registry.model.types import INT32, INT64, Decimal, String
from tests.support.decisions import changes, columns, context, reader, started, versioned
from tests.support.project import decimal, field, optional

DOLLARS = field(decimal(12, 2), unit="USD")
CENTS = field("long", unit="USD cents")


def decide(state, incoming, **options):
    return decide_schema("v", incoming, state, context(state, **options))[0]


def test_an_added_field_adds_a_column_and_leaves_the_given_state_alone():
    state = started(id="int")
    decision = decide(state, versioned(id="int", note=optional("string")))
    assert (decision.rejection, changes(decision)) == (None, [("note", "added_field")])
    assert columns(decision.state) == {"id": INT32, "note": String()}
    assert columns(state) == {"id": INT32}


def test_a_schema_that_was_accepted_changes_nothing_the_second_time():
    incoming = versioned(id="long")
    state = decide(started(id="int"), incoming).state
    assert decide(state, incoming).state is state


@pytest.mark.parametrize(
    ("consumers", "held"),
    [
        pytest.param([], False, id="nobody reads it"),
        pytest.param([reader("other")], False, id="a consumer reads another field"),
        pytest.param([reader("id")], True, id="a strict consumer reads it"),
        pytest.param([reader("id", blocking=False)], False, id="that consumer does not block"),
    ],
)
def test_a_field_that_becomes_text_is_held_only_for_those_who_read_it(consumers, held):
    decision = decide(started(consumers, id="int", other="int"), versioned(id="string", other="int"))
    assert bool(decision.rejection) == held
    assert columns(decision.state)["id"] == (INT32 if held else String())


def test_a_change_of_unit_is_held_with_no_consumer():
    decision = decide(started(amount=DOLLARS), versioned(amount=CENTS))
    assert decision.rejection.cause == "schema"
    assert ("amount", "unit_changed") in changes(decision)
    assert decision.state.shape.semantics_of("amount").unit == "USD"


def test_a_schema_with_no_unit_takes_the_contracts():
    state = started(amount=DOLLARS)
    decision, mapped = decide_schema("v", versioned(amount=decimal(12, 2)), state, context(state))
    assert (decision.rejection, mapped.schema.root.type.fields[0].unit) == (None, "USD")


def test_an_approved_conversion_applies_only_to_its_own_unit():
    to_dollars = Convert("amount", "1/100", Decimal(12, 2), "USD", When(unit="USD cents"))
    state = replace(started(amount=DOLLARS), approvals=(Approval(1, mappings=(to_dollars,)),))
    decision, mapped = decide_schema("v", versioned(amount=CENTS), state, context(state))
    assert (decision.rejection, [step.factor for step in mapped.steps]) == (None, ["1/100"])
    assert decide(state, versioned(amount=field("long", unit="EUR"))).rejection.cause == "schema"


@pytest.mark.parametrize(("version", "kind"), [(1, "older_version"), (3, "removed_required")])
def test_only_an_older_version_may_lack_a_required_field(version, kind):
    state = decide(started(id="int"), versioned(2, id="int", city="string")).state
    decision = decide(state, versioned(version, id="int"))
    assert (changes(decision), bool(decision.rejection)) == ([("city", kind)], version == 3)


@pytest.mark.parametrize(("added", "cause"), [("ab", None), ("abc", "limit")])
def test_new_columns_are_capped(added, cause):
    state = started(caps=Caps(per_batch=2, per_day=9, total=9), id="int")
    rejection = decide(state, versioned(id="int", **dict.fromkeys(added, optional("int")))).rejection
    assert (rejection and rejection.cause) == cause


@pytest.mark.parametrize(
    "options",
    [
        pytest.param(
            {"blocked_alterations": [BlockedAlteration("a view uses it", "id", INT64)]}, id="refused"
        ),
        pytest.param({"live": [TableColumn("id", INT32, nullable=False)]}, id="NOT NULL"),
    ],
)
def test_a_table_that_cannot_be_altered_holds_a_safe_change(options):
    assert decide(started(id="int"), versioned(id="long"), **options).rejection.cause == "table"
