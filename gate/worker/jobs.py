"""The slow work of one stream, which runs off the consumer's thread, one job at a time."""

import logging
from datetime import datetime
from functools import cached_property

from gate.actions.apply import apply_once
from gate.actions.reposition import check_log, check_topic
from gate.config.streams import Stream
from gate.kafka.cluster import NO_TOPIC_ID, Cluster, Topic
from gate.kafka.continuity import divergence
from gate.model.messages import Batch, bookmarks
from gate.pipeline.pipeline import Pipeline
from gate.services import Services
from gate.worker.start_offsets import TopicPosition, first_topics, locate
from registry.errors import UnavailableError

log = logging.getLogger("driftgate")


class Jobs:
    """The three jobs of a stream. Each returns the stream's position in its topic afterwards."""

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
        use_start = start != "earliest" and (
            isinstance(start, datetime)
            or stream.topic in first_topics(self._services.ledger, self._cluster, stream.key, stream.settings)
        )
        position = locate(self._pipeline.committer, self._cluster, use_start=use_start)
        if position.topic_id is None and not self._topic_missing:
            log.warning("%s: the topic %s does not exist yet.", stream.name, stream.topic)
        self._topic_missing = position.topic_id is None
        return position

    def land(self, batch: Batch, position: TopicPosition) -> TopicPosition:
        # The topic's id is checked after the read, so the messages cannot be from a re-created topic.
        topic = self._cluster.topic(self._stream.topic)
        if topic is None:
            raise UnavailableError(f"The topic {self._stream.topic} has been deleted.")
        check_topic(self._stream, batch.topic_id, topic)
        self._check_continuity(batch, topic)
        self._pipeline.land(batch)
        return self.refresh(position)

    def refresh(self, position: TopicPosition) -> TopicPosition:
        snapshot = self._pipeline.committer.snapshot()
        positions = {**position.offsets, **snapshot.progress.positions}
        return TopicPosition(position.topic_id, positions, position.ends, snapshot.paused)

    def _check_continuity(self, batch: Batch, topic: Topic) -> None:
        """Check that the batch continues the log that was read before it.

        That costs a fetch, so it is done only after a leader election, or if the topic has no id.
        """
        progress = self._pipeline.committer.snapshot().progress
        marks = progress.bookmarks
        elected = any(each in marks and {*seen} != {marks[each].epoch} for each, seen in batch.epochs.items())
        if (elected or topic.id == NO_TOPIC_ID) and progress.topic_id == topic.id:
            check_log(self._stream, progress, self._cluster, topic)
        for partition, seen in batch.epochs.items():
            for end in sorted(seen.values())[:-1]:
                if divergence(self._cluster, topic, bookmarks(batch, {partition: end})).offsets:
                    raise UnavailableError(f"The log of {topic.name} was truncated while it was being read.")
