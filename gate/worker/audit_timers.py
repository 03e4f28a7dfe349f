"""The worker's checks of live tables."""

import logging
from collections.abc import Callable

from gate.audit.monitor import monitor
from gate.audit.schedule import times_after
from gate.audit.targets import Targets
from gate.audit.verify import verify_own_tables
from gate.services import Services
from registry import clock

log = logging.getLogger("driftgate")

_CLOCK_SECONDS = 1.0


class LiveChecks:
    """`timers` has each action with its seconds. Between two times of the cron, only the clock is read."""

    def __init__(self, services: Services) -> None:
        self._targets = Targets(services)
        self._settings = settings = services.config.live
        self.timers: dict[Callable[[], None], float] = {}
        if settings.verify_seconds:
            self.timers[self.verify] = settings.verify_seconds
        if settings.monitor_cron:
            self._times = times_after(settings.monitor_cron, clock.time())
            self._next = next(self._times)
            self.timers[self.monitor_if_due] = _CLOCK_SECONDS

    def verify(self) -> None:
        verify_own_tables(self._targets)

    def monitor_if_due(self) -> None:
        due_at, now = None, clock.time()
        while self._next <= now:
            due_at, self._next = self._next, next(self._times)
        if due_at is None:
            return
        wanted, errors = self._targets.watched()
        results = monitor(self._targets, wanted, self._settings.baseline, due_at)
        troubles = [
            f"A snapshot was missed: {error}" for error in (*errors, *(r.error for r in results)) if error
        ]
        for trouble in dict.fromkeys([*troubles, *(each.missed_note for each in results if each.missed)]):
            log.warning("%s", trouble)
        for result in results:
            if result.reverts:
                log.info("%s", result.summary)

    def close(self) -> None:
        self._targets.close()
