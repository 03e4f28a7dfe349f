"""Hosts the worker in a Faust application: one of its own, or the user's.

No Faust agent may carry landing data: agents are some fifty times too slow, and `take()` acknowledges a batch
even if its agent fails.
"""

import asyncio
import logging
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from mode import ServiceT

from gate.config.load import Config, load_config
from gate.metrics.endpoint import Address
from gate.sinks.open import check_warehouses
from gate.worker.service import Worker

if TYPE_CHECKING:
    import faust

log = logging.getLogger("driftgate")


def attach(app: "faust.App", config: str | Path = "driftgate.yml") -> None:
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

    def stop(received: signal.Signals) -> None:
        on_signal()
        worker.shut_down()
        signalled.set()
        log.info("Got %s. Landing what has been read, and then stopping.", received.name)

    with suppress(NotImplementedError, RuntimeError, ValueError):  # Signals are the main thread's, on Unix.
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
    app = _host(worker, until_idle)
    await app.start()
    waits = [asyncio.create_task(event.wait()) for event in (worker.ended, signalled)]
    await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    await app.stop()
    if worker.failure:
        raise worker.failure


def _host(worker: Worker, until_idle: bool) -> ServiceT:
    """Return what to start. A run that ends by itself skips the application, which is slow to import."""
    if until_idle:
        return worker
    from gate.worker.faust_host import FaustHost

    return FaustHost(worker)
