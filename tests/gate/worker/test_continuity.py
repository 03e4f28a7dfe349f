"""A topic that is no longer the log that a stream has read stops it, and `reposition` loses nothing."""

import os
from functools import partial

import pytest

from gate.commit.committer import Stopped
from gate.kafka.arrow import epochs_of, to_table
from gate.kafka.cluster import NO_TOPIC_ID, Cluster
from gate.model.messages import Batch
from gate.worker.jobs import Jobs
from tests.support.topics import LiveProject


@pytest.fixture
def give_ids(monkeypatch):
    """Returns a function that makes the broker seem to give every topic this id."""
    describe = Cluster.topic

    def topic(cluster, name, id_):
        return describe(cluster, name)._replace(id=id_)

    return lambda id_: monkeypatch.setattr(Cluster, "topic", lambda *given: partial(topic, id_=id_)(*given))


def send(live, numbers, partition=0):
    live.send(*({"n": n} for n in numbers), partition=partition)


def reader(live, services):
    """Looks up the position as a worker does, and returns a function that lands all that follows it."""
    jobs = Jobs(services, Cluster(services.config), services.stream("s"))
    position = jobs.locate()

    def land():
        new = [
            each
            for each in live.kafka.read(live.topic)
            if each.offset() >= position.offsets[each.partition()]
        ]
        table, ends = to_table(new), {each.partition(): each.offset() + 1 for each in new}
        epochs = {partition: {epoch: ends[partition]} for partition, epoch in epochs_of(new, table).items()}
        jobs.land(
            Batch(table, position.offsets, position.offsets | ends, position.topic_id, epochs), position
        )

    return land


def land(live):
    with live.services() as services:
        reader(live, services)()


def remake(live):
    live.kafka.delete_topic(live.topic)
    live.kafka.create_named_topic(live.topic)


@pytest.mark.parametrize("count", [15, 3])
def test_without_topic_ids_a_topic_that_was_made_again_stops_the_stream(live, give_ids, count):
    give_ids(NO_TOPIC_ID)
    send(live, range(10))
    land(live)
    with live.services() as services:
        land_under_way = reader(live, services)
        remake(live)
        send(live, range(100, 100 + count))
        for attempt in (land_under_way, partial(land, live)):
            with pytest.raises(Stopped, match="deleted and made again"):
                attempt()
    live.ask("reposition", "s", "--reason", "made again")
    land(live)
    assert sorted(live.column("n")) == [*range(10), *range(100, 100 + count)]


def test_when_topic_ids_appear_the_offsets_can_be_kept(live, give_ids):
    give_ids(NO_TOPIC_ID)
    send(live, range(3))
    land(live)
    give_ids("an id")
    send(live, [3])
    with pytest.raises(Stopped, match="--keep-offsets"):
        land(live)
    keep = ("reposition", "s", "--keep-offsets", "--reason", "the brokers were upgraded")
    assert "Give one of the two" in live.cli(*keep, "--latest").err
    live.ask(*keep)
    land(live)
    assert (live.column("n"), "nothing to move" in live.cli(*keep).err) == ([0, 1, 2, 3], True)

    give_ids("a copy that is behind")
    remake(live)
    assert "is at offset 4 of partition 0" in live.cli(*keep).err


def test_a_truncated_log_stops_the_stream_and_is_read_again_from_the_cut(tmp_path, own_kafka):
    live = LiveProject(tmp_path, own_kafka, partitions=3)
    logs = [own_kafka.log_of(live.topic, partition) for partition in (0, 1)]
    for partition in range(3):
        send(live, range(5), partition)
    sizes = [log.stat().st_size for log in logs]
    for partition in range(3):
        send(live, range(5, 10), partition)
    live.drain()
    with live.services() as services:
        land_under_way = reader(live, services)
        own_kafka.stop()
        for log, size in zip(logs, sizes, strict=True):
            os.truncate(log, size)
        own_kafka.start()
        send(live, range(100, 108))  # Past the position. Partition 1 stays short of it, and 2 is whole.
        with pytest.raises(Stopped, match="truncated"):
            land_under_way()

    result = live.run()
    assert (result.status, "partition 0 at offset 5, and the stream is at offset 10" in result.err) == (
        2,
        True,
    )
    assert [(each["state"], "truncated" in each["reason"]) for each in live.ask("status")] == [
        ("stopped", True)
    ]
    assert [each["route"] for each in live.events("stopped")] == ["page"]
    live.ask("reposition", "s", "--reason", "an unclean election")
    assert live.events("repositioned")[0]["after"] == {"0": 5, "1": 5, "2": 10}
    assert live.ask("status")[0]["state"] == "no_worker"
    live.drain()
    assert sorted(live.column("n")) == [*sorted([*range(10)] * 3), *range(100, 108)]
    assert len(live.events("resumed")) == 1
