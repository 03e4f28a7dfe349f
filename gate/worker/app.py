"""The Faust application that hosts the batch loop and the timers.

No Faust agent carries data: agents are some fifty times too slow, and `take()` acknowledges a batch
even if its agent fails.
"""

import asyncio
import logging
import signal
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import faust
from faust.app import BootStrategy
from mode import Service

from gate.actions.archive_maintenance import maintain_archive
from gate.config.load import Config, load_config
from gate.config.streams import named_streams, streams_for
from gate.kafka.cluster import Cluster
from gate.metrics.collector import Metrics
from gate.metrics.endpoint import Address, Endpoint
from gate.runtime import retry
from gate.runtime.logs import name_run
from gate.services import Services
from gate.worker.audit_timers import LiveChecks
from gate.worker.consumer_loop import BatchLoop
from gate.worker.outbox import Outbox
from gate.worker.start_offsets import first_topics
from gate.worker.stream_task import StreamTask
from registry.errors import DriftgateError, UnavailableError

log = logging.getLogger("driftgate")

PUBLISH_SECONDS = 0.5
DISCOVER_SECONDS = 5.0
UPKEEP_SECONDS = 60.0
_LAST_PUBLISH_SECONDS = 15.0


class Worker(Service):
    """`ended` is set when the batch loop has ended, with `failure` if it was neither stopped nor idle."""

    def __init__(self, config: Config, *, until_idle: bool = False, metrics: Address | None = None) -> None:
        super().__init__()
        self.ended = asyncio.Event()
        self.failure: Exception | None = None
        self._services = Services(config)
        self._cluster = Cluster(config)
        self._batches = BatchLoop(self._services, self._cluster, until_idle=until_idle)
        self._outbox = Outbox(config, lambda: self._services.ledger, self._cluster)
        self._live_checks = LiveChecks(self._services)
        self._has_patterns = any(each.is_pattern for each in config.streams.values())
        self._until_idle = until_idle
        self._metrics_address = metrics
        self._listening = ExitStack()
        self._work: list[asyncio.Task[None]] = []

    async def on_start(self) -> None:
        timers = {self._outbox.publish: PUBLISH_SECONDS, self._keep_up: UPKEEP_SECONDS}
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
        self._listening.close()
        self._live_checks.close()
        self._services.close()

    async def _run_batches(self) -> None:
        name_run(self._services.run)
        log.info("Run %s has started.", self._services.run)
        try:
            self._services.notifier.start()
            self._serve_metrics()
            self._batches.offer(named_streams(self._services.config))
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
        failures = 0
        while True:
            with suppress(TimeoutError):
                pause = max(seconds, retry.delay(failures)) if failures else seconds
                await asyncio.wait_for(self.ended.wait(), pause)
                return
            try:
                await asyncio.to_thread(action)
                failures = 0
            except Exception as error:
                log.warning("%s", error, exc_info=not isinstance(error, DriftgateError))
                failures += 1

    def _serve_metrics(self) -> None:
        if self._metrics_address:
            metrics = Metrics(
                self._services, lambda: {each.stream.name: each.error is not None for each in self._lanes}
            )
            endpoint = self._listening.enter_context(
                closing(Endpoint(*self._metrics_address, metrics, self._is_ready))
            )
            log.info("Metrics are at %s/metrics.", endpoint.url)

    @property
    def _lanes(self) -> list[StreamTask]:
        return list(self._batches.tasks.values())

    def _is_ready(self) -> bool:
        tasks = self._lanes
        return bool(tasks or self._has_patterns) and all(each.is_ready for each in tasks)

    def _discover(self) -> None:
        for name, settings in self._services.config.streams.items():
            if settings.is_pattern and settings.start != "earliest":
                # Record the first run even if the pattern matches no topic yet.
                first_topics(self._services.ledger, self._cluster, name, settings)
        self._batches.offer(streams_for(self._services.config, self._cluster.topic_names()))

    def _keep_up(self) -> None:
        for task in list(self._batches.tasks.values()):
            if task.stream.settings.managed and task.error is None and not self.ended.is_set():
                with self._services.ledger.locked(f"upkeep {task.stream.name}", 0) as held:
                    if held:
                        maintain_archive(self._services, task.stream)
                        self._services.sink.maintain(task.stream.table)


class _WithoutKafka(BootStrategy):
    enable_kafka = False


class _Host(faust.App):
    BootStrategy = _WithoutKafka

    async def on_first_start(self) -> None:
        """Faust would make folders for its tables here, and there are none."""


def attach(app: faust.App, config: str | Path = "driftgate.yml") -> None:
    """Makes the gate a service of a Faust application, which then starts and stops it."""
    settings = load_config(config)

    @app.service
    class Driftgate(Worker):
        def __init__(self, **_: object) -> None:
            super().__init__(settings)

        async def _run_batches(self) -> None:
            await super()._run_batches()
            if self.failure:
                await self.crash(self.failure)


def run(config: Config, *, until_idle: bool = False, metrics: Address | None = None) -> None:
    """Works until SIGTERM or SIGINT, then lands what it has read."""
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
