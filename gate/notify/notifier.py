"""Runs each receiver's delivery in its own thread, so that a slow receiver delays nothing else."""

import logging
import threading
from collections.abc import Callable, Mapping

from gate.config.settings import Receiver
from gate.ledger import notifications
from gate.ledger.database import Ledger
from gate.notify.delivery import Delivery
from gate.notify.messages import week_of
from gate.runtime import retry
from registry import clock
from registry.errors import DriftgateError
from registry.timeouts import CALL_SECONDS

log = logging.getLogger("driftgate")

# How often a long-running process polls for other processes' events, and for the weekly digest.
POLL_SECONDS = 5.0
CLOSE_SECONDS = 5.0


class Notifier:
    def __init__(
        self,
        settings: Mapping[str, Receiver],
        ledger: Callable[[], Ledger],
        has_ledger: Callable[[], bool],
        call_seconds: float = CALL_SECONDS,
    ) -> None:
        self.deliveries = [
            Delivery(name, receiver, ledger, call_seconds) for name, receiver in settings.items()
        ]
        self._has_ledger = has_ledger
        self._wakeups = {each.name: threading.Event() for each in self.deliveries}
        self._closing = threading.Event()
        self._threads: list[threading.Thread] = []
        self._starting = threading.Lock()

    def register(self, ledger: Ledger) -> None:
        """Give new receivers a cursor. Call this before the process's first commit, so they miss no event."""
        if not self.deliveries:
            return
        with ledger.reading() as connection:
            new = self._wakeups.keys() - notifications.read(connection).keys()
        if new:
            with ledger.writing() as connection:
                notifications.register(connection, sorted(new), week_of(clock.time()))

    def start(self) -> None:
        """Start delivering in a long-running process. A bad URL raises `InputError` now, not at first use."""
        for each in self.deliveries:
            _ = each.sender
        self.wake()

    def wake(self, *, has_news: bool = False) -> None:
        """Start the threads if necessary, and with `has_news` make them deliver now. This never blocks."""
        for wakeup in self._wakeups.values() if has_news else ():
            wakeup.set()
        with self._starting:
            if not self._threads:
                self._closing = threading.Event()
                for each in self.deliveries:
                    thread = threading.Thread(target=self._work, args=(each, self._closing), daemon=True)
                    self._threads.append(thread)
                    thread.start()

    def close(self) -> None:
        """Give the deliveries a few seconds to finish. The next process sends whatever they leave."""
        with self._starting:
            threads, self._threads = self._threads, []
            for event in (self._closing, *self._wakeups.values()):
                event.set()
        deadline = clock.monotonic() + CLOSE_SECONDS
        for delivery, thread in zip(self.deliveries, threads, strict=False):
            thread.join(max(0, deadline - clock.monotonic()))
            if thread.is_alive():
                log.warning("The receiver %s is slow. `driftgate notify` sends the rest.", delivery.name)

    def _work(self, delivery: Delivery, closing: threading.Event) -> None:
        failures, wakeup = 0, self._wakeups[delivery.name]
        while True:
            wakeup.clear()
            is_last = closing.is_set()
            try:
                if self._has_ledger():
                    delivery.deliver(CLOSE_SECONDS if is_last else 0)
                failures = 0
            except Exception as error:
                if failures & (failures + 1) == 0:  # Log the 1st, 2nd, 4th, 8th... failure in a row.
                    log.warning("%s", error, exc_info=not isinstance(error, DriftgateError))
                failures += 1
            if is_last:
                return
            if failures:
                closing.wait(retry.delay(failures + 2))
            else:
                wakeup.wait(POLL_SECONDS)
