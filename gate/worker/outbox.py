"""Feeds the change-log and dead-letter topics from the settled ledger, at least once, with stable ids."""

import json
import threading
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any, NamedTuple

import sqlalchemy as sa
from confluent_kafka import KafkaError, KafkaException, Producer

from gate.config.streams import dead_letter_topic, streams_for
from gate.kafka.clients import new_producer
from gate.kafka.cluster import Cluster
from gate.ledger import dead_letters, queries
from gate.ledger.records import Hold
from gate.ledger.tables import events
from gate.ledger.tables import letters as letters_table
from gate.services import Services
from registry.errors import UnavailableError

_EVENTS_AT_ONCE = 500
_LETTERS_AT_ONCE = 5_000  # Each takes a few kilobytes of Python objects until it is delivered.
_FLUSH_SECONDS = 25
_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)
_LARGEST_EVENT = 500_000
_REASON_BYTES = 200


class _Record(NamedTuple):
    """`smaller` makes what is sent instead if the topic will not take this."""

    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, Any]]
    smaller: "Callable[[], _Record] | None" = None


class Outbox:
    def __init__(self, services: Services, cluster: Cluster) -> None:
        self._services = services
        self._cluster = cluster
        self._busy = threading.Lock()

    @cached_property
    def _producer(self) -> Producer:
        return new_producer(self._services.config)

    def publish(self, *, wait_seconds: float = 0) -> None:
        """All that is due, unless another worker is at it. A topic that fails keeps no other waiting."""
        with self._busy:
            if not self._tasks():
                return
            with self._services.ledger.locked("outbox", wait_seconds) as held:
                failures = []
                for task in self._tasks() if held or wait_seconds else ():
                    try:
                        task()
                    except UnavailableError as error:
                        failures.append(error)
                if failures:
                    raise failures[0]

    def _tasks(self) -> list[Callable[[], None]]:
        due = letters_table.c.published == sa.false(), letters_table.c.pending.is_(None)
        with self._services.ledger.reading() as connection:
            names = set(connection.scalars(sa.select(letters_table.c.stream).where(*due).distinct()))
            news = connection.scalar(
                sa.select(events.c.position).where(events.c.published == sa.false()).limit(1)
            )
        streams = (
            [each for each in streams_for(self._services.config, names) if each.name in names]
            if names
            else []
        )
        tasks = [
            partial(self._publish_letters, each.name, dead_letter_topic(self._services.config, each.topic))
            for each in streams
        ]
        return [*([self._publish_events] if news else ()), *tasks]

    def _publish_events(self) -> None:
        ledger = self._services.ledger
        query = sa.select(events.c.position, events.c.stream, events.c.body).where(
            events.c.published == sa.false()
        )
        while True:
            with ledger.reading() as connection:
                due = connection.execute(query.order_by(events.c.position).limit(_EVENTS_AT_ONCE)).all()
            if not due:
                return
            self._send(self._services.config.names.changes, (_event(each.stream, each.body) for each in due))
            with ledger.writing() as connection:
                sent = events.c.position.in_([each.position for each in due])
                connection.execute(sa.update(events).where(sent).values(published=True))

    def _publish_letters(self, stream: str, topic: str) -> None:
        ledger = self._services.ledger
        with ledger.reading() as connection:
            chunks = dead_letters.unpublished(connection, stream)
        for chunk in chunks:
            with ledger.reading() as connection:
                hold, messages = (
                    queries.find_hold(connection, chunk.hold),
                    dead_letters.read(connection, [chunk.id]),
                )
            if hold and messages:
                for some in messages.drop_columns(["timestamp", "writer"]).to_batches(_LETTERS_AT_ONCE):
                    self._send(topic, (_dead_letter(hold, row) for row in some.to_pylist()))
            with ledger.writing() as connection:
                connection.execute(
                    sa.update(letters_table).where(letters_table.c.id == chunk.id).values(published=True)
                )

    def _send(self, topic: str, records: Iterable[_Record]) -> None:
        self._cluster.ensure_topic(topic)
        failures: list[tuple[_Record, KafkaError]] = []
        for record in records:
            self._produce(topic, record, failures)
        if self._producer.flush(_FLUSH_SECONDS):
            self._producer.purge()
            raise UnavailableError(
                f"Kafka is not taking messages for {topic}. The gate keeps them until it does."
            )
        for record, error in failures:
            if error.code() not in _TOO_LARGE or record.smaller is None:
                del self._producer  # After a fatal error it takes no more.
                raise UnavailableError(
                    f"Kafka refused a message for {topic}: {error.str()}. "
                    "The gate keeps it until it is taken."
                )
        if failures:
            self._send(topic, (record.smaller() for record, _ in failures if record.smaller))

    def _produce(self, topic: str, record: _Record, failures: list[tuple[_Record, KafkaError]]) -> None:
        def failed(error: KafkaError | None, _: object) -> None:
            if error:
                failures.append((record, error))

        while True:
            try:
                return self._producer.produce(
                    topic, record.value, record.key, headers=record.headers, on_delivery=failed
                )
            except BufferError:
                self._producer.poll(0.1)
            except KafkaException as error:
                return failed(error.args[0], None)


def _event(stream: str, body: str) -> _Record:
    def shortened() -> _Record:
        event = json.loads(body) | {"changes": [], "ddl": [], "plan": None, "truncated": True}
        return _Record(stream.encode(), json.dumps(event).encode(), [])

    return (
        shortened() if len(body) > _LARGEST_EVENT else _Record(stream.encode(), body.encode(), [], shortened)
    )


def _dead_letter(hold: Hold, row: dict[str, Any]) -> _Record:
    own = {
        "id": f"{hold.stream}:{row['serial']}",
        "hold": hold.id,
        "cause": hold.rejection.cause,
        "partition": row["partition"],
        "offset": row["offset"],
    }
    headers = [(f"driftgate.{name}", str(value).encode()) for name, value in own.items()]
    if row["reason"]:
        headers.append(
            ("driftgate.reason", row["reason"].encode()[:_REASON_BYTES].decode(errors="ignore").encode())
        )

    def pointer() -> _Record:
        note = own | {
            "stream": hold.stream,
            "bytes": len(row["value"] or b""),
            "see": f"driftgate holds {hold.id}",
        }
        return _Record(None, json.dumps(note).encode(), [*headers, ("driftgate.pointer", b"true")])

    original = [(each["key"], each["value"]) for each in row["headers"] or ()]
    return _Record(row["key"], row["value"], [*original, *headers], pointer)
