"""Advisory locks that only save wasted work. After a timeout, the caller may go ahead without the lock."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import filelock
import sqlalchemy as sa

from gate.runtime.fair_lock import POLL_SECONDS, next_in_line
from registry.database import writing
from registry.errors import UnavailableError

WAIT_SECONDS = 15.0
# PostgreSQL takes the lock away from a holder that has been silent for this long.
_LEASE_SECONDS = 60


@contextmanager
def locked(engine: sa.Engine, name: str, seconds: float = WAIT_SECONDS) -> Iterator[bool]:
    """Wait up to `seconds` for the named lock, and yield whether it was acquired."""
    key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:7])
    take = _file_lock if engine.dialect.name == "sqlite" else _advisory_lock
    stack = ExitStack()
    try:
        held = False
        with suppress(OSError, UnavailableError):
            held = stack.enter_context(take(engine, key, seconds))
        yield held
    finally:
        with suppress(UnavailableError):  # The lease has run out.
            stack.close()


@contextmanager
def _file_lock(engine: sa.Engine, key: int, seconds: float) -> Iterator[bool]:
    file = f"{engine.url.database}.locks/{key:x}"
    with next_in_line(f"{file}.next", seconds):
        acquired = filelock.FileLock(file).acquire(seconds, POLL_SECONDS)
    with acquired:
        yield True


@contextmanager
def _advisory_lock(engine: sa.Engine, key: int, seconds: float) -> Iterator[bool]:
    with writing(engine) as connection:
        connection.exec_driver_sql(
            f"SET LOCAL lock_timeout = {max(1, int(seconds * 1000))};"
            f" SET LOCAL idle_in_transaction_session_timeout = '{_LEASE_SECONDS}s';"
            f" SELECT pg_advisory_xact_lock({key})"
        )
        yield True
