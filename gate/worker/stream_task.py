"""One stream's state in the worker. A stream that fails or waits does not hold up the others."""

import logging
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future
from contextlib import suppress
from enum import Enum, auto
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

_REFRESH_SECONDS = 1.0
_STOPPED_SECONDS = 5.0


class TaskState(Enum):
    """Where a stream stands in the worker. A job that succeeds leads to RUNNING from any state."""

    STARTING = auto()  # The first job has not yet found the stream's position.
    RUNNING = auto()  # Kafka, the ledger and the sink have answered, and nothing has failed since.
    RETRYING = auto()  # An outage has interrupted the stream, which tries again with backoff.
    STOPPED = auto()  # Trying again will not help until a person has acted.


class StreamTask:
    """One stream's partitions, buffer and running job. Only the consumer's thread changes them.

    After any failure the task drops its buffer, and later reads again from the ledger's positions.
    """

    def __init__(self, stream: Stream, jobs: Jobs, consumer: Consumer, limits: BatchSettings) -> None:
        self.stream = stream
        self.buffer = Buffer(limits)
        self.unpaused: set[int] = set()
        self.job: Future[TopicPosition] | None = None
        self.error: Exception | None = None
        self.failing_since = 0.0
        self._jobs = jobs
        self._consumer = consumer
        self._assigned: set[int] = set()
        self._position: TopicPosition | None = None
        self._last_offsets: Mapping[int, int] = {}
        self._resubscribing = False  # The topic is being unsubscribed, to be subscribed again.
        self._stale = True  # The position must be looked up before more is read.
        self._initial_ends: Mapping[int, int] | None = None  # The topic's ends when the worker started.
        self._in_flight: Mapping[int, int] = {}  # The end offsets of the batch that is landing.
        self._failures = 0
        self._next_job_at = 0.0

    @property
    def state(self) -> TaskState:
        if (error := self.error) is None:
            return TaskState.STARTING if self._position is None else TaskState.RUNNING
        return TaskState.RETRYING if isinstance(error, UnavailableError | OSError) else TaskState.STOPPED

    @property
    def is_caught_up(self) -> bool:
        """Return whether any worker has consumed the topic up to where it ended when this worker started."""
        position = self._position
        return position is not None and self._reach_initial_ends(position.offsets, position.offsets)

    @property
    def wants_topic(self) -> bool:
        return bool(self._last_offsets) and not self._resubscribing

    def assign(self, partition: int) -> int:
        """Take on a partition, and return a provisional offset for the Kafka client.

        The offset must be a number. The client looks up a logical offset, such as the end, in its own time,
        and then goes there even after a later seek, which would skip messages.
        """
        self._assigned.add(partition)
        self._stale = True
        return self._last_offsets.get(partition, 0)

    def revoke(self, partition: int) -> None:
        self._assigned.discard(partition)
        self.unpaused.discard(partition)
        self.buffer.discard(partition)

    def resubscribe(self) -> None:
        """Unsubscribe from the topic and subscribe again: the client cannot restart a partition otherwise."""
        self._resubscribing = True

    def next_job(self, *, flush: bool, until_idle: bool) -> Callable[[], TopicPosition] | None:
        """Return the job that is due, if any. With `flush`, land the buffer even if it is not yet due."""
        position, now = self._position, clock.monotonic()
        if self.job or (self.error and now < self._next_job_at):
            return None
        if position and self.buffer.since:
            complete = until_idle and self._reach_initial_ends(self.buffer.cursors, self._assigned)
            if flush or complete or self.buffer.is_due:
                batch = self.buffer.take(position.topic_id)
                self._in_flight = batch.ends
                return partial(self._jobs.land, batch, position)
        awaits_topic = position and self.stream.settings.managed and not position.offsets
        if position is None or self._stale or (awaits_topic and now >= self._next_job_at):
            self._stale = False
            return self._jobs.locate
        if now >= self._next_job_at and (position.paused or (until_idle and not self.is_caught_up)):
            return partial(self._jobs.refresh, position)
        return None

    def collect(self) -> None:
        """Take the result of the running job, if the job has ended."""
        if self.job is None or not self.job.done():
            return
        job, self.job = self.job, None
        in_flight, self._in_flight = self._in_flight, {}
        try:
            position = job.result()
        except Exception as error:
            self.fail(error)
            return
        self._position, self._next_job_at = position, clock.monotonic() + _REFRESH_SECONDS
        self._initial_ends = self._initial_ends if self._initial_ends is not None else position.ends
        self._last_offsets = position.offsets or self._last_offsets
        self.error = None
        if self._failures and (in_flight or position.offsets == position.ends):
            self._failures = 0
            log.info("%s: going on.", self.stream.name)
        # If a pause cut the batch short, the rest of it and all later messages must be read again.
        short = {each for each, end in in_flight.items() if position.offsets.get(each, end) < end}
        self._rewind(short | (position.paused & self.buffer.cursors.keys()))
        if in_flight:
            self._commit_group_offsets(position)

    def fail(self, error: Exception) -> None:
        repeated = self.error is not None and str(error) == str(self.error)
        if not self._failures:
            self.failing_since = clock.monotonic()
        self.error, self._position, self._failures = error, None, self._failures + 1
        is_retrying = self.state is TaskState.RETRYING
        delay = retry.delay(self._failures) if is_retrying else _STOPPED_SECONDS
        self._next_job_at = clock.monotonic() + delay
        self._rewind(set(self.buffer.cursors))
        if is_retrying:
            log.warning("%s: %s Trying again.", self.stream.name, error, extra={"stream": self.stream.name})
        elif not repeated:
            log.error("%s", error, exc_info=None if isinstance(error, DriftgateError) else error)

    def resume(self) -> None:
        """Resume each assigned partition that may be read, at the offset where the buffer ends."""
        position = self._position
        self._resubscribing &= position is None or bool(self._assigned)
        if position is None or self._stale or self._resubscribing or self.buffer.is_full:
            return
        for partition in self._assigned - self.unpaused - position.paused:
            if partition not in self.buffer.cursors and self.job:
                continue  # Its position may be about to change.
            if partition not in position.offsets:
                self._stale = bool(position.offsets)  # A missing topic is polled for anyway.
                return
            offset = self.buffer.open(partition, position.offsets[partition])
            at = TopicPartition(self.stream.topic, partition, offset)
            try:
                self._consumer.resume([at])
                self._consumer.seek(at)
                self.unpaused.add(partition)
            except KafkaException:  # The client has not started on the partition yet.
                self._pause({partition})

    def suspend(self) -> None:
        """Pause all partitions, and keep the buffer."""
        self._pause(set(self.unpaused))

    def _rewind(self, partitions: set[int]) -> None:
        self._pause(partitions & self.unpaused)
        for partition in partitions:
            self.buffer.discard(partition)

    def _pause(self, partitions: set[int]) -> None:
        if partitions:
            self.unpaused -= partitions
            self._consumer.pause([TopicPartition(self.stream.topic, each) for each in partitions])

    def _reach_initial_ends(self, offsets: Mapping[int, int], partitions: Collection[int]) -> bool:
        ends, paused = self._initial_ends or {}, self._position.paused if self._position else frozenset()
        return all(each in paused or offsets.get(each, 0) >= ends.get(each, 0) for each in partitions)

    def _commit_group_offsets(self, position: TopicPosition) -> None:
        """Commit the consumer group's offsets for lag monitors. The gate never reads them."""
        own = self._assigned & position.offsets.keys()
        if offsets := [TopicPartition(self.stream.topic, each, position.offsets[each]) for each in own]:
            with suppress(KafkaException):
                self._consumer.commit(offsets=offsets, asynchronous=True)
