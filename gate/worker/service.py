"""The worker as a Faust service: it starts the consumer loop and the timers, and ends them in time."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import starmap

from mode import Service

from gate.actions.retention import has_retention
from gate.audit.targets import Targets
from gate.config.load import Config
from gate.config.streams import named_streams
from gate.kafka.cluster import Cluster
from gate.metrics.collector import Metrics
from gate.metrics.endpoint import Address, Endpoint
from gate.runtime import retry
from gate.runtime.jobs import Job
from gate.runtime.logs import name_run
from gate.services import Services
from gate.worker.audit_timers import LiveChecks
from gate.worker.consumer_loop import BatchLoop
from gate.worker.discovery import Discovery
from gate.worker.outbox import Outbox
from gate.worker.probes import Probes
from gate.worker.stream_monitor import describe
from gate.worker.upkeep import maintain, refresh_current
from gate.worker.waits import Waits
from registry import clock
from registry.errors import DriftgateError, UnavailableError

log = logging.getLogger("driftgate")

PUBLISH_SECONDS = 0.5
DISCOVER_SECONDS = 5.0
MAINTENANCE_SECONDS = 60.0
REFRESH_SECONDS = 10.0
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
        self._services = services = self._resources.enter_context(Services(config, refreshes_later=True))
        cluster = Cluster(config)
        self._waits = Waits(config.timeouts.call_seconds)
        self._batches = BatchLoop(services, cluster, until_idle=until_idle)
        self._heartbeat = self._batches.supervisor.heartbeat
        self._outbox = Outbox(config, lambda: services.ledger, cluster)
        self._live_checks = LiveChecks(self._resources.enter_context(closing(Targets(services))), config.live)
        self._discovery = Discovery(services, cluster, self._batches)
        self._until_idle = until_idle
        self._metrics_address = metrics
        self._work: list[asyncio.Task[None]] = []
        self._shutdown_at = math.inf
        self._swept_at = -math.inf

    async def on_start(self) -> None:
        job, upkeep = self._waits.job, self._waits.upkeep
        timers = [
            (_REPORT_SECONDS, self._beat),
            (PUBLISH_SECONDS, partial(self._call, self._outbox.publish, job)),
            *((every, partial(self._call, each, upkeep)) for each, every in self._live_checks.timers.items()),
        ]
        if self._discovery.patterns and not self._until_idle:
            timers.append((DISCOVER_SECONDS, partial(self._call, self._discovery.discover, job)))
        work = [
            self._run_batches(),
            self._every(MAINTENANCE_SECONDS, self._maintain),
            self._every(REFRESH_SECONDS, self._refresh_current),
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
        await self._last_step(partial(self._heartbeat.beat, is_last=True), _LAST_HEARTBEAT)
        publish = partial(self._outbox.publish, wait_seconds=_LAST_PUBLISH_SECONDS)
        error = await self._last_step(publish, _LAST_PUBLISH)
        if error and self._until_idle and not self._is_shutting_down:
            self.failure = error if isinstance(error, DriftgateError) else UnavailableError(describe(error))
        await self._last_step(self._resources.close, _CLOSE)

    @property
    def _is_shutting_down(self) -> bool:
        return self._shutdown_at < math.inf

    async def _last_step(self, step: Callable[[], None], share: float) -> Exception | None:
        """Run a step of the worker's end. Log and return its error, if any, since the next must still run."""
        try:
            await self._call(step, self._waits.job + _LAST_PUBLISH_SECONDS, share)
        except Exception as error:
            _warn(error)
            return error
        return None

    async def _run_batches(self) -> None:
        name_run(self._services.run)
        log.info("Run %s has started.", self._services.run)
        try:
            self._services.notifier.start()
            self._serve_metrics()
            await self._add_first_streams()
            try:
                await self._call(self._batches.run, math.inf)
            finally:  # Even if a stream has failed, the others' current tables must be complete.
                failures = await self._refresh_current(is_last=True)
            if self._until_idle:  # A short run ends before the timer of maintenance comes round.
                await self._maintain(is_last=True)
            if failures:
                raise failures[0]
        except Exception as error:
            if self._is_shutting_down:
                _warn(error)
            else:
                self.failure = error
        finally:
            self.ended.set()

    async def _add_first_streams(self) -> None:
        self._batches.add_streams(named_streams(self._services.config))
        discover, seconds = self._discovery.discover, self._waits.job
        if self._discovery.patterns and self._until_idle:
            await self._call(partial(retry.retrying, discover, 3), 3 * seconds)
        elif self._discovery.patterns:
            with suppress(UnavailableError):  # The timer tries again.
                await self._call(discover, seconds)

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

    async def _every(self, seconds: float, action: Callable[[], Awaitable[object]]) -> None:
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
            metrics = Metrics(self._services, self._heartbeat)
            endpoint = Endpoint(*self._metrics_address, metrics, Probes(self._batches, self._discovery))
            self._resources.callback(endpoint.close)
            log.info("Metrics are at %s/metrics.", endpoint.url)

    async def _beat(self) -> None:
        if self._heartbeat.is_due:
            await self._call(self._heartbeat.beat, self._waits.job)

    async def _refresh_current(self, *, is_last: bool = False) -> list[Exception]:
        """Refresh each current table that trails its landing table, and return the failures."""
        tasks = [
            each
            for each in list(self._batches.tasks.values())
            if each.stream.rules.current or each.stream.rules.split
        ]
        for task in tasks:
            try:
                refresh = partial(refresh_current, self._services, task.stream, is_last=is_last)
                await self._call(refresh, self._waits.upkeep)
                task.current_fault = None
            except Exception as error:
                _warn(error)
                task.current_fault = error
        return [each.current_fault for each in tasks if each.current_fault]

    async def _maintain(self, *, is_last: bool = False) -> None:
        """Maintain one stream at a time, so that landing keeps the rest of the machine.

        At the end of a run, only the streams that have a retention need it.
        """
        if sweep := is_last or clock.monotonic() - self._swept_at > _SWEEP_SECONDS:
            self._swept_at = clock.monotonic()
        for task in list(self._batches.tasks.values()):
            if self.ended.is_set() or self.should_stop:
                return
            is_due = not is_last or has_retention(self._services.config, task.stream)
            if is_due and task.stream.settings.managed and not task.fault:
                work = partial(maintain, self._services, task.stream, sweep=sweep)
                try:
                    await self._call(work, self._waits.upkeep)
                except Exception as error:
                    _warn(error)


def _warn(error: Exception) -> None:
    log.warning("%s", error, exc_info=None if isinstance(error, DriftgateError | OSError) else error)
