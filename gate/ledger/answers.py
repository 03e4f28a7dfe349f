"""Finds people's answers to value drifts, which the change log has."""

from collections.abc import Iterable

import sqlalchemy as sa

from gate.ledger.tables import events, holds

# An answer reserves the number of a hold, under a key that starts so.
KEY_PREFIX = "answer "


def events_of(connection: sa.Connection, stream: str, kinds: Iterable[str]) -> list[str]:
    """Return the JSON of a stream's events of these kinds, oldest first."""
    is_wanted = sa.or_(*(events.c.body.contains(f'"event":"{kind}"') for kind in kinds))
    query = sa.select(events.c.body).where(events.c.stream == stream, is_wanted)
    return list(connection.scalars(query.order_by(events.c.number)))


def stream_of(connection: sa.Connection, id_: int) -> str | None:
    query = sa.select(holds.c.stream).where(holds.c.id == id_, holds.c.key.startswith(KEY_PREFIX))
    return connection.scalar(query) if abs(id_) < 2**31 else None
