"""A split stream with the worker, `reconcile`, `check`, `lint`, the registry's veto and notifications."""

import json

import pytest

from gate.actions.enforce import consumer_veto
from gate.changelog.events import Event
from gate.config.settings import Receiver
from gate.notify.messages import message_for
from registry.files import parse_schema
from tests.support.project import field, record

CREATED = record("shop.Created", id="long", amount=field("long", unit="USD"))
IN_CENTS = record("shop.Created", id="long", amount=field("long", unit="USD cents"))
SHIPPED = record("shop.Shipped", id="long", carrier="string")


def test_a_worker_lands_the_types_and_they_reconcile_together_also_in_a_new_topic(live):
    live.configure({"split_by": {"field": "kind"}, "types": {"b": {"current": {"key": ["n"]}}}})
    live.send({"kind": "a", "n": 1}, {"kind": "b", "n": 2}, None, b"{", {"kind": "b", "n": 2})
    live.drain()

    report = live.ask("reconcile", "s")
    assert (report["passed"], report["messages"], report["landed"], report["dead_lettered"]) == (
        True,
        5,
        4,
        1,
    )
    assert live.query("SELECT _offset FROM current.s__b") == [{"_offset": 4}]
    lags = {each["stream"]: (each["lag"], each["state"]) for each in live.ask("status")}
    assert lags == {"s": (0, "no_worker"), "s__a": (None, "no_worker"), "s__b": (None, "no_worker")}

    live.topic = live.kafka.create_topic("again")
    live.configure({"split_by": {"field": "kind"}, "types": {"b": {"current": {"key": ["n"]}}}})
    live.send({"kind": "a", "n": 3})
    assert "Reposition s," in live.cli("reposition", "s__a", "--reason", "moved").err
    live.ask("reposition", "s", "--reason", "moved")
    live.drain()
    assert sorted(live.column("n", "s__a")) == [1, 3]
    assert live.ask("reconcile", "s__a")["passed"]

    with live.services() as services, services.sink._lease.writing() as attachment:
        attachment.connection.execute("DELETE FROM landing.s__a WHERE n = 3")
    failed = [each["name"] for each in live.ask("reconcile", "s", status=1)["checks"] if not each["passed"]]
    assert failed == ["missing", "totals"]


@pytest.fixture
def split(project):
    project.configure({"split_by": "record", "consumers": {"finance": {}}})
    project.feed(project.register(CREATED, "s-shop.Created")(id=1, amount=5))
    return project


@pytest.mark.parametrize(
    ("schema", "stream", "allowed"),
    [
        pytest.param(CREATED, "s__created", True, id="the same"),
        pytest.param(IN_CENTS, "s__created", False, id="another unit"),
        pytest.param(SHIPPED, "s__shipped", True, id="a new type"),
        pytest.param([SHIPPED, IN_CENTS], "s__created", False, id="a union's worst"),
    ],
)
def test_check_judges_a_record_in_the_stream_of_its_type(split, schema, stream, allowed):
    answer = split.ask("check", "s", split.write("new.avsc", schema), status=0 if allowed else 1)
    assert (answer["stream"], answer["allowed"]) == (stream, allowed)


def test_check_asks_for_the_type_where_a_schema_does_not_tell_it(project):
    project.configure({"split_by": {"header": "type"}, "types": {"Paid": None}})
    assert "such as s__paid" in project.cli("check", "s", project.write("new.avsc", CREATED)).err


@pytest.mark.parametrize(
    ("subject", "is_refused"),
    [
        ("s-shop.Created", True),
        ("shop.Created", True),
        ("other-shop.Created", False),
        ("s-shop.Shipped", False),
    ],
)
def test_the_registry_refuses_what_a_type_would_hold(split, subject, is_refused):
    with split.services() as services:
        objection = consumer_veto(services)(subject, parse_schema(json.dumps(IN_CENTS)))
    assert ("Stream s__created would hold" in (objection or "")) == is_refused


def test_a_receiver_of_the_stream_hears_of_its_types(split):
    [event] = map(Event.model_validate, split.events("new_type"))
    heard = [
        bool(message_for(Receiver(url="json://x", streams=[each]), event))
        for each in ("s", "s__created", "t")
    ]
    assert heard == [True, True, False]


def test_lint_checks_a_types_own_contract(project):
    project.write("created.avsc", CREATED)
    own = {"contract": "created.avsc", "consumers": {"finance": {"reads": ["amuont"]}}}
    result = project.configure({"split_by": "record", "types": {"Created": own}}).cli("lint")
    assert result.status == 1
    assert "Did you mean `amount`?" in result.out
