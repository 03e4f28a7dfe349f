"""Reads single messages at given offsets, without joining a consumer group."""

import threading
from collections.abc import Mapping

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from gate.config.load import Config
from gate.kafka.clients import new_sampling_consumer
from registry import clock


class Sampler:
    """One consumer that threads use in turn. A read raises `KafkaException` if it takes over `seconds`."""

    def __init__(self, config: Config, seconds: float) -> None:
        self._config = config
        self._seconds = seconds
        self._consumer: Consumer | None = None
        self._lock = threading.Lock()

    def first_messages(self, topic: str, offsets: Mapping[int, int]) -> dict[int, Message]:
        """Return each partition's first message at or after its offset, omitting those that have none."""
        with self._lock:
            # A consumer that has failed is not kept, as its view of the topic may be out of date.
            consumer, self._consumer = self._consumer or new_sampling_consumer(self._config), None
            found = self._read(consumer, topic, offsets)
            self._consumer = consumer
            return found

    def _read(self, consumer: Consumer, topic: str, offsets: Mapping[int, int]) -> dict[int, Message]:
        consumer.list_topics(topic, self._seconds)  # Or the client waits up to a second to ask for leaders.
        found, waiting, deadline = {}, set(offsets), clock.monotonic() + self._seconds
        consumer.incremental_assign([TopicPartition(topic, *each) for each in offsets.items()])
        while waiting:
            if (message := consumer.poll(max(0, deadline - clock.monotonic()))) is None:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            partition, error = message.partition() or 0, message.error()
            if message.topic() != topic or partition not in waiting:
                continue
            if error is None:
                found[partition] = message
            elif error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            waiting.remove(partition)
            consumer.incremental_unassign([TopicPartition(topic, partition)])
            deadline = clock.monotonic() + self._seconds
        return found
