"""Chooses one stream's next job, and takes its result. A stream that fails holds up no other."""

import logging
from collections.abc import Callable, Collection, Mapping
from enum import Enum, auto
from functools import partial

from gate.config.settings import BatchSettings
from gate.config.streams import Stream
from gate.kafka.cluster import TopicEnds
from gate.runtime import retry
from gate.runtime.jobs import Job
from gate.worker.backlog import Backlog
from gate.worker.buffer import Buffer
from gate.worker.group import GroupMember
from gate.worker.jobs import Jobs
from gate.worker.partitions import Partitions
from gate.worker.start_offsets import TopicPosition
from gate.worker.waits import Waits
from registry import clock
from registry.errors import DriftgateError, InputError, UnavailableError

log = logging.getLogger("driftgate")

_REFRESH_SECONDS = 1.0
# With this many abandoned jobs still running, a stream starts no other.
_MOST_ABANDONED = 3


class JobKind(Enum):
    LAND = auto()
    LOCATE = auto()
    REFRESH = auto()


def is_outage(error: BaseException) -> bool:
    """Return whether trying again may help, without a person acting first."""
    return not isinstance(error, InputError)


class StreamTask:
    """One stream's position, buffer and running job. Only the consumer's thread changes them.

    After any failure the task drops its buffer, and later reads again from the ledger's positions. The
    failure stays its `fault` until a batch lands or there is none to land. `topic_fault` is the survey's, and
    `current_fault` that of the last refresh of the current table.
    """

    def __init__(
        self,
        stream: Stream,
        new_jobs: Callable[[Stream], Jobs],
        member: GroupMember,
        limits: BatchSettings,
        waits: Waits,
    ) -> None:
        self.stream = stream
        self.buffer = Buffer(limits)
        self.partitions = Partitions(stream.topic, member, self.buffer)
        self.backlog = Backlog()
        self.position: TopicPosition | None = None
        self.job: Job[TopicPosition] | None = None
        self.next_job_at = 0.0
        self.bytes_in_flight = 0
        self.landed_at = float("-inf")
        self.oldest_timestamp: float | None = None  # Of the last batch's first message.
        self.fault: BaseException | None = None
        self.topic_fault: UnavailableError | None = None
        self.current_fault: Exception | None = None
        self._new_jobs = new_jobs
        self._jobs = new_jobs(stream)
        self._waits = waits
        self._kind = JobKind.LOCATE
        self._abandoned: list[Job[TopicPosition]] = []
        self._last_offsets: Mapping[int, int] = {}
        self._resubscribing = False  # The topic is being unsubscribed, to be subscribed again.
        self._stale = True  # The position must be looked up before more is read.
        self._others_ahead = False  # Other workers may have moved the ledger's positions.
        self._initial_ends: Mapping[int, int] | None = None  # The topic's ends when the worker started.
        self._in_flight: Mapping[int, int] = {}  # The end offsets of the batch that is landing.
        self._failures = 0

    @property
    def is_starting(self) -> bool:
        return self.position is None and self.fault is None

    @property
    def is_failing(self) -> bool:
        return bool(self.fault or self.topic_fault)

    @property
    def is_stopped(self) -> bool:
        return self.position is None and self.fault is not None and not is_outage(self.fault)

    @property
    def is_landing(self) -> bool:
        return self.job is not None and self._kind is JobKind.LAND

    @property
    def is_locating(self) -> bool:
        """Return whether the position must be looked up, or is being looked up, before more is read."""
        return self._stale or (self.job is not None and self._kind is JobKind.LOCATE)

    @property
    def is_caught_up(self) -> bool:
        """Return whether any worker has consumed the topic up to where it ended when this worker started."""
        position = self.position
        return position is not None and self._reach_initial_ends(position.offsets, position.offsets)

    @property
    def wants_topic(self) -> bool:
        return bool(self._last_offsets) and not self._resubscribing

    @property
    def offsets(self) -> dict[int, int]:
        """Return the ledger's position in each partition that no hold has paused."""
        position = self.position or TopicPosition()
        return {each: offset for each, offset in position.offsets.items() if each not in position.paused}

    def observe(self, found: TopicEnds) -> None:
        """Take a survey's result. A topic that has come, gone, grown a partition or shrunk is looked up."""
        self.topic_fault = found.error
        if found.error or (position := self.position) is None:
            return
        is_same = (found.topic and found.topic.id) == position.topic_id
        if not is_same or found.ends.keys() - position.offsets.keys() or self.backlog.has_shrunk(found.ends):
            self._stale = True
        self.backlog.observe(found.ends, clock.monotonic())
        self._others_ahead = bool(self.backlog.behind(self.offsets) - self.partitions.assigned)

    def assign(self, partition: int) -> int:
        """Take on a partition, and return a provisional offset for the Kafka client.

        The offset must be a number. The client looks up a logical offset, such as the end, in its own time,
        and then goes there even after a later seek, which would skip messages.
        """
        self.partitions.assigned.add(partition)
        self._stale |= partition not in self.buffer.cursors  # Or else it has only been given back.
        return self._last_offsets.get(partition, 0)

    def resubscribe(self) -> None:
        """Unsubscribe from the topic and subscribe again: the client cannot restart a partition otherwise."""
        self._resubscribing = True

    def due(self, *, flush: bool, until_idle: bool) -> JobKind | None:
        """Return the job that is due, if any. With `flush`, only to empty the buffer, even if it is early."""
        position, is_time = self.position, clock.monotonic() >= self.next_job_at
        if self.job or self._has_too_many_hung_jobs:
            return None
        if position and self.buffer.since:
            if self._stale and self._kind is JobKind.LAND:
                return JobKind.LOCATE  # Or a stream that always has a batch would never open a new partition.
            complete = until_idle and self._reach_initial_ends(self.buffer.cursors, self.partitions.assigned)
            if flush or complete or self.buffer.is_due:
                return JobKind.LAND
        if flush or (position is None and not is_time):
            return None
        if position is None or self._stale:
            return JobKind.LOCATE
        if is_time and (position.paused or self._others_ahead or (until_idle and not self.is_caught_up)):
            return JobKind.REFRESH
        return None

    def start(self, kind: JobKind) -> None:
        position, work = self.position, self._jobs.locate
        if position and kind is JobKind.LAND:
            self.bytes_in_flight, self.oldest_timestamp = self.buffer.size, self.buffer.oldest_timestamp
            batch = self.buffer.take(position.topic_id)
            self._in_flight, work = batch.ends, partial(self._jobs.land, batch, position)
        elif position and kind is JobKind.REFRESH:
            work = partial(self._jobs.refresh, position)
        else:
            self._stale = False
        self.job, self._kind, self._others_ahead = Job(work, self._waits.job), kind, False

    def collect(self) -> None:
        """Take the result of the running job if it has ended, or abandon it if it is overdue."""
        if (job := self.job) is None or not (job.done() or job.is_overdue):
            return
        in_flight, self._in_flight, self.job, self.bytes_in_flight = self._in_flight, {}, None, 0
        if not job.done():
            self._abandon(job)
        elif error := job.exception():
            self.fail(error)
        else:
            self._move_to(job.result(), in_flight)

    def fail(self, error: BaseException) -> None:
        repeated = self.fault is not None and str(error) == str(self.fault)
        self.fault, self.position, self._failures = error, None, self._failures + 1
        delay = retry.delay(self._failures) if is_outage(error) else self._waits.heartbeat
        self.next_job_at = clock.monotonic() + min(delay, self._waits.retry)
        self.partitions.rewind(self.buffer.cursors)
        if isinstance(error, UnavailableError | OSError):
            log.warning("%s: %s Trying again.", self.stream.name, error, extra={"stream": self.stream.name})
        elif not repeated:
            log.error("%s", error, exc_info=None if isinstance(error, DriftgateError) else error)

    def recover(self) -> None:
        if self.fault:
            self.fault, self._failures = None, 0
            log.info("%s: going on.", self.stream.name)

    def resume(self) -> None:
        """Resume each assigned partition that may be read, at the offset where the buffer ends."""
        position = self.position
        self._resubscribing &= position is None or bool(self.partitions.assigned)
        if position is None or self._stale or self._resubscribing or self.buffer.is_full:
            return
        for partition in self.partitions.assigned - self.partitions.unpaused - position.paused:
            if partition not in self.buffer.cursors and self.job:
                continue  # Its position may be about to change.
            if partition not in position.offsets:
                self._stale = bool(position.offsets)  # A missing topic is surveyed anyway.
                return
            self.partitions.resume(partition, position.offsets[partition])

    @property
    def _has_too_many_hung_jobs(self) -> bool:
        return sum(not each.done() for each in self._abandoned) >= _MOST_ABANDONED

    def _abandon(self, job: Job[TopicPosition]) -> None:
        """Leave a job to its thread. It may still commit, which is safe: of two commits only one wins."""
        self._abandoned = [job, *(each for each in self._abandoned if not each.done())]
        self._jobs = self._new_jobs(self.stream)
        what = "A batch has not landed" if self._kind is JobKind.LAND else "Its position was not found"
        advice = "If they are only slow, raise `timeouts.call_seconds`."
        if self._has_too_many_hung_jobs:
            advice = f"{_MOST_ABANDONED} attempts still hang, and no other begins. Restart the worker."
        self.fail(
            UnavailableError(
                f"{what} within {job.seconds:g} seconds. Check that the registry, the ledger, the raw "
                f"archive and the warehouse answer. {advice}"
            )
        )

    def _move_to(self, position: TopicPosition, in_flight: Mapping[int, int]) -> None:
        before, self.position = self.position, position
        self.next_job_at = clock.monotonic() + _REFRESH_SECONDS
        self._last_offsets = position.offsets or self._last_offsets
        if self._kind is JobKind.LOCATE:
            self.topic_fault = None
            self.backlog.observe(position.ends, clock.monotonic())
            initial = position.ends if self._initial_ends is None else self._initial_ends
            self._initial_ends = {each: min(end, position.ends.get(each, 0)) for each, end in initial.items()}
        if before and before.topic_id != position.topic_id:
            self.partitions.rewind(self.buffer.cursors)
        # If a pause cut the batch short, the rest of it and all later messages must be read again.
        short = {each for each, end in in_flight.items() if position.offsets.get(each, end) < end}
        self.partitions.rewind(short | (position.paused & self.buffer.cursors.keys()))
        if in_flight:
            self.landed_at = clock.monotonic()
            self.recover()
            self.partitions.commit(position.offsets)

    def _reach_initial_ends(self, offsets: Mapping[int, int], partitions: Collection[int]) -> bool:
        ends, paused = self._initial_ends or {}, self.position.paused if self.position else frozenset()
        return all(each in paused or offsets.get(each, 0) >= ends.get(each, 0) for each in partitions)
