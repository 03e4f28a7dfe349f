"""Advisory locks, which only save wasted work, and the removal of a frozen writer that keeps rows locked."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import filelock
import sqlalchemy as sa

from gate.ledger.tables import metadata
from gate.runtime.fair_lock import POLL_SECONDS, next_in_line
from registry.database import WRITER, writing
from registry.errors import UnavailableError

WAIT_SECONDS = 15.0
# PostgreSQL takes the lock away from a holder that has been silent for this long.
_LEASE_SECONDS = 60
# A writer that has kept rows locked for this long without a word is frozen, or cut off.
FROZEN_SECONDS = 15
_END_FROZEN = sa.text(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
    " WHERE datname = current_database() AND usename = session_user AND application_name = :writer"
    " AND wait_event_type = 'Client' AND state_change < now() - make_interval(secs => :seconds)"
    " AND pid = ANY(ARRAY(SELECT pid FROM pg_locks WHERE relation IN"
    " (SELECT to_regclass(name) FROM unnest(CAST(:tables AS text[])) name)))"
)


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


def end_frozen_writers(engine: sa.Engine) -> None:
    """End the gate's own PostgreSQL sessions that lock the ledger, and have long waited for their client.

    The server's timeout for idle transactions does not run in the middle of a statement, nor after a pipeline
    of them. Ending a session only rolls it back.
    """
    values = {"writer": WRITER, "seconds": FROZEN_SECONDS, "tables": list(metadata.tables)}
    with suppress(UnavailableError), writing(engine) as connection:
        connection.execute(_END_FROZEN, values)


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
