"""Asks Kafka about all streams' topics at once, so that a stream with nothing to do needs no job."""

from collections.abc import Mapping
from functools import partial

from gate.kafka.cluster import Cluster, TopicEnds
from gate.runtime.jobs import Job
from gate.worker.stream_monitor import describe
from gate.worker.stream_task import StreamTask
from gate.worker.waits import Waits
from registry import clock
from registry.errors import UnavailableError


class Survey:
    def __init__(self, cluster: Cluster, waits: Waits) -> None:
        self._cluster = cluster
        self._waits = waits
        self._job: Job[dict[str, TopicEnds]] | None = None
        self._topics: list[str] = []
        self._next_at = clock.monotonic() + waits.survey

    def step(self, tasks: Mapping[str, StreamTask]) -> None:
        """Start a survey if one is due, or give each task, by topic, the result of one that has ended."""
        if self._job is None:
            if clock.monotonic() >= self._next_at:
                self._topics = [topic for topic, task in tasks.items() if task.stream.settings.managed]
                if self._topics:
                    self._job = Job(partial(self._cluster.survey, self._topics), self._waits.job)
        elif self._job.done() or self._job.is_overdue:
            for topic, found in self._result(self._job).items():
                tasks[topic].observe(found)
            self._job, self._next_at = None, clock.monotonic() + self._waits.survey

    def _result(self, job: Job[dict[str, TopicEnds]]) -> dict[str, TopicEnds]:
        late = UnavailableError("Kafka does not answer. Check the brokers.")
        if (error := job.exception() if job.done() else late) is None:
            return job.result()
        return dict.fromkeys(self._topics, TopicEnds(error=UnavailableError(describe(error))))
