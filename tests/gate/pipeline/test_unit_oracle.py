"""Generated histories, judged by an oracle that knows each amount's true value and shares no gate code.

After every step, each stored amount, read in the unit of its column's comment, must equal the truth. So must
each amount in the view, read in the contract's unit. DRIFTGATE_TEST_HISTORIES sets how many are tried.
"""

import json
import os
from contextlib import closing
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.project import GATE_COLUMNS, decimal, field, record
from tests.support.quick_gate import QuickGate

pytestmark = pytest.mark.slow

DOLLARS_IN = {"USD": Fraction(1), "USD cents": Fraction(1, 100), "EUR": Fraction(2)}
TYPES = {
    "long": ({"type": "long"}, int),
    "double": ({"type": "double"}, float),
    "decimal": (decimal(12, 2), Decimal),
}
# How each container wraps a type, and a value.
CONTAINERS = {
    "none": (lambda item: item, lambda value: value),
    "list": (lambda item: {"type": "array", "items": item}, lambda value: [value]),
    "map": (lambda item: {"type": "map", "values": item}, lambda value: {"k": value}),
    "union": (lambda item: [item, "string"], lambda value: value),
    "record": (lambda item: record("Inner", x=item), lambda value: {"x": value}),
}
UNITS = st.sampled_from([None, *DOLLARS_IN])


def amounts_in(value):
    """The numbers in a cell, however they are nested."""
    if isinstance(value, str):
        value = json.loads(value, parse_float=Decimal)
    if isinstance(value, dict | list):
        return [
            each
            for inner in (value.values() if isinstance(value, dict) else value)
            for each in amounts_in(inner)
        ]
    return [] if value is None else [Fraction(value)]


class History(RuleBasedStateMachine):
    def __init__(self, gate):
        super().__init__()
        self.gate = gate
        gate.new_stream()
        self.truth = {}
        self.approved, self.holds = [], []
        self.has_subject = self.unit_was_stated = False
        # Producers that state no unit follow the contract, for as long as no producer states one.
        self.contract_unit = self.unstated_unit = "USD"

    def schema(self, type_, unit, on_item):
        wrap, stated = CONTAINERS[self.container][0], {"unit": unit} if unit else {}
        item = TYPES[type_][0]
        return record(id="long", a=wrap(item | stated) if on_item else field(wrap(item), **stated))

    def apply(self, unit):
        return self.gate.apply(self.schema(self.type, unit, self.on_item))

    @initialize(
        container=st.sampled_from(list(CONTAINERS)), type_=st.sampled_from(list(TYPES)), on_item=st.booleans()
    )
    def begin(self, container, type_, on_item):
        self.container, self.type, self.on_item = container, type_, on_item
        self.last_type = type_
        assert self.apply("USD")

    @rule(
        type_=st.sampled_from([None, None, *TYPES]),
        unit=UNITS,
        on_item=st.booleans(),
        way_out=st.integers(0, 3),
    )
    def produce(self, type_, unit, on_item, way_out):
        """With no `type_`, the producer keeps the one that it had."""
        self.last_type = type_ = type_ or self.last_type
        version = self.gate.register(self.schema(type_, unit, on_item))
        self.has_subject, self.unit_was_stated = True, self.unit_was_stated or bool(unit)
        id_ = len(self.truth) + 1
        self.truth[id_] = Fraction(2 * id_)
        amount = TYPES[type_][1](int(self.truth[id_] / DOLLARS_IN[unit or self.unstated_unit]))
        self.gate.feed(version(id=id_, a=CONTAINERS[self.container][1](amount)))
        self.holds = self.gate.holds()
        if way_out:
            self.approve(way_out)

    @rule(type_=st.sampled_from(list(TYPES)), unit=UNITS, on_item=st.booleans())
    def change_type_and_then_unit(self, type_, unit, on_item):
        """By chance alone, a conversion would seldom be followed by a version of the same type."""
        self.produce(type_, "USD", on_item, way_out=1)
        self.produce(None, unit, on_item, way_out=0)

    @precondition(lambda self: self.holds)
    @rule(way_out=st.integers(1, 3))
    def approve(self, way_out):
        """The newest hold: with the true factor, with a new column, or by accepting it as it is."""
        for hold in self.holds[-1:]:
            changes = [each for each in hold["changes"] if each["kind"] == "unit_changed"]
            path = changes[0]["path"] if changes else "a.x" if self.container == "record" else "a"
            factor = (
                f"={DOLLARS_IN[changes[0]['after']] / DOLLARS_IN[changes[0]['before']]}" if changes else ""
            )
            ways = ({"convert": [path + factor]}, {"new_column": [f"{path}=b{len(self.truth)}"]}, {})
            if self.gate.approve(hold["id"], **ways[way_out - 1], accept_breaking=True):
                self.approved.append(self.holds.pop()["id"])

    @precondition(lambda self: self.approved)
    @rule()
    def revoke(self):
        self.gate.revoke(self.approved.pop())

    @rule(units=st.sampled_from([["USD"], [None], ["USD cents"], [None, "USD cents"]]))
    def edit_contract(self, units):
        for unit in units:
            if self.apply(unit):
                self.contract_unit = unit
                self.unstated_unit = (
                    self.unstated_unit if self.unit_was_stated else unit or self.unstated_unit
                )
        self.produce(None, None, on_item=False, way_out=0)

    @precondition(lambda self: self.truth)
    @rule(step=st.sampled_from(["replay", "rebuild", "rebuild --afresh", "delete"]))
    def maintain(self, step):
        if step == "replay":
            for hold in self.gate.holds():
                self.gate.replay(hold["id"])
        elif step != "delete":
            self.gate.rebuild(afresh="--afresh" in step)
        elif self.has_subject:
            self.has_subject = False
            self.gate.delete_subject()

    @invariant()
    def every_amount_is_true(self):
        warehouse, name = self.gate.sink.connection, self.gate.stream.name
        comments = warehouse.sql(
            f"SELECT column_name, comment FROM duckdb_columns() WHERE table_name = '{name}'"
        )
        units = {column: json.loads(comment or "{}").get("unit") for column, comment in comments.fetchall()}
        rows, viewed = (
            warehouse.sql(f"SELECT * FROM {table}").to_arrow_table().to_pylist()
            for table in (f"landing.{name}", f"published.finance__{name}")
        )
        for name in units.keys() - GATE_COLUMNS - {"id"}:
            self.check(rows, name, units[name])
        for name in viewed[0].keys() - {"id"} if viewed else ():
            self.check(viewed, name, self.contract_unit)
        assert len({row["id"] for row in rows}) == len(rows)
        assert all(any(amounts_in(row[name]) for name in row.keys() - GATE_COLUMNS - {"id"}) for row in rows)

    def check(self, rows, name, unit):
        """A column that names no unit must still have only one."""
        rates = {self.truth[row["id"]] / amount for row in rows for amount in amounts_in(row[name])}
        assert rates <= {DOLLARS_IN[unit]} if unit else len(rates) <= 1, (name, unit, rows)


def test_every_amount_stays_true(tmp_path):
    count = int(os.environ.get("DRIFTGATE_TEST_HISTORIES", "30"))
    with closing(QuickGate(tmp_path, consumers={"finance": {"policy": "landing"}})) as gate:
        run_state_machine_as_test(
            seed(int(os.environ.get("DRIFTGATE_TEST_SEED", "0")))(lambda: History(gate)),
            settings=settings(max_examples=count, stateful_step_count=6),
        )
