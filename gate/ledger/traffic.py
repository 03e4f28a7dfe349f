"""Each stream's traffic and width over time, by the minute and by the hour. Old points are pruned."""

from datetime import UTC, datetime
from enum import IntEnum
from typing import NamedTuple

import sqlalchemy as sa

from gate.ledger.records import Traffic
from gate.ledger.tables import series


class Span(IntEnum):
    """The seconds that one point covers."""

    MINUTE = 60
    HOUR = 3600


POINTS_KEPT = {Span.MINUTE: 24 * 60, Span.HOUR: 90 * 24}

_ADD = sa.text(
    "INSERT INTO gate_series (stream, span, start, landed, dead_lettered, width)"
    " VALUES (:stream, :span, :start, :landed, :dead_lettered, :width)"
    " ON CONFLICT (stream, span, start) DO UPDATE SET landed = gate_series.landed + excluded.landed,"
    " dead_lettered = gate_series.dead_lettered + excluded.dead_lettered, width = excluded.width"
)
_PRUNE = sa.text("DELETE FROM gate_series WHERE stream = :stream AND span = :span AND start <= :expired")


class Point(NamedTuple):
    """Records that landed, or became dead letters, in one span, and the table's columns at its end."""

    start: datetime
    landed: int
    dead_lettered: int
    columns: int


def record(connection: sa.Connection, stream: str, traffic: Traffic) -> None:
    counts = {"landed": traffic.landed, "dead_lettered": traffic.dead_lettered, "width": traffic.columns}
    places = [
        {"stream": stream, "span": int(span), "start": start, "expired": start - span * kept}
        for span, kept in POINTS_KEPT.items()
        for start in [traffic.at // span * span]
    ]
    connection.execute(_ADD, [place | counts for place in places])
    connection.execute(_PRUNE, places)


def points(
    connection: sa.Connection, span: Span, since: datetime, stream: str | None = None
) -> dict[str, list[Point]]:
    """By stream, oldest first, from the span that has `since`. A span with no commit has no point."""
    query = sa.select(
        series.c.stream, series.c.start, series.c.landed, series.c.dead_lettered, series.c.width
    )
    query = query.where(series.c.span == int(span), series.c.start > int(since.timestamp()) - span)
    if stream is not None:
        query = query.where(series.c.stream == stream)
    found: dict[str, list[Point]] = {}
    for name, start, *counts in connection.execute(query.order_by(series.c.start)):
        found.setdefault(name, []).append(Point(datetime.fromtimestamp(start, UTC), *counts))
    return found
