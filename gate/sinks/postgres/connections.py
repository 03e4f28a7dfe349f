"""A pool of connections whose waits are bounded, and whose failures are reported as outages."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from gate.runtime.bulkhead import Bulkhead
from gate.sinks.sql.casts import INEXACT
from registry.errors import InputError, UnavailableError
from registry.postgres import Connection, Silent
from registry.text import redacted
from registry.timeouts import CALL_SECONDS

APPLICATION = "driftgate"
LOCK_SECONDS = 5
_CROWDED_LOCK_SECONDS = 0.05
SNAPSHOT = "REPEATABLE READ READ ONLY"

# SQLSTATE classes: connection, transaction state, login, rollback, resources, operator, system, internal.
_OUTAGES = ("08", "25", "28", "40", "53", "57", "58", "XX", "55P03")


@dataclass(frozen=True)
class Timeouts:
    """How long to wait for a lock, and how long a client may idle in a transaction before it is ended."""

    lock_seconds: float = LOCK_SECONDS
    idle_seconds: float = 15


def is_outage(error: psycopg.Error) -> bool:
    if error.sqlstate is None:
        return isinstance(error, psycopg.OperationalError | psycopg.InterfaceError)
    return error.sqlstate.startswith(_OUTAGES)


def error_message(error: psycopg.Error) -> str:
    """Return the server's message on one line, with the detail that names any objects in the way."""
    message = error.diag.message_primary or str(error)
    # A view or a widening fails by casting its own message to an integer.
    if INEXACT in message:
        return message.partition('"')[2].removesuffix('"')[:500]
    detail = f" ({error.diag.message_detail})" if error.diag.message_detail else ""
    return " ".join(f"{message}{detail}".split())[:500]


class Server:
    def __init__(self, url: str, timeouts: Timeouts, call_seconds: float = CALL_SECONDS) -> None:
        self._timeouts = timeouts
        self._bulkhead = Bulkhead()
        self._call_seconds = call_seconds
        self._settings = _parse(url)
        host, port, database = map(self._settings.get, ("host", "port", "dbname"))
        self.address = f"{host or 'localhost'}:{port or 5432}/{database or ''}"
        self._idle: list[Connection] = []
        self._lock = threading.Lock()

    @property
    def timeouts(self) -> Timeouts:
        """Return the timeouts of the next transaction. While many wait, it hardly waits for a lock."""
        if self._bulkhead.is_full:
            return replace(self._timeouts, lock_seconds=_CROWDED_LOCK_SECONDS)
        return self._timeouts

    @contextmanager
    def transaction(self, mode: str = "READ COMMITTED", *, reuse: bool = True) -> Iterator[Connection]:
        """Begin a transaction, and roll back what the block has not committed. Driver errors are outages."""
        try:
            with self._bulkhead.call():
                connection = self._begin(mode)
                try:
                    yield connection
                finally:
                    self._release(connection, reuse)
        except psycopg.Error as error:
            if isinstance(error, Silent):
                self.close()
            cause = redacted(error_message(error), map(self._settings.get, ("password", "sslpassword")))
            problem = f"PostgreSQL at {self.address} cannot be used: {cause}. Check the server and the URL."
            raise UnavailableError(problem) from None

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def _begin(self, mode: str) -> Connection:
        timeouts = self.timeouts
        # Settings are local to the transaction, so that they hold behind a pooler such as PgBouncer.
        begin = (
            f"BEGIN ISOLATION LEVEL {mode}; SET LOCAL application_name = '{APPLICATION}';"
            f" SET LOCAL lock_timeout = {timeouts.lock_seconds * 1000:.0f};"
            f" SET LOCAL idle_in_transaction_session_timeout = {timeouts.idle_seconds * 1000:.0f};"
            " SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL extra_float_digits = 1"
        )
        # A widening takes as long as it takes. A limit that the database sets on reading still holds.
        unlimited = mode != SNAPSHOT
        with self._lock:
            pooled = self._idle.pop() if self._idle else None
        if pooled:
            with suppress(psycopg.Error):
                pooled.configure(begin, unlimited=unlimited)
                if not pooled.is_read_only:
                    return pooled
            # The server has restarted, or is a standby after a failover. The other connections are no better.
            pooled.close()
            self.close()
        connection = Connection.open(self._call_seconds, autocommit=True, **self._settings)
        try:
            connection.configure(begin, unlimited=unlimited)
        except psycopg.Error:
            connection.close()
            raise
        return connection

    def _release(self, connection: Connection, reuse: bool) -> None:
        with suppress(psycopg.Error):
            connection.rollback()
            if reuse:
                with self._lock:
                    self._idle.append(connection)
                return
        connection.close()


def _parse(url: str) -> dict[str, Any]:
    try:
        settings = conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        settings = None
    # A stray @ or / leaves a part of the password in the host, the port or the database's name.
    if (
        settings is None
        or any("@" in str(settings.get(key, "")) for key in ("host", "dbname"))
        or str(settings.get("port", "")).strip("0123456789,")
    ):
        raise InputError(
            "`landing` is not a PostgreSQL address. Write postgresql://user:password@host:port/database,"
            " with any @ or / in the password as %40 or %2F."
        )
    return {**settings, "client_encoding": "utf8"}
