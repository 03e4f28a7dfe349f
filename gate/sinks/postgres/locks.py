"""Locks: one writer for each table, DDL that keeps no reader waiting, and the removal of a frozen writer."""

import hashlib
import math
import time
from collections.abc import Callable, Sequence

import psycopg

from gate.model.table import TableName
from gate.sinks.postgres import catalog
from gate.sinks.postgres.connections import APPLICATION
from registry import clock
from registry.postgres import Connection

# New readers queue behind a session that waits for an exclusive lock. It waits this long, then steps aside.
_QUEUE_SECONDS = 0.12
_ASIDE_SECONDS = 0.38
_LEAST_SECONDS = 0.01


def take(connection: Connection, table: TableName) -> None:
    """Lock the table's name until the transaction ends. The table need not exist."""
    connection.execute("SELECT pg_advisory_xact_lock(%s::bigint)", [_key(table)])


def between_readers(connection: Connection, steps: Sequence[Callable[[], object]], seconds: float) -> None:
    """Run steps that each take an exclusive lock, in short attempts for up to `seconds`."""
    connection.execute("SAVEPOINT unlocked")
    attempts = math.ceil(seconds / (_QUEUE_SECONDS + _ASIDE_SECONDS))
    while True:
        try:
            deadline = clock.monotonic() + _QUEUE_SECONDS
            for step in steps:
                _wait_at_most(connection, max(_LEAST_SECONDS, deadline - clock.monotonic()))
                step()
            _wait_at_most(connection, seconds)
            return
        except psycopg.errors.LockNotAvailable:
            if (attempts := attempts - 1) <= 0:
                raise
            connection.execute("ROLLBACK TO unlocked")
            time.sleep(_ASIDE_SECONDS)


def _wait_at_most(connection: Connection, seconds: float) -> None:
    connection.execute(f"SET LOCAL lock_timeout = {math.ceil(seconds * 1000)}")


def terminate_frozen_holders(connection: Connection, table: TableName, idle_seconds: float) -> None:
    """End the gate's own sessions that hold the table and have long been waiting for their client.

    The server ends one that is idle in a transaction, but none of its timeouts stops a COPY whose client
    has gone quiet. Ending a session only rolls it back.
    """
    relation = catalog.find(connection, table)
    connection.execute(
        "SELECT pg_terminate_backend(a.pid) FROM pg_stat_activity a"
        " WHERE a.datname = current_database() AND a.usename = session_user AND a.application_name = %s"
        " AND a.wait_event_type = 'Client' AND a.state_change < now() - make_interval(secs => %s)"
        " AND a.pid = ANY(ARRAY(SELECT pid FROM pg_locks WHERE granted AND (relation = %s"
        " OR locktype = 'advisory' AND (classid::bigint << 32 | objid::bigint) = %s)))",
        [APPLICATION, idle_seconds, relation.oid if relation else 0, _key(table)],
    )


def _key(table: TableName) -> int:
    digest = hashlib.sha256(f"driftgate sink\0{table.schema}\0{table.name}".encode()).digest()
    return int.from_bytes(digest[:8]) >> 1
