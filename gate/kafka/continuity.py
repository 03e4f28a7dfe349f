"""Tells whether a topic still has the log that a stream has read, from bookmarks and leader epochs."""

from bisect import bisect_left
from collections.abc import Mapping
from typing import NamedTuple

from confluent_kafka import Message

from gate.kafka.cluster import NO_TOPIC_ID, Cluster, Topic
from gate.model.messages import Bookmark, checksum


class Divergence(NamedTuple):
    """How a topic differs from what was read.

    `offsets`: where each changed partition's log parts from the one that was read.
    `is_new_topic`: the broker has no topic ids, and no partition has its bookmarked message any more.
    """

    offsets: dict[int, int]
    is_new_topic: bool = False


def divergence(cluster: Cluster, topic: Topic, marks: Mapping[int, Bookmark]) -> Divergence:
    """Look up each bookmarked message. One that retention or compaction has removed proves nothing."""
    if not marks:
        return Divergence({})
    firsts, ends = cluster.bounds(topic)
    within = {each: mark.offset for each, mark in marks.items() if _holds(firsts, ends, each, mark.offset)}
    found, offsets, intact = cluster.messages_at(topic, within), {}, False
    for partition, mark in marks.items():
        if mark.offset < firsts.get(partition, 0):
            continue
        first, end, message = firsts.get(partition, 0), ends.get(partition, 0), found.get(partition)
        is_there = message is not None and message.offset() == mark.offset
        if message is not None and is_there and _matches(message, mark):
            intact = True
        elif message is None or is_there or _epoch(message) != mark.epoch:
            read = range(first, min(end, mark.offset + 1))
            if (elected := _first_after_epoch(cluster, topic, partition, read, mark.epoch)) is not None:
                offsets[partition] = elected
            elif is_there or (message is not None and _epoch(message) < mark.epoch):
                offsets[partition] = first  # No epoch tells how much of the log is the old one.
            elif end <= mark.offset:
                offsets[partition] = end
    return Divergence(offsets, topic.id == NO_TOPIC_ID and bool(offsets) and not intact)


def _holds(firsts: Mapping[int, int], ends: Mapping[int, int], partition: int, offset: int) -> bool:
    return partition in ends and firsts[partition] <= offset < ends[partition]


def _matches(message: Message, mark: Bookmark) -> bool:
    content = message.timestamp()[1], checksum(message.key(), message.value())
    return content == (mark.timestamp, mark.checksum) and not _epoch(message) > mark.epoch >= 0


def _epoch(message: Message) -> int:
    epoch = message.leader_epoch()
    return -1 if epoch is None else epoch


def _first_after_epoch(cluster: Cluster, topic: Topic, partition: int, read: range, epoch: int) -> int | None:
    """Return the first of the offsets `read` that has a message of a later leader epoch, if any."""

    def message_at(offset: int) -> Message | None:
        return cluster.messages_at(topic, {partition: offset}).get(partition)

    def is_later(offset: int) -> bool:
        return (message := message_at(offset)) is None or _epoch(message) > epoch

    if epoch < 0 or (index := bisect_left(read, True, key=is_later)) == len(read):
        return None
    offset = message.offset() if (message := message_at(read[index])) is not None else None
    return offset if offset is not None and offset in read else None
