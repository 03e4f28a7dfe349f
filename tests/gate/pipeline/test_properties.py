"""What must hold after any sequence of schemas, records, approvals and replays."""

import os
import shlex
import tempfile
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from gate.model.widening import join
from tests.support.project import Project, decimal, field, record

pytestmark = pytest.mark.slow

# Every record that has `d` says that it is 6 km, in its own unit.
DISTANCES = {"km": 6, "m": 6000, "cm": 600_000, "USD": 7}
VALUES = {"int": 3, "long": 2**40, "double": 1.5, "string": "x", "boolean": True}

distances = st.tuples(st.sampled_from(["int", "long", "decimal"]), st.sampled_from(sorted(DISTANCES)))
others = st.dictionaries(st.sampled_from("abc"), st.sampled_from(sorted(VALUES)), max_size=3)
json_values = st.sampled_from([1, 2**53 + 1, 0.5, "007", True, None, [1], ["a"], {"x": 1}, {"x": "y"}, []])
steps = st.one_of(
    st.tuples(st.just("avro"), st.tuples(distances, others)),
    st.tuples(
        st.just("json"),
        st.lists(st.dictionaries(st.sampled_from("ajk"), json_values), min_size=1, max_size=3),
    ),
    st.tuples(st.just("junk"), st.binary(max_size=8)),
    st.tuples(st.sampled_from(["resolve", "resolve", "replay", "reject"]), st.integers(0, 5)),
)


def avro_message(project, distance, more):
    type_, unit = distance
    version = project.register(
        record(d=field(decimal(9, 1) if type_ == "decimal" else type_, unit=unit), **more)
    )
    value = Decimal(DISTANCES[unit]) if type_ == "decimal" else DISTANCES[unit]
    return version(d=value, **{name: VALUES[each] for name, each in more.items()})


def act(project, verb, number):
    if holds := project.holds():
        id_ = holds[number % len(holds)]["id"]
        words = (
            shlex.split(project.ask("holds", id_)["next"])[1:]
            if verb == "resolve"
            else [verb, id_, "--reason", "r"]
        )
        project.cli(*words)


def snapshot(project):
    with project.services() as services:
        return services.snapshot(services.stream("s"))


@settings(max_examples=int(os.environ.get("DRIFTGATE_FUZZ_EXAMPLES", 20)), phases=[Phase.generate])
@given(st.lists(steps, min_size=4, max_size=10))
def test_the_promises_hold_after_any_history(history):
    with tempfile.TemporaryDirectory() as folder:
        print(history)
        project = Project(Path(folder)).configure(
            {"consumers": {"c": {"policy": "landing", "blocking": False}}}
        )
        project.feed(avro_message(project, ("int", "km"), {}))
        consumed, shape = 1, snapshot(project).state.shape
        for verb, what in history:
            if verb in ("avro", "json", "junk"):
                messages = (
                    [avro_message(project, *what)]
                    if verb == "avro"
                    else [what]
                    if verb == "junk"
                    else [each | {"d": 6} for each in what]
                )
                project.feed(*messages)
                consumed += len(messages)
            else:
                act(project, verb, what)
            before, shape = shape, snapshot(project).state.shape
            for old in before.columns:
                new = shape.by_path[old.path]
                assert (new.name, join(old.type, new.type)) == (old.name, new.type)

        everything = "SELECT * FROM landing.s ORDER BY _offset"
        rows, holds = project.query(everything), project.ask("holds", "--all")
        assert len({row["_offset"] for row in rows}) == len(rows)
        assert len(rows) + sum(hold["records"] for hold in holds) == consumed
        assert {row["d"] for row in rows} <= {6, None}
        assert list(project.query("SELECT * FROM published.c__s")[0]) == ["d"]
        project.ask("rebuild", "s")
        assert project.query(everything) == rows
