"""The worker's scheduled checks of live tables."""

import logging
from collections.abc import Callable

from gate.audit.monitor import monitor
from gate.audit.schedule import times_after
from gate.audit.targets import Targets
from gate.audit.verify import verify_own_tables
from gate.config.settings import LiveSettings
from registry import clock

log = logging.getLogger("driftgate")

_CLOCK_SECONDS = 1.0


class LiveChecks:
    """Verifies and monitors live tables. `timers` maps each configured check to its interval in seconds."""

    def __init__(self, targets: Targets, settings: LiveSettings) -> None:
        self._targets = targets
        self._settings = settings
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
        failed = [f"A snapshot was missed: {each}" for each in (*errors, *(r.error for r in results)) if each]
        for warning in dict.fromkeys([*failed, *(each.missed_note for each in results if each.missed)]):
            log.warning("%s", warning)
        for result in results:
            if result.reverts:
                log.info("%s", result.summary)
