import json

import pytest
import sqlalchemy as sa
from confluent_kafka import Producer

from gate.audit.reconcile import stream as action
from gate.kafka.arrow import to_table
from gate.kafka.cluster import Cluster
from gate.ledger.tables import letters
from gate.model.messages import Batch
from gate.worker.start_offsets import locate

on_duckdb = pytest.mark.parametrize("landing", ["duckdb"], indirect=True)


class Flow:
    """A stream on a topic of its own. `land` does what a worker would, without waiting to join a group."""

    def __init__(self, project, kafka):
        self.project, self.kafka = project, kafka
        self.topic = kafka.create_topic("reconcile", partitions=2)
        project.configure({"topic": self.topic}, kafka=kafka.settings())

    def send(self, *values, partition=0):
        texts = (json.dumps({"id": each}).encode() if isinstance(each, int) else each for each in values)
        self.kafka.produce(self.topic, [{"value": each, "partition": partition} for each in texts])

    def land(self):
        with self.project.services() as services:
            pipeline = services.pipeline(services.stream("s"))
            position = locate(
                pipeline.committer,
                Cluster(services.config),
                use_start=pipeline.stream.settings.start != "earliest",
            )
            unread = [m for m in self.kafka.read(self.topic) if m.offset() >= position.offsets[m.partition()]]
            pipeline.land(Batch(to_table(unread), position.offsets, position.ends, position.topic_id))

    def faults(self):
        report = json.loads(self.project.cli("reconcile", "s", "--format", "json").out)
        return {
            c["name"]: [tuple(v.values()) for v in c["values"]] for c in report["checks"] if not c["passed"]
        }


@pytest.fixture
def flow(project_on, kafka):
    return Flow(project_on, kafka)


def test_a_topic_is_its_table_plus_its_dead_letters(flow):
    project = flow.project
    flow.send(1, b"not json", None)
    flow.send(2, partition=1)
    flow.land()
    project.ask("reject", project.holds()[0]["id"], "--reason", "junk")
    project.ask("ingest", "s", project.write("more.jsonl", '{"id": 3}'))
    flow.send(4)

    report = project.ask("reconcile", "s")

    assert [report[key] for key in ("messages", "landed", "dead_lettered", "from_files", "lag")] == [
        4,
        4,
        1,
        1,
        1,
    ]


@on_duckdb
def test_a_lost_row_a_second_one_an_invented_one_and_a_lost_letter_are_each_found(flow, db):
    flow.send(1, 2, 3, b"not json")
    flow.land()
    db.landing.execute("UPDATE landing.s SET _offset = 0 WHERE _offset = 1")
    assert flow.faults() == {"missing": [(0, 1)], "duplicated": [(0, 0)]}

    db.landing.execute("UPDATE landing.s SET _offset = 1 WHERE id = 2")
    db.landing.execute("INSERT INTO landing.s (_partition, _offset) VALUES (0, 3), (1, 0)")
    assert flow.faults() == {"duplicated": [(0, 3)], "unexpected": [(1, 0)], "totals": []}

    db.landing.execute("DELETE FROM landing.s WHERE id IS NULL")
    with flow.project.services() as services, services.ledger.writing() as connection:
        connection.execute(sa.delete(letters))
    assert flow.faults() == {"missing": [(0, 3)], "totals": []}


@on_duckdb
def test_offsets_that_repeat_in_a_topic_made_anew_are_told_apart(flow, db, kafka):
    flow.send(1, 2, 3)
    flow.land()
    kafka.delete_topic(flow.topic)
    kafka.create_named_topic(flow.topic, 2)
    assert "reposition" in flow.project.cli("reconcile", "s").err
    flow.project.ask("reposition", "s", "--reason", "made anew")
    flow.send(4, 5)
    flow.land()
    assert flow.faults() == {}

    db.landing.execute("DELETE FROM landing.s WHERE id = 5")
    assert flow.faults() == {"missing": [(0, 1)], "totals": []}


@on_duckdb
def test_what_came_before_the_start_or_was_aborted_is_not_missing(flow, kafka):
    flow.send(1, 2)
    flow.project.configure({"topic": flow.topic, "start": "latest"})
    flow.land()
    flow.send(3)
    producer = Producer(kafka.settings(**{"transactional.id": flow.topic}))
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(flow.topic, b'{"id": 4}', partition=0)
    producer.flush()
    producer.abort_transaction()
    flow.send(5)
    flow.land()

    report = flow.project.ask("reconcile", "s")

    assert (report["messages"], report["landed"], report["skipped"]) == (4, 2, 2)


@on_duckdb
def test_a_worker_may_land_meanwhile(flow, monkeypatch):
    flow.send(1)
    flow.land()
    flow.send(2, b"not json")
    insert_table = action._insert_table
    monkeypatch.setattr(action, "_insert_table", lambda *arguments: (flow.land(), insert_table(*arguments)))
    assert flow.faults() == {}


def test_a_stream_of_files_needs_no_broker(project):
    assert "has consumed nothing yet" in project.cli("reconcile", "s").err
    project.ask("ingest", "s", project.write("a.jsonl", '{"id": 1}\n{"id": 2}'))
    assert project.ask("reconcile", "s")["from_files"] == 2
    [record] = [each for each in project.ask("log", "s") if each["event"] == "reconciled"]
    assert (record["passed"], record["table"], record["landed"]) == (True, "landing.s", 2)


@on_duckdb
def test_erased_and_expired_messages_are_accounted_for(flow, clock):
    flow.project.configure({"topic": flow.topic, "keep_days": 1, "dead_letter_keep_days": 0})
    flow.send(1, 2, b"junk")
    flow.land()
    flow.project.ask("erase", "s", "--where", "id=2", "--reason", "Asked")
    flow.send(2, 3)
    flow.land()
    assert flow.faults() == {}
    flow.project.ask("reject", 1, "--reason", "Junk")
    clock.advance(2 * 86_400)
    flow.project.ask("expire", "s")
    report = flow.project.ask("reconcile", "s")
    assert [report[name] for name in ("messages", "landed", "dead_lettered", "erased", "expired")] == [
        5,
        0,
        0,
        2,
        3,
    ]


@pytest.mark.parametrize("landing", ["duckdb", "postgres"], indirect=True)
def test_values_are_compared_on_request(flow, landing):
    flow.send(b'{"id": 1, "legs": [{"to": "a", "km": 1e3}], "tags": ["x"]}', b'{"id": 2, "note": "n"}')
    flow.land()
    assert flow.project.ask("reconcile", "s", "--values")["checks"][-1]["compared"] == 2
    landing.execute("UPDATE landing.s SET id = 7, note = NULL WHERE id = 2")
    assert flow.faults() == {}
    check = flow.project.ask("reconcile", "s", "--values", status=1)["checks"][-1]
    assert check["values"] == [{"partition": 0, "offset": 1, "columns": ["id", "note"]}]
