"""Each stream's record counts and number of columns over time, by the minute and by the hour."""

from datetime import UTC, datetime
from enum import IntEnum
from typing import NamedTuple

import sqlalchemy as sa

from gate.ledger.records import Traffic
from gate.ledger.tables import matching, series
from gate.ledger.upsert import upsert


class Span(IntEnum):
    """The seconds that one point covers."""

    MINUTE = 60
    HOUR = 3600


POINTS_KEPT = {Span.MINUTE: 24 * 60, Span.HOUR: 90 * 24}

_PRUNE = sa.delete(series).where(
    series.c.stream == sa.bindparam("stream"),
    series.c.span == sa.bindparam("span"),
    series.c.start <= sa.bindparam("start"),
)


class Point(NamedTuple):
    """The records that landed or were dead-lettered in one span, and the number of columns at its end."""

    start: datetime
    landed: int
    dead_lettered: int
    columns: int


def record(connection: sa.Connection, stream: str, traffic: Traffic) -> None:
    """Add one commit's counts to the current minute and hour, and delete the points that have expired."""
    counts = {"landed": traffic.landed, "dead_lettered": traffic.dead_lettered, "width": traffic.columns}
    keys = {span: {"stream": stream, "span": int(span), "start": traffic.at // span * span} for span in Span}
    rows = [key | counts for key in keys.values()]
    upsert(connection, series, rows, replace=("width",), add=("landed", "dead_lettered"))
    expired = [key | {"start": (traffic.at // span - POINTS_KEPT[span]) * span} for span, key in keys.items()]
    connection.execute(_PRUNE, expired)


def points(
    connection: sa.Connection, span: Span, since: datetime, stream: str | None = None
) -> dict[str, list[Point]]:
    """Return each stream's points from `since` on, oldest first. A span without a commit has no point."""
    query = sa.select(*series.c["stream", "start", "landed", "dead_lettered", "width"])
    query = query.where(series.c.span == int(span), series.c.start > int(since.timestamp()) - span)
    query = query.where(matching(series.c.stream, stream))
    found: dict[str, list[Point]] = {}
    for name, start, *counts in connection.execute(query.order_by(series.c.start)):
        found.setdefault(name, []).append(Point(datetime.fromtimestamp(start, UTC), *counts))
    return found
