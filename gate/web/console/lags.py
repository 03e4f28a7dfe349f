"""Each stream's lag, asked of Kafka in the background, so that no page waits long for a broker."""

import threading
import time
from collections.abc import Sequence

from gate.kafka.cluster import Cluster
from gate.kafka.places import lag
from gate.ledger import browsing
from gate.services import Services
from gate.streams import Stream
from registry.errors import DriftgateError

_PAGE_WAITS_SECONDS = 0.4
_KAFKA_SECONDS = 2.0
_FRESH_SECONDS = 5.0
_USABLE_SECONDS = 120.0


class Lags:
    """Kafka is asked only while someone looks. `trouble` says why the last round failed."""

    def __init__(self, services: Services) -> None:
        self.trouble: str | None = None
        self._services = services
        self._found: dict[str, tuple[float, int | None]] = {}
        self._asked: dict[str, float] = {}
        self._round: threading.Thread | None = None
        self._starting = threading.Lock()
        self._failed_at = float("-inf")
        self._closed = False

    def of(self, streams: Sequence[Stream]) -> dict[str, int | None]:
        """What is known. A stream that has no recent answer is left out."""
        due = sorted((each for each in streams if self._age(each) > _FRESH_SECONDS), key=self._turn)
        if due and (asking := self._start(due)) and not self.trouble and not self._usable(streams):
            asking.join(_PAGE_WAITS_SECONDS)
        return self._usable(streams)

    def close(self) -> None:
        self._closed = True
        if self._round:
            self._round.join()

    def _age(self, stream: Stream) -> float:
        return time.monotonic() - self._found.get(stream.name, (float("-inf"), None))[0]

    def _turn(self, stream: Stream) -> float:
        """The longest unasked goes first, so that a topic which always fails does not starve the others."""
        return self._asked.get(stream.name, float("-inf"))

    def _usable(self, streams: Sequence[Stream]) -> dict[str, int | None]:
        return {each.name: self._found[each.name][1] for each in streams if self._age(each) < _USABLE_SECONDS}

    def _start(self, streams: Sequence[Stream]) -> threading.Thread | None:
        with self._starting:
            if (
                self._round and self._round.is_alive()
            ) or time.monotonic() - self._failed_at < _FRESH_SECONDS:
                return None
            self._round = threading.Thread(
                target=self._ask, args=(streams,), name="driftgate-lag", daemon=True
            )
            self._round.start()
            return self._round

    def _ask(self, streams: Sequence[Stream]) -> None:
        try:
            cluster = Cluster(self._services.config, _KAFKA_SECONDS)
            for stream in streams:
                if self._closed:
                    return
                self._asked[stream.name] = time.monotonic()
                with self._services.ledger.reading() as connection:
                    progress = browsing.progress(connection, stream.name)[stream.name]
                behind = lag(stream, progress, cluster)
                self._found[stream.name], self.trouble = (time.monotonic(), behind), None
        except DriftgateError as error:
            self._failed_at, self.trouble = time.monotonic(), str(error)
