"""The Faust application that hosts the consumer loop and the timers.

No Faust agent may carry landing data: agents are some fifty times too slow, and `take()` acknowledges a batch
even if its agent fails.
"""

import asyncio
import logging
import signal
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

import faust
from faust.app import BootStrategy
from mode import Service

from gate.actions.archive_maintenance import maintain_archive
from gate.audit.targets import Targets
from gate.config.load import Config, load_config
from gate.config.streams import named_streams, streams_for
from gate.kafka.cluster import Cluster
from gate.metrics.collector import Metrics
from gate.metrics.endpoint import Address, Endpoint
from gate.runtime import retry
from gate.runtime.logs import name_run
from gate.services import Services
from gate.sinks.open import check_warehouses
from gate.worker.audit_timers import LiveChecks
from gate.worker.consumer_loop import BatchLoop
from gate.worker.jobs import Jobs
from gate.worker.outbox import Outbox
from gate.worker.start_offsets import first_topics
from gate.worker.stream_task import StreamTask, TaskState
from registry.errors import DriftgateError, UnavailableError

log = logging.getLogger("driftgate")

PUBLISH_SECONDS = 0.5
DISCOVER_SECONDS = 5.0
MAINTENANCE_SECONDS = 60.0
_LAST_PUBLISH_SECONDS = 15.0
_FAILING = (TaskState.RETRYING, TaskState.STOPPED)
_TIMER = "driftgate"

# Faust warns of an overlap whenever a run outlasts its interval. The gate's next run just starts later.
logging.getLogger("mode.timers").addFilter(lambda record: _TIMER not in (record.args or ()))


class Worker(Service):
    """The gate as a Faust service. `ended` is set when the consumer loop ends, and `failure` if it failed."""

    def __init__(self, config: Config, *, until_idle: bool = False, metrics: Address | None = None) -> None:
        super().__init__()
        self.ended = asyncio.Event()
        self.failure: Exception | None = None
        self._resources = ExitStack()
        self._services = services = self._resources.enter_context(Services(config))
        self._cluster = Cluster(config)
        self._batches = BatchLoop(config, partial(Jobs, services, self._cluster), until_idle=until_idle)
        self._outbox = Outbox(config, lambda: services.ledger, self._cluster)
        self._live_checks = LiveChecks(self._resources.enter_context(closing(Targets(services))), config.live)
        self._has_patterns = any(each.is_pattern for each in config.streams.values())
        self._until_idle = until_idle
        self._metrics_address = metrics
        self._work: list[asyncio.Task[None]] = []

    async def on_start(self) -> None:
        timers = {self._outbox.publish: PUBLISH_SECONDS, self._maintain: MAINTENANCE_SECONDS}
        timers |= {self._discover: DISCOVER_SECONDS} if self._has_patterns and not self._until_idle else {}
        timers |= self._live_checks.timers
        work = [self._run_batches(), *(self._every(seconds, action) for action, seconds in timers.items())]
        self._work = [asyncio.create_task(each) for each in work]

    async def on_stop(self) -> None:
        self._batches.stop()
        await asyncio.gather(*self._work)
        try:
            await asyncio.to_thread(self._outbox.publish, wait_seconds=_LAST_PUBLISH_SECONDS)
        except DriftgateError as error:
            log.warning("%s", error)
            self.failure = self.failure or (error if self._until_idle else None)
        self._resources.close()

    async def _run_batches(self) -> None:
        name_run(self._services.run)
        log.info("Run %s has started.", self._services.run)
        try:
            self._services.notifier.start()
            self._serve_metrics()
            self._batches.add_streams(named_streams(self._services.config))
            if self._has_patterns and self._until_idle:
                await asyncio.to_thread(retry.retrying, self._discover, 3)
            elif self._has_patterns:
                with suppress(UnavailableError):  # The timer tries again.
                    await asyncio.to_thread(self._discover)
            await asyncio.to_thread(self._batches.run)
        except Exception as error:
            self.failure = error
        finally:
            self.ended.set()

    async def _every(self, seconds: float, action: Callable[[], None]) -> None:
        """Run `action` in a thread at each tick of a Faust timer, and back off while it fails.

        `app.timer` wraps the same timer, but crashes the app on an error and cancels a run at shutdown.
        """
        failures = 0
        async for _ in self.itertimer(seconds, name=_TIMER):
            if self.ended.is_set():
                return
            try:
                await asyncio.to_thread(action)
                failures = 0
            except Exception as error:
                log.warning("%s", error, exc_info=not isinstance(error, DriftgateError))
                failures += 1
                await self.sleep(max(0, retry.delay(failures) - seconds))

    def _serve_metrics(self) -> None:
        if self._metrics_address:
            metrics = Metrics(self._services, self._failing)
            endpoint = Endpoint(*self._metrics_address, metrics, self._is_ready)
            self._resources.callback(endpoint.close)
            log.info("Metrics are at %s/metrics.", endpoint.url)

    @property
    def _stream_tasks(self) -> list[StreamTask]:
        """Return a copy of the stream tasks, since the consumer's thread may add more at any time."""
        return list(self._batches.tasks.values())

    def _failing(self) -> dict[str, bool]:
        return {task.stream.name: task.state in _FAILING for task in self._stream_tasks}

    def _is_ready(self) -> bool:
        tasks = self._stream_tasks
        return bool(tasks or self._has_patterns) and all(each.state is TaskState.RUNNING for each in tasks)

    def _discover(self) -> None:
        for name, settings in self._services.config.streams.items():
            if settings.is_pattern and settings.start != "earliest":
                # Record the first run even if the pattern matches no topic yet.
                first_topics(self._services.ledger, self._cluster, name, settings)
        self._batches.add_streams(streams_for(self._services.config, self._cluster.topic_names()))

    def _maintain(self) -> None:
        for task in self._stream_tasks:
            if task.stream.settings.managed and task.state not in _FAILING and not self.ended.is_set():
                with self._services.ledger.locked(f"upkeep {task.stream.name}", 0) as held:
                    if held:
                        maintain_archive(self._services, task.stream)
                        self._services.sink.maintain(task.stream.table)


class _WithoutKafka(BootStrategy):
    enable_kafka = False


class _Host(faust.App):
    BootStrategy = _WithoutKafka

    async def on_first_start(self) -> None:
        """Skip creating the folders for Faust's tables, since the gate has no such tables."""


def attach(app: faust.App, config: str | Path = "driftgate.yml") -> None:
    """Add the gate to a Faust application as a service, which the application then starts and stops."""
    settings = load_config(config)
    check_warehouses(settings)

    @app.service
    class Driftgate(Worker):
        def __init__(self, **_: object) -> None:
            super().__init__(settings)

        async def _run_batches(self) -> None:
            await super()._run_batches()
            if self.failure:
                await self.crash(self.failure)


def run(config: Config, *, until_idle: bool = False, metrics: Address | None = None) -> None:
    """Run a worker until SIGTERM or SIGINT, then land what it has read."""
    asyncio.run(_run(config, until_idle, metrics))


async def _run(config: Config, until_idle: bool, metrics: Address | None) -> None:
    worker, signalled = Worker(config, until_idle=until_idle, metrics=metrics), asyncio.Event()
    with suppress(NotImplementedError, RuntimeError, ValueError):  # Signals are the main thread's, on Unix.
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, signalled.set)
    app = _Host("driftgate", web_enabled=False)
    app.add_dependency(worker)
    await app.start()
    waits = [asyncio.create_task(event.wait()) for event in (worker.ended, signalled)]
    await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    await app.stop()
    if worker.failure:
        raise worker.failure
