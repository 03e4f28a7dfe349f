"""Exclusive access to the warehouse file, for which threads and processes queue."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb
import filelock

from gate.runtime.fair_lock import POLL_SECONDS, next_in_line
from gate.sinks.sql.quoting import literal
from registry import clock
from registry.errors import UnavailableError

WAIT_SECONDS = 30.0

# The file's alias. Without one, a file called landing.duckdb would make `landing.orders` ambiguous.
CATALOG = "_driftgate_warehouse"

# The operating system's lock on the file does not keep out other threads of the same process.
_THREAD_LOCKS: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


@contextmanager
def attached(connection: duckdb.DuckDBPyConnection, path: Path, *, write: bool) -> Iterator[None]:
    """Queue for the file, then keep it as the connection's default database until the block ends."""
    deadline = clock.monotonic() + WAIT_SECONDS
    real = os.path.realpath(path)
    with ExitStack() as stack:
        with next_in_line(f"{real}.turn", WAIT_SECONDS / 2):
            lock = _THREAD_LOCKS[real]
            if not lock.acquire(timeout=max(0, deadline - clock.monotonic())):
                raise busy(path)
            stack.callback(lock.release)
            _attach_by(connection, path, write, deadline)
        stack.callback(detach, connection)
        yield


def is_awaited(path: Path) -> bool:
    """Tell whether a thread or a process is waiting in `attached`. If that is unknown, assume so."""
    try:
        with filelock.FileLock(f"{os.path.realpath(path)}.turn", blocking=False):
            return False
    except OSError:
        return True


def attach(connection: duckdb.DuckDBPyConnection, path: Path, *, write: bool) -> None:
    """Make the file the connection's default database, in one attempt and without queueing."""
    options = "TYPE duckdb" if write else "TYPE duckdb, READ_ONLY"
    connection.execute(f"ATTACH {literal('duckdb', str(path))} AS {CATALOG} ({options}); USE {CATALOG}")


def _attach_by(connection: duckdb.DuckDBPyConnection, path: Path, write: bool, deadline: float) -> None:
    while True:
        try:
            return attach(connection, path, write=write)
        except duckdb.Error as error:
            # Another process's lock is an IOException like any other, so only its text tells.
            is_locked = "Could not set lock" in str(error) or "already open" in str(error)
            if not is_locked and not isinstance(error, duckdb.ResourceInUseException):
                raise UnavailableError(f"The DuckDB file {path} cannot be opened: {error}") from error
            if clock.monotonic() > deadline:
                raise busy(path) from error
        time.sleep(POLL_SECONDS * 4)


def detach(connection: duckdb.DuckDBPyConnection) -> None:
    try:
        connection.execute(f"USE memory; DETACH {CATALOG}")
    except duckdb.Error:
        connection.close()  # The only other way to release the file.
        raise


def busy(path: Path) -> UnavailableError:
    return UnavailableError(
        f"The DuckDB file {path} has been in use for {WAIT_SECONDS:g} seconds."
        " Close the program that has it open; `driftgate query` reads it without keeping it."
    )
