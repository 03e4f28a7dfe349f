"""A worker is never silently stuck: whatever keeps a stream from landing, its state says so."""

import asyncio
import json
import os
import threading
from contextlib import closing, contextmanager, nullcontext
from functools import partial

import httpx
import psycopg
import pytest
from confluent_kafka import Consumer
from confluent_kafka.admin import AdminClient, NewPartitions

from gate.archive import Archive
from gate.config.load import load_config
from gate.kafka.cluster import Cluster
from gate.model.table import WidenColumn
from gate.sinks.duckdb.sink import DuckDBSink
from gate.web.server import serving
from gate.worker import app, consumer_loop
from gate.worker.consumer_loop import BatchLoop
from tests.support.inbox import open_inbox
from tests.support.kafka import PATIENCE, wait_until
from tests.support.ports import free_port
from tests.support.project import record
from tests.support.proxy import Proxy

BRISK = {"call_seconds": 1}
FRAMED = b"\x00\x00\x00\x00\x01\x02"


@pytest.fixture
def gives_up_soon(monkeypatch):
    monkeypatch.setattr(consumer_loop, "OUTAGE_TIMEOUT_SECONDS", 0.2)


@contextmanager
def running(live):
    """A worker in this process, whose time the fixture `clock` moves. Yields a function that probes it."""
    port, done = free_port(), threading.Event()

    async def work():
        worker = app.Worker(load_config(live.config), metrics=("127.0.0.1", port))
        await worker.start()
        await asyncio.to_thread(done.wait)
        await worker.stop()

    thread = threading.Thread(target=asyncio.run, args=(work(),))
    thread.start()
    try:
        with httpx.Client(
            base_url=f"http://127.0.0.1:{port}", transport=httpx.HTTPTransport(retries=8)
        ) as probe:
            yield probe.get
    finally:
        done.set()
        thread.join()


def port_of(address):
    return int(address.rpartition(":")[2])


def test_waiting_and_missing_streams_block_no_other(live):
    waiting = live.add_topics("waiting", 50)
    missing = {f"missing{number}": {"topic": f"{live.topic}-missing{number}"} for number in range(100)}
    live.send_to_each(waiting, FRAMED)
    with Proxy(free_port()) as registry:
        registry.silence()
        streams = missing | waiting | {"s": {"topic": live.topic}}
        live.configure(streams=streams, registry={"url": f"http://127.0.0.1:{registry.port}"})
        live.configure(timeouts={"call_seconds": 3600})
        with running(live) as get:
            wait_until(
                lambda: get("/readyz").text.count("has not answered earlier requests") >= 50 - 24,
                "the streams for which there is no room to wait have failed at once",
            )
            live.send({"n": 1})
            live.wait_for(1)
            live.wait_for_states(missing99="no_topic")
            registry.recover()
            registry.cut()
            assert "registry" in live.wait_for_states(waiting11="failing")["waiting11"].reason


def test_a_hung_job_is_abandoned_and_every_reader_of_the_state_says_so(live, monkeypatch, clock):
    hung, release, write = threading.Event(), threading.Event(), Archive.write

    def hang(*arguments):
        hung.set()
        release.wait()
        return write(*arguments)

    monkeypatch.setattr(Archive, "write", hang)
    monkeypatch.setattr("gate.ledger.database.Ledger.locked", lambda *_: nullcontext(True))
    with open_inbox() as inbox:
        live.configure(notify={"pager": {"url": inbox.url("pager"), "routes": ["page"]}})
        with running(live) as get, serving(load_config(live.config)) as server:
            try:
                live.wait_for_states(s="idle")
                wait_until(lambda: get("/readyz").status_code == 200, "the worker is ready")
                live.send({"n": 1})
                assert hung.wait(PATIENCE)
                for _ in range(2):  # The loop must come round in between, or it would count as stuck.
                    clock.advance(21)
                    threading.Event().wait(0.4)
                live.wait_for_states(s="failing")
                (status,) = live.ask("status")
                assert "has not landed within 40 seconds" in status["reason"]
                assert (status["state"], bool(status["since"])) == ("failing", True)
                assert (get("/healthz").status_code, get("/readyz").status_code) == (200, 503)
                assert status["reason"] in get("/readyz").text
                for metrics in (get("/metrics"), httpx.get(f"{server}/metrics")):
                    assert 'driftgate_stream_state{state="failing",stream="s"} 1.0' in metrics.text
                assert "1 stream cannot land" in httpx.get(f"{server}/console/").text
                clock.advance(30)
                wait_until(lambda: inbox.got["pager"], "the failure is paged")
            finally:
                release.set()
            wait_until(lambda: inbox.titles("pager") == ["s: stopped", "s: resumed"], "its end is told")
            assert get("/readyz").status_code == 200
    assert (live.column("n"), live.ask("status")[0]["state"]) == ([1], "no_worker")
    assert [each["route"] for each in live.events("stopped", "resumed")] == ["page", "channel"]
    assert live.cli("log", "--verify").status == 0
    published = {(each.key(), json.loads(each.value())["event"]) for each in live.kafka.read(live.changes)}
    assert published == {(b"s", "created"), (b"s", "stopped"), (b"s", "resumed")}


def test_a_long_widening_only_lags_and_a_stuck_loop_is_not_alive(live, monkeypatch, clock):
    began, release, commit = threading.Event(), threading.Event(), DuckDBSink.commit

    def slow(sink, what):
        if any(isinstance(each, WidenColumn) for each in what.alterations):
            began.set()
            release.wait()
        return commit(sink, what)

    monkeypatch.setattr(DuckDBSink, "commit", slow)
    narrow, wide = (live.register(record(n=each)) for each in ("int", "long"))
    live.configure({"lag_seconds": 50}).send(narrow(n=1))
    with running(live) as get:
        live.wait_for(1)
        live.send(wide(n=2**40))
        assert began.wait(PATIENCE)
        for _ in range(4):
            clock.advance(20)
            threading.Event().wait(0.4)
        try:
            assert "50 seconds" in live.wait_for_states(s="lagging")["s"].reason
        finally:
            release.set()
        live.wait_for(2)

        wedged, free = threading.Event(), threading.Event()
        monkeypatch.setattr(BatchLoop, "_poll", lambda _: (wedged.set(), free.wait()))
        assert wedged.wait(PATIENCE)
        clock.advance(41)
        try:
            assert (get("/healthz").status_code, get("/readyz").status_code) == (503, 503)
            assert "loop is stuck" in live.wait_for_states(s="failing")["s"].reason
        finally:
            free.set()
    assert live.column("n") == [1, 2**40]


def test_a_silent_ledger_makes_the_worker_unready_until_it_answers(live, postgres, postgres_url):
    with (
        Proxy(postgres.port) as proxy,
        running(live.configure(ledger=proxy.url(postgres_url), timeouts=BRISK)) as get,
    ):
        wait_until(lambda: get("/readyz").status_code == 200, "the worker is ready")
        proxy.silence()
        wait_until(lambda: get("/readyz").status_code == 503, "the worker is not ready")
        metrics = get("/metrics").text
        assert "driftgate_ledger_up 0.0" in metrics
        assert 'driftgate_stream_failing{stream="s"} 1.0' in metrics
        assert get("/healthz").status_code == 200
        proxy.recover()
        proxy.cut()
        live.send({"n": 1})
        live.wait_for(1)
        wait_until(lambda: get("/readyz").status_code == 200, "the worker is ready again")


def test_forty_locked_tables_hold_up_no_other_and_end_the_run(live, postgres_url, gives_up_soon):
    locked = live.add_topics("locked", 40)
    live.configure(streams=locked | {"s": {"topic": live.topic}}, landing=postgres_url, raw=False)
    live.send_to_each(locked, b'{"n": 1}')
    live.drain()
    live.send_to_each(locked | {"s": {"topic": live.topic}}, b'{"n": 2}')
    with psycopg.connect(postgres_url) as blocker:
        blocker.execute(f"LOCK TABLE {', '.join(f'landing.{name}' for name in locked)}")
        result = live.configure(timeouts=BRISK).run()
    assert (result.status, result.err.count("could not land"), live.column("n")) == (3, 40, [2])
    assert (
        "locked39 could not land: Another PostgreSQL session has kept landing.locked39 locked" in result.err
    )


def test_the_documented_acls_are_each_needed_and_together_enough(live, gives_up_soon):
    user, dead_letters = live.kafka.limited_user(), f"{live.topic}.dlq"
    live.configure(kafka=user.settings).send({"n": 1}, b"junk")
    for needed, kind, name, operations in [
        (f"the topic {live.topic}. Add an ACL", "topic", live.topic, ["READ"]),
        (f"the group `{live.group}`. Add an ACL", "group", live.group, ["READ"]),
        (f"the topic {live.changes}. Add an ACL", "topic", live.changes, ["WRITE", "CREATE"]),
        (f"the topic {dead_letters}. Add an ACL", "topic", dead_letters, ["WRITE", "CREATE"]),
    ]:
        result = live.run()
        assert (result.status, needed in result.err) == (3, True), result
        user.allow(kind, name, *operations)
    live.drain()
    assert (live.column("n"), len(live.kafka.read(dead_letters)), live.ask("status")[0]["lag"]) == ([1], 1, 0)


@pytest.mark.parametrize(
    ("strategy", "reason"),
    [
        ("range", "another assignment strategy"),
        ("roundrobin", "no other program uses the consumer group"),
    ],
)
def test_another_program_in_the_group_is_named(live, gives_up_soon, monkeypatch, strategy, reason):
    monkeypatch.setattr("gate.worker.waits.Waits.stall", 1)
    settings = {
        "group.id": live.group,
        "partition.assignment.strategy": strategy,
        "client.id": "a",  # The first member by name gets the only partition.
        "heartbeat.interval.ms": 100,
    }
    live.send({"n": 1})
    with closing(Consumer(live.kafka.settings(**settings))) as stranger:
        stranger.subscribe([live.topic])
        wait_until(lambda: stranger.poll(0) or stranger.assignment(), "the stranger has the partition")
        done = threading.Event()
        polling = threading.Thread(
            target=wait_until, args=(lambda: (stranger.poll(0), done.is_set())[1], "done")
        )
        polling.start()
        result = live.run()
        done.set()
        polling.join()
    assert (result.status, reason in result.err) == (3, True), result


def test_an_error_that_ends_every_consumer_is_the_reason(live, gives_up_soon):
    kafka = {"bootstrap.servers": live.kafka.bootstrap, "group.protocol": "consumer"}
    live.configure(kafka=kafka | {"group.remote.assignor": "nonesuch"}).send({"n": 1})
    result = live.run()
    assert result.status == 3
    assert "assignor" in result.err.partition("s could not land")[2], result


def test_an_added_partition_is_read_without_a_new_consumer(live):
    """Only the client's own refresh of its metadata finds it. By default that takes five minutes."""
    with running(live.configure(timeouts={"call_seconds": 3600})):
        live.send({"n": 1})
        live.wait_for(1)
        admin = AdminClient(live.kafka.settings())
        admin.create_partitions([NewPartitions(live.topic, 2)])[live.topic].result()
        topic = partial(Cluster(load_config(live.config)).topic, live.topic)
        wait_until(lambda: len(topic().partitions) == 2, "the broker has the partition")
        live.send({"n": 2}, partition=1)
        live.wait_for(2)
    assert live.column("n") == [1, 2]


def test_a_frozen_broker_is_a_failure_that_ends_with_it_and_does_not_delay_sigterm(live):
    kafka, hung = live.kafka, live.add_topics("hung", 1)
    os.mkfifo(contract := live.folder / "contract.avsc")  # Reading it never ends, as on a dead mount.
    hung["hung0"]["contract"] = str(contract)
    brisk = live.settings["kafka"] | {"bootstrap.servers": kafka.proxy_address}
    live.configure(kafka=brisk, timeouts=BRISK, streams=hung | {"s": {"topic": live.topic}}).send({"n": 1})
    with Proxy(port_of(kafka.behind_proxy), port_of(kafka.proxy_address)) as proxy, live.worker() as worker:
        live.wait_for(1)
        proxy.pause()
        assert "Kafka is unavailable" in live.wait_for_states(s="failing")["s"].reason
        admin = AdminClient(kafka.settings())
        admin.create_partitions([NewPartitions(live.topic, 2)])[live.topic].result()
        proxy.recover()
        live.send({"n": 2}, partition=1)
        live.wait_for(2)
        proxy.pause()
        worker.terminate()
        assert worker.wait(30) == 0
    assert "Traceback" not in live.output


def test_a_dead_letter_topic_that_clashes_with_another_is_named(live):
    live.kafka.create_named_topic(f"{live.topic}_dlq")
    live.send(b"junk")
    result = live.run()
    assert (result.status, "its name clashes" in result.err, f"{live.topic}_dlq" in result.err) == (
        3,
        True,
        True,
    )
