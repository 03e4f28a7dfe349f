"""Generated histories, judged by an oracle that knows each amount's true value and shares no gate code.

After every step, each stored amount, read in the unit of its column's comment, must equal the truth. So must
each amount in the view, read in the contract's unit. DRIFTGATE_TEST_HISTORIES sets how many are tried.
"""

import json
import os
import shutil
import tempfile
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import duckdb
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from registry.store import Registry
from registry.store.deletion import delete_subject
from tests.support.project import GATE_COLUMNS, Project, decimal, field, record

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
    def __init__(self):
        super().__init__()
        self.project = Project(Path(tempfile.mkdtemp()))
        self.truth = {}
        self.approved, self.holds = [], []
        self.has_subject = self.unit_was_stated = False
        # Producers that state no unit follow the contract, for as long as no producer states one.
        self.contract_unit = self.unstated_unit = "USD"

    def teardown(self):
        shutil.rmtree(self.project.folder)

    def schema(self, type_, unit, on_item):
        wrap, stated = CONTAINERS[self.container][0], {"unit": unit} if unit else {}
        item = TYPES[type_][0]
        return record(id="long", a=wrap(item | stated) if on_item else field(wrap(item), **stated))

    def configure(self, unit):
        contract = self.project.write("contract.avsc", self.schema(self.type, unit, self.on_item))
        self.project.configure({"contract": contract, "consumers": {"finance": {"policy": "landing"}}})

    def command(self, *words):
        """A command may be refused, but must not crash."""
        result = self.project.cli(*words)
        assert result.status in (0, 1, 2), result
        return result.status == 0

    @initialize(
        container=st.sampled_from(list(CONTAINERS)), type_=st.sampled_from(list(TYPES)), on_item=st.booleans()
    )
    def begin(self, container, type_, on_item):
        self.container, self.type, self.on_item = container, type_, on_item
        self.last_type = type_
        self.configure("USD")
        assert self.command("apply")

    @rule(
        type_=st.sampled_from([None, None, *TYPES]),
        unit=UNITS,
        on_item=st.booleans(),
        way_out=st.integers(0, 3),
    )
    def produce(self, type_, unit, on_item, way_out):
        """With no `type_`, the producer keeps the one that it had."""
        self.last_type = type_ = type_ or self.last_type
        version = self.project.register(self.schema(type_, unit, on_item))
        self.has_subject, self.unit_was_stated = True, self.unit_was_stated or bool(unit)
        id_ = len(self.truth) + 1
        self.truth[id_] = Fraction(2 * id_)
        amount = TYPES[type_][1](int(self.truth[id_] / DOLLARS_IN[unit or self.unstated_unit]))
        self.project.feed(version(id=id_, a=CONTAINERS[self.container][1](amount)))
        self.holds = self.project.holds()
        if way_out:
            self.approve(way_out)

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
            options = (("--convert", path + factor), ("--new-column", f"{path}=b{hold['id']}"), ())[
                way_out - 1
            ]
            if self.command("approve", hold["id"], *options, "--accept-breaking", "--reason", "true"):
                self.approved.append(self.holds.pop()["id"])

    @precondition(lambda self: self.approved)
    @rule()
    def revoke(self):
        self.command("revoke", self.approved.pop(), "--reason", "second thoughts")

    @rule(units=st.sampled_from([["USD"], [None], ["USD cents"], [None, "USD cents"]]))
    def edit_contract(self, units):
        for unit in units:
            self.configure(unit)
            if self.command("apply"):
                self.contract_unit = unit
                self.unstated_unit = (
                    self.unstated_unit if self.unit_was_stated else unit or self.unstated_unit
                )
        self.configure(self.contract_unit)
        self.produce(None, None, on_item=False, way_out=0)

    @precondition(lambda self: self.truth)
    @rule(step=st.sampled_from(["replay", "rebuild", "rebuild --afresh", "delete"]))
    def maintain(self, step):
        if step == "replay":
            for hold in self.project.holds():
                self.command("replay", hold["id"])
        elif step != "delete":
            self.command(*step.split(), "s")
        elif self.has_subject:
            self.has_subject = False
            with Registry.open(f"sqlite:///{self.project.folder}/.driftgate/registry.db") as registry:
                for permanent in (False, True):
                    with registry.writing() as tables:
                        delete_subject(tables, "s-value", permanent=permanent)

    @invariant()
    def every_amount_is_true(self):
        with duckdb.connect(self.project.folder / "warehouse.duckdb", read_only=True) as warehouse:
            comments = warehouse.sql(
                "SELECT column_name, comment FROM duckdb_columns() WHERE table_name = 's'"
            )
            units = {name: json.loads(comment or "{}").get("unit") for name, comment in comments.fetchall()}
            rows, viewed = (
                warehouse.sql(f"SELECT * FROM {table}").to_arrow_table().to_pylist()
                for table in ("landing.s", "published.finance__s")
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


TestHistory = History.TestCase
TestHistory.settings = settings(
    max_examples=int(os.environ.get("DRIFTGATE_TEST_HISTORIES", "9")), stateful_step_count=6
)
