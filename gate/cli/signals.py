"""Handles SIGINT and SIGTERM, which end a long-running command successfully."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# Orchestrators kill a process 30 seconds after SIGTERM.
_LAST_SECONDS = 28.0


def on_stop(handler: Callable[..., object] | signal.Handlers) -> dict[int, Any]:
    """Install a handler for both signals, and return the handlers that it replaces."""
    return {stop: signal.signal(stop, handler) for stop in (signal.SIGINT, signal.SIGTERM)}


@contextmanager
def stopping_cleanly() -> Iterator[None]:
    """Exit with status 0 on either signal, except while a worker or a server has its own handlers."""
    earlier = on_stop(lambda *_: sys.exit(0))
    try:
        yield
    finally:
        for stop, handler in earlier.items():
            signal.signal(stop, handler)


class Shutdown:
    """Ends a signalled process even if threads are hung, which Python's own exit may wait for or crash on."""

    def __init__(self) -> None:
        self._timer = threading.Timer(_LAST_SECONDS, os._exit, [0])
        self._timer.daemon = True

    def begin(self) -> None:
        if not self._timer.is_alive():
            self._timer.start()

    def finish(self) -> None:
        from gate.runtime.jobs import any_running

        if self._timer.is_alive() and any_running():
            os._exit(0)
