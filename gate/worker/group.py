"""The worker's Kafka consumer, as a member of its group."""

import logging
from collections.abc import Callable
from concurrent.futures import wait
from typing import TypeAlias

from confluent_kafka import Consumer, KafkaError, TopicPartition

from gate.config.load import Config
from gate.kafka.clients import is_cooperative, new_consumer
from gate.kafka.faults import explain
from gate.runtime.jobs import Job
from registry import clock
from registry.errors import UnavailableError

log = logging.getLogger("driftgate")

Callback: TypeAlias = Callable[[list[TopicPartition]], None]

_CHANGE_SECONDS = 1.0


class GroupMember:
    """A consumer that can be replaced. `fault` says why it cannot join the group.

    `on_assign` sets each new partition's offset. The partition is then paused, until its task has asked the
    ledger, which may be slow or down. A revoked partition may come back in the same rebalance: it is gone
    only if the next call of `on_assign` does not have it.
    """

    def __init__(self, config: Config, on_assign: Callback, on_revoke: Callback) -> None:
        self._config = config
        self._on_assign = on_assign
        self._on_revoke = on_revoke
        self.fault: str | None = None
        self._topics: set[str]
        self._assignment: set[tuple[str, int]]
        self._differs_since: float | None
        self._start(new_consumer(config))

    def subscribe(self, topics: set[str], *, more_to_come: bool) -> None:
        """Update the subscription. Each update causes a rebalance, so close changes are made together."""
        if topics == self._topics:
            self._differs_since = None
            return
        self._differs_since = self._differs_since or clock.monotonic()
        if more_to_come and clock.monotonic() - self._differs_since < _CHANGE_SECONDS:
            return
        if topics:
            self.consumer.subscribe(
                sorted(topics), on_assign=self._assigned, on_revoke=self._revoked, on_lost=self._lost
            )
        else:
            self.consumer.unsubscribe()
        self._topics, self._differs_since, self.has_joined = topics, None, False

    def note(self, error: KafkaError) -> None:
        """Take an error that concerns the group and no topic."""
        if self.has_joined:
            log.warning("Kafka: %s", error.str())
        else:
            self.fault = explain(error, self._config)

    def fail(self, error: KafkaError) -> None:
        """Take an error that has made the consumer unusable. It stays the `fault` until a new one joins."""
        self.fault = explain(error, self._config)
        self.replace(error.str())

    def replace(self, cause: str) -> None:
        """Go on with a new consumer, and leave the old one to close in its own time."""
        log.warning("Kafka: %s. Starting a new consumer.", cause.rstrip("."))
        try:
            old, new = self.consumer, new_consumer(self._config)
        except UnavailableError as error:  # The old one stays until the next attempt.
            log.warning("%s", error)
            self.started_at = clock.monotonic()
            return
        self._lost(old, self._partitions())
        self._start(new)
        Job(old.close, 0)

    def close(self, seconds: float) -> None:
        """Leave the group. A broker that does not answer is not waited for."""
        wait([Job(self.consumer.close, seconds)], seconds)

    def _start(self, consumer: Consumer) -> None:
        self.consumer: Consumer = consumer
        self.started_at = clock.monotonic()
        self.has_joined = False
        self._topics, self._assignment, self._differs_since = set(), set(), None

    def _partitions(self) -> list[TopicPartition]:
        return [TopicPartition(*each) for each in self._assignment]

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        if consumer is self.consumer:
            self.has_joined, self.fault = True, None
            self._assignment |= {(each.topic, each.partition) for each in partitions}
            self._on_assign(partitions)
            (consumer.incremental_assign if is_cooperative(self._config) else consumer.assign)(partitions)
            consumer.pause(partitions)

    def _revoked(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        if consumer is self.consumer:
            self._assignment -= {(each.topic, each.partition) for each in partitions}
            self.has_joined &= is_cooperative(self._config)
            self._on_revoke(partitions)

    def _lost(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        if consumer is self.consumer:
            self._revoked(consumer, partitions)
            self.has_joined = False
            self._on_assign([])
