"""Reads offset ranges of a topic without joining a consumer group or committing offsets."""

from collections.abc import Iterator, Mapping
from contextlib import closing

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from gate.config.load import Config
from gate.kafka.clients import new_consumer
from gate.kafka.cluster import Cluster, Topic
from registry import clock
from registry.errors import InputError, UnavailableError

_AT_ONCE = 10_000
_POLL_SECONDS = 0.1
_SILENT_SECONDS = 30.0


def find_topic(cluster: Cluster, name: str) -> Topic:
    if topic := cluster.topic(name):
        return topic
    raise InputError(f"Kafka has no topic `{name}`. Check the name, and the config's `kafka`.")


def read_offset_ranges(config: Config, topic: str, ranges: Mapping[int, range]) -> Iterator[list[Message]]:
    """Yield the committed messages in each partition's range of offsets, a list at a time."""
    ends = {partition: offsets.stop for partition, offsets in ranges.items() if offsets}
    with closing(new_consumer(config)) as consumer:
        try:
            consumer.assign([TopicPartition(topic, each, ranges[each].start) for each in ends])
            last_message_at = clock.monotonic()
            while ends:
                polled, found = consumer.consume(_AT_ONCE, _POLL_SECONDS), []
                for message in polled:
                    partition, error = message.partition() or 0, message.error()
                    if error and error.code() != KafkaError._PARTITION_EOF:
                        raise KafkaException(error)
                    if not error and (message.offset() or 0) < ends.get(partition, 0):
                        found.append(message)
                    elif ends.pop(partition, None) is not None:
                        consumer.pause([TopicPartition(topic, partition)])
                if found:
                    yield found
                if polled:
                    last_message_at = clock.monotonic()
                elif clock.monotonic() - last_message_at > _SILENT_SECONDS:
                    raise UnavailableError(f"Kafka has sent nothing of {topic} for a while. Try again.")
        except KafkaException as error:
            raise UnavailableError(f"{topic} cannot be read: {error.args[0].str()}. Try again.") from None
