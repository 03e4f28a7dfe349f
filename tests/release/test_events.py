import json

import pytest
from confluent_kafka import Producer
from jsonschema import Draft202012Validator

from gate.changelog.events import EventKind, state_event
from gate.ledger import queries, states
from gate.model.health import Health, State
from gate.worker import outbox
from tests.release import ROOT
from tests.release.story import alter_warehouse, live_through

SCHEMA = Draft202012Validator(json.loads((ROOT / "schemas/event.schema.json").read_text()))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = live_through(tmp_path_factory.mktemp("events"))
    alter_warehouse(project, "ALTER TABLE crm.customers DROP fax")
    project.ask("monitor", status=1)
    project.ask("reconcile", "--source", "orders", "--target", "crm.customers", status=1)
    project.feed(*[{"level": None}] * 200, stream="readings")
    project.ask("accept", "readings", "level", "--reason", "The sensor is off")
    project.ask("declare", "readings", "level", "--offsets", "0:0-9", "--factor", "2", "--reason", "Halves")
    streams = {"visits": {"keep_days": 1}, "parts": {"renamed_from": "shares", "topic": "shares"}}
    streams |= {"clicks": {"split_by": {"field": "kind"}}}
    del project.settings["streams"]["shares"]
    project.configure(streams=project.settings["streams"] | streams).ask("apply")
    project.feed({"kind": "left"}, stream="clicks")
    project.feed({"page": "d"}, stream="visits", timestamp=[1])
    project.ask("erase", "visits", "--where", "page=a", "--reason", "Asked")
    project.ask("expire", "visits")
    broker = Producer({"test.mock.num.brokers": 1, "log_level": 2})
    [node] = broker.list_topics("orders", timeout=30).brokers.values()
    project.configure(kafka={"bootstrap.servers": f"{node.host}:{node.port}"})
    project.ask("reposition", "orders", "--reason", "The topic is new")
    with project.services() as services, services.ledger.writing() as connection:
        for number, health in enumerate((Health(State.STOPPED, "A reason"), Health(State.IDLE))):
            body = state_event("orders", health, (), "run").model_dump_json()
            states.append_event(connection, "orders", body, number)
    return project


@pytest.fixture(scope="module")
def bodies(project):
    """The text that the worker publishes."""
    with project.services() as services, services.ledger.reading() as connection:
        names = queries.stream_names(connection)
        return [logged.body for name in names for _, logged in queries.log(connection, name)]


def test_events_of_every_kind_are_valid(project, bodies):
    for events in (list(map(json.loads, bodies)), project.events()):
        assert {each["event"] for each in events} == set(EventKind)
        assert [error.message for each in events for error in SCHEMA.iter_errors(each)] == []


def test_a_truncated_event_is_valid(bodies):
    huge = json.loads(bodies[0]) | {"ddl": ["x" * 2_000_000]}
    sent = json.loads(outbox._event("orders", json.dumps(huge)).value)
    assert sent["truncated"]
    SCHEMA.validate(sent)


def test_other_things_are_not(bodies):
    event = json.loads(bodies[0])
    assert not SCHEMA.is_valid(event | {"event": "dropped"})
    assert not SCHEMA.is_valid({key: value for key, value in event.items() if key != "schema"})
