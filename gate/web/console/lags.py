"""Fetches each stream's lag from Kafka in the background, so that no page waits long for a broker."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

from gate.config.streams import Stream
from gate.kafka.cluster import Cluster, Topic, TopicEnds
from gate.ledger import listings
from gate.ledger.records import Progress
from gate.services import Services
from registry import clock
from registry.errors import DriftgateError

_PAGE_WAITS_SECONDS = 0.15
_KAFKA_SECONDS = 2.0
_AGES_SECONDS = 1.0
_FRESH_SECONDS = 5.0
_USABLE_SECONDS = 120.0


class Lag(NamedTuple):
    """The messages that waited at `measured_at`, and the offset of the first in each partition.

    `messages` is None if the topic is missing or has been re-created. `oldest` is a message's timestamp.
    """

    measured_at: datetime
    topic: Topic | None
    messages: int | None = None
    waiting: Mapping[int, int] = {}
    oldest: datetime | None = None


class Lags:
    """A cache of lags, refreshed only when a page asks."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._found: dict[str, Lag] = {}
        self._thread: threading.Thread | None = None
        self._starting = threading.Lock()
        self._started_at = 0.0
        self._failure: tuple[float, str | None] = float("-inf"), None

    @property
    def error(self) -> str | None:
        """Why the last refresh failed, if it did so lately."""
        failed_at, message = self._failure
        return message if clock.monotonic() - failed_at < _USABLE_SECONDS else None

    def refresh(self, streams: Sequence[Stream]) -> None:
        """Start fetching the lags that are due, unless a fetch is under way or has just failed."""
        fresh = self._within(_FRESH_SECONDS, streams)
        due = [each for each in streams if each.name not in fresh]
        with self._starting:
            is_running = self._thread and self._thread.is_alive()
            if due and not is_running and clock.monotonic() - self._failure[0] >= _FRESH_SECONDS:
                thread = threading.Thread(None, self._fetch, "driftgate-lag", [due], daemon=True)
                thread.start()
                self._thread, self._started_at = thread, clock.monotonic()

    def of(self, streams: Sequence[Stream], *, patient: bool = False) -> dict[str, Lag]:
        """Return the lags that are recent enough to show.

        With none to show, give the fetch a moment from its start. If `patient`, wait until Kafka times out.
        """
        if streams and self._thread and not self.error and not self._within(_USABLE_SECONDS, streams):
            left = self._started_at + _PAGE_WAITS_SECONDS - clock.monotonic()
            self._thread.join(2 * _KAFKA_SECONDS if patient else left)
        return self._within(_USABLE_SECONDS, streams)

    def close(self) -> None:
        if self._thread:
            self._thread.join()

    @cached_property
    def _cluster(self) -> Cluster:
        return Cluster(self._services.config, _KAFKA_SECONDS)

    def _within(self, seconds: float, streams: Sequence[Stream]) -> dict[str, Lag]:
        now, found = clock.now(), ((each.name, self._found.get(each.name)) for each in streams)
        return {name: lag for name, lag in found if lag and (now - lag.measured_at).total_seconds() < seconds}

    def _fetch(self, streams: Sequence[Stream]) -> None:
        error: DriftgateError | None
        try:
            topics = self._cluster.survey([each.topic for each in streams])
            # Progress is read after the ends, or what lands in between would count as lag.
            progress: dict[str, Progress] = self._services.read_ledger(listings.progress, {})
            found = {
                each.name: self._lag(topics[each.topic], progress.get(each.name, Progress()))
                for each in streams
                if not topics[each.topic].error
            }
            self._found = self._found | self._with_ages(found)
            error = next((each.error for each in topics.values() if each.error), None)
        except DriftgateError as raised:
            error = raised
        self._failure = (clock.monotonic(), str(error)) if error else (float("-inf"), None)

    def _lag(self, found: TopicEnds, progress: Progress) -> Lag:
        topic, ends, positions = found.topic, found.ends, progress.positions
        if topic is None or progress.topic_id not in (None, topic.id):
            return Lag(clock.now(), topic)
        if any(end and partition not in positions for partition, end in ends.items()):
            positions = self._cluster.bounds(topic)[0] | positions
        waiting = {each: offset for each, offset in positions.items() if offset < ends.get(each, 0)}
        return Lag(clock.now(), topic, sum(ends[each] - offset for each, offset in waiting.items()), waiting)

    def _with_ages(self, lags: Mapping[str, Lag]) -> dict[str, Lag]:
        """Add the oldest message's time. Each takes a fetch, so the largest lags go first, for a while."""
        found, deadline = dict(lags), clock.monotonic() + _AGES_SECONDS
        for name, lag in sorted(lags.items(), key=lambda each: -(each[1].messages or 0)):
            last = self._found.get(name)
            if last and last.oldest and (last.topic, last.waiting) == (lag.topic, lag.waiting):
                found[name] = lag._replace(oldest=last.oldest)
            elif lag.topic and lag.waiting and clock.monotonic() < deadline:
                # Retention may have deleted the message, and its producer may have written any time in it.
                with suppress(DriftgateError, OverflowError, ValueError):
                    times = [
                        m.timestamp()[1] for m in self._cluster.messages_at(lag.topic, lag.waiting).values()
                    ]
                    if oldest := min((each for each in times if each > 0), default=None):
                        found[name] = lag._replace(oldest=datetime.fromtimestamp(oldest / 1000, UTC))
        return found
