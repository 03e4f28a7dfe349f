"""The overview of all streams, and the page of one stream."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from fastapi import APIRouter, Request, Response

from gate.actions.status import known_streams
from gate.config.streams import Stream
from gate.decide.state import StreamState
from gate.kafka.lag import reads_kafka
from gate.ledger import listings, traffic
from gate.ledger.database import Connection
from gate.ledger.listings import HoldBrief
from gate.ledger.records import LedgerSnapshot
from gate.ledger.traffic import Point
from gate.services import Services
from gate.web.console import plots
from gate.web.console.lags import Lags
from gate.web.console.log import recent
from gate.web.console.pages import Opened, or_not_found, page
from gate.web.console.reading import from_ledger, in_force, snapshots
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

    @property
    def is_landing(self) -> bool:
        return self.last_landed is not None and clock.now() - self.last_landed < _LANDING_WITHIN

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
    everything = known_streams(services)
    values = _shared_values(request, services, everything, period)
    summaries = [
        each for each in values["summaries"] if find.strip().casefold() in each.stream.name.casefold()
    ]
    holds = sorted(
        (hold for each in values["summaries"] for hold in each.holds), key=lambda hold: -hold.records
    )
    response = page(
        request,
        "overview.html",
        **values,
        rows=sorted(summaries, key=lambda each: (not each.holds, each.stream.name)),
        holds=holds,
        listed=_HOLDS_LISTED,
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
    columns, wanted = _columns(state), find.strip().casefold()
    return page(
        request,
        "stream.html",
        **values,
        state=state,
        columns=[each for each in columns if wanted in _searchable(each)],
        listed=_HOLDS_LISTED,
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
        return _Stored(
            listings.hold_briefs(connection, only),
            # A query for each stream uses the index. One query for all would scan 90 days of every stream.
            {
                name: points
                for each in streams
                for name, points in traffic.points(connection, period.span, start, each.name).items()
            },
            listings.widths(connection, start),
            listings.last_landed(connection),
        )

    stored = from_ledger(services, read, _Stored([], {}, {}, {}))
    holds: dict[str, list[HoldBrief]] = {}
    for hold in stored.holds:
        holds.setdefault(hold.stream, []).append(hold)
    lags: Lags = request.app.state.lags
    paired = list(zip(streams, snapshots(request, streams), strict=True))
    from_kafka = [each for each, snapshot in paired if reads_kafka(services.config, each, snapshot.progress)]
    behind = lags.of(from_kafka)
    summaries = [
        StreamSummary(
            each,
            snapshot,
            holds.get(each.name, []),
            plots.traffic(
                stored.points.get(each.name, ()), period, start, stored.widths_before.get(each.name, 0)
            ),
            stored.last_landed.get(each.name),
            behind.get(each.name),
        )
        for each, snapshot in paired
    ]
    return {
        "summaries": summaries,
        "traffic": plots.total([each.traffic for each in summaries], period),
        "period": period,
        "period_key": key,
        "slots": plots.slot_starts(period, start),
        "now": now,
        "lag_pending": len(behind) < len(from_kafka),
        "lag_error": lags.error if from_kafka else None,
    }


def _default_period(services: Services, now: datetime) -> str:
    """Return the period to plot by default: a day, unless the gate is so new that a day has one bar."""
    hour_ago = plots.PERIODS["hour"].start(now)
    return "day" if from_ledger(services, lambda c: listings.began_before(c, hour_ago), False) else "hour"


def _columns(state: StreamState) -> list[ColumnRow]:
    promised = fields_by_path(state.contract.schema) if state.contract else {}
    return [
        ColumnRow(
            column.name,
            column.path,
            describe(column.type),
            stated.unit,
            stated.meaning,
            column.path in promised,
            [each.name for each in state.rules.consumers if each.reads_path(column.path)],
        )
        for column in state.shape.columns
        for stated in [state.shape.semantics_of(column.path)]
    ]


def _searchable(row: ColumnRow) -> str:
    texts = [row.name, row.path, row.type, row.unit or "", row.meaning or "", *row.readers]
    return "\n".join(texts).casefold()
