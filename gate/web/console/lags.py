"""Each stream's lag, asked of Kafka in the background, so that no page waits long for a broker."""

import threading
from collections.abc import Sequence

from gate.config.streams import Stream
from gate.kafka.lag import LagRounds
from gate.ledger import listings
from gate.ledger.records import Progress
from gate.services import Services
from gate.web.console.reading import from_ledger
from registry import clock
from registry.errors import DriftgateError

_PAGE_WAITS_SECONDS = 0.4
_FRESH_SECONDS = 5.0
_USABLE_SECONDS = 120.0


class Lags:
    """Kafka is asked only while someone looks. `trouble` says why the last round failed."""

    def __init__(self, services: Services) -> None:
        self.trouble: str | None = None
        self._services = services
        self._found: dict[str, tuple[float, int | None]] = {}
        self._rounds = LagRounds(services.config)
        self._round: threading.Thread | None = None
        self._starting = threading.Lock()
        self._failed_at = float("-inf")
        self._closed = False

    def of(self, streams: Sequence[Stream]) -> dict[str, int | None]:
        """What is known. A stream that has no recent answer is left out."""
        due = [each for each in streams if self._age(each) > _FRESH_SECONDS]
        if due and (asking := self._start(due)) and not self.trouble and not self._usable(streams):
            asking.join(_PAGE_WAITS_SECONDS)
        return self._usable(streams)

    def close(self) -> None:
        self._closed = True
        if self._round:
            self._round.join()

    def _age(self, stream: Stream) -> float:
        return clock.monotonic() - self._found.get(stream.name, (float("-inf"), None))[0]

    def _usable(self, streams: Sequence[Stream]) -> dict[str, int | None]:
        return {each.name: self._found[each.name][1] for each in streams if self._age(each) < _USABLE_SECONDS}

    def _start(self, streams: Sequence[Stream]) -> threading.Thread | None:
        with self._starting:
            is_asking = self._round and self._round.is_alive()
            if is_asking or clock.monotonic() - self._failed_at < _FRESH_SECONDS:
                return None
            self._round = threading.Thread(
                target=self._ask, args=(streams,), name="driftgate-lag", daemon=True
            )
            self._round.start()
            return self._round

    def _ask(self, streams: Sequence[Stream]) -> None:
        try:
            for name, lag in self._rounds.ask(streams, self._progress):
                self._found[name], self.trouble = (clock.monotonic(), lag), None
                if self._closed:
                    break
        except DriftgateError as error:
            self._failed_at, self.trouble = clock.monotonic(), str(error)

    def _progress(self, stream: Stream) -> Progress:
        """Read anew for each stream, or the lag would grow with the length of the round."""
        found: dict[str, Progress] = from_ledger(
            self._services, lambda c: listings.progress(c, stream.name), {}
        )
        return found.get(stream.name, Progress())
