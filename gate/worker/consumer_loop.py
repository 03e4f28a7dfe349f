"""The consumer loop: one Kafka consumer fills a buffer for each stream, and jobs land the batches."""

import threading
from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from functools import partial
from queue import SimpleQueue

from confluent_kafka import KafkaException

from gate.config.streams import Stream
from gate.kafka.cluster import Cluster
from gate.model.health import Health
from gate.services import Services
from gate.worker.jobs import Jobs
from gate.worker.poller import Poller
from gate.worker.scheduler import SLOW_SECONDS, WAITING_SECONDS, is_waiting, start_jobs
from gate.worker.start_offsets import TopicPosition
from gate.worker.stream_monitor import failure
from gate.worker.stream_task import StreamTask
from gate.worker.supervisor import Supervisor
from gate.worker.survey import Survey
from gate.worker.waits import Waits
from registry import clock

# All streams together buffer at most this many full batches.
BUFFERED_BATCHES = 2
# With --until-idle, a stream that has been failing for this long at most is given up.
OUTAGE_TIMEOUT_SECONDS = 30.0
_POLL_SECONDS = 0.1
# After a consumer has failed, since the next may fail in the same way.
_RESTART_SECONDS = 1.0


class BatchLoop:
    """Polls Kafka and schedules each stream's jobs. Any thread may use what is public here."""

    def __init__(self, services: Services, cluster: Cluster, *, until_idle: bool = False) -> None:
        self.tasks: dict[str, StreamTask] = {}
        self._config = config = services.config
        self._waits = Waits(config.timeouts.call_seconds)
        self.supervisor = Supervisor(services, self._waits)
        self._survey = Survey(cluster, self._waits)
        self._new_jobs = partial(Jobs, services, cluster)
        self._until_idle = until_idle
        self._batch_bytes = config.batch.megabytes * 2**20
        self._new_streams: SimpleQueue[Iterable[Stream]] = SimpleQueue()
        self._stopping = threading.Event()
        self._given_up: dict[str, Health] = {}

    def add_streams(self, streams: Iterable[Stream]) -> None:
        """Queue streams for the loop, which starts a task for each stream that has none."""
        self._new_streams.put(streams)

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        """Consume until `stop` is called or nothing is left to do, then land what has been read."""
        with self.supervisor:
            self._poller = Poller(self._config, self.tasks)
            self._member = self._poller.member
            try:
                self._consume()
                self._drain()
                self._review()
            finally:
                self._member.close(self._waits.shutdown / 10)
        if not self._stopping.is_set() and (unlanded := self._unlanded()):
            raise failure(unlanded)

    def _consume(self) -> None:
        self._add_tasks()
        while not self._stopping.is_set() and not self._is_done():
            try:
                self._poll()
                self._add_tasks()
                self._survey.step(self.tasks)
                self._schedule()
                self._subscribe()
                self._apply_backpressure()
            except KafkaException as error:
                self._member.fail(error.args[0])
                self._stopping.wait(_RESTART_SECONDS)
            if self.supervisor.is_due:
                self._review()
                self._replace_stalled_consumer()

    def _poll(self) -> None:
        """Wait for messages, or for a job's end if no partition is being read."""
        jobs = self._running_jobs()
        if jobs and not self._reading():
            wait(jobs, _POLL_SECONDS, FIRST_COMPLETED)
            self._poller.poll(0)
        else:
            self._poller.poll(_POLL_SECONDS)

    def _add_tasks(self) -> None:
        while not self._new_streams.empty():
            for stream in self._new_streams.get():
                if stream.topic not in self.tasks:
                    task = StreamTask(stream, self._new_jobs, self._member, self._config.batch, self._waits)
                    self.supervisor.watch(task)
                    self.tasks[stream.topic] = task

    def _schedule(self, *, flush: bool = False) -> None:
        tasks, over_budget, was_reading = self.tasks.values(), self._is_over_budget(), self._reading()
        for task in tasks:
            task.collect()
            if not flush and not (over_budget and task.buffer.size):
                task.resume()
        start_jobs(tasks, self._batch_bytes, flush=flush, until_idle=self._until_idle)
        if not was_reading and (reading := self._reading()):
            reading[0].partitions.wake_client()

    def _reading(self) -> list[StreamTask]:
        return [task for task in self.tasks.values() if task.partitions.unpaused]

    def _subscribe(self) -> None:
        if not self._is_done():
            topics = {topic for topic, task in self.tasks.items() if task.wants_topic}
            self._member.subscribe(topics, more_to_come=any(task.is_starting for task in self.tasks.values()))

    def _apply_backpressure(self) -> None:
        """Wait briefly for full buffers to land, then pause them. Pausing discards what was prefetched."""
        deadline = clock.monotonic() + WAITING_SECONDS
        while self._overfull():
            self._schedule(flush=True)
            jobs = self._running_jobs()
            is_late = not jobs or clock.monotonic() > deadline
            for task in self._overfull():
                if is_late or is_waiting(task, SLOW_SECONDS):
                    task.partitions.suspend()
            if self._overfull():
                wait(jobs, _POLL_SECONDS, FIRST_COMPLETED)

    def _is_over_budget(self) -> bool:
        return sum(task.buffer.size for task in self.tasks.values()) > BUFFERED_BATCHES * self._batch_bytes

    def _overfull(self) -> list[StreamTask]:
        over_budget = self._is_over_budget()
        return [task for task in self._reading() if task.buffer.is_full or (over_budget and task.buffer.size)]

    def _drain(self) -> None:
        """Land what has been read. What is left after a while is read again by the next worker."""
        deadline = clock.monotonic() + self._waits.drain
        while clock.monotonic() < deadline:
            with suppress(KafkaException):
                self._schedule(flush=True)
            unlanded = (each for each in self.tasks.values() if each.is_landing or each.buffer.since)
            if not (jobs := [each.job for each in unlanded if each.job and not each.fault]):
                return
            wait(jobs, _POLL_SECONDS, FIRST_COMPLETED)

    def _running_jobs(self) -> list[Future[TopicPosition]]:
        return [task.job for task in self.tasks.values() if task.job]

    def _review(self) -> None:
        self.supervisor.review(self._poller.take_view())
        if self._until_idle:
            self._given_up = self.supervisor.stuck_streams(min(OUTAGE_TIMEOUT_SECONDS, self._waits.outage))

    def _replace_stalled_consumer(self) -> None:
        """Replace a consumer that reads nothing of what waits in its partitions, or has not got any."""
        member = self._member
        stalled = ((task.backlog.stalled, task.partitions.assigned) for task in self.tasks.values())
        is_at_fault = any(each & own if member.has_joined else each for each, own in stalled)
        if is_at_fault and clock.monotonic() - member.started_at > self._waits.stall and not self._is_done():
            member.replace("messages are waiting, and none arrive")

    def _is_done(self) -> bool:
        tasks = self.tasks.values()
        if not self._until_idle:
            return bool(tasks) and all(task.is_stopped for task in tasks)
        return all(
            each.is_caught_up or each.is_stopped or each.stream.name in self._given_up for each in tasks
        )

    def _unlanded(self) -> dict[str, Health]:
        """Return the state of each stream that could not land."""
        behind = {task.stream.name for task in self.tasks.values() if not task.is_caught_up}
        stuck = self._given_up | self.supervisor.stuck_streams()
        return {name: each for name, each in stuck.items() if name in behind}
