"""Finds the topics that the config's patterns match, and gives the consumer loop a stream for each."""

from gate.config.streams import streams_for
from gate.kafka.cluster import Cluster
from gate.services import Services
from gate.worker.consumer_loop import BatchLoop
from gate.worker.start_offsets import first_topics
from gate.worker.stream_monitor import describe

STARTING = "The worker is starting."


class Discovery:
    """`fault` says why the topics that the `patterns` match are not known."""

    def __init__(self, services: Services, cluster: Cluster, loop: BatchLoop) -> None:
        self.patterns = {name: each for name, each in services.config.streams.items() if each.is_pattern}
        self.fault = STARTING if self.patterns else None
        self._services = services
        self._cluster = cluster
        self._loop = loop

    def discover(self) -> None:
        try:
            for name, settings in self.patterns.items():
                if settings.start != "earliest":  # Record the first run even if no topic matches yet.
                    first_topics(self._services.ledger, self._cluster, name, settings)
            self._loop.add_streams(streams_for(self._services.config, self._cluster.topic_names()))
        except Exception as error:
            self.fault = describe(error)
            raise
        self.fault = None
