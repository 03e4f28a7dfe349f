"""Cheap reads for the console: a summary of every stream, or one page of a list. No schema is decoded."""

from collections.abc import Callable, Collection, Generator, Iterable, Mapping
from datetime import UTC, datetime
from functools import cache

import msgspec
import sqlalchemy as sa

from gate.decide.rejection import Cause
from gate.ledger.records import HoldState, Progress
from gate.ledger.tables import events, events_of, holds, matching, series, streams
from gate.ledger.traffic import Point, Span
from gate.model.rules import Rules
from registry.drift.policies import Status

_OPEN = holds.c.state == HoldState.OPEN.value
_EVENTS_AT_ONCE = 500


class RejectionBrief(msgspec.Struct, frozen=True):
    """The part of a stored `Rejection` that a list shows."""

    cause: Cause
    summary: str
    status: Status = Status.BREAKING


class HoldBrief(msgspec.Struct, frozen=True):
    """The part of a stored `Hold` that a list shows."""

    id: int
    stream: str
    rejection: RejectionBrief = msgspec.field(name="refusal")
    opened_at: datetime
    state: HoldState = HoldState.OPEN
    records: int = 0
    partitions: frozenset[int] = frozenset()


class _StateBrief(msgspec.Struct):
    rules: Rules


_decode_brief = msgspec.json.Decoder(HoldBrief).decode
_decode_state = msgspec.json.Decoder(_StateBrief).decode
_decode_progress = msgspec.json.Decoder(Progress).decode


def progress(connection: sa.Connection, stream: str | None = None) -> dict[str, Progress]:
    query = sa.select(streams.c.name, streams.c.progress).where(matching(streams.c.name, stream))
    return {name: _decode_progress(text) for name, text in connection.execute(query)}


def rules(connection: sa.Connection, last: Mapping[str, tuple[str, Rules]]) -> dict[str, tuple[str, Rules]]:
    """Return the id of each stream's state, and its rules. Those in `last` are reused if they are current."""
    ids = connection.execute(
        sa.select(*streams.c["name", "knowledge_id"]).where(streams.c.knowledge_id != "")
    )
    found = {name: last.get(name) if last.get(name, [""])[0] == id_ else None for name, id_ in ids}
    changed = streams.c.name.in_([name for name, each in found.items() if each is None])
    for row in connection.execute(sa.select(*streams.c["name", "knowledge_id", "knowledge"]).where(changed)):
        found[row.name] = row.knowledge_id, _decode_state(row.knowledge).rules
    return {name: each for name, each in found.items() if each}


def points(
    connection: sa.Connection, span: Span, since: datetime, stream: str | None = None
) -> dict[str, list[Point]]:
    """Return what `traffic.points` does, without scanning every stream's 90 days: the index is by stream."""
    names = sa.select(streams.c.name).where(matching(streams.c.name, stream))
    query = sa.select(*series.c["stream", "start", "landed", "dead_lettered", "width"])
    query = query.where(series.c.stream.in_(names), series.c.span == int(span))
    query = query.where(series.c.start > int(since.timestamp()) - span)
    moment = cache(lambda start: datetime.fromtimestamp(start, UTC))
    found: dict[str, list[Point]] = {}
    for name, start, landed, held, width in connection.execute(query.order_by(*series.primary_key)).all():
        found.setdefault(name, []).append(Point(moment(start), landed, held, width))
    return found


def widths(connection: sa.Connection, before: datetime, stream: str | None = None) -> dict[str, int]:
    """Return each stream's number of columns at the end of the last span that ended by `before`."""
    end = int(before.timestamp())
    return _newest(connection, stream, series.c.width, lambda span: series.c.start <= end - span)


def last_landed(connection: sa.Connection, stream: str | None = None) -> dict[str, datetime]:
    """Return the start of the last span in which each stream landed a record."""
    starts = _newest(connection, stream, series.c.start, lambda _: series.c.landed > 0)
    return {name: datetime.fromtimestamp(start, UTC) for name, start in starts.items()}


def began_before(connection: sa.Connection, moment: datetime) -> bool:
    """Return whether any stream has a commit in an hour that ended by `moment`."""
    early = (series.c.span == int(Span.HOUR)) & (series.c.start <= int(moment.timestamp()) - Span.HOUR)
    return connection.scalar(sa.select(series.c.start).where(early).limit(1)) is not None


def count_open_holds(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.count()).select_from(holds).where(_OPEN)) or 0


def hold_briefs(
    connection: sa.Connection,
    stream: str | None = None,
    *,
    closed: bool = False,
    before: int | None = None,
    limit: int | None = None,
) -> list[HoldBrief]:
    """Return the open holds, or the closed holds, newest first. `before` is a hold's id."""
    wanted = ~_OPEN & holds.c.content.is_not(None) if closed else _OPEN
    query = sa.select(holds.c.content).where(wanted, matching(holds.c.stream, stream))
    if before is not None:
        query = query.where(holds.c.id < before)
    return list(map(_decode_brief, connection.scalars(query.order_by(holds.c.id.desc()).limit(limit))))


def newest_events(
    connection: sa.Connection,
    limit: int,
    stream: str | None = None,
    before: int | None = None,
    **equal: str | int | None,
) -> list[tuple[int, str]]:
    """Return the paging key and JSON text of events, newest first.

    `before` is a paging key from an earlier call. `equal` has the values that an event's keys must have.
    """
    query = _events(stream, equal).limit(limit)
    query = query if before is None else query.where(events.c.position < before)
    return [(row[0], row[1]) for row in connection.execute(query)]


def events_having(
    connection: sa.Connection,
    texts: Iterable[str],
    stream: str | None = None,
    before: int | None = None,
    **equal: str | int | None,
) -> Generator[tuple[int, str], None, None]:
    """Yield those of all `newest_events` whose JSON has each of these ASCII texts, in any case."""
    # PostgreSQL folds only ASCII under this collation, which is several times as fast. SQLite always does.
    like = events.c.body.like if connection.dialect.name == "sqlite" else events.c.body.collate("C").ilike
    query = _events(stream, equal).where(*(like(f"%{each}%") for each in texts))
    query = query if before is None else query.where(events.c.position < before)
    # One cursor reads the log once. A query for each batch might read all of it each time.
    with connection.execute(query.execution_options(yield_per=_EVENTS_AT_ONCE)) as rows:
        for batch in rows.partitions():
            yield from batch


def _events(stream: str | None, equal: Mapping[str, str | int | None]) -> sa.Select[int, str]:
    query = sa.select(events.c.position, events.c.body).where(events_of(stream))
    for key, value in equal.items():
        if value is not None:
            # Bodies are compact JSON, and no text inside one has a bare quotation mark.
            member = f',"{key}":{msgspec.json.encode(value).decode()},'
            query = query.where(events.c.body.contains(member, autoescape=True))
    return query.order_by(events.c.position.desc())


def decisions(connection: sa.Connection, hold_ids: Collection[int]) -> list[str]:
    """Return the JSON text of the events in which a person acted on one of these holds, oldest first."""
    of_holds = (events.c.body.contains(f',"hold":{each},"by":"') for each in hold_ids)
    by_someone = events.c.body.contains(',"by":"')
    of_their_streams = events.c.stream.in_(sa.select(holds.c.stream).where(holds.c.id.in_(hold_ids)))
    query = sa.select(events.c.body).where(of_their_streams, by_someone, sa.or_(sa.false(), *of_holds))
    return list(connection.scalars(query.order_by(events.c.position)))


def _newest(
    connection: sa.Connection,
    stream: str | None,
    column: sa.ColumnElement[int],
    where: Callable[[Span], sa.ColumnElement[bool]],
) -> dict[str, int]:
    """Return `column` of each stream's newest matching point: a minute's if any is kept, else an hour's."""

    def newest(span: Span) -> sa.ScalarSelect[int]:
        own = (series.c.stream == streams.c.name) & (series.c.span == int(span))
        query = sa.select(column).where(own, where(span))
        return query.order_by(series.c.start.desc()).limit(1).scalar_subquery()

    query = sa.select(streams.c.name, sa.func.coalesce(newest(Span.MINUTE), newest(Span.HOUR)))
    query = query.where(matching(streams.c.name, stream))
    return {name: value for name, value in connection.execute(query) if value is not None}
