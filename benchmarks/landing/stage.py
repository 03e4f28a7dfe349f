"""The servers that all contestants share: Apache Kafka, a registry and PostgreSQL."""

import json
import sys
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx
import psycopg
from confluent_kafka import KafkaException, Producer

from benchmarks.landing.processes import cpu_seconds
from tests.support.kafka import PATIENCE, KafkaBroker
from tests.support.postgres import Postgres
from tests.support.registries import server_process, write_config

DRIFTGATE = Path(sys.executable).with_name("driftgate")
PARTITIONS = 4

Keyed = tuple[str | bytes, bytes | None]


class Stage(ExitStack):
    """Each server starts when it is first needed."""

    @cached_property
    def folder(self) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="driftgate-bench-")))

    @cached_property
    def kafka(self) -> KafkaBroker:
        return self.enter_context(KafkaBroker(heap="1g"))

    @cached_property
    def registry(self) -> str:
        url = self.enter_context(server_process(write_config(self.folder)))[1]
        httpx.put(f"{url}/config", json={"compatibility": "NONE"}, timeout=PATIENCE).raise_for_status()
        return url

    @cached_property
    def postgres(self) -> Postgres:
        return self.enter_context(Postgres(durable=True))

    def postgres_cpu(self) -> float:
        with psycopg.connect(self.postgres.url()) as connection:
            (text,) = connection.execute("SELECT pg_read_file('postmaster.pid')").fetchone()
        return cpu_seconds(int(text.split()[0]))

    @contextmanager
    def database(self) -> Iterator[str]:
        """Dropping it spares the next run its vacuum and its checkpoint."""
        url = self.postgres.create_database()
        try:
            yield url
        finally:
            self.postgres.drop_database(url)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            yield Path(folder)

    def topic(self, partitions: int = PARTITIONS) -> str:
        return self.kafka.create_topic("orders", partitions)

    def register(
        self, topic: str, schema: dict[str, Any] | str, kind: str = "AVRO", side: str = "value"
    ) -> bytes:
        """Returns the prefix of its messages."""
        body = {"schema": schema if isinstance(schema, str) else json.dumps(schema), "schemaType": kind}
        answer = httpx.post(f"{self.registry}/subjects/{topic}-{side}/versions", json=body, timeout=PATIENCE)
        return answer.raise_for_status().json()["id"].to_bytes(5)

    def produce(
        self,
        topic: str,
        messages: Iterable[Keyed],
        headers: Sequence[tuple[str, bytes]] = (),
        **settings: Any,
    ) -> Producer:
        """With a `transactional.id`, the transaction is left for the caller to commit."""
        failures, listed = [], list(headers) or None
        reports = {"delivery.report.only.error": True, "on_delivery": lambda error, _: failures.append(error)}
        producer = Producer(self.kafka.settings(**{"enable.idempotence": True} | reports | settings))
        producer.list_topics(topic, PATIENCE)
        if "transactional.id" in settings:
            producer.init_transactions(PATIENCE)
            producer.begin_transaction()
        for key, value in messages:
            try:
                producer.produce(topic, value, key, headers=listed)
            except BufferError:
                producer.flush(PATIENCE)
                producer.produce(topic, value, key, headers=listed)
        if producer.flush(PATIENCE) or failures:
            raise KafkaException(*failures[:1])
        return producer

    def configure_gate(self, folder: Path, **settings: Any) -> Path:
        """Addresses and a new consumer group. All else that is not given keeps its default."""
        addresses = {"kafka": {"bootstrap.servers": self.kafka.bootstrap}, "registry": {"url": self.registry}}
        return write_config(folder, **addresses, names={"group": new_group()}, **settings)


def new_group() -> str:
    return f"bench-{uuid.uuid4().hex}"


def paced(messages: Iterable[Keyed], rate: int) -> Iterator[Keyed]:
    """Yield the messages at `rate` a second."""
    start = time.perf_counter()
    for at, message in enumerate(messages):
        if (early := start + at / rate - time.perf_counter()) > 0:
            time.sleep(early)
        yield message
