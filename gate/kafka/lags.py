"""Asks Kafka for the lags of many streams, in rounds that may be cut short."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from gate.config import Config
from gate.kafka.cluster import Cluster
from gate.kafka.places import lag
from gate.ledger.records import Progress
from gate.streams import Stream


def reads_kafka(config: Config, stream: Stream, progress: Progress) -> bool:
    """A project that only ingests files has no broker to ask."""
    return stream.settings.managed and bool(config.kafka or progress.topic_id)


class LagRounds:
    def __init__(self, config: Config, seconds: float = 2.0) -> None:
        self._config = config
        self._seconds = seconds
        self._asked: dict[str, float] = {}

    @cached_property
    def _cluster(self) -> Cluster:
        return Cluster(self._config, self._seconds)

    def ask(
        self, streams: Sequence[Stream], progress: Callable[[Stream], Progress]
    ) -> Iterator[tuple[str, int | None]]:
        """Each stream's name and lag, until the caller stops or a `DriftgateError` ends the round.

        The longest unasked goes first, so that a slow or failing topic does not starve the others.
        """
        for stream in sorted(streams, key=lambda each: self._asked.get(each.name, float("-inf"))):
            self._asked[stream.name] = time.monotonic()
            yield stream.name, lag(stream, progress(stream), self._cluster)
