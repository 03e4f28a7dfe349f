"""For generated holds, the advice works and loses nothing, on the command line and on the page."""

import re
import shlex
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import duckdb
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from gate.decide.approval_request import parse_request
from gate.decide.rejection import Cause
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
STREAM = {"consumers": {"bi": {"reads": ["amount"]}}, "checks": "hold"}
VALUES = {"int": 100, "long": 100, "double": 100.0, "string": "a", "boolean": True}
KEYS = {"numbered": [f"user_{n}" for n in range(30)], "names": [a + b for a in "abcdef" for b in "uvxyz"]}


class Trouble(NamedTuple):
    """The batches that make a hold, the SQL that comes before and after them, and the records that stay."""

    batches: Callable
    alter: str = ""
    mend: str = ""
    kept: int = 0


def sent(**values):
    return {"amount": 1, "name": "a", "took": "01:00:00"} | values


def new_version(fields, **sql):
    values = {name: VALUES[each["type"] if isinstance(each, dict) else each] for name, each in fields.items()}
    return Trouble(
        lambda project: [[project.register(record(**fields, took=TIME))(values | {"took": 0})]], **sql
    )


def wide_json(objects, keys):
    batch = [sent(**{each: {key: 1} for each in objects} or {key: 1}) for key in KEYS[keys]]
    return Trouble(lambda _: [batch])


def altered_table(name, type_, is_required):
    """Someone has given a new field's name to a column of another type, or has made a column required."""
    if is_required:
        alter = "ALTER TABLE landing.s ALTER amount {} NOT NULL".format
        return Trouble(lambda _: [[sent(**{name: VALUES[type_]})]], alter("SET"), alter("DROP"))
    alter, mend = f"ALTER TABLE landing.s ADD {name} DATE", f"ALTER TABLE landing.s DROP {name}"
    return new_version({"amount": FIRST["amount"], "name": "string", name: type_}, alter=alter, mend=mend)


def drifted(amount):
    usual = [sent(amount=1000 + n % 7) for n in range(2000)]
    return Trouble(lambda _: [usual, usual, usual, [sent(amount=amount)] * 500])


TROUBLES = {
    "schema": st.builds(lambda amount, other: new_version(amount | other), AMOUNTS, OTHERS)
    | st.just(Trouble(lambda _: [[sent(amount="N/A")]])),
    "limit": st.builds(wide_json, st.sampled_from([(), ("a",), ("a", "b")]), st.sampled_from(list(KEYS)))
    | st.just(
        new_version({"amount": FIRST["amount"], "name": "string", **dict.fromkeys(KEYS["names"], "int")})
    ),
    "record": st.sampled_from(
        [
            Trouble(lambda project: [[project.register(record(**FIRST))(amount=1, name="a", took=10**12)]]),
            Trouble(lambda _: [[b"not JSON"]], kept=1),
        ]
    ),
    "table": st.builds(altered_table, st.just("note"), st.sampled_from(list(VALUES)), st.booleans()),
    "values": st.builds(drifted, st.sampled_from([10, 100_000, None])),
}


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


def run_sql(project, statement):
    if statement:
        with duckdb.connect(project.folder / "warehouse.duckdb") as connection:
            connection.execute(statement)


def cause_of(hold):
    return "values" if hold["cause"] == "record" and hold["changes"] else hold["cause"]


@pytest.mark.parametrize(
    ("cause", "examples"), [("schema", 7), ("limit", 4), ("record", 2), ("table", 3), ("values", 2)]
)
def test_the_advice_works_and_loses_nothing(quick_broker, cause, examples):
    causes = set()

    @settings(max_examples=examples, phases=[Phase.generate])
    @given(TROUBLES[cause])
    def check(trouble):
        with tempfile.TemporaryDirectory() as folder:
            project = Project(Path(folder), kafka=quick_broker).configure(STREAM)
            project.feed(project.register(record(**FIRST))(amount=1000, name="a", took=0))
            run_sql(project, trouble.alter)
            for batch in (batches := trouble.batches(project)):
                project.feed(*batch)
            causes.update(map(cause_of, project.holds()))
            run_sql(project, trouble.mend)
            with console(project) as client:
                for _ in range(2):  # Records that pass one cap may meet another.
                    for hold in project.holds():
                        follow_advice(project, client, hold["id"])
            kept = sum(hold["records"] for hold in project.ask("holds", "--all"))
            assert (project.holds(), kept) == ([], trouble.kept)
            assert len(project.rows()) == 1 + sum(map(len, batches)) - kept

    check()
    assert cause in causes


def test_holds_of_every_cause_are_drawn():
    assert set(Cause) < set(TROUBLES)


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
