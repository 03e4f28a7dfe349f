"""A PostgreSQL connection that gives up on a silent server, but waits for one that is working.

A statement sends nothing until it ends, so a long one looks like a dead server. TCP's keepalives do not tell
them apart either: a proxy, or the kernel of a frozen host, answers those. A second connection can.
"""

import math
from collections.abc import Callable, Generator
from functools import partial
from typing import Any, Self, TypeVar

import psycopg

T = TypeVar("T")

_TICK_SECONDS = 0.1
_SHORTEST_CONNECT_SECONDS = 2  # libpq's own minimum
_KEEPALIVES: dict[str, Any] = {"keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}
_READ_ONLY = "pg_is_in_recovery() OR current_setting('default_transaction_read_only')::bool"
# Behind a pooler, only the server knows which of its processes has the transaction.
_DESCRIBE = (
    f"SELECT pg_backend_pid(), (extract(epoch FROM now()) * 1e6)::bigint, {_READ_ONLY},"
    " CASE current_setting('synchronous_commit')"
    " WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END"
)
# A session that waits for its client has lost the statement or the answer. One that waits for a synchronous
# standby may do so for ever. The start time is null where the server hides it.
_WORKING = (
    "SELECT FROM pg_stat_activity WHERE pid = %s AND usename = session_user"
    " AND coalesce((extract(epoch FROM xact_start) * 1e6)::bigint = %s, true)"
    " AND wait_event_type IS DISTINCT FROM 'Client' AND wait_event IS DISTINCT FROM 'SyncRep'"
)
_FULL = ("too many clients", "too many connections", "remaining connection slots", "no more connections")


class Silent(psycopg.OperationalError):
    """The server has not answered in time, and the connection is closed."""


class Connection(psycopg.Connection[tuple[Any, ...]]):
    """A connection whose every call has a deadline. It keeps no state in its session, so poolers suit it."""

    call_seconds = math.inf
    is_read_only = False
    _transaction: tuple[int, int] | None = None
    _open_probe: Callable[[], "Connection"]

    @classmethod
    def open(cls, call_seconds: float, **settings: Any) -> Self:
        defaults: dict[str, Any] = {"connect_timeout": _short(call_seconds), "client_encoding": "utf8"}
        connection = cls.connect(**defaults | _KEEPALIVES | settings)
        connection.prepare_threshold = None
        connection.call_seconds = call_seconds
        connection._open_probe = partial(cls.open, _short(call_seconds), **settings | {"autocommit": True})
        return connection

    def configure(self, *statements: str, unlimited: bool = True) -> None:
        """Run the statements that start a transaction, and note whether the server `is_read_only`.

        The transaction will commit synchronously. If `unlimited`, no time limit that the session has
        inherited applies to it.
        """
        limits = ["statement_timeout", *(["transaction_timeout"] * (self.info.server_version >= 170_000))]
        script = [
            *statements,
            *(f"SET LOCAL {name} = 0" for name in limits if unlimited),
            _DESCRIBE,
        ]
        self._transaction = None
        [(pid, began, self.is_read_only, _)] = self.execute("; ".join(script)).set_result(-1)
        self._transaction = pid, began

    def takes_writes(self) -> bool:
        """Ask an idle connection's server whether it is still the primary."""
        self._transaction, autocommit = None, self.autocommit
        self.autocommit = True
        [(read_only,)] = self.execute(f"SELECT {_READ_ONLY}")
        self.autocommit = autocommit
        return not read_only

    def wait(self, gen: Generator[Any, Any, T], interval: float = _TICK_SECONDS, timeout: Any = None) -> T:
        """Wait for the server. psycopg does all its waiting here."""
        try:
            return super().wait(self._with_deadline(gen, interval), interval, timeout)
        except Silent:
            self.pgconn.finish()
            raise

    def _with_deadline(self, steps: Generator[Any, Any, T], interval: float) -> Generator[Any, Any, T]:
        """Pass on psycopg's steps. Each is sent the socket's events, or none if `interval` has passed."""
        silent = 0.0
        try:
            step = next(steps)
            while True:
                ready = yield step
                silent = 0.0 if ready else silent + interval
                if silent >= self.call_seconds:
                    # The statement may have ended during the probe, so the socket gets a last look.
                    if not self._is_working() and not (ready := (yield step)):
                        raise Silent(f"no answer within {self.call_seconds:g} seconds")
                    silent = 0.0
                step = steps.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result

    def _is_working(self) -> bool:
        if self._transaction is None:
            return False
        try:
            with self._open_probe() as probe:
                return probe.execute(_WORKING, self._transaction).rowcount > 0
        except psycopg.Error as error:
            # A server with no room for the probe is alive. A refused login has no SQLSTATE.
            return any(words in str(error) for words in _FULL)


def _short(call_seconds: float) -> int:
    """Return the time for a step that is never slow on a live server: connecting, or the probe."""
    return max(_SHORTEST_CONNECT_SECONDS, math.ceil(call_seconds / 4))
