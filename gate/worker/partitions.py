"""The partitions of one stream's topic that this worker reads, and the buffer that they fill."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from confluent_kafka import KafkaException, TopicPartition

from gate.worker.buffer import Buffer
from gate.worker.group import GroupMember

_WAKE_SECONDS = 0.5


class Partitions:
    """The group has `assigned` these partitions, and the `unpaused` ones among them fill the buffer."""

    def __init__(self, topic: str, member: GroupMember, buffer: Buffer) -> None:
        self.assigned: set[int] = set()
        self.unpaused: set[int] = set()
        self._topic = topic
        self._member = member
        self._buffer = buffer

    def revoke(self, partition: int) -> None:
        """Stop reading a partition. Its buffered messages stay, since the rebalance may give it back."""
        self.assigned.discard(partition)
        self.unpaused.discard(partition)

    def discard_revoked(self) -> None:
        for partition in self._buffer.cursors.keys() - self.assigned:
            self._buffer.discard(partition)

    def resume(self, partition: int, offset: int) -> None:
        """Read a partition from where its buffered messages end, or else from `offset`."""
        at = TopicPartition(self._topic, partition, self._buffer.open(partition, offset))
        try:
            self._member.consumer.resume([at])
            self._member.consumer.seek(at)
            self.unpaused.add(partition)
        except KafkaException:  # The client has not started on the partition yet.
            self._pause({partition})

    def wake_client(self) -> None:
        """Ask a partition's leader for its offsets, only so that the client starts to fetch.

        Its thread for a broker sleeps for up to a second while no partition is read, and no seek wakes it.
        """
        with suppress(KafkaException):
            self._member.consumer.get_watermark_offsets(
                TopicPartition(self._topic, min(self.unpaused)), _WAKE_SECONDS
            )

    def suspend(self) -> None:
        """Pause all partitions, and keep the buffer."""
        self._pause(set(self.unpaused))

    def rewind(self, partitions: Collection[int]) -> None:
        """Pause these partitions and drop their buffered messages, to read those again later."""
        self._pause(self.unpaused.intersection(partitions))
        for partition in list(partitions):
            self._buffer.discard(partition)

    def commit(self, offsets: Mapping[int, int]) -> None:
        """Commit the consumer group's offsets for lag monitors. The gate never reads them."""
        own = [TopicPartition(self._topic, each, offsets[each]) for each in self.assigned & offsets.keys()]
        if own:
            with suppress(KafkaException):
                self._member.consumer.commit(offsets=own, asynchronous=True)

    def _pause(self, partitions: set[int]) -> None:
        if partitions:
            self.unpaused -= partitions
            self._member.consumer.pause([TopicPartition(self._topic, each) for each in partitions])
