"""Opens a connection at first use, so that an outage at start-up is retried like any other."""

import threading
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar


class Closable(Protocol):
    def close(self) -> None: ...


T = TypeVar("T", bound=Closable)


class Lazy(Generic[T]):
    def __init__(self, connect: Callable[[], T]) -> None:
        self._connect = connect
        self._connected: T | None = None
        self._lock = threading.Lock()

    def get(self) -> T:
        with self._lock:
            if self._connected is None:
                self._connected = self._connect()
            return self._connected

    def close(self) -> None:
        with self._lock:
            if self._connected is not None:
                self._connected.close()
                self._connected = None
