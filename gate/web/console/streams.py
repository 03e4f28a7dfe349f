"""The overview of all streams, and the page of one stream."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

from fastapi import APIRouter, Request, Response

from gate.actions.status import healths, known_streams
from gate.config.streams import Stream
from gate.decide.state import StreamState
from gate.kafka.lag import reads_kafka
from gate.ledger import listings, traffic
from gate.ledger.database import Connection
from gate.ledger.listings import HoldBrief
from gate.ledger.records import LedgerSnapshot
from gate.ledger.traffic import Point
from gate.model.health import Health, State
from gate.services import Services
from gate.web.console import plots
from gate.web.console.lags import Lags
from gate.web.console.log import recent
from gate.web.console.pages import Opened, or_not_found, page
from gate.web.console.reading import in_force, snapshots
from registry import clock
from registry.model.schema import fields_by_path
from registry.model.types import describe

_HOLDS_LISTED = 3
_EVENTS_LISTED = 5
_LANDING_WITHIN = timedelta(minutes=5)
_REFRESH_SECONDS = 10

router = APIRouter()


@dataclass(frozen=True)
class StreamSummary:
    """What a page shows of one stream."""

    stream: Stream
    snapshot: LedgerSnapshot
    holds: list[HoldBrief]
    traffic: plots.TrafficSeries
    last_landed: datetime | None
    lag: int | None
    health: Health

    @property
    def is_landing(self) -> bool:
        """Return whether rows have come lately. They may come from files, with no worker."""
        return self.last_landed is not None and clock.now() - self.last_landed < _LANDING_WITHIN

    @property
    def since(self) -> datetime | None:
        return datetime.fromtimestamp(self.health.since, UTC) if self.health.since else None

    @property
    def state(self) -> StreamState:
        return in_force(self.stream, self.snapshot)


class _Stored(NamedTuple):
    holds: list[HoldBrief]
    points: dict[str, list[Point]]
    widths_before: dict[str, int]
    last_landed: dict[str, datetime]


class ColumnRow(NamedTuple):
    name: str
    path: str
    type: str
    unit: str | None
    meaning: str | None
    in_contract: bool
    readers: list[str]


@router.get("/")
def overview(
    request: Request,
    services: Opened,
    period: Literal["hour", "day"] | None = None,
    find: str = "",
    refresh: bool = False,
) -> Response:
    values = _shared_values(request, services, known_streams(services), period)
    summaries: list[StreamSummary] = values["summaries"]
    found = [each for each in summaries if find.strip().casefold() in each.stream.name.casefold()]
    response = page(
        request,
        "overview.html",
        **values,
        rows=sorted(
            found, key=lambda each: (not each.health.state.is_stuck, not each.holds, each.stream.name)
        ),
        holds=sorted((hold for each in summaries for hold in each.holds), key=lambda hold: -hold.records),
        stuck=[each for each in summaries if each.health.state.is_stuck],
        unserved=[each for each in summaries if each.health.state is State.NO_WORKER],
        events=recent(services, _EVENTS_LISTED),
        periods={key: plots.PERIODS[key] for key in ("hour", "day")},
        find=find,
        refresh=refresh,
    )
    if refresh:
        response.headers["Refresh"] = str(_REFRESH_SECONDS)
    return response


@router.get("/streams/{name:path}")
def stream_page(
    request: Request,
    services: Opened,
    name: str,
    period: Literal["hour", "day", "week", "quarter"] | None = None,
    find: str = "",
) -> Response:
    with or_not_found():
        stream = services.stream(name)
    values = _shared_values(request, services, [stream], period)
    state = values["summaries"][0].state
    return page(
        request,
        "stream.html",
        **values,
        state=state,
        columns=[each for each in _columns(state) if find.strip().casefold() in _searchable(each)],
        events=recent(services, _EVENTS_LISTED, stream.name),
        periods=plots.PERIODS,
        find=find,
    )


def _shared_values(
    request: Request, services: Services, streams: Sequence[Stream], key: str | None
) -> dict[str, Any]:
    """Return the template values that both pages need. `key` names the period to plot."""
    now = clock.now()
    key = key or _default_period(services, now)
    period = plots.PERIODS[key]
    start, only = period.start(now), streams[0].name if len(streams) == 1 else None

    def read(connection: Connection) -> _Stored:
        # A query for each stream uses the index. One query for all would scan 90 days of every stream.
        points: dict[str, list[Point]] = {}
        for each in streams:
            points |= traffic.points(connection, period.span, start, each.name)
        holds = listings.hold_briefs(connection, only)
        return _Stored(holds, points, listings.widths(connection, start), listings.last_landed(connection))

    stored = services.read_ledger(read, _Stored([], {}, {}, {}))
    holds = defaultdict(list)
    for hold in stored.holds:
        holds[hold.stream].append(hold)
    lags: Lags = request.app.state.lags
    paired = list(zip(streams, snapshots(request, streams), strict=True))
    from_kafka = [each for each, snapshot in paired if reads_kafka(services.config, each, snapshot.progress)]
    behind = lags.of(from_kafka)
    summaries, found = [], healths(services, streams)
    for stream, snapshot in paired:
        name = stream.name
        series = plots.traffic(stored.points.get(name, ()), period, start, stored.widths_before.get(name, 0))
        last_landed = stored.last_landed.get(name)
        summaries.append(
            StreamSummary(stream, snapshot, holds[name], series, last_landed, behind.get(name), found[name])
        )
    return {
        "summaries": summaries,
        "traffic": plots.total([each.traffic for each in summaries], period),
        "period": period,
        "period_key": key,
        "slots": plots.slot_starts(period, start),
        "now": now,
        "listed": _HOLDS_LISTED,
        "lag_pending": len(behind) < len(from_kafka),
        "lag_error": lags.error if from_kafka else None,
    }


def _default_period(services: Services, now: datetime) -> str:
    """Return the period to plot by default: a day, unless the gate is so new that a day has one bar."""
    hour_ago = plots.PERIODS["hour"].start(now)
    return "day" if services.read_ledger(lambda c: listings.began_before(c, hour_ago), False) else "hour"


def _columns(state: StreamState) -> Iterator[ColumnRow]:
    promised = fields_by_path(state.contract.schema) if state.contract else {}
    for column in state.shape.columns:
        path, type_ = column.path, describe(column.type)
        stated = state.shape.semantics_of(path)
        readers = [each.name for each in state.rules.consumers if each.reads_path(path)]
        yield ColumnRow(column.name, path, type_, stated.unit, stated.meaning, path in promised, readers)


def _searchable(row: ColumnRow) -> str:
    texts = [row.name, row.path, row.type, row.unit or "", row.meaning or "", *row.readers]
    return "\n".join(texts).casefold()
