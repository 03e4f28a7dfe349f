"""The Faust application that hosts the consumer loop and the timers.

No Faust agent may carry landing data: agents are some fifty times too slow, and `take()` acknowledges a batch
even if its agent fails.
"""

import asyncio
import logging
import math
import signal
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import starmap
from pathlib import Path

import faust
from faust.app import BootStrategy
from mode import Service

from gate.audit.targets import Targets
from gate.config.load import Config, load_config
from gate.config.streams import named_streams, streams_for
from gate.kafka.cluster import Cluster
from gate.metrics.collector import Metrics
from gate.metrics.endpoint import Address, Endpoint
from gate.runtime import retry
from gate.runtime.jobs import Job
from gate.runtime.logs import name_run
from gate.services import Services
from gate.sinks.open import check_warehouses
from gate.worker.audit_timers import LiveChecks
from gate.worker.consumer_loop import BatchLoop
from gate.worker.outbox import Outbox
from gate.worker.probes import Probes
from gate.worker.start_offsets import first_topics
from gate.worker.stream_monitor import describe
from gate.worker.upkeep import maintain
from gate.worker.waits import Waits
from registry import clock
from registry.errors import DriftgateError, UnavailableError

log = logging.getLogger("driftgate")

PUBLISH_SECONDS = 0.5
DISCOVER_SECONDS = 5.0
MAINTENANCE_SECONDS = 60.0
_SWEEP_SECONDS = 3600.0
_REPORT_SECONDS = 0.25
_CHECK_SECONDS = 0.2
_LAST_PUBLISH_SECONDS = 15.0
# Each step of a shutdown is left when this share of the time for all of them has passed.
_WORK, _LAST_HEARTBEAT, _LAST_PUBLISH, _CLOSE = 0.65, 0.75, 0.85, 1.0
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
        self._waits = Waits(config.timeouts.call_seconds)
        self._batches = BatchLoop(services, self._cluster, until_idle=until_idle)
        self._outbox = Outbox(config, lambda: services.ledger, self._cluster)
        self._live_checks = LiveChecks(self._resources.enter_context(closing(Targets(services))), config.live)
        self._has_patterns = any(each.is_pattern for each in config.streams.values())
        self._probes = Probes(self._batches, has_patterns=self._has_patterns)
        self._until_idle = until_idle
        self._metrics_address = metrics
        self._work: list[asyncio.Task[None]] = []
        self._shutdown_at = math.inf
        self._swept_at = -math.inf

    async def on_start(self) -> None:
        job, upkeep = self._waits.job, self._waits.upkeep
        timers = [
            (_REPORT_SECONDS, partial(self._call, self._batches.heartbeat.beat, job)),
            (PUBLISH_SECONDS, partial(self._call, self._outbox.publish, job)),
            *((every, partial(self._call, each, upkeep)) for each, every in self._live_checks.timers.items()),
        ]
        if self._has_patterns and not self._until_idle:
            timers.append((DISCOVER_SECONDS, partial(self._call, self._discover, job)))
        work = [
            self._run_batches(),
            self._every(MAINTENANCE_SECONDS, self._maintain),
            *starmap(self._every, timers),
        ]
        self._work = [asyncio.create_task(each) for each in work]

    def shut_down(self) -> None:
        """Begin to end, and from now on wait for nothing beyond the time that a shutdown may take."""
        self._shutdown_at = min(self._shutdown_at, clock.monotonic())
        self._batches.stop()

    async def on_stop(self) -> None:
        if self.failure or not self.ended.is_set():
            self.shut_down()
        await asyncio.gather(*self._work)
        last_heartbeat = partial(self._batches.heartbeat.beat, is_last=True)
        last_publish = partial(self._outbox.publish, wait_seconds=_LAST_PUBLISH_SECONDS)
        steps = (
            (last_heartbeat, _LAST_HEARTBEAT),
            (last_publish, _LAST_PUBLISH),
            (self._resources.close, _CLOSE),
        )
        for step, share in steps:
            try:
                await self._call(step, self._waits.job + _LAST_PUBLISH_SECONDS, share)
            except Exception as error:
                _warn(error)
                if step is last_publish and self._until_idle and self._shutdown_at == math.inf:
                    self.failure = (
                        error if isinstance(error, DriftgateError) else UnavailableError(describe(error))
                    )

    async def _run_batches(self) -> None:
        name_run(self._services.run)
        log.info("Run %s has started.", self._services.run)
        try:
            self._services.notifier.start()
            self._serve_metrics()
            self._batches.add_streams(named_streams(self._services.config))
            if self._has_patterns and self._until_idle:
                await self._call(partial(retry.retrying, self._discover, 3), 3 * self._waits.job)
            elif self._has_patterns:
                with suppress(UnavailableError):  # The timer tries again.
                    await self._call(self._discover, self._waits.job)
            await self._call(self._batches.run, math.inf)
        except Exception as error:
            if self._shutdown_at == math.inf:
                self.failure = error
            else:
                _warn(error)
        finally:
            self.ended.set()

    async def _call(self, action: Callable[[], None], seconds: float, share: float = _WORK) -> None:
        """Run `action` as a job, and abandon it after `seconds`, or after its `share` of a shutdown."""
        job = Job(action, seconds)
        result = asyncio.wrap_future(job)
        while not (await asyncio.wait([result], timeout=_CHECK_SECONDS))[0]:
            if job.is_overdue or clock.monotonic() > self._shutdown_at + share * self._waits.shutdown:
                result.cancel()
                name = getattr(action, "func", action).__name__.strip("_")
                raise UnavailableError(f"The worker's job `{name}` did not end in time, and was abandoned.")
        result.result()

    async def _every(self, seconds: float, action: Callable[[], Awaitable[None]]) -> None:
        """Run `action` at each tick of a Faust timer, and back off while it fails.

        `app.timer` wraps the same timer, but crashes the app on an error and cancels a run at shutdown.
        """
        failures = 0
        async for _ in self.itertimer(seconds, name=_TIMER):
            if self.ended.is_set():
                return
            try:
                await action()
                failures = 0
            except Exception as error:
                _warn(error)
                failures += 1
                await self.sleep(max(0, min(retry.delay(failures), self._waits.retry) - seconds))

    def _serve_metrics(self) -> None:
        if self._metrics_address:
            metrics = Metrics(self._services, self._batches.heartbeat)
            endpoint = Endpoint(*self._metrics_address, metrics, self._probes)
            self._resources.callback(endpoint.close)
            log.info("Metrics are at %s/metrics.", endpoint.url)

    def _discover(self) -> None:
        try:
            for name, settings in self._services.config.streams.items():
                if settings.is_pattern and settings.start != "earliest":
                    # Record the first run even if the pattern matches no topic yet.
                    first_topics(self._services.ledger, self._cluster, name, settings)
            self._batches.add_streams(streams_for(self._services.config, self._cluster.topic_names()))
        except Exception as error:
            self._probes.discovery_fault = describe(error)
            raise
        self._probes.discovery_fault = None

    async def _maintain(self) -> None:
        """Maintain one stream at a time, so that landing keeps the rest of the machine."""
        if sweep := clock.monotonic() - self._swept_at > _SWEEP_SECONDS:
            self._swept_at = clock.monotonic()
        for task in list(self._batches.tasks.values()):
            if (
                task.stream.settings.managed
                and not task.fault
                and not (self.ended.is_set() or self.should_stop)
            ):
                try:
                    await self._call(
                        partial(maintain, self._services, task.stream, sweep=sweep), self._waits.upkeep
                    )
                except Exception as error:
                    _warn(error)


def _warn(error: Exception) -> None:
    log.warning("%s", error, exc_info=None if isinstance(error, DriftgateError | OSError) else error)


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


def run(
    config: Config,
    *,
    until_idle: bool = False,
    metrics: Address | None = None,
    on_signal: Callable[[], object] = lambda: None,
) -> None:
    """Run a worker until SIGTERM or SIGINT, then land what it has read."""
    asyncio.run(_run(config, until_idle, metrics, on_signal))


async def _run(
    config: Config, until_idle: bool, metrics: Address | None, on_signal: Callable[[], object]
) -> None:
    worker, signalled = Worker(config, until_idle=until_idle, metrics=metrics), asyncio.Event()

    def stop() -> None:
        on_signal()
        worker.shut_down()
        signalled.set()

    with suppress(NotImplementedError, RuntimeError, ValueError):  # Signals are the main thread's, on Unix.
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop)
    app = _Host("driftgate", web_enabled=False)
    app.add_dependency(worker)
    await app.start()
    waits = [asyncio.create_task(event.wait()) for event in (worker.ended, signalled)]
    await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    await app.stop()
    if worker.failure:
        raise worker.failure
