"""Reads catalogs without overloading them: few calls at once, a short cache, and bounded retries."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from gate.config.settings import LiveSettings
from gate.model.live_table import LiveTable
from gate.model.table import TableName
from gate.runtime import retry
from gate.sinks.inspection import Inspector
from gate.sinks.open import BACKENDS
from registry import clock
from registry.errors import DriftgateError

T = TypeVar("T")


@dataclass(frozen=True)
class Reading:
    """A table as read at the Unix time `at`. `table` is None if it does not exist."""

    table: LiveTable | None
    at: float
    stale: bool = False


Readings = Mapping[TableName, Reading | DriftgateError]


class CatalogReader:
    """A cache and a limit on calls, in front of inspectors. Threads may share it."""

    def __init__(self, settings: LiveSettings) -> None:
        self._settings = settings
        self._calls = threading.BoundedSemaphore(settings.concurrent_calls)
        self._cache: dict[tuple[str, TableName], tuple[str, Reading]] = {}

    def call(self, action: Callable[[], T]) -> T:
        """Run an action, and retry it during an outage. The waits between attempts hold up no other call."""

        def limited() -> T:
            with self._calls:
                return action()

        return retry.retrying(limited, self._settings.attempts)

    def read(self, database: Inspector, tables: Mapping[TableName, str], *, fresh: bool = False) -> Readings:
        """Read tables, each given with the version of the gate's DDL. A cached reading must match it."""
        found: dict[TableName, Reading | DriftgateError] = {}
        oldest = clock.time() - self._settings.cache_seconds
        for table, version in () if fresh else tables.items():
            cached = self._cache.get((database.location, table))
            if cached and cached[0] == version and cached[1].at > oldest:
                found[table] = cached[1]
        unread = [table for table in tables if table not in found]
        most = self._settings.concurrent_calls if BACKENDS[database.engine].call_per_table else 1
        shares = min(most, len(unread))
        groups = [{table: tables[table] for table in unread[at::shares]} for at in range(shares)]
        with ThreadPoolExecutor(max(shares, 1)) as pool:
            for readings in pool.map(partial(self._read, database), groups):
                found |= readings
        return found

    def _read(self, database: Inspector, tables: dict[TableName, str]) -> Readings:
        try:
            at, live = self.call(lambda: (clock.time(), database.read(tables)))
        except DriftgateError as error:
            return dict.fromkeys(tables, error)
        readings = {table: Reading(live.get(table), at) for table in tables}
        self._cache |= {(database.location, table): (tables[table], each) for table, each in readings.items()}
        return readings
