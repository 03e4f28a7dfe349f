"""Generated histories in which a field's name, and no stated unit, tells what its numbers count.

Producers of every name keep sending, in plain JSON, JSON Schema and Avro. After every step, each stored
amount must equal the truth, and each message must be a row or be held.
"""

import json
import os
from contextlib import closing
from fractions import Fraction

import pytest
from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.project import decimal, record
from tests.support.quick_gate import QuickGate

pytestmark = pytest.mark.slow

DOLLARS_IN = {
    "amount": Fraction(1),
    "total": Fraction(1),
    "cents": Fraction(1, 100),
    "dimes": Fraction(1, 10),
}
FORMS = st.tuples(
    st.sampled_from(list(DOLLARS_IN)),
    st.sampled_from(["plain", "JSON", "AVRO"]),
    st.sampled_from([int, float]),
)


class History(RuleBasedStateMachine):
    def __init__(self, gate):
        super().__init__()
        self.gate = gate
        gate.new_stream()
        self.truth, self.approved = {}, []

    @initialize(column=st.sampled_from(["long", "double", decimal(12, 2)]), form=FORMS)
    def begin(self, column, form):
        assert self.gate.apply(record(id="long", amount=column))
        self.produce([("amount", *form[1:])])

    def message(self, name, kind, number):
        id_ = len(self.truth) + 1
        self.truth[id_] = Fraction(id_)
        fields = {"id": id_, name: number(self.truth[id_] / DOLLARS_IN[name])}
        if kind == "plain":
            return json.dumps(fields).encode()
        if kind == "AVRO":
            schema = record(id="long", **{name: "long" if number is int else "double"})
        else:
            types = {"id": {"type": "integer"}, name: {"type": "integer" if number is int else "number"}}
            schema = {"type": "object", "properties": types, "required": list(types)}
        return self.gate.register(schema, kind)(**fields)

    @rule(forms=st.lists(FORMS, min_size=1, max_size=4))
    def produce(self, forms):
        self.gate.feed(*[self.message(*each) for each in forms])

    @rule(form=FORMS, by_new_name=st.booleans())
    def rename(self, form, by_new_name):
        """The person gives the true factor. The old producers then send again."""
        self.produce([form])
        name = form[0]
        convert = [f"{name if by_new_name else 'amount'}={DOLLARS_IN[name]}"] * (DOLLARS_IN[name] != 1)
        for hold in self.gate.holds():
            if self.gate.approve(hold["id"], rename=[f"amount={name}"], convert=convert):
                self.approved.append(hold["id"])
        self.produce([("amount", *form[1:]), form])

    @precondition(lambda self: self.approved)
    @rule()
    def revoke(self):
        self.gate.revoke(self.approved.pop())

    @rule(step=st.sampled_from(["replay", "rebuild", "rebuild --afresh"]))
    def maintain(self, step):
        if step == "replay":
            for hold in self.gate.holds():
                self.gate.replay(hold["id"])
        else:
            self.gate.rebuild(afresh="--afresh" in step)

    @invariant()
    def every_amount_is_true(self):
        rows = self.gate.sink.connection.sql(
            f"SELECT id, amount FROM landing.{self.gate.stream.name}"
        ).fetchall()
        assert [(id_, amount) for id_, amount in rows if amount is None or amount != self.truth[id_]] == []
        assert len(rows) + sum(each["records"] for each in self.gate.holds()) == len(self.truth)


def test_every_amount_stays_true_under_any_name(tmp_path):
    count = int(os.environ.get("DRIFTGATE_TEST_HISTORIES", "10"))
    # Without a consumer, an older version that lacks `amount` would land.
    with closing(QuickGate(tmp_path, consumers={"finance": {"policy": "landing"}})) as gate:
        run_state_machine_as_test(
            seed(int(os.environ.get("DRIFTGATE_TEST_SEED", "0")))(lambda: History(gate)),
            settings=settings(max_examples=count, stateful_step_count=5, phases=[Phase.generate]),
        )
