"""Asks the brokers about topics and their offsets.

Admin requests need a controller, which librdkafka's mock broker lacks, so a consumer asks where it can.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from functools import partial
from typing import NamedTuple

from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    Consumer,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.cimpl import NewTopic

from gate.config.load import Config
from gate.kafka.clients import new_admin, new_consumer
from registry.errors import UnavailableError


class Topic(NamedTuple):
    """A Kafka topic. `id` distinguishes it from an earlier topic of the same name."""

    name: str
    id: str
    partitions: tuple[int, ...]


class Cluster:
    """Thread-safe metadata requests. Each raises `UnavailableError` without an answer within `seconds`."""

    def __init__(self, config: Config, seconds: float = 10.0) -> None:
        self._config = config
        self._seconds = seconds
        self._last_error: list[str] = []
        self._admin = new_admin(config, partial(_keep_last, self._last_error))
        self._has_controller = False

    def topic_names(self) -> list[str]:
        with self._outages():
            return list(self._admin.list_topics(timeout=self._seconds).topics)

    def topic(self, name: str) -> Topic | None:
        with self._outages(ignore=KafkaError.UNKNOWN_TOPIC_OR_PART):
            return self._describe(name)
        return None

    def bounds(self, topic: Topic) -> tuple[dict[int, int], dict[int, int]]:
        """Return each partition's first offset, and its end offset up to the first open transaction."""
        with self._consumer() as consumer:
            firsts = self._offsets(consumer, topic, OFFSET_BEGINNING)
            return firsts, self._offsets(consumer, topic, OFFSET_END)

    def offsets_at(self, topic: Topic, moment: datetime) -> dict[int, int]:
        """Return each partition's first offset at or after `moment`, omitting partitions that have none."""
        with self._consumer() as consumer:
            return self._offsets(consumer, topic, max(0, int(moment.timestamp() * 1000)))

    def group_offsets(self, topic: Topic, group: str) -> dict[int, int]:
        with self._consumer(group) as consumer:
            wanted = [TopicPartition(topic.name, each) for each in topic.partitions]
            return _found(consumer.committed(wanted, self._seconds))

    def ensure_topic(self, name: str) -> None:
        """Create the topic with the broker's defaults, if it is missing."""
        if self.topic(name) is None and self._has_controller:
            with self._outages(ignore=KafkaError.TOPIC_ALREADY_EXISTS):
                self._admin.create_topics([NewTopic(name, -1)], request_timeout=self._seconds)[name].result()

    def _describe(self, name: str) -> Topic:
        if not self._has_controller:
            metadata = self._admin.list_topics(name, self._seconds)
            self._has_controller = metadata.controller_id in metadata.brokers
            if error := metadata.topics[name].error:
                raise KafkaException(error)
            if not self._has_controller:
                if not str(metadata.cluster_id).startswith("mockCluster"):
                    error = KafkaError(KafkaError.NOT_CONTROLLER, "the cluster has no controller")
                    raise KafkaException(error)
                return Topic(name, f"{metadata.cluster_id}/{name}", tuple(metadata.topics[name].partitions))
        futures = self._admin.describe_topics(TopicCollection([name]), request_timeout=self._seconds)
        found = futures[name].result()
        return Topic(name, str(found.topic_id), tuple(each.id for each in found.partitions))

    def _offsets(self, consumer: Consumer, topic: Topic, time: int) -> dict[int, int]:
        wanted = [TopicPartition(topic.name, each, time) for each in topic.partitions]
        return _found(consumer.offsets_for_times(wanted, self._seconds))

    @contextmanager
    def _consumer(self, group: str | None = None) -> Iterator[Consumer]:
        """Yield a consumer that joins no group, and so commits no offsets."""
        with self._outages(), closing(new_consumer(self._config, group)) as consumer:
            yield consumer

    @contextmanager
    def _outages(self, ignore: int | None = None) -> Iterator[None]:
        """Turn the client's errors into `UnavailableError`, but suppress those with the code `ignore`."""
        try:
            yield
        except KafkaException as error:
            if error.args[0].code() == ignore:
                return
            self._admin.poll(0)  # A time-out says little. The errors that led to it say why.
            timed_out = error.args[0].code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT)
            cause = self._last_error[-1] if self._last_error and timed_out else error.args[0].str()
            raise UnavailableError(
                f"Kafka is unavailable: {cause.rstrip('.')}. Check the config's `kafka`."
            ) from None


def _found(partitions: list[TopicPartition]) -> dict[int, int]:
    for each in partitions:
        if each.error:
            raise KafkaException(each.error)
    return {each.partition: each.offset for each in partitions if each.offset >= 0}


def _keep_last(last_error: list[str], error: KafkaError) -> None:
    if error.code() != KafkaError._ALL_BROKERS_DOWN:
        last_error[:] = [error.str()]
