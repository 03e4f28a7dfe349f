"""Notices that calls to a service are piling up, so that further ones need not wait as well."""

from collections.abc import Iterator
from contextlib import contextmanager

from registry import clock

# Below the scheduler's limits on jobs and on their bytes, so that a bulkhead fills before the worker does.
MOST_WAITING = 5
WAITING_SECONDS = 2.0


class Bulkhead:
    """One service's calls in progress, from any thread.

    A worker has room for only so many waiting jobs. If each stream waited out a silent service in turn, those
    that do not need it would queue behind them all.
    """

    def __init__(self) -> None:
        self._started_at: dict[object, float] = {}

    @property
    def is_full(self) -> bool:
        long_ago = clock.monotonic() - WAITING_SECONDS
        return sum(each < long_ago for each in self._started_at.copy().values()) >= MOST_WAITING

    @contextmanager
    def call(self) -> Iterator[None]:
        self._started_at[key := object()] = clock.monotonic()
        try:
            yield
        finally:
            del self._started_at[key]
