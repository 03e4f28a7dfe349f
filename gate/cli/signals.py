"""A command that runs until it is told to stop has not failed when it is."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

STOPS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def stopping_cleanly() -> Iterator[None]:
    """For the time before a worker or a server takes the signals over, and after it gives them back."""
    earlier = {stop: signal.signal(stop, lambda *_: sys.exit(0)) for stop in STOPS}
    try:
        yield
    finally:
        for stop, handler in earlier.items():
            signal.signal(stop, handler)
