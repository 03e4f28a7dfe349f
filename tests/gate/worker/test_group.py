"""Rebalances of a real consumer group."""

from contextlib import ExitStack
from functools import partial

import pytest

from gate.config.load import load_config
from gate.worker.group import GroupMember
from gate.worker.poller import Poller
from gate.worker.stream_task import StreamTask
from gate.worker.waits import Waits
from tests.support.kafka import wait_until


class Member:
    def __init__(self, config):
        self.partitions = set()
        self.group = GroupMember(config, self._assigned, self._revoked)

    def _assigned(self, partitions):
        self.partitions |= {(each.topic, each.partition) for each in partitions}

    def _revoked(self, partitions):
        self.partitions -= {(each.topic, each.partition) for each in partitions}


def config_of(live, **settings):
    kafka = {"bootstrap.servers": live.kafka.bootstrap, "heartbeat.interval.ms": 50} | settings
    return load_config(live.configure(kafka=kafka).config)


def test_workers_whose_subscriptions_differ_share_every_partition(live):
    """librdkafka's sticky assignor aborts the process when the third worker joins."""
    sizes = {live.kafka.create_topic(name, count): count for name, count in {"a": 12, "b": 6, "c": 9}.items()}
    a, b, c = sizes
    config, members = config_of(live), []

    def is_shared(topics):
        for each in members:
            each.group.consumer.poll(0)
        owned = sorted(partition for each in members for partition in each.partitions)
        expected = [(topic, number) for topic in topics for number in range(sizes[topic])]
        return all(each.partitions for each in members) and owned == expected

    with ExitStack() as stack:
        for own, together in [({a}, [a]), ({b, c}, [a, b, c]), ({a, c}, [a, b, c])]:
            members.append(Member(config))
            stack.callback(members[-1].group.close, 5)
            members[-1].group.subscribe(own, more_to_come=False)
            wait_until(partial(is_shared, together), "each partition has one owner")
        assert [{topic for topic, _ in each.partitions} for each in members] == [{a}, {b, c}, {a, c}]


@pytest.mark.parametrize(
    "settings",
    [{}, {"partition.assignment.strategy": "cooperative-sticky"}],
    ids=["eager", "cooperative"],
)
def test_a_rebalance_keeps_what_was_read_from_the_partitions_that_stay(live, settings):
    """Otherwise a stream would never land while the group rebalances more often than a batch is due."""
    topic = live.kafka.create_topic("s", 2)
    config, tasks = config_of(live.configure({"topic": topic}), **settings), {}
    poller, other = Poller(config, tasks), Member(config)
    with live.services() as services:
        stream = services.stream("s")
    task = tasks[topic] = StreamTask(stream, lambda _: None, poller.member, config.batch, Waits(20))

    def poll():
        poller.poll(0.01)
        other.group.consumer.poll(0)
        for each in task.partitions.assigned - task.partitions.unpaused:
            task.partitions.resume(each, 0)
        return task.buffer.cursors

    with ExitStack() as stack:
        stack.callback(poller.member.close, 5)
        stack.callback(other.group.close, 5)
        for partition in (0, 1):
            live.send(b"first", partition=partition, topic=topic)
        poller.member.subscribe({topic}, more_to_come=False)
        wait_until(lambda: poll() == {0: 1, 1: 1}, "both partitions are read")
        since = task.buffer.since
        other.group.subscribe({topic}, more_to_come=False)
        wait_until(lambda: len(poll()) == len(other.partitions) == 1, "each worker has a partition")
        (kept,) = {0, 1} - {number for _, number in other.partitions}
        live.send(b"second", partition=kept, topic=topic)
        wait_until(lambda: poll() == {kept: 2}, "the partition that stays is read on")
    assert task.buffer.since == since
    messages = task.buffer.take(None).messages.select(["partition", "value"]).to_pylist()
    assert messages == [{"partition": kept, "value": each} for each in (b"first", b"second")]
