"""The consumer loop: one Kafka consumer fills a buffer for each stream, and a thread pool lands batches."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from queue import SimpleQueue

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from gate.config.load import Config
from gate.config.streams import Stream
from gate.kafka.arrow import to_table
from gate.kafka.clients import new_consumer
from gate.worker.jobs import Jobs
from gate.worker.start_offsets import TopicPosition
from gate.worker.stream_task import StreamTask, TaskState
from registry import clock
from registry.errors import UnavailableError

log = logging.getLogger("driftgate")

THREADS = 6
# All streams together buffer at most this many full batches.
BUFFERED_BATCHES = 2
# With --until-idle, a stream that has been unavailable for this long ends the run.
OUTAGE_TIMEOUT_SECONDS = 30.0
_POLL_SECONDS = 0.1
_WAIT_SECONDS = 1.0
_POLL_BYTES = 4 * 2**20
_POLL_MESSAGES = 10_000


class BatchLoop:
    """Polls Kafka and schedules each stream's jobs. Any thread may call `add_streams` and `stop`."""

    def __init__(
        self, config: Config, new_jobs: Callable[[Stream], Jobs], *, until_idle: bool = False
    ) -> None:
        self.tasks: dict[str, StreamTask] = {}
        self._config = config
        self._new_jobs = new_jobs
        self._until_idle = until_idle
        self._budget = BUFFERED_BATCHES * config.batch.megabytes * 2**20
        self._new_streams: SimpleQueue[Iterable[Stream]] = SimpleQueue()
        self._stopping = threading.Event()
        self._subscribed: set[str] = set()
        self._subscribed_at = 0.0
        self._poll_messages = 1
        self._poll_bytes = int(min(_POLL_BYTES, config.batch.megabytes * 2**20 / 2))

    def add_streams(self, streams: Iterable[Stream]) -> None:
        """Queue streams for the loop, which starts a task for each stream that has none."""
        self._new_streams.put(streams)

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        """Consume until `stop` is called or nothing is left to do, then land what has been read."""
        consumer = new_consumer(self._config)
        with closing(consumer), ThreadPoolExecutor(THREADS, "driftgate") as pool:
            self._add_tasks(consumer)
            while not self._stopping.is_set() and not self._is_done():
                self._poll(consumer)
                self._add_tasks(consumer)
                self._schedule(pool)
                self._subscribe(consumer)
                self._apply_backpressure(pool)
            self._drain(pool)
        self._raise_failure()

    def _add_tasks(self, consumer: Consumer) -> None:
        while not self._new_streams.empty():
            for stream in self._new_streams.get():
                if stream.topic not in self.tasks:
                    jobs = self._new_jobs(stream)
                    self.tasks[stream.topic] = StreamTask(stream, jobs, consumer, self._config.batch)

    def _subscribe(self, consumer: Consumer) -> None:
        """Update the subscription. Each update causes a rebalance, so close changes are made together."""
        topics = {topic for topic, task in self.tasks.items() if task.wants_topic}
        if topics == self._subscribed or self._is_done():
            return
        if len(topics) == len(self.tasks) or clock.monotonic() - self._subscribed_at > _WAIT_SECONDS:
            if topics:
                consumer.subscribe(
                    sorted(topics), on_assign=self._assigned, on_revoke=self._revoked, on_lost=self._revoked
                )
            else:
                consumer.unsubscribe()
            self._subscribed, self._subscribed_at = topics, clock.monotonic()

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

    def _poll(self, consumer: Consumer) -> None:
        jobs = self._running_jobs()
        reading = any(task.unpaused for task in self.tasks.values())
        if jobs and not reading:
            wait(jobs, _POLL_SECONDS, FIRST_COMPLETED)
        messages = consumer.consume(self._poll_messages, _POLL_SECONDS if reading or not jobs else 0)
        errors = list(map(Message.error, messages))
        errored = []
        if any(errors):
            pairs = list(zip(messages, errors, strict=True))
            errored = [(each, error) for each, error in pairs if error is not None]
            messages = [each for each, error in pairs if error is None]
        size = 0
        for topic, own in self._by_topic(messages).items():
            table, task = to_table(own), self.tasks[topic]
            task.buffer.add(table, task.unpaused)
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
            raise UnavailableError(f"The Kafka client cannot go on: {error.str()}.")
        if error.code() == KafkaError._PARTITION_EOF:
            if task and partition in task.unpaused:
                task.buffer.advance(partition, message.offset() or 0)
        elif task is None:
            log.warning("Kafka: %s", error.str())
        elif task.unpaused or error.code() == KafkaError._AUTO_OFFSET_RESET:
            # The client may have skipped what it could not read, or given up on the partition.
            task.resubscribe()
            task.fail(UnavailableError(f"Kafka cannot serve {task.stream.topic}: {error.str().rstrip('.')}."))

    def _schedule(self, pool: ThreadPoolExecutor, *, flush: bool = False) -> None:
        tasks = self.tasks.values()
        for task in tasks:
            task.collect()
            if not flush:
                task.resume()
        free = THREADS - sum(task.job is not None for task in tasks)
        for task in sorted(tasks, key=lambda task: task.buffer.since or 0):
            may_start = free and not (flush and task.buffer.since is None)
            if may_start and (job := task.next_job(flush=flush, until_idle=self._until_idle)):
                task.job, free = pool.submit(job), free - 1

    def _apply_backpressure(self, pool: ThreadPoolExecutor) -> None:
        """Wait briefly for full buffers to land, then pause them. Pausing discards what was prefetched."""
        deadline = clock.monotonic() + _WAIT_SECONDS
        while overfull := self._overfull():
            jobs = self._running_jobs()
            if jobs and not wait(jobs, deadline - clock.monotonic(), FIRST_COMPLETED).done:
                for task in overfull:
                    task.suspend()
                return
            self._schedule(pool, flush=True)

    def _overfull(self) -> list[StreamTask]:
        over_budget = sum(task.buffer.size for task in self.tasks.values()) > self._budget
        reading = [task for task in self.tasks.values() if task.unpaused]
        return [task for task in reading if task.buffer.is_full or (over_budget and task.buffer.size)]

    def _drain(self, pool: ThreadPoolExecutor) -> None:
        while True:
            self._schedule(pool, flush=True)
            if not (jobs := self._running_jobs()):
                return
            wait(jobs, return_when=FIRST_COMPLETED)

    def _running_jobs(self) -> list[Future[TopicPosition]]:
        return [task.job for task in self.tasks.values() if task.job]

    def _is_done(self) -> bool:
        tasks = self.tasks.values()
        if not self._until_idle:
            return bool(tasks) and all(task.state is TaskState.STOPPED for task in tasks)
        return all(task.is_caught_up or _has_given_up(task) for task in tasks)

    def _raise_failure(self) -> None:
        if self._stopping.is_set():
            return
        for task in sorted(self.tasks.values(), key=lambda task: task.state is not TaskState.STOPPED):
            if task.error and not task.is_caught_up:
                raise task.error


def _has_given_up(task: StreamTask) -> bool:
    if task.state is TaskState.RETRYING:
        return clock.monotonic() - task.failing_since > OUTAGE_TIMEOUT_SECONDS
    return task.state is TaskState.STOPPED
