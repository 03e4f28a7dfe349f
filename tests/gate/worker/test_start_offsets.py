"""Where a stream starts, and what it does when offsets are not what they were."""

import json
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from gate.worker import consumer_loop
from gate.worker.poller import Poller
from tests.support.kafka import wait_until
from tests.support.ports import free_port
from tests.support.project import record
from tests.support.topics import LiveProject


def test_only_committed_records_land_and_a_last_marker_ends_the_run(live):
    producer = Producer(live.kafka.settings(**{"transactional.id": live.group}))
    producer.init_transactions(60)
    for n, end in enumerate([producer.commit_transaction, producer.abort_transaction] * 2):
        producer.begin_transaction()
        producer.produce(live.topic, json.dumps({"n": n}).encode())
        producer.flush(60)
        end(60)
    live.drain()
    assert (live.column("n"), live.column("_offset")) == ([0, 2], [0, 4])


def test_compacted_gaps_are_passed_over(tmp_path, kafka):
    eager = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    live = LiveProject(tmp_path, kafka, topic_config=eager)
    for n, key in enumerate(b"abbbc"):
        kafka.produce(live.topic, [{"key": bytes([key]), "value": json.dumps({"n": n}).encode()}])
    wait_until(lambda: len(kafka.read(live.topic)) == 3, "the topic is compacted")
    live.drain()
    assert live.column("_offset") == [0, 3, 4]


def test_a_topic_that_was_made_anew_stops_the_stream(live):
    live.send({"n": 1})
    live.drain()
    live.kafka.delete_topic(live.topic)
    live.kafka.create_named_topic(live.topic)
    live.send({"n": 2}, {"n": 3})
    result = live.run()
    assert (result.status, live.column("n")) == (2, [1])
    assert "deleted and made again" in result.err
    assert "driftgate reposition s" in result.err
    live.ask("reposition", "s", "--reason", "the topic was recreated")
    live.drain()
    assert sorted(live.column("n")) == [1, 2, 3]


def test_a_topic_that_is_made_anew_under_a_running_worker_is_noticed(live):
    live.send({"n": 1})
    with live.worker() as worker:
        live.wait_for(1)
        live.kafka.delete_topic(live.topic)
        live.kafka.create_named_topic(live.topic)
        live.send({"n": 2}, {"n": 3})
        assert worker.wait(120) == 2
    assert live.column("n") == [1]


def test_retention_that_passes_a_position_stops_the_stream(tmp_path, kafka):
    live = LiveProject(tmp_path, kafka, partitions=2)
    live.send({"n": 0})
    live.drain()
    live.send({"n": 1}, {"n": 2}, {"n": 3}, partition=1)
    admin = AdminClient(kafka.settings())
    for answer in admin.delete_records([TopicPartition(live.topic, 1, 2)]).values():
        answer.result()
    result = live.run()
    assert (result.status, "offset 0 of partition 1" in result.err) == (2, True)
    assert "from offset 0 to 2" in live.ask("reposition", "s", "--reason", "accepted")["summary"]
    live.drain()
    assert live.column("n") == [0, 3]
    assert "nothing to move" in live.cli("reposition", "s", "--reason", "again").err


def test_the_client_is_never_given_an_offset_that_it_must_look_up(live, monkeypatch):
    """A look-up that ends after a seek overrides the seek."""
    given, assigned = [], Poller._assigned

    def note(self, partitions):
        assigned(self, partitions)
        given.extend(each.offset for each in partitions)

    monkeypatch.setattr(Poller, "_assigned", note)
    for n in range(2):
        live.send({"n": n})
        live.drain()
    assert given == [0, 1]


def test_a_running_worker_goes_on_once_it_is_repositioned(tmp_path, kafka):
    live, other = LiveProject(tmp_path, kafka), kafka.create_topic("t")
    live.configure(streams={"s": {"topic": live.topic, "on_hold": "pause"}, "t": {"topic": other}})
    live.send(b"junk", {"n": 1}, {"n": 2})
    with live.worker():
        live.wait_for(1)
        admin = AdminClient(kafka.settings())
        for answer in admin.delete_records([TopicPartition(live.topic, 0, 2)]).values():
            answer.result()
        live.ask("reject", 1, "--reason", "junk")
        wait_until(lambda: "driftgate reposition s" in live.output, "the stream has stopped")
        live.ask("reposition", "s", "--reason", "accepted")
        live.wait_for(2)
    assert live.column("n") == [2]


@pytest.mark.parametrize(
    ("start", "expected"),
    [("earliest", [0, 1, 2, 3]), ("latest", [3]), ("2030-01-01T00:00:01Z", [1, 2, 3]), ("group", [2, 3])],
)
def test_start_counts_on_the_first_run_only(tmp_path, kafka, start, expected):
    live = LiveProject(tmp_path, kafka, topic_config={"message.timestamp.after.max.ms": str(2**62)})
    kafka.produce(
        live.topic, [{"value": b'{"n":%d}' % n, "timestamp": (1893456000 + n) * 1000} for n in range(3)]
    )
    if start == "group":
        start = {"group": f"old-{live.group}"}
        with closing(Consumer(kafka.settings(**{"group.id": start["group"]}))) as old:
            old.commit(offsets=[TopicPartition(live.topic, 0, 2)], asynchronous=False)
    live.configure({"start": start}).drain()
    live.send({"n": 3})
    live.drain()
    assert live.column("n") == expected


def test_a_topic_that_is_made_after_the_first_run_is_read_from_its_beginning(live):
    named, matched = f"{live.topic}-named", f"{live.topic}-matched"
    live.configure(
        streams={"s": {"topic": named}, "all": {"topic": f"^{matched}"}}, defaults={"start": "latest"}
    ).drain()
    for topic in (named, matched):
        live.send({"n": 1}, topic=live.kafka.create_named_topic(topic))
    live.drain()
    assert (live.column("n"), live.column("n", matched)) == ([1], [1])


def test_a_registry_outage_is_retried_and_an_unknown_id_is_replayed(live):
    failures, known = [503] * 3, {1}

    class Flaky(BaseHTTPRequestHandler):
        def do_GET(self):
            _, _, _, id_, *versions = self.path.partition("?")[0].split("/")
            status, body = 200, [] if versions else {"schema": json.dumps(record(n="int"))}
            if failures or int(id_) not in known:
                status = failures.pop() if failures else 404
                body = {"error_code": 40403 if status == 404 else 50301, "message": "no"}
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with HTTPServer(("127.0.0.1", 0), Flaky) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        live.configure(registry={"url": f"http://127.0.0.1:{server.server_port}"})
        live.send(b"\x00\x00\x00\x00\x01\x02", b"\x00\x00\x00\x00\x02\x04")
        live.drain()
        assert (failures, live.column("n"), live.held()) == ([], [1], [("record", 1)])
        known.add(2)
        live.ask("replay", 1)
        server.shutdown()
    assert live.column("n") == [1, 2]


def test_an_outage_that_lasts_ends_an_until_idle_run_with_status_3(live, monkeypatch):
    monkeypatch.setattr(consumer_loop, "OUTAGE_TIMEOUT_SECONDS", 0.5)
    live.configure(landing=f"postgresql://user:secret@127.0.0.1:{free_port()}/db").send({"n": 1})
    result = live.run()
    assert (result.status, "secret" in result.err, live.holds()) == (3, False, [])


def test_a_topic_that_does_not_exist_yet_is_idle(live):
    live.configure({"topic": f"{live.topic}-later"}).drain()
    assert live.ask("status")[0]["landed"] == 0


def test_a_wrong_kafka_property_is_named(live):
    result = live.configure(kafka={"bootstrap.server": live.kafka.bootstrap}).run()
    assert (result.status, "bootstrap.server" in result.err) == (2, True)
