"""Exclusive access to the warehouse file, for which threads and processes queue."""

import math
import os
import re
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

WAIT_SECONDS = 30.0  # The longest wait for the file, whatever the config's deadline is.
# New files get the format of this release, since DuckDB's own default opens in no earlier one.
STORAGE_VERSION = "v1.2.0"

# The file's alias. Without one, a file called landing.duckdb would make `landing.orders` ambiguous.
CATALOG = "_driftgate_warehouse"

# The operating system's lock on the file does not keep out other threads of the same process.
_THREAD_LOCKS: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
# The program that keeps each file from the first thread in line, for the errors of those behind it.
_HOLDERS: dict[str, str] = {}
_HOLDER = re.compile(r"(?:lock is held|already open) in\s+(.+?\(PID \d+\)(?: by user [^\s.]+)?)")


@contextmanager
def attached(
    connection: duckdb.DuckDBPyConnection,
    path: Path,
    *,
    write: bool,
    seconds: float = math.inf,
    row_group_rows: int | None = None,
) -> Iterator[None]:
    """Queue for the file, then keep it as the connection's default database until the block ends."""
    seconds = min(seconds, WAIT_SECONDS)
    deadline = clock.monotonic() + seconds
    real = os.path.realpath(path)
    with ExitStack() as stack:
        with next_in_line(f"{real}.turn", seconds / 2):
            lock = _THREAD_LOCKS[real]
            if not lock.acquire(timeout=max(0, deadline - clock.monotonic())):
                raise busy(path, seconds)
            stack.callback(lock.release)
            if not _attach_by(connection, path, write, row_group_rows, deadline):
                raise busy(path, seconds)
        stack.callback(detach, connection)
        yield


def is_awaited(path: Path) -> bool:
    """Tell whether a thread or a process is waiting in `attached`. If that is unknown, assume so."""
    try:
        with filelock.FileLock(f"{os.path.realpath(path)}.turn", blocking=False):
            return False
    except OSError:
        return True


def attach(
    connection: duckdb.DuckDBPyConnection, path: Path, *, write: bool, row_group_rows: int | None = None
) -> None:
    """Make the file the connection's default database, in one attempt and without queueing."""
    options = "TYPE duckdb" if write else "TYPE duckdb, READ_ONLY"
    if write and not path.exists():
        options += f", STORAGE_VERSION '{STORAGE_VERSION}'"
    if row_group_rows:
        options += f", ROW_GROUP_SIZE {row_group_rows}"
    connection.execute(f"ATTACH {literal('duckdb', str(path))} AS {CATALOG} ({options}); USE {CATALOG}")


def _attach_by(
    connection: duckdb.DuckDBPyConnection,
    path: Path,
    write: bool,
    row_group_rows: int | None,
    deadline: float,
) -> bool:
    real = os.path.realpath(path)
    while True:
        try:
            attach(connection, path, write=write, row_group_rows=row_group_rows)
            _HOLDERS.pop(real, None)
            return True
        except duckdb.Error as error:
            # Another process's lock is an IOException like any other, so only its text tells.
            is_locked = "Could not set lock" in str(error) or "already open" in str(error)
            if not is_locked and not isinstance(error, duckdb.ResourceInUseException):
                raise UnavailableError(f"The DuckDB file {path} cannot be opened: {error}") from error
            if holder := _HOLDER.search(str(error)):
                _HOLDERS[real] = holder[1]
            if clock.monotonic() > deadline:
                return False
        time.sleep(POLL_SECONDS * 4)


def detach(connection: duckdb.DuckDBPyConnection) -> None:
    try:
        connection.execute(f"USE memory; DETACH {CATALOG}")
    except duckdb.Error:
        connection.close()  # The only other way to release the file.
        raise


def busy(path: Path, seconds: float) -> UnavailableError:
    holder = _HOLDERS.get(os.path.realpath(path), "another program")
    return UnavailableError(
        f"The DuckDB file {path} has been in use by {holder} for {seconds:g} seconds."
        " Close that program; `driftgate query` reads the file without keeping it."
    )
