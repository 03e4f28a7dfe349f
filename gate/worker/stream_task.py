"""One stream's way through the worker. Whatever befalls it, the other lanes keep moving."""

import logging
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from confluent_kafka import Consumer, KafkaException, TopicPartition

from gate.config.settings import BatchSettings
from gate.config.streams import Stream
from gate.runtime import retry
from gate.worker.buffer import Buffer
from gate.worker.jobs import Jobs
from gate.worker.start_offsets import TopicPosition
from registry import clock
from registry.errors import DriftgateError, UnavailableError

log = logging.getLogger("driftgate")

_LOOK_AGAIN_SECONDS = 1.0
_STOPPED_SECONDS = 5.0


class StreamTask:
    """Only the consumer's thread uses it. An assigned partition is paused unless it is `flowing`.

    After any failure it forgets what it has read, and later reads again from the ledger's positions.
    """

    def __init__(self, stream: Stream, jobs: Jobs, consumer: Consumer, limits: BatchSettings) -> None:
        self.stream = stream
        self.buffer = Buffer(limits)
        self.flowing: set[int] = set()
        self.job: Future[TopicPosition] | None = None
        self.error: Exception | None = None
        self.failing_since = 0.0
        self._jobs = jobs
        self._consumer = consumer
        self._assigned: set[int] = set()
        self._place: TopicPosition | None = None
        self._last_positions: Mapping[int, int] = {}
        self._leaving = False
        self._outdated = True
        self._goal: Mapping[int, int] | None = None
        self._handed_over: Mapping[int, int] = {}
        self._failures = 0
        self._due = 0.0

    @property
    def is_stopped(self) -> bool:
        """Trying again will not help until a person has acted."""
        return self.error is not None and not isinstance(self.error, UnavailableError | OSError)

    @property
    def is_ready(self) -> bool:
        """Kafka, the ledger and the sink have answered, and nothing has failed since."""
        return self._place is not None and self.error is None

    @property
    def is_caught_up(self) -> bool:
        """With the topic as it was when the worker started, whichever worker did the work."""
        return self._place is not None and self._reach_goal(self._place.positions, self._place.positions)

    @property
    def wants_topic(self) -> bool:
        return bool(self._last_positions) and not self._leaving

    def assign(self, partition: int) -> int:
        """The offset to give the client for now.

        It must be a number. The client looks up a logical one, such as the end, in its own time, and
        then goes there even if it has been told to seek meanwhile, which would skip messages.
        """
        self._assigned.add(partition)
        self._outdated = True
        return self._last_positions.get(partition, 0)

    def revoke(self, partition: int) -> None:
        self._assigned.discard(partition)
        self.flowing.discard(partition)
        self.buffer.forget(partition)

    def leave(self) -> None:
        """Give up the topic and ask for it again, which is the only way to restart a partition in
        the client.
        """
        self._leaving = True

    def next_job(self, *, hurry: bool, until_idle: bool) -> Callable[[], TopicPosition] | None:
        place, now = self._place, clock.monotonic()
        if self.job or (self.error and now < self._due):
            return None
        if place and self.buffer.since:
            complete = until_idle and self._reach_goal(self.buffer.cursors, self._assigned)
            if hurry or complete or self.buffer.is_ripe:
                batch = self.buffer.take(place.topic_id)
                self._handed_over = batch.ends
                return partial(self._jobs.land, batch, place)
        if (
            place is None
            or self._outdated
            or (self.stream.settings.managed and not place.positions and now >= self._due)
        ):
            self._outdated = False
            return self._jobs.locate
        if now >= self._due and (place.paused or (until_idle and not self.is_caught_up)):
            return partial(self._jobs.refresh, place)
        return None

    def collect(self) -> None:
        """Take the result of the job, if it has ended."""
        if self.job is None or not self.job.done():
            return
        job, self.job = self.job, None
        handed_over, self._handed_over = self._handed_over, {}
        try:
            place = job.result()
        except Exception as error:
            self.fail(error)
            return
        self._place, self._due = place, clock.monotonic() + _LOOK_AGAIN_SECONDS
        self._goal = self._goal if self._goal is not None else place.ends
        self._last_positions = place.positions or self._last_positions
        self.error = None
        if self._failures and (handed_over or place.positions == place.ends):
            self._failures = 0
            log.info("%s: going on.", self.stream.name)
        # What was cut from the batch must be read again, and so must all that was read after it.
        short = {each for each, end in handed_over.items() if place.positions.get(each, end) < end}
        self._rewind(short | (place.paused & self.buffer.cursors.keys()))
        if handed_over:
            self._commit_group_offsets(place)

    def fail(self, error: Exception) -> None:
        repeated = self.error is not None and str(error) == str(self.error)
        if not self._failures:
            self.failing_since = clock.monotonic()
        self.error, self._place, self._failures = error, None, self._failures + 1
        self._due = clock.monotonic() + (_STOPPED_SECONDS if self.is_stopped else retry.delay(self._failures))
        self._rewind(set(self.buffer.cursors))
        if not self.is_stopped:
            log.warning("%s: %s Trying again.", self.stream.name, error, extra={"stream": self.stream.name})
        elif not repeated:
            log.error("%s", error, exc_info=None if isinstance(error, DriftgateError) else error)

    def flow(self) -> None:
        """Read the partitions that may be read."""
        place = self._place
        self._leaving &= place is None or bool(self._assigned)
        if place is None or self._outdated or self._leaving or self.buffer.is_full:
            return
        for partition in self._assigned - self.flowing - place.paused:
            if partition not in self.buffer.cursors and self.job:
                continue  # Its position may be about to change.
            if partition not in place.positions:
                self._outdated = bool(place.positions)  # A topic that has gone is looked for in any case.
                return
            at = TopicPartition(
                self.stream.topic, partition, self.buffer.open(partition, place.positions[partition])
            )
            try:
                self._consumer.resume([at])
                self._consumer.seek(at)
                self.flowing.add(partition)
            except KafkaException:  # The client has not started on the partition yet.
                self._pause({partition})

    def suspend(self) -> None:
        """Stop reading for now, and keep what has been read."""
        self._pause(set(self.flowing))

    def _rewind(self, partitions: set[int]) -> None:
        self._pause(partitions & self.flowing)
        for partition in partitions:
            self.buffer.forget(partition)

    def _pause(self, partitions: set[int]) -> None:
        if partitions:
            self.flowing -= partitions
            self._consumer.pause([TopicPartition(self.stream.topic, each) for each in partitions])

    def _reach_goal(self, offsets: Mapping[int, int], partitions: Collection[int]) -> bool:
        goal, paused = self._goal or {}, self._place.paused if self._place else frozenset()
        return all(each in paused or offsets.get(each, 0) >= goal.get(each, 0) for each in partitions)

    def _commit_group_offsets(self, place: TopicPosition) -> None:
        """For lag monitors only: the gate never reads them."""
        own = self._assigned & place.positions.keys()
        if offsets := [TopicPartition(self.stream.topic, each, place.positions[each]) for each in own]:
            with suppress(KafkaException):
                self._consumer.commit(offsets=offsets, asynchronous=True)
