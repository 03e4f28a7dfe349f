"""Publishes settled events and dead letters from the ledger to Kafka, at least once, with stable ids."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, Producer

from gate.actions.masking import shown_reason
from gate.config.load import Config
from gate.config.protect import protect_with_types
from gate.config.streams import Stream, dead_letter_topic, streams_named
from gate.kafka.clients import new_producer
from gate.kafka.cluster import Cluster
from gate.kafka.faults import explain
from gate.ledger import dead_letters, outbox, queries
from gate.ledger.database import Ledger
from gate.ledger.records import Hold
from gate.runtime.jobs import renew_deadline
from registry.errors import UnavailableError

_EVENTS_AT_ONCE = 500
_DEAD_LETTERS_AT_ONCE = 5_000  # Each takes a few kilobytes of Python objects until it is delivered.
_KEPT = "The gate keeps its messages for that topic until they are taken."
_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)
_LARGEST_EVENT = 500_000
_REASON_BYTES = 200
_CONNECT_SECONDS = 0.5


class _Outgoing(NamedTuple):
    """A Kafka message to produce. `smaller` makes its substitute if the topic rejects it as too large."""

    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, Any]]
    smaller: "Callable[[], _Outgoing] | None" = None


class Outbox:
    def __init__(self, config: Config, open_ledger: Callable[[], Ledger], cluster: Cluster) -> None:
        self._config = config
        self._open_ledger = open_ledger
        self._cluster = cluster

    @cached_property
    def _producer(self) -> Producer:
        return new_producer(self._config)

    def publish(self, *, wait_seconds: float = 0) -> None:
        """Publish all that is due, unless another worker is publishing. A failing topic delays no other."""
        ledger = self._open_ledger()
        if not self._tasks(ledger):
            return
        with ledger.locked("outbox", wait_seconds) as held:
            failures = []
            for task in self._tasks(ledger) if held or wait_seconds else ():
                try:
                    task()
                except Exception as error:  # Such as one stream's dead letters being damaged.
                    failures.append(error)
            if failures:
                raise failures[0]

    def _tasks(self, ledger: Ledger) -> list[Callable[[], None]]:
        """Return one call for each topic that has something to publish."""
        with ledger.reading() as connection:
            names, events = outbox.streams_with_dead_letters(connection), outbox.next_events(connection, 1)
        tasks: list[Callable[[], None]] = [partial(self._publish_events, ledger)] if events else []
        streams = [each for each in streams_named(self._config, names) if each.name in names] if names else []
        return tasks + [partial(self._publish_dead_letters, ledger, each) for each in streams]

    def _publish_events(self, ledger: Ledger) -> None:
        while True:
            with ledger.reading() as connection:
                due = outbox.next_events(connection, _EVENTS_AT_ONCE)
            if not due:
                return
            self._send(self._config.names.changes, (_event(*each) for each in due.values()))
            with ledger.writing() as connection:
                outbox.mark_events(connection, list(due))

    def _publish_dead_letters(self, ledger: Ledger, stream: Stream) -> None:
        topic = dead_letter_topic(self._config, stream.topic)
        with ledger.reading() as connection:
            chunks = dead_letters.unpublished(connection, stream.name)
            state = queries.snapshot(connection, stream.name).state
        is_protected = bool(protect_with_types(stream.settings) or (state and state.rules.protect))
        for chunk in chunks:
            with ledger.reading() as connection:
                hold = queries.find_hold(connection, chunk.hold)
                messages = dead_letters.read(connection, [chunk.id])
            if hold and messages:
                for some in messages.drop_columns(["timestamp", "writer"]).to_batches(_DEAD_LETTERS_AT_ONCE):
                    self._send(topic, (_dead_letter(hold, row, is_protected) for row in some.to_pylist()))
            with ledger.writing() as connection:
                outbox.mark_dead_letters(connection, chunk.id)

    def _send(self, topic: str, records: Iterable[_Outgoing]) -> None:
        renew_deadline()
        self._cluster.ensure_topic(topic)
        with suppress(KafkaException):  # Or a new producer would wait half a second for its id.
            self._producer.list_topics(topic, _CONNECT_SECONDS)
        failures: list[tuple[_Outgoing, KafkaError]] = []
        for record in records:
            self._produce(topic, record, failures)
        if self._producer.flush(self._config.timeouts.call_seconds + 5):
            self._producer.purge()
            raise UnavailableError(
                f"Kafka is not taking messages for {topic}. The gate keeps them until it does."
            )
        for record, error in failures:
            if error.code() not in _TOO_LARGE or record.smaller is None:
                del self._producer  # A producer is unusable after a fatal error.
                raise UnavailableError(f"{explain(error, self._config, topic)} {_KEPT}")
        if failures:
            self._send(topic, (record.smaller() for record, _ in failures if record.smaller))

    def _produce(self, topic: str, record: _Outgoing, failures: list[tuple[_Outgoing, KafkaError]]) -> None:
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


def _event(stream: str, body: str) -> _Outgoing:
    def shortened() -> _Outgoing:
        event = json.loads(body) | {"changes": [], "ddl": [], "plan": None, "truncated": True}
        return _Outgoing(stream.encode(), json.dumps(event).encode(), [])

    if len(body) > _LARGEST_EVENT:
        return shortened()
    return _Outgoing(stream.encode(), body.encode(), [], shortened)


def _dead_letter(hold: Hold, row: dict[str, Any], is_protected: bool) -> _Outgoing:
    """Return the original message with the gate's headers. Its substitute only points to the hold.

    For a stream that protects fields, return that substitute.
    """
    own = {
        "id": f"{hold.stream}:{row['serial']}",
        "hold": hold.id,
        "cause": hold.rejection.cause,
        "partition": row["partition"],
        "offset": row["offset"],
    }
    headers = [(f"driftgate.{name}", str(value).encode()) for name, value in own.items()]
    if reason := shown_reason(row["reason"]) if is_protected else row["reason"]:
        reason = reason.encode()[:_REASON_BYTES].decode(errors="ignore")
        headers.append(("driftgate.reason", reason.encode()))

    def pointer() -> _Outgoing:
        size = len(row["value"] or b"")
        note = own | {"stream": hold.stream, "bytes": size, "see": f"driftgate holds {hold.id}"}
        return _Outgoing(None, json.dumps(note).encode(), [*headers, ("driftgate.pointer", b"true")])

    if is_protected:
        return pointer()
    original = [(each["key"], each["value"]) for each in row["headers"] or ()]
    return _Outgoing(row["key"], row["value"], [*original, *headers], pointer)
