"""The workers' reports of each stream's state, and the log of its stops and resumptions.

A stream may stop because its table takes no commit, so those events cannot be in the log that is committed
with the table. They have a hash chain of their own, which only the ledger keeps.
"""

import json
from collections import defaultdict
from collections.abc import Mapping

import sqlalchemy as sa

from gate.ledger import entries, queries
from gate.ledger.records import Entry, LoggedEvent, Progress, next_log_hash
from gate.ledger.tables import STATE_LOG, events, states, streams
from gate.ledger.upsert import upsert
from gate.model.health import Health, Report, State
from gate.model.table import Head


def read(connection: sa.Connection) -> defaultdict[str, list[Report]]:
    """Return each stream's reports, also those that have expired."""
    found: defaultdict[str, list[Report]] = defaultdict(list)
    joined = states.outerjoin(streams, streams.c.name == states.c.stream)
    for row in connection.execute(sa.select(states, streams.c.head_number.label("head")).select_from(joined)):
        health = Health(State(row.state), row.reason, row.since)
        partitions, moved = frozenset(json.loads(row.partitions)), (row.head or 0) != row.head_number
        found[row.stream].append(
            Report(row.worker, health, partitions, row.heartbeat_at, row.expires_at, moved)
        )
    return found


def known_streams(connection: sa.Connection) -> set[str]:
    """Return the streams that have a commit or a report. One that fails from the start has no commit."""
    return {*queries.stream_names(connection), *connection.scalars(sa.select(states.c.stream))}


def write(connection: sa.Connection, reports: Mapping[str, Report], now: float) -> None:
    """Store one worker's reports, by stream, in place of those that have expired."""
    heads = {
        row.name: row.head_number for row in connection.execute(sa.select(*streams.c["name", "head_number"]))
    }
    # Rows that another worker has locked are left to it, so that one that is frozen holds up no other.
    key = states.c["stream", "worker"]
    expired = sa.select(*key).where(states.c.expires_at <= now).with_for_update(skip_locked=True)
    for stream, worker in connection.execute(expired).all():
        if stream in reports:
            connection.execute(sa.delete(states).where(states.c.stream == stream, states.c.worker == worker))
    rows = [
        {
            "stream": stream,
            "worker": report.worker,
            "state": report.health.state.value,
            "reason": report.health.reason,
            "since": report.health.since,
            "partitions": json.dumps(sorted(report.partitions)),
            "head_number": heads.get(stream, 0),
            "heartbeat_at": report.heartbeat_at,
            "expires_at": report.expires_at,
        }
        for stream, report in reports.items()
    ]
    upsert(connection, states, rows, replace=tuple(each.name for each in states.c if not each.primary_key))


def last_events(connection: sa.Connection) -> dict[str, LoggedEvent]:
    """Return the last `stopped` or `resumed` event of each stream that has one."""
    newest = (events.c.stream == streams.c.name) & (events.c.number == streams.c.head_number)
    query = sa.select(*events.c["stream", "number", "body", "hash"]).select_from(streams.join(events, newest))
    rows = connection.execute(query.where(streams.c.name.endswith(STATE_LOG)))
    return {name.removesuffix(STATE_LOG): LoggedEvent(*logged) for name, *logged in rows}


def append_event(connection: sa.Connection, stream: str, body: str, after: int) -> None:
    """Log an event, unless another worker has logged one since the event with the number `after`."""
    name = stream + STATE_LOG
    if (parent := entries.locked_head(connection, name)).number == after:
        log_hash = next_log_hash(queries.snapshot(connection, name).progress.log_hash, body)
        head, progress = Head(after + 1, f"-{log_hash}"), Progress(events=after + 1, log_hash=log_hash)
        event = LoggedEvent(head.number, body, log_hash)
        entries.stage(connection, name, Entry(head, parent, progress, events=(event,)), ())
        entries.settle(connection, name, head)
