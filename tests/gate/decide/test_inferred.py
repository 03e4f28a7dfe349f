"""`decide_observed` as a pure function: no ledger and no warehouse."""

import pytest

from gate.decide.contract import table_contract
from gate.decide.inferred import decide_observed, with_first_contract
from gate.decide.state import StreamState
from registry.drift.changes import Change
from registry.drift.kinds import Kind
from registry.model.schema import fields_by_path
from registry.model.types import FLOAT64, INT64, Boolean, String
from tests.support.decisions import changes, columns, context, reader, rules, started
from tests.support.project import record


def decide(state, needs=(), violations=()):
    contract = table_contract(state)
    fields = fields_by_path(contract.schema) if contract else {}
    return decide_observed(needs, violations, contract, fields, state, context(state))


def test_the_first_records_define_the_table_even_if_it_is_frozen():
    decision = decide(StreamState(rules(policy="frozen")), [("id", INT64), ("ship.city", String())])
    assert (decision.rejection, changes(decision)) == (None, [])
    assert [column.name for column in decision.state.shape.columns] == ["id", "ship__city"]
    assert decide(with_first_contract(decision.state), [("late", INT64)]).rejection.cause == "schema"


def test_a_new_object_is_one_change():
    decision = decide(started(id="long"), [("ship.city", String()), ("ship.zip", INT64)])
    assert changes(decision) == [("ship", "added_field")]
    assert list(columns(decision.state)) == ["id", "ship.city", "ship.zip"]


@pytest.mark.parametrize(
    ("consumers", "needed", "column"),
    [
        pytest.param([], FLOAT64, FLOAT64, id="a fraction widens an integer"),
        pytest.param([], String(), String(), id="so does text"),
        pytest.param([reader("n")], String(), None, id="but not under a strict consumer"),
        pytest.param([], Boolean(), None, id="no column holds numbers and booleans"),
    ],
)
def test_a_value_of_another_type_widens_its_column_or_is_held(consumers, needed, column):
    decision = decide(started(consumers, n="long"), [("n", needed)])
    assert (decision.rejection is None, columns(decision.state)["n"]) == (bool(column), column or INT64)


def test_a_scalar_where_the_table_has_an_object_is_held():
    decision = decide(started(ship=record("Ship", city="string")), [("ship", String())])
    assert [change.path for change in decision.rejection.matrix.conflicts] == ["ship"]


def test_a_missing_required_field_is_held():
    missing = Change("id", Kind.REMOVED_REQUIRED, "int64", None)
    assert decide(started(id="long"), violations=[missing]).rejection.cause == "schema"


def test_a_violation_that_the_policy_allows_is_remembered_once():
    null = Change("id", Kind.NONNULLABLE_TO_NULLABLE, "not null", "nullable")
    state = decide(started(id="long"), violations=[null]).state
    assert state.tolerated == {("id", "nonnullable_to_nullable")}
    assert decide(state, violations=[null]).state is state


def test_different_new_fields_share_one_hold():
    state = started(policy="frozen", id="long")
    assert decide(state, [("a", INT64)]).rejection.key == decide(state, [("b", String())]).rejection.key
