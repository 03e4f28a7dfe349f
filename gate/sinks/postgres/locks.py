"""Advisory locks that allow one writer for each table, and the removal of a writer that is frozen."""

import hashlib

from gate.model.table import TableName
from gate.sinks.postgres import catalog
from gate.sinks.postgres.connections import APPLICATION, Connection


def take(connection: Connection, table: TableName) -> None:
    """Lock the table's name until the transaction ends. The table need not exist."""
    connection.execute("SELECT pg_advisory_xact_lock(%s::bigint)", [_key(table)])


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
