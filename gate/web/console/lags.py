"""Fetches each stream's lag from Kafka in the background, so that no page waits long for a broker."""

import threading
from collections.abc import Sequence
from functools import partial

from gate.config.streams import Stream
from gate.kafka.lag import LagPoller
from gate.ledger import listings
from gate.ledger.records import Progress
from gate.services import Services
from registry import clock
from registry.errors import DriftgateError

_PAGE_WAITS_SECONDS = 0.4
_FRESH_SECONDS = 5.0
_USABLE_SECONDS = 120.0


class Lags:
    """A cache of lags, refreshed only when a page asks. `error` says why the last refresh failed."""

    def __init__(self, services: Services) -> None:
        self.error: str | None = None
        self._services = services
        self._found: dict[str, tuple[float, int | None]] = {}
        self._poller = LagPoller(services.config)
        self._thread: threading.Thread | None = None
        self._starting = threading.Lock()
        self._failed_at = float("-inf")
        self._closed = False

    def of(self, streams: Sequence[Stream]) -> dict[str, int | None]:
        """Return the lags that are recent enough to show, and start refreshing those that are due."""
        due = [each for each in streams if self._age(each) > _FRESH_SECONDS]
        if due and (thread := self._start(due)) and not self.error and not self._usable(streams):
            thread.join(_PAGE_WAITS_SECONDS)
        return self._usable(streams)

    def close(self) -> None:
        self._closed = True
        if self._thread:
            self._thread.join()

    def _age(self, stream: Stream) -> float:
        return clock.monotonic() - self._found.get(stream.name, (float("-inf"), None))[0]

    def _usable(self, streams: Sequence[Stream]) -> dict[str, int | None]:
        return {each.name: self._found[each.name][1] for each in streams if self._age(each) < _USABLE_SECONDS}

    def _start(self, streams: Sequence[Stream]) -> threading.Thread | None:
        with self._starting:
            is_running = self._thread and self._thread.is_alive()
            if is_running or clock.monotonic() - self._failed_at < _FRESH_SECONDS:
                return None
            refresh = partial(self._refresh, streams)
            self._thread = threading.Thread(target=refresh, name="driftgate-lag", daemon=True)
            self._thread.start()
            return self._thread

    def _refresh(self, streams: Sequence[Stream]) -> None:
        try:
            for name, lag in self._poller.poll(streams, self._progress):
                self._found[name], self.error = (clock.monotonic(), lag), None
                if self._closed:
                    break
        except DriftgateError as error:
            self._failed_at, self.error = clock.monotonic(), str(error)

    def _progress(self, stream: Stream) -> Progress:
        """Read a stream's progress just before its lag, or a slow refresh would inflate the lag."""
        read = partial(listings.progress, stream=stream.name)
        found: dict[str, Progress] = self._services.read_ledger(read, {})
        return found.get(stream.name, Progress())
