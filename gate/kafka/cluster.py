"""What the brokers say of topics and their offsets.

Admin requests need a controller, which librdkafka's test broker lacks, so a consumer asks all that it can.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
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
    """`id` tells a topic from an earlier one of the same name."""

    name: str
    id: str
    partitions: tuple[int, ...]


class Cluster:
    """Threads may share it. Every method raises `UnavailableError` if it gets no answer within `seconds`."""

    def __init__(self, config: Config, seconds: float = 10.0) -> None:
        self._config = config
        self._seconds = seconds
        self._troubles: list[str] = []
        self._admin = new_admin(config, _keeping_last(self._troubles))
        self._has_controller = False

    def topic_names(self) -> list[str]:
        with self._outages():
            return list(self._admin.list_topics(timeout=self._seconds).topics)

    def topic(self, name: str) -> Topic | None:
        with self._outages():
            try:
                return self._describe(name)
            except KafkaException as error:
                if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                    return None
                raise

    def bounds(self, topic: Topic) -> tuple[dict[int, int], dict[int, int]]:
        """Each partition's first offset, and its end up to the first transaction that is still open."""
        with self._asking() as consumer:
            return self._offsets(consumer, topic, OFFSET_BEGINNING), self._offsets(
                consumer, topic, OFFSET_END
            )

    def offsets_at(self, topic: Topic, moment: datetime) -> dict[int, int]:
        """Partitions with no message so late are left out."""
        with self._asking() as consumer:
            return self._offsets(consumer, topic, max(0, int(moment.timestamp() * 1000)))

    def group_offsets(self, topic: Topic, group: str) -> dict[int, int]:
        with self._asking(group) as consumer:
            return _found(
                consumer.committed(
                    [TopicPartition(topic.name, each) for each in topic.partitions], self._seconds
                )
            )

    def ensure_topic(self, name: str) -> None:
        """Makes it with the broker's defaults, if it is missing."""
        if self.topic(name) is None and self._has_controller:
            with self._outages():
                try:
                    self._admin.create_topics([NewTopic(name, -1)], request_timeout=self._seconds)[
                        name
                    ].result()
                except KafkaException as error:
                    if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                        raise

    def _describe(self, name: str) -> Topic:
        if not self._has_controller:
            metadata = self._admin.list_topics(name, self._seconds)
            self._has_controller = metadata.controller_id in metadata.brokers
            if error := metadata.topics[name].error:
                raise KafkaException(error)
            if not self._has_controller:
                if not str(metadata.cluster_id).startswith("mockCluster"):
                    raise KafkaException(
                        KafkaError(KafkaError.NOT_CONTROLLER, "the cluster has no controller")
                    )
                return Topic(name, f"{metadata.cluster_id}/{name}", tuple(metadata.topics[name].partitions))
        found = self._admin.describe_topics(TopicCollection([name]), request_timeout=self._seconds)[
            name
        ].result()
        return Topic(name, str(found.topic_id), tuple(each.id for each in found.partitions))

    def _offsets(self, consumer: Consumer, topic: Topic, time: int) -> dict[int, int]:
        wanted = [TopicPartition(topic.name, each, time) for each in topic.partitions]
        return _found(consumer.offsets_for_times(wanted, self._seconds))

    @contextmanager
    def _asking(self, group: str | None = None) -> Iterator[Consumer]:
        """A consumer that joins no group, and so moves no offsets."""
        with self._outages(), closing(new_consumer(self._config, group)) as consumer:
            yield consumer

    @contextmanager
    def _outages(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            self._admin.poll(0)  # A time-out says little. The errors that led to it say why.
            timed_out = error.args[0].code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT)
            cause = self._troubles[-1] if self._troubles and timed_out else error.args[0].str()
            raise UnavailableError(
                f"Kafka is unavailable: {cause.rstrip('.')}. Check the config's `kafka`."
            ) from None


def _found(partitions: list[TopicPartition]) -> dict[int, int]:
    for each in partitions:
        if each.error:
            raise KafkaException(each.error)
    return {each.partition: each.offset for each in partitions if each.offset >= 0}


def _keeping_last(troubles: list[str]) -> Callable[[KafkaError], None]:
    def keep(error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            troubles[:] = [error.str()]

    return keep
