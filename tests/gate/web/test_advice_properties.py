"""For generated holds, the advice works and loses nothing, on the command line and on the page."""

import re
import shlex
import tempfile
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from gate.decide.approval_request import parse_request
from gate.web.console import choices
from tests.support.console import Page, console
from tests.support.project import Project, field, record

pytestmark = pytest.mark.slow

TIME = {"type": "long", "connect.name": "io.debezium.time.MicroTime"}
FIRST = {"amount": field("long", unit="USD", meaning="Gross"), "name": "string", "took": TIME}
AMOUNTS = st.builds(
    lambda name, type_, unit, meaning, aliased: {
        name: field(type_, unit=unit, meaning=meaning, aliases=["amount"] * (aliased and name != "amount"))
    },
    st.sampled_from(["amount", "amount_cents", "total"]),
    st.sampled_from(["int", "long", "double", "string", "boolean"]),
    st.sampled_from(["USD", "USD cents", "EUR"]),
    st.sampled_from(["Gross", "Gross", "Net"]),
    st.booleans(),
)
OTHERS = st.sampled_from([{"name": "string"}, {"full_name": "string"}, {"name": "long"}, {}])
VALUES = {"int": 100, "long": 100, "double": 100.0, "string": "a", "boolean": True}
KEYS = {"numbered": [f"user_{n}" for n in range(30)], "names": [a + b for a in "abcdef" for b in "uvxyz"]}


def new_version(project, fields):
    values = {name: VALUES[each["type"] if isinstance(each, dict) else each] for name, each in fields.items()}
    return [project.register(record(**fields, took=TIME))(values | {"took": 0})]


def wide_json(objects, keys):
    def sent(key):
        return {"amount": 1, "name": "a", "took": "01:00:00"} | (
            {key: 1} if not objects else {each: {key: 1} for each in objects}
        )

    return lambda project: list(map(sent, KEYS[keys]))


CAUSES = st.one_of(
    st.builds(lambda amount, other: lambda project: new_version(project, amount | other), AMOUNTS, OTHERS),
    st.builds(wide_json, st.sampled_from([(), ("a",), ("a", "b")]), st.sampled_from(list(KEYS))),
    st.just(lambda project: [project.register(record(**FIRST))(amount=1, name="a", took=10**12)]),
    st.just(lambda project: [{"amount": "N/A", "name": "a", "took": "01:00:00"}]),
    st.just(lambda project: [b"not JSON"]),
    st.just(lambda project: new_version(project, {"amount": "long", **dict.fromkeys(KEYS["names"], "int")})),
)


def requested(words):
    given, words = defaultdict(list), iter(words[3:-2])
    for flag in words:
        given[flag.removeprefix("--").replace("-", "_")].append(flag == "--accept-breaking" or next(words))
    return parse_request(**given | {"accept_breaking": "accept_breaking" in given})


def follow_advice(project, client, hold):
    """Returns once the hold is closed. Its page must ask for the same, and must not speak in flags."""
    words = shlex.split(project.ask("holds", hold)["next"])
    page = Page(client.get(f"holds/{hold}"))
    assert not re.search(r"--[a-z]", page.text)
    if words[1] == "approve":
        form = page.inputs | ({"accept-breaking": "on"} if "--accept-breaking" in words else {})
        previewed = Page(client.get(f"holds/{hold}/preview", params=form))
        terms = project.cli(*words[1:], "--dry-run").out.partition("Dry run: ")[2].partition(". Of the")[0]
        assert f"Preview: {terms.replace('`', '')}" in previewed.text
    result = project.cli(*words[1:])
    assert result.status in (0, 1), result
    assert hold not in [each["id"] for each in project.holds()], result


@settings(max_examples=12, phases=[Phase.generate])
@given(CAUSES)
def test_the_advice_works_and_loses_nothing(quick_broker, cause):
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder), kafka=quick_broker).configure(
            {"consumers": {"bi": {"reads": ["amount"]}}}
        )
        project.feed(project.register(record(**FIRST))(amount=1, name="a", took=0))
        project.feed(*(messages := cause(project)))
        with console(project) as client:
            for _ in range(2):  # Records that pass one cap may meet another.
                for hold in project.holds():
                    follow_advice(project, client, hold["id"])
        kept = sum(hold["records"] for hold in project.ask("holds", "--all"))
        assert (project.holds(), len(project.rows()), kept) == (
            ([], 1, 1) if messages == [b"not JSON"] else ([], 1 + len(messages), 0)
        )


NAMES = st.sampled_from(["a", "ship.city", "legs[].km", '"x=y"'])
MAPPINGS = st.one_of(
    st.tuples(st.sampled_from(["rename", "new-column"]), NAMES, st.just("b")),
    st.tuples(st.just("convert"), NAMES.filter(lambda name: "=" not in name), st.sampled_from(["", "1/60"])),
    st.tuples(st.sampled_from(["same-meaning", "as-json", "as-text"]), NAMES, st.just("")),
)


@given(st.lists(MAPPINGS, max_size=4))
def test_each_mapping_of_the_command_has_a_control(mappings):
    words, form = [], {}
    for at, (way, path, name) in enumerate(mappings):
        words += [f"--{way}", f"{path}={name}" if name else path]
        form |= {f"other.{at}": path, f"other-way.{at}": way, f"other-name.{at}": name}
    assert choices.requested([], form) == requested(["driftgate", "approve", "1", *words, "--reason", "r"])


def test_the_page_offers_every_option_of_the_command():
    options = {name.replace("_", "-") for name in vars(parse_request())}
    assert {*choices.WAYS, "accept-breaking"} == options
