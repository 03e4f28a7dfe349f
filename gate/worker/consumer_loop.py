"""The batch loop: one consumer feeds a lane for each stream, and a few threads land their batches."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import closing
from queue import SimpleQueue

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from gate.config.streams import Stream
from gate.kafka.arrow import to_table
from gate.kafka.clients import new_consumer
from gate.kafka.cluster import Cluster
from gate.services import Services
from gate.worker.jobs import Jobs
from gate.worker.stream_task import StreamTask
from registry import clock
from registry.errors import UnavailableError

log = logging.getLogger("driftgate")

THREADS = 6
# All lanes together buffer at most this many full batches.
BUFFERED_BATCHES = 2
# With --until-idle, a stream that has been unavailable for this long ends the run.
PATIENCE_SECONDS = 30.0
_POLL_SECONDS = 0.1
_WAIT_SECONDS = 1.0
_POLL_BYTES = 4 * 2**20
_POLL_MESSAGES = 10_000


class BatchLoop:
    """`offer` and `stop` may be called from any thread."""

    def __init__(self, services: Services, cluster: Cluster, *, until_idle: bool = False) -> None:
        self.tasks: dict[str, StreamTask] = {}
        self._services = services
        self._cluster = cluster
        self._until_idle = until_idle
        self._budget = BUFFERED_BATCHES * services.config.batch.megabytes * 2**20
        self._offered: SimpleQueue[Iterable[Stream]] = SimpleQueue()
        self._stopping = threading.Event()
        self._subscribed: set[str] = set()
        self._subscribed_at = 0.0
        self._poll_messages = 1
        self._poll_bytes = int(min(_POLL_BYTES, services.config.batch.megabytes * 2**20 / 2))

    def offer(self, streams: Iterable[Stream]) -> None:
        """Each that is new gets a lane."""
        self._offered.put(streams)

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        """Until `stop`, or until there is nothing left to do. What has been read by then is landed."""
        with (
            closing(new_consumer(self._services.config)) as consumer,
            ThreadPoolExecutor(THREADS, "driftgate") as pool,
        ):
            self._add_lanes(consumer)
            while not self._stopping.is_set() and not self._is_done():
                self._poll(consumer)
                self._add_lanes(consumer)
                self._work(pool)
                self._subscribe(consumer)
                self._hold_back(pool)
            self._drain(pool)
        self._raise_failure()

    def _add_lanes(self, consumer: Consumer) -> None:
        while not self._offered.empty():
            for stream in self._offered.get():
                if stream.topic not in self.tasks:
                    jobs = Jobs(self._services, self._cluster, stream)
                    self.tasks[stream.topic] = StreamTask(stream, jobs, consumer, self._services.config.batch)

    def _subscribe(self, consumer: Consumer) -> None:
        """Each change is a rebalance, so changes that come close together are made as one."""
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
        """The ledger may be slow or down, so partitions wait, paused, until their lanes have asked it."""
        for each in partitions:
            each.offset = self.tasks[each.topic].assign(each.partition)
        strategy = str(self._services.config.kafka.get("partition.assignment.strategy", "cooperative"))
        (consumer.incremental_assign if "cooperative" in strategy else consumer.assign)(partitions)
        consumer.pause(partitions)

    def _revoked(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        for each in partitions:
            self.tasks[each.topic].revoke(each.partition)

    def _poll(self, consumer: Consumer) -> None:
        jobs = [task.job for task in self.tasks.values() if task.job]
        reading = any(task.flowing for task in self.tasks.values())
        if jobs and not reading:
            wait(jobs, _POLL_SECONDS, FIRST_COMPLETED)
        messages = consumer.consume(self._poll_messages, _POLL_SECONDS if reading or not jobs else 0)
        errors = list(map(Message.error, messages))
        notices = []
        if any(errors):
            notices = [
                (each, error) for each, error in zip(messages, errors, strict=True) if error is not None
            ]
            messages = [each for each, error in zip(messages, errors, strict=True) if error is None]
        size = 0
        for topic, own in self._by_topic(messages).items():
            table, task = to_table(own), self.tasks[topic]
            task.buffer.add(table, task.flowing)
            size += table.nbytes
        if messages:
            most = min(_POLL_MESSAGES, self._services.config.batch.records, 10 * self._poll_messages)
            self._poll_messages = max(1, min(most, self._poll_bytes * len(messages) // size))
        for notice in notices:
            self._notice(*notice)

    def _by_topic(self, messages: list[Message]) -> dict[str, list[Message]]:
        if len(self.tasks) == 1:
            return dict.fromkeys(self.tasks, messages) if messages else {}
        groups = defaultdict(list)
        for message in messages:
            groups[message.topic() or ""].append(message)
        return groups

    def _notice(self, message: Message, error: KafkaError) -> None:
        task, partition = self.tasks.get(message.topic() or ""), message.partition()
        if error.fatal():
            raise UnavailableError(f"The Kafka client cannot go on: {error.str()}.")
        if error.code() == KafkaError._PARTITION_EOF:
            if task and partition in task.flowing:
                task.buffer.reach(partition, message.offset() or 0)
        elif task is None:
            log.warning("Kafka: %s", error.str())
        elif task.flowing or error.code() == KafkaError._AUTO_OFFSET_RESET:
            # The client may have skipped what it could not read, or given up on the partition.
            task.leave()
            task.fail(UnavailableError(f"Kafka cannot serve {task.stream.topic}: {error.str().rstrip('.')}."))

    def _work(self, pool: ThreadPoolExecutor, *, hurry: bool = False) -> None:
        tasks = self.tasks.values()
        for task in tasks:
            task.collect()
            if not hurry:
                task.flow()
        free = THREADS - sum(task.job is not None for task in tasks)
        for task in sorted(tasks, key=lambda task: task.buffer.since or 0):
            if (
                free
                and not (hurry and task.buffer.since is None)
                and (job := task.next_job(hurry=hurry, until_idle=self._until_idle))
            ):
                task.job, free = pool.submit(job), free - 1

    def _hold_back(self, pool: ThreadPoolExecutor) -> None:
        """Pausing throws away what the client has fetched, so a short wait is tried first."""
        deadline = clock.monotonic() + _WAIT_SECONDS
        while crowded := self._crowded():
            jobs = [task.job for task in self.tasks.values() if task.job]
            if jobs and not wait(jobs, deadline - clock.monotonic(), FIRST_COMPLETED).done:
                for task in crowded:
                    task.suspend()
                return
            self._work(pool, hurry=True)

    def _crowded(self) -> list[StreamTask]:
        over_budget = sum(task.buffer.size for task in self.tasks.values()) > self._budget
        return [
            task
            for task in self.tasks.values()
            if task.flowing and (task.buffer.is_full or (over_budget and task.buffer.size))
        ]

    def _drain(self, pool: ThreadPoolExecutor) -> None:
        while True:
            self._work(pool, hurry=True)
            if not (jobs := [task.job for task in self.tasks.values() if task.job]):
                return
            wait(jobs, return_when=FIRST_COMPLETED)

    def _is_done(self) -> bool:
        tasks = self.tasks.values()
        if not self._until_idle:
            return bool(tasks) and all(task.is_stopped for task in tasks)
        return all(task.is_stopped or task.is_caught_up or self._has_given_up(task) for task in tasks)

    def _has_given_up(self, task: StreamTask) -> bool:
        return task.error is not None and clock.monotonic() - task.failing_since > PATIENCE_SECONDS

    def _raise_failure(self) -> None:
        if self._stopping.is_set():
            return
        for task in sorted(self.tasks.values(), key=lambda task: not task.is_stopped):
            if task.error and not task.is_caught_up:
                raise task.error
