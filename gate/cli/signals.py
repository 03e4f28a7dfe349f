"""Handles SIGINT and SIGTERM, which end a long-running command successfully."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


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
