"""Producers, Apache Kafka, the worker and a table."""

import json
import signal
import subprocess
import sys
from contextlib import closing
from decimal import Decimal

import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from gate.config.load import load_config
from gate.kafka.cluster import Cluster
from gate.ledger import dead_letters, queries
from gate.web.server import serving
from registry.errors import UnavailableError
from tests.support.kafka import wait_until
from tests.support.ports import free_port
from tests.support.project import decimal, field, optional, record
from tests.support.topics import LiveProject


@pytest.mark.parametrize("registry", ["store", "url"])
def test_confluents_serializers_land_in_both_framings_beside_plain_json(live, registry):
    avro = json.dumps(record(n="long"))
    json_schema = json.dumps(
        {"title": "R", "type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    )
    with serving(load_config(live.config)) as url:
        client, messages = SchemaRegistryClient({"url": url}), []
        client.set_compatibility(level="NONE")
        for options in ({}, {"schema.id.serializer": header_schema_id_serializer}):
            for serialize in (
                AvroSerializer(client, avro, conf=options),
                JSONSerializer(json_schema, client, conf=options),
            ):
                context = SerializationContext(live.topic, MessageField.VALUE, [])
                messages.append(
                    {"value": serialize({"n": len(messages)}, context), "headers": context.headers}
                )
        live.kafka.produce(live.topic, [*messages, b'{"n": 4}', None])
        if registry == "url":
            live.configure(registry={"url": url, "store": "sqlite:///unused.db"})
        live.drain()
    assert live.column("n") == [0, 1, 2, 3, 4, None]
    assert live.column("_schema_id") == [1, 2, 1, 2, None, None]


def test_dead_letters_and_events_reach_their_topics_once(live):
    bad = {"key": b"k", "value": b"junk", "headers": [("trace", b"1"), ("empty", None)]}
    live.kafka.produce(live.topic, [b'{"n":1}', bad])
    live.drain()
    live.drain()
    (letter,) = live.kafka.read(f"{live.topic}.dlq")
    assert (letter.key(), letter.value(), letter.headers()[:2]) == (b"k", b"junk", bad["headers"])
    own = {"hold": b"1", "cause": b"record", "partition": b"0", "offset": b"1"}
    assert {f"driftgate.{name}": value for name, value in own.items()}.items() <= dict(
        letter.headers()
    ).items()
    published = live.kafka.read(live.changes)
    assert [json.loads(each.value()) for each in published] == live.events()
    assert [each.key() for each in published] == [b"s", b"s"]


@pytest.mark.parametrize("size", [999_900, 1_048_400])
def test_a_bad_record_near_the_size_limit_is_kept_and_pointed_to(live, size):
    live.send(b"x" * size, b"small", {"n": 1})
    live.drain()
    sent = {
        bool(dict(each.headers()).get("driftgate.pointer")): each.value()
        for each in live.kafka.read(f"{live.topic}.dlq")
    }
    assert (sent[False], json.loads(sent[True])["bytes"]) == (b"small", size)
    with live.services() as services, services.ledger.reading() as connection:
        kept = [dead_letters.read(connection, [each.id]) for each in dead_letters.of_hold(connection, 1)]
    assert (kept[0]["value"][0].as_py(), live.column("n")) == (b"x" * size, [1])


def test_sigterm_is_a_clean_stop_and_group_offsets_show_the_lag(live):
    live.send(*({"n": n} for n in range(3)))
    with live.worker():
        live.wait_for(3)
        assert live.ask("query", "SELECT count(*) AS n FROM landing.s") == [{"n": 3}]
    live.send({"n": 3})
    assert live.ask("status")[0]["lag"] == 1
    with closing(Consumer(live.kafka.settings(**{"group.id": live.group}))) as consumer:
        assert consumer.committed([TopicPartition(live.topic, 0)], 30)[0].offset == 3


def test_half_the_producers_switch_to_cents_while_the_worker_runs(tmp_path, kafka):
    live = LiveProject(tmp_path, kafka, partitions=2).configure(
        {"consumers": {"finance": {"reads": ["amount"]}}}
    )
    usd = live.register(record(amount=field(decimal(12, 2), unit="USD")))
    cents = live.register(record(amount=field("long", unit="USD cents")))
    later = live.register(record(amount=field("long", unit="USD cents"), note=optional("string")))

    def send_both():
        live.send(*[usd(amount=Decimal("10.01"))] * 100)
        live.send(*[cents(amount=1999)] * 100, partition=1)

    def total():
        return live.ask("query", "SELECT sum(amount) AS total FROM published.finance__s")[0]["total"]

    live.send(usd(amount=Decimal(0)))
    with live.worker():
        live.wait_for(1)
        send_both()
        live.wait_for(201)
        assert (total(), live.held()) == (1001, [("schema", 100)])
        live.ask("approve", 1, "--convert", "amount=0.1", "--reason", "a slip")
        live.ask("revoke", 1, "--reason", "wrong factor")
        live.ask("rebuild", "s", status=1)
        assert (total(), live.held()) == (1001, [("schema", 100)])
        live.ask("approve", 1, "--convert", "amount", "--reason", "cents are agreed")
        assert total() == 3000
        send_both()
        live.send(later(amount=1))
        live.wait_for(402)
    assert (total(), live.holds()) == (Decimal("6000.01"), [])


def test_a_pause_outlives_a_restart_and_ends_with_its_hold(tmp_path, kafka):
    live = LiveProject(tmp_path, kafka, partitions=2).configure({"on_hold": "pause"})
    v1, v2 = (live.register(record(n=field("int", unit=unit))) for unit in ("s", "min"))
    live.send(v1(n=1), v2(n=2), v1(n=3), v2(n=4))
    live.drain()
    live.send(v1(n=5), partition=1)
    with live.worker():
        live.wait_for(3)
        assert live.column("n") == [1, 5]
        live.ask("approve", 1, "--convert", "n", "--reason", "ok")
        live.wait_for(5)
    assert live.column("n") == [1, 120, 3, 240, 5]


def test_a_frozen_worker_is_replaced_and_then_fenced(tmp_path, kafka, postgres_url):
    live = LiveProject(tmp_path, kafka, partitions=2, ledger=postgres_url, landing=postgres_url)

    def send(start):
        for partition in (0, 1):
            live.send(*({"n": n} for n in range(start + partition, start + 100, 2)), partition=partition)

    with live.worker() as first:
        send(0)
        live.wait_for(100)
        first.send_signal(signal.SIGSTOP)
        send(100)
        with live.worker():
            live.wait_for(200)
            first.send_signal(signal.SIGCONT)
            send(200)
            live.wait_for(300)
    assert sorted(live.column("n")) == list(range(300))


def test_a_stream_that_is_stuck_does_not_stop_the_others(live):
    other = live.kafka.create_topic("t")
    nowhere = {"url": f"http://127.0.0.1:{free_port()}"}
    live.configure(streams={"s": {"topic": live.topic}, "t": {"topic": other}}, registry=nowhere)
    live.send(b"\x00\x00\x00\x00\x01\x02")
    with live.worker():
        wait_until(lambda: "registry is unavailable" in live.output, "the outage is reported")
        live.send({"n": 1}, topic=other)
        live.wait_for(1, "t")
    assert [(each["landed"], each["dead_lettered"]) for each in live.ask("status")] == [(0, 0), (1, 0)]


def test_a_pattern_makes_a_stream_of_each_topic_with_the_defaults(live):
    live.configure(streams={"all": {"topic": f"^{live.topic}.*"}}, defaults={"json_columns": ["a"]})
    live.send({"a": {"b": 1}}, b"junk")
    with live.worker():
        live.wait_for(2, live.topic)
        second = live.kafka.create_named_topic(f"{live.topic}.eu")
        live.send({"a": [2]}, topic=second)
        live.wait_for(1, second)
    assert [each["stream"] for each in live.ask("status")] == [live.topic, second]
    assert (live.column("a", live.topic), live.column("a", second)) == (['{"b":1}'], ["[2]"])


def test_batches_are_bounded_by_bytes(live):
    live.configure(batch={"megabytes": 0.5, "seconds": 60})
    live.send(*[{"text": "x" * 100_000}] * 100)
    live.drain()
    with live.services() as services, services.ledger.reading() as connection:
        sizes = [file.records for file in queries.archived(connection, "s")]
    assert sum(sizes) == 100
    assert max(sizes) <= 10


def test_sasl_works_and_a_wrong_password_is_explained_but_not_shown(live, monkeypatch):
    live.send({"n": 1})
    live.configure(kafka=live.kafka.sasl_settings()).drain()
    assert live.column("n") == [1]
    live.configure(kafka=live.kafka.sasl_settings() | {"sasl.password": "wrong-secret"})
    with pytest.raises(UnavailableError, match=r"(?i)authentication") as raised:
        Cluster(load_config(live.config), 2).topic(live.topic)
    assert "wrong-secret" not in str(raised.value)


def test_an_existing_faust_application_hosts_the_gate(live):
    live.send({"n": 1})
    script = f"""
import faust, gate
app = faust.App("{live.group}-host", broker="kafka://{live.kafka.bootstrap}", web_enabled=False)
gate.attach(app, "driftgate.yml")
app.main()
"""
    command = [sys.executable, live.write("host.py", script), "worker", "--without-web"]
    with subprocess.Popen(command, cwd=live.folder) as host:
        try:
            live.wait_for(1)
        finally:
            host.terminate()
    assert (host.returncode, live.column("n")) == (0, [1])


def test_the_log_has_a_holds_number_and_the_signal_that_stops_the_worker(live):
    live.kafka.produce(live.topic, [b"not JSON"])
    with live.worker():
        live.wait_for(1)
    assert "s: hold 1: Records are set aside" in live.output
    assert "Got SIGTERM." in live.output
