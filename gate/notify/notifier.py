"""Runs each receiver's courier in a thread of its own, so that no receiver keeps anything else waiting."""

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

log = logging.getLogger("driftgate")

# How often a long-running process looks for what other processes have left, and for the digest.
LOOK_SECONDS = 5.0
LAST_CALL_SECONDS = 5.0


class Notifier:
    def __init__(
        self, settings: Mapping[str, Receiver], ledger: Callable[[], Ledger], has_ledger: Callable[[], bool]
    ) -> None:
        self.deliveries = [Delivery(name, receiver, ledger) for name, receiver in settings.items()]
        self._has_ledger = has_ledger
        self._news = {each.name: threading.Event() for each in self.deliveries}
        self._closing = threading.Event()
        self._threads: list[threading.Thread] = []
        self._starting = threading.Lock()

    def register(self, ledger: Ledger) -> None:
        """This comes before the process's first commit, so that a new receiver misses none of them."""
        if not self.deliveries:
            return
        with ledger.reading() as connection:
            new = self._news.keys() - notifications.read(connection).keys()
        if new:
            with ledger.writing() as connection:
                notifications.register(connection, sorted(new), week_of(clock.time()))

    def start(self) -> None:
        """For a process that stays up. A bad URL raises `InputError` now, not at the first page."""
        for each in self.deliveries:
            _ = each.sender
        self.wake()

    def wake(self, *, has_news: bool = False) -> None:
        """Returns at once. Couriers that have just been started look without being told of news."""
        for news in self._news.values() if has_news else ():
            news.set()
        with self._starting:
            if not self._threads:
                self._closing = threading.Event()
                for each in self.deliveries:
                    self._threads.append(
                        threading.Thread(target=self._work, args=(each, self._closing), daemon=True)
                    )
                    self._threads[-1].start()

    def close(self) -> None:
        """Gives the couriers a last, short turn. What they leave is sent by the next process."""
        with self._starting:
            threads, self._threads = self._threads, []
            for event in (self._closing, *self._news.values()):
                event.set()
        deadline = clock.monotonic() + LAST_CALL_SECONDS
        for delivery, thread in zip(self.deliveries, threads, strict=False):
            thread.join(max(0, deadline - clock.monotonic()))
            if thread.is_alive():
                log.warning("The receiver %s is slow. `driftgate notify` sends the rest.", delivery.name)

    def _work(self, delivery: Delivery, closing: threading.Event) -> None:
        failures, news = 0, self._news[delivery.name]
        while True:
            news.clear()
            is_last = closing.is_set()
            try:
                if self._has_ledger():
                    delivery.deliver(clock.time(), LAST_CALL_SECONDS if is_last else 0)
                failures = 0
            except Exception as error:
                if failures & (failures + 1) == 0:  # Ever more rarely, while an outage lasts.
                    log.warning("%s", error, exc_info=not isinstance(error, DriftgateError))
                failures += 1
            if is_last:
                return
            if failures:
                closing.wait(retry.delay(failures + 2))
            else:
                news.wait(LOOK_SECONDS)
