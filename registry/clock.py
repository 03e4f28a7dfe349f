"""The one clock that the registry and the gate read. A test can replace its `source`."""

import time as system
from datetime import UTC, datetime
from typing import Protocol


class Source(Protocol):
    def time(self) -> float: ...

    def monotonic(self) -> float: ...


source: Source = system


def now() -> datetime:
    return datetime.fromtimestamp(source.time(), UTC)


def time() -> float:
    """Return Unix time, in seconds."""
    return source.time()


def monotonic() -> float:
    """Return seconds that never run backwards, for deadlines and durations."""
    return source.monotonic()
