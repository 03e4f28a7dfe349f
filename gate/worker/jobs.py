"""The slow work of one stream, which is done off the consumer's thread, one job at a time."""

import dataclasses
import logging
from datetime import datetime
from functools import cached_property

from gate.actions.apply import apply_once
from gate.actions.reposition import check_topic
from gate.config.streams import Stream
from gate.kafka.cluster import Cluster
from gate.model.messages import Batch
from gate.pipeline.pipeline import Pipeline
from gate.services import Services
from gate.worker.start_offsets import TopicPosition, first_topics, locate
from registry.errors import UnavailableError

log = logging.getLogger("driftgate")


class Jobs:
    """Each returns where the stream is afterwards."""

    def __init__(self, services: Services, cluster: Cluster, stream: Stream) -> None:
        self._services = services
        self._cluster = cluster
        self._stream = stream
        self._topic_missing = False

    @cached_property
    def _pipeline(self) -> Pipeline:
        return self._services.pipeline(self._stream)

    def locate(self) -> TopicPosition:
        stream = self._stream
        apply_once(self._services, stream)
        if not stream.settings.managed:
            return TopicPosition()
        start = stream.settings.start
        skips = start != "earliest" and (
            isinstance(start, datetime)
            or stream.topic in first_topics(self._services.ledger, self._cluster, stream.key, stream.settings)
        )
        place = locate(self._pipeline.committer, self._cluster, skips=skips)
        if place.topic_id is None and not self._topic_missing:
            log.warning("%s: the topic %s does not exist yet.", stream.name, stream.topic)
        self._topic_missing = place.topic_id is None
        return place

    def land(self, batch: Batch, place: TopicPosition) -> TopicPosition:
        # Asked after the messages were read, this shows that they are from the topic that the positions are
        # in.
        topic = self._cluster.topic(self._stream.topic)
        if topic is None:
            raise UnavailableError(f"The topic {self._stream.topic} has been deleted.")
        check_topic(self._stream, batch.topic_id, topic)
        self._pipeline.land(batch)
        return self.refresh(place)

    def refresh(self, place: TopicPosition) -> TopicPosition:
        snapshot = self._pipeline.committer.snapshot()
        return dataclasses.replace(
            place, positions={**place.positions, **snapshot.progress.positions}, paused=snapshot.paused
        )
