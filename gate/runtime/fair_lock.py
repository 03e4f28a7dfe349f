"""Makes a lock between processes fair, so that a busy holder cannot take it twice in a row."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import filelock

POLL_SECONDS = 0.005


@contextmanager
def next_in_line(file: str, seconds: float) -> Iterator[None]:
    """Hold the lock `file` while waiting for the real lock, whose holder must then queue behind the caller.

    If `file` cannot be locked in time (a read-only folder, a frozen holder), only fairness is lost.
    """
    lock = filelock.FileLock(file)
    with suppress(OSError):
        lock.acquire(seconds, POLL_SECONDS)
    try:
        yield
    finally:
        lock.release()
