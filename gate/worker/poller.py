"""Takes messages, errors and assignments from the Kafka client, and hands each to its stream's task."""

from collections import defaultdict
from collections.abc import Mapping

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from gate.config.load import Config
from gate.kafka.arrow import epochs_of, to_table
from gate.kafka.faults import explain
from gate.worker.group import GroupMember
from gate.worker.stream_monitor import GroupView
from gate.worker.stream_task import StreamTask
from registry.errors import UnavailableError

_POLL_BYTES = 4 * 2**20
_POLL_MESSAGES = 10_000


class Poller:
    """Fills the buffers of `tasks`, which are by topic. Only the consumer's thread may use it."""

    def __init__(self, config: Config, tasks: Mapping[str, StreamTask]) -> None:
        self.member = GroupMember(config, self._assigned, self._revoked)
        self._config = config
        self._tasks = tasks
        self._is_drained = False
        self._at_once = 1  # Messages may be large, so this grows only as their size becomes known.
        self._most_messages = min(_POLL_MESSAGES, config.batch.records)
        self._most_bytes = int(min(_POLL_BYTES, config.batch.megabytes * 2**20 / 2))

    def poll(self, seconds: float) -> None:
        """Poll once. Raises `KafkaException` if the consumer can no longer be used."""
        messages = self.member.consumer.consume(self._at_once, seconds)
        self._is_drained |= len(messages) < self._at_once
        errors = []
        if any(map(Message.error, messages)):
            errors = [(each, error) for each in messages if (error := each.error()) is not None]
            messages = [each for each in messages if each.error() is None]
        if messages:
            size = sum(self._buffer(topic, own) for topic, own in self._by_topic(messages).items())
            fitting = self._most_bytes * len(messages) // size
            self._at_once = max(1, min(fitting, self._most_messages, 10 * self._at_once))
        for message, error in errors:
            self._handle_error(message, error)

    def take_view(self) -> GroupView:
        """Return how the consumer has fared since the last call."""
        is_drained, self._is_drained = self._is_drained, False
        return GroupView(self.member.has_joined, self.member.fault, is_drained)

    def _by_topic(self, messages: list[Message]) -> dict[str, list[Message]]:
        if len(self._tasks) == 1:
            return dict.fromkeys(self._tasks, messages)
        groups = defaultdict(list)
        for message in messages:
            groups[message.topic() or ""].append(message)
        return groups

    def _buffer(self, topic: str, messages: list[Message]) -> int:
        """Add a topic's messages to its buffer, and return their size."""
        table, task = to_table(messages), self._tasks[topic]
        task.buffer.add(table, task.partitions.unpaused, epochs_of(messages, table))
        return int(table.get_total_buffer_size())

    def _handle_error(self, message: Message, error: KafkaError) -> None:
        task, partition = self._tasks.get(message.topic() or ""), message.partition()
        if error.fatal():
            raise KafkaException(error)
        if error.code() == KafkaError._PARTITION_EOF:
            if task and partition in task.partitions.unpaused:
                task.buffer.advance(partition, message.offset() or 0)
        elif task is None:
            self.member.note(error)
        elif task.partitions.unpaused or error.code() == KafkaError._AUTO_OFFSET_RESET:
            # The client may have skipped what it could not read, or given up on the partition.
            task.resubscribe()
            task.fail(UnavailableError(explain(error, self._config, task.stream.topic)))

    def _assigned(self, partitions: list[TopicPartition]) -> None:
        for each in partitions:
            each.offset = self._tasks[each.topic].assign(each.partition)
        for task in self._tasks.values():
            task.partitions.discard_revoked()

    def _revoked(self, partitions: list[TopicPartition]) -> None:
        for each in partitions:
            self._tasks[each.topic].partitions.revoke(each.partition)
