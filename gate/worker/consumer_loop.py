"""The consumer loop: one Kafka consumer fills a buffer for each stream, and jobs land the batches."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from functools import partial
from queue import SimpleQueue

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from gate.config.streams import Stream
from gate.kafka.arrow import epochs_of, to_table
from gate.kafka.cluster import Cluster
from gate.kafka.faults import explain
from gate.model.health import Health, State
from gate.services import Services
from gate.worker.group import GroupMember
from gate.worker.heartbeat import Heartbeat
from gate.worker.jobs import Jobs
from gate.worker.scheduler import WAITING_SECONDS, is_waiting, start_jobs
from gate.worker.start_offsets import TopicPosition
from gate.worker.stream_monitor import Finding, GroupView, StreamMonitor, failure
from gate.worker.stream_task import StreamTask
from gate.worker.survey import Survey
from gate.worker.waits import Waits
from registry import clock
from registry.errors import UnavailableError

log = logging.getLogger("driftgate")

# All streams together buffer at most this many full batches.
BUFFERED_BATCHES = 2
# With --until-idle, a stream that has been failing for this long at most is given up.
OUTAGE_TIMEOUT_SECONDS = 30.0
_POLL_SECONDS = 0.1
_REVIEW_SECONDS = 0.25
# Polling does not wait for a batch that has been landing for this long.
_SLOW_SECONDS = 3.0
_POLL_BYTES = 4 * 2**20
_POLL_MESSAGES = 10_000


class BatchLoop:
    """Polls Kafka and schedules each stream's jobs. Any thread may use what is public here."""

    def __init__(self, services: Services, cluster: Cluster, *, until_idle: bool = False) -> None:
        self.tasks: dict[str, StreamTask] = {}
        self._config = config = services.config
        self._waits = Waits(config.timeouts.call_seconds)
        self.heartbeat = Heartbeat(services, self._waits, self._findings)
        self._monitors: dict[str, StreamMonitor] = {}
        self._survey = Survey(cluster, self._waits)
        self._new_jobs = partial(Jobs, services, cluster)
        self._until_idle = until_idle
        self._batch_bytes = config.batch.megabytes * 2**20
        self._new_streams: SimpleQueue[Iterable[Stream]] = SimpleQueue()
        self._stopping = threading.Event()
        self._given_up: dict[str, Health] = {}
        self._reviewed_at: float | None = None
        self._is_drained = False
        self._poll_messages = 1
        self._poll_bytes = int(min(_POLL_BYTES, self._batch_bytes / 2))

    @property
    def is_stuck(self) -> bool:
        """Return whether the loop has begun, and has not come round for as long as a job may take."""
        return self._reviewed_at is not None and clock.monotonic() - self._reviewed_at > self._waits.job

    def add_streams(self, streams: Iterable[Stream]) -> None:
        """Queue streams for the loop, which starts a task for each stream that has none."""
        self._new_streams.put(streams)

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        """Consume until `stop` is called or nothing is left to do, then land what has been read."""
        self._reviewed_at = clock.monotonic()
        self._member = member = GroupMember(self._config, self._assigned, self._revoked)
        try:
            self._add_tasks()
            while not self._stopping.is_set() and not self._is_done():
                try:
                    self._turn()
                except KafkaException as error:
                    self._replace_consumer(error.args[0].str())
                    self._stopping.wait(_POLL_SECONDS)
            self._drain()
            self._review()
        finally:
            member.close(self._waits.shutdown / 10)
        self._raise_failure()

    def _turn(self) -> None:
        self._poll()
        self._add_tasks()
        self._survey.step(self.tasks)
        self._schedule()
        if not self._is_done():
            topics = {topic for topic, task in self.tasks.items() if task.wants_topic}
            self._member.subscribe(topics, more_to_come=any(task.is_starting for task in self.tasks.values()))
        self._apply_backpressure()
        if clock.monotonic() - (self._reviewed_at or 0) > _REVIEW_SECONDS:
            self._review()

    def _add_tasks(self) -> None:
        while not self._new_streams.empty():
            for stream in self._new_streams.get():
                if stream.topic not in self.tasks:
                    task = StreamTask(stream, self._new_jobs, self._member, self._config.batch, self._waits)
                    self._monitors[stream.topic] = StreamMonitor(task, self._waits)
                    self.tasks[stream.topic] = task

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        """Accept partitions, paused until their tasks have asked the ledger, which may be slow or down."""
        for each in partitions:
            each.offset = self.tasks[each.topic].assign(each.partition)
        strategy = str(self._config.kafka.get("partition.assignment.strategy", "cooperative"))
        (consumer.incremental_assign if "cooperative" in strategy else consumer.assign)(partitions)
        consumer.pause(partitions)

    def _revoked(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        for each in partitions:
            self.tasks[each.topic].revoke(each.partition)

    def _poll(self) -> None:
        jobs = self._running_jobs()
        reading = any(task.unpaused for task in self.tasks.values())
        if jobs and not reading:
            wait(jobs, _POLL_SECONDS, FIRST_COMPLETED)
        messages = self._member.consumer.consume(
            self._poll_messages, _POLL_SECONDS if reading or not jobs else 0
        )
        self._is_drained |= len(messages) < self._poll_messages
        errors = list(map(Message.error, messages))
        errored = []
        if any(errors):
            pairs = list(zip(messages, errors, strict=True))
            errored = [(each, error) for each, error in pairs if error is not None]
            messages = [each for each, error in pairs if error is None]
        size = 0
        for topic, own in self._by_topic(messages).items():
            table, task = to_table(own), self.tasks[topic]
            task.buffer.add(table, task.unpaused, epochs_of(own, table))
            size += table.nbytes
        if messages:
            most = min(_POLL_MESSAGES, self._config.batch.records, 10 * self._poll_messages)
            self._poll_messages = max(1, min(most, self._poll_bytes * len(messages) // size))
        for message, error in errored:
            self._handle_error(message, error)

    def _by_topic(self, messages: list[Message]) -> dict[str, list[Message]]:
        if len(self.tasks) == 1:
            return dict.fromkeys(self.tasks, messages) if messages else {}
        groups = defaultdict(list)
        for message in messages:
            groups[message.topic() or ""].append(message)
        return groups

    def _handle_error(self, message: Message, error: KafkaError) -> None:
        task, partition = self.tasks.get(message.topic() or ""), message.partition()
        if error.fatal():
            raise KafkaException(error)
        if error.code() == KafkaError._PARTITION_EOF:
            if task and partition in task.unpaused:
                task.buffer.advance(partition, message.offset() or 0)
        elif task is None:
            self._member.note(error)
        elif task.unpaused or error.code() == KafkaError._AUTO_OFFSET_RESET:
            # The client may have skipped what it could not read, or given up on the partition.
            task.resubscribe()
            task.fail(UnavailableError(explain(error, self._config, task.stream.topic)))

    def _replace_consumer(self, cause: str) -> None:
        log.warning("Kafka: %s. Starting a new consumer.", cause.rstrip("."))
        self._member.replace()

    def _schedule(self, *, flush: bool = False) -> None:
        tasks, over_budget = self.tasks.values(), self._is_over_budget()
        for task in tasks:
            task.collect()
            if not flush and not (over_budget and task.buffer.size):
                task.resume()
        start_jobs(tasks, self._batch_bytes, flush=flush, until_idle=self._until_idle)

    def _apply_backpressure(self) -> None:
        """Wait briefly for full buffers to land, then pause them. Pausing discards what was prefetched."""
        deadline = clock.monotonic() + WAITING_SECONDS
        while self._overfull():
            self._schedule(flush=True)
            jobs, overfull = self._running_jobs(), self._overfull()
            is_late = not jobs or clock.monotonic() > deadline
            for task in overfull:
                if is_late or is_waiting(task, _SLOW_SECONDS):
                    task.suspend()
            if self._overfull():
                wait(jobs, _POLL_SECONDS, FIRST_COMPLETED)

    def _is_over_budget(self) -> bool:
        return sum(task.buffer.size for task in self.tasks.values()) > BUFFERED_BATCHES * self._batch_bytes

    def _overfull(self) -> list[StreamTask]:
        over_budget = self._is_over_budget()
        reading = [task for task in self.tasks.values() if task.unpaused]
        return [task for task in reading if task.buffer.is_full or (over_budget and task.buffer.size)]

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
        """Update each stream's state, and replace a consumer that reads nothing of what is waiting."""
        member, now = self._member, clock.monotonic()
        group = GroupView(member.has_joined, member.fault, self._is_drained)
        self._reviewed_at, self._is_drained = now, False
        for topic, task in self.tasks.items():
            self._monitors[topic].review(group, self.heartbeat.others(task.stream.name))
        if self._until_idle:
            began = clock.time() - min(OUTAGE_TIMEOUT_SECONDS, self._waits.outage)
            healths = self.heartbeat.healths().items()
            self._given_up = {name: each for name, each in healths if _is_hopeless(each, began)}
        stalled = [(task.backlog.stalled, task.assigned) for task in self.tasks.values()]
        is_at_fault = any(each & own if member.has_joined else each for each, own in stalled)
        if is_at_fault and now - member.started_at > self._waits.stall and not self._is_done():
            self._replace_consumer("messages are waiting, and none arrive")

    def _findings(self) -> list[tuple[Stream, Finding]]:
        found = [(task.stream, self._monitors[topic].finding) for topic, task in list(self.tasks.items())]
        if self.is_stuck:
            reason = "The worker's consumer loop is stuck. Restart the worker."
            since = round(clock.time() - clock.monotonic() + (self._reviewed_at or 0))
            stuck = Finding(Health(State.FAILING, reason, since), frozenset(), is_proven=False)
            return [(stream, stuck) for stream, _ in found]
        return [(stream, finding) for stream, finding in found if finding]

    def _is_done(self) -> bool:
        tasks = self.tasks.values()
        if not self._until_idle:
            return bool(tasks) and all(task.is_stopped for task in tasks)
        return all(
            each.is_caught_up or each.is_stopped or each.stream.name in self._given_up for each in tasks
        )

    def _raise_failure(self) -> None:
        """Raise an error with the reason of each stream that could not land."""
        if self._stopping.is_set():
            return
        healths = self._given_up | {
            name: each for name, each in self.heartbeat.healths().items() if each.state.is_stuck
        }
        behind = {task.stream.name for task in self.tasks.values() if not task.is_caught_up}
        if unlanded := {name: each for name, each in healths.items() if name in behind}:
            raise failure(unlanded)


def _is_hopeless(health: Health, began: float) -> bool:
    return health.state.is_stuck and (health.since or 0) <= began
