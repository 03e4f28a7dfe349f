"""Asks Kafka how many messages each stream has yet to consume."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Protocol

from gate.config.load import Config
from gate.config.streams import Stream
from gate.kafka.cluster import Cluster
from registry import clock


class Offsets(Protocol):
    """The offset to read next in each partition of the topic with the id `topic_id`."""

    @property
    def topic_id(self) -> str | None: ...

    @property
    def positions(self) -> Mapping[int, int]: ...


def lag(cluster: Cluster, name: str, offsets: Offsets) -> int | None:
    """Count the topic's unread messages. Return None if the topic is gone or has been re-created."""
    topic = cluster.topic(name)
    if topic is None or offsets.topic_id not in (None, topic.id):
        return None
    firsts, ends = cluster.bounds(topic)
    positions = {**firsts, **offsets.positions}
    return sum(max(0, end - positions[partition]) for partition, end in ends.items())


def reads_kafka(config: Config, stream: Stream, progress: Offsets) -> bool:
    """Return whether the stream consumes a topic. A project that only ingests files has no broker."""
    return stream.settings.managed and not stream.parent and bool(config.kafka or progress.topic_id)


class LagPoller:
    def __init__(self, config: Config, seconds: float = 2.0) -> None:
        self._config = config
        self._seconds = seconds
        self._asked: dict[str, float] = {}

    @cached_property
    def _cluster(self) -> Cluster:
        return Cluster(self._config, self._seconds)

    def poll(
        self, streams: Sequence[Stream], progress: Callable[[Stream], Offsets]
    ) -> Iterator[tuple[str, int | None]]:
        """Yield each stream's name and lag, until the caller stops or a `DriftgateError` is raised.

        The stream that has waited longest goes first, so a slow or failing topic does not starve the others.
        """
        for stream in sorted(streams, key=lambda each: self._asked.get(each.name, float("-inf"))):
            self._asked[stream.name] = clock.monotonic()
            yield stream.name, lag(self._cluster, stream.topic, progress(stream))
