"""Workers that keep running: latency, idleness, and two against one."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice

import numpy as np
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from benchmarks.landing import orders
from benchmarks.landing.processes import Process, cpu_seconds, wait_until
from benchmarks.landing.stage import DRIFTGATE, PARTITIONS, Keyed, new_group, paced
from benchmarks.scaling.rig import Line, Rig, Traffic, consumed, query, require_all
from gate.config.load import load_config
from gate.services import Services

_RATE = 1000


def latency(rig: Rig) -> Iterator[Line]:
    """From handing a message to the producer until a query has returned its row."""
    made = orders.generate(1 + max(3 * _RATE, rig.sized(30 * _RATE)))
    topic, first = rig.stage.topic(), made["order_id"][0].as_py()
    values = rig.framed(topic, orders.avro_schema(), orders.as_avro(made))
    messages = list(zip(made["customer"].to_pylist(), values, strict=False))
    sent, seen = np.zeros(len(made)), np.full(len(made), np.inf)

    def sending() -> Iterator[Keyed]:
        for at, message in enumerate(paced(messages[1:], _RATE), 1):
            sent[at] = time.perf_counter()
            yield message

    def all_seen() -> bool:
        since = first + int(np.isinf(seen).argmax())
        at = (
            query(services, f"SELECT order_id FROM landing.s0 WHERE order_id >= {since}")[0].to_numpy()
            - first
        )
        seen[at] = np.minimum(seen[at], time.perf_counter())
        return not np.isinf(seen).any()

    rig.stage.produce(topic, messages[:1])
    with _workers(rig, topic) as (services, running), ThreadPoolExecutor(1) as pool:
        wait_until(running, lambda: consumed(services) == 1)
        producing = pool.submit(rig.stage.produce, topic, sending())
        wait_until(running, lambda: all_seen() or (producing.done() and producing.exception() is not None))
        producing.result()
        wait_until(running, lambda: consumed(services) >= len(made))
        require_all(services, "s0", Traffic(topic, len(made), len(made)))
    p50, p99 = np.percentile((seen - sent)[1:], [50, 99])
    what = f"Seconds until queryable, at {(len(made) - 2) / (sent[-1] - sent[1]):,.0f} messages a second"
    yield Line(what, f"p50 {p50:.2f}, p99 {p99:.2f}", "p99 under 2", bool(p99 < 2))


def idle(rig: Rig) -> Iterator[Line]:
    """At full scale it is long enough to take in the upkeep that comes once a minute."""
    traffic, seconds = rig.clean(1000), max(5, 60 * rig.scale)
    with _workers(rig, traffic.topic) as (services, running):
        wait_until(running, lambda: consumed(services) == traffic.count)
        time.sleep(3)
        before = cpu_seconds(running[0].pid)
        time.sleep(seconds)
        share = (cpu_seconds(running[0].pid) - before) / seconds
        running[0].require_alive()
    yield Line(f"Share of a core over {seconds:.0f} idle seconds", f"{share:.1%}", "under 2%", share < 0.02)


def workers(rig: Rig) -> Iterator[Line]:
    count = rig.sized(500_000)
    (one, cpu_of_one), (two, cpu_of_two) = (_together(rig, number, count) for number in (1, 2))
    figure = f"{count / two:,.0f} with two workers, {count / one:,.0f} with one: {one / two:.2f} times"
    yield Line("Messages a second to PostgreSQL", figure)
    figure = f"{cpu_of_two / count * 1e6:.1f} with two workers, {cpu_of_one / count * 1e6:.1f} with one"
    yield Line("CPU µs a message, counting the server", figure)


def _together(rig: Rig, number: int, count: int) -> tuple[float, float]:
    """Wall and CPU seconds. The backlog is one transaction, committed once each worker has partitions."""
    stage, topic = rig.stage, rig.stage.topic()
    backlog = zip(cycle(rig.keys), islice(rig.framed(topic, orders.avro_schema(), rig.avro), count))
    producer = stage.produce(
        topic, backlog, **{"transactional.id": new_group(), "transaction.timeout.ms": 600_000}
    )
    admin = AdminClient(stage.kafka.settings())
    with (
        stage.database() as ledger,
        stage.database() as landing,
        _workers(rig, topic, number, ledger=ledger, landing=landing) as (services, running),
    ):

        def cpu() -> float:
            return stage.postgres_cpu() + sum(cpu_seconds(each.pid) for each in running)

        wait_until(
            running, lambda: _shares(admin, services.config.names.group) == [PARTITIONS // number] * number
        )
        before, started = cpu(), time.perf_counter()
        producer.commit_transaction()
        wait_until(running, lambda: consumed(services) >= count)
        cost = time.perf_counter() - started, cpu() - before
        require_all(services, "s0", Traffic(topic, count, count))
    return cost


def _shares(admin: AdminClient, group: str) -> list[int]:
    try:
        members = admin.describe_consumer_groups([group])[group].result().members
    except KafkaException:  # The group is not there until a worker has joined it.
        return []
    return [len(each.assignment.topic_partitions) for each in members]


@contextmanager
def _workers(
    rig: Rig, topic: str, number: int = 1, **settings: str
) -> Iterator[tuple[Services, list[Process]]]:
    with rig.stage.scratch() as folder, ExitStack() as stack:
        config = rig.stage.configure_gate(folder, streams={"s0": {"topic": topic}}, **settings)
        running = [stack.enter_context(Process([DRIFTGATE, "run"], folder, f"{at}")) for at in range(number)]
        yield stack.enter_context(Services(load_config(config))), running
