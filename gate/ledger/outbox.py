"""Which settled events and dead letters have yet to be published to Kafka."""

from collections.abc import Collection

import sqlalchemy as sa

from gate.ledger.tables import STATE_LOG, events, letters


def next_events(connection: sa.Connection, limit: int) -> dict[int, tuple[str, str]]:
    """Return the stream and JSON text of the oldest unpublished events, by their position."""
    query = sa.select(*events.c["position", "stream", "body"]).where(events.c.published == sa.false())
    rows = connection.execute(query.order_by(events.c.position).limit(limit))
    return {position: (stream.removesuffix(STATE_LOG), body) for position, stream, body in rows}


def mark_events(connection: sa.Connection, positions: Collection[int]) -> None:
    connection.execute(sa.update(events).where(events.c.position.in_(positions)).values(published=True))


def streams_with_dead_letters(connection: sa.Connection) -> set[str]:
    due = letters.c.published == sa.false(), letters.c.pending.is_(None)
    return set(connection.scalars(sa.select(letters.c.stream).where(*due).distinct()))


def mark_dead_letters(connection: sa.Connection, chunk_id: int) -> None:
    connection.execute(sa.update(letters).where(letters.c.id == chunk_id).values(published=True))
