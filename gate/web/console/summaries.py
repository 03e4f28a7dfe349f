"""Gathers what the first page and a stream's page show of each stream."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from fastapi import Request

from gate.actions.status import healths
from gate.config.streams import Stream
from gate.kafka.lag import reads_kafka
from gate.ledger import listings
from gate.ledger.database import Connection
from gate.ledger.listings import HoldBrief
from gate.ledger.records import Progress
from gate.ledger.traffic import Point
from gate.model.health import Health, State
from gate.model.rules import Rules
from gate.services import Services
from gate.web.console import plots
from gate.web.console.lags import Lag, Lags
from registry import clock


@dataclass(frozen=True)
class StreamSummary:
    stream: Stream
    rules: Rules
    progress: Progress
    holds: list[HoldBrief]
    traffic: plots.TrafficSeries
    last_landed: datetime | None
    lag: Lag | None
    health: Health

    @property
    def is_fed_by_files(self) -> bool:
        """Whether files are all that it has had. It then needs no worker."""
        has_no_worker = self.health.state is State.NO_WORKER and self.since is None
        return has_no_worker and self.progress.files > 0 and not self.progress.topic_id and not self.behind

    @property
    def behind(self) -> int:
        return (self.lag and self.lag.messages) or 0

    @property
    def since(self) -> datetime | None:
        return datetime.fromtimestamp(self.health.since, UTC) if self.health.since else None

    @property
    def paused(self) -> list[int]:
        """The Kafka partitions that its holds have paused."""
        holds = self.holds if self.rules.pause_on_hold else []
        return sorted({each for hold in holds for each in hold.partitions if each >= 0})


class Summaries(NamedTuple):
    """`holds` are the open holds, also of streams that have left the config. `values` are for the plots."""

    streams: list[StreamSummary]
    holds: list[HoldBrief]
    lag_error: str | None
    values: dict[str, Any]


class _Stored(NamedTuple):
    holds: list[HoldBrief]
    points: dict[str, list[Point]]
    widths_before: dict[str, int]
    last_landed: dict[str, datetime]


def summarize(request: Request, services: Services, only: Stream | None, key: str | None) -> Summaries:
    """Read one stream, or else all. `key` names the period to plot."""
    streams = [only] if only else request.app.state.cached.streams()
    now, name = clock.now(), only.name if only else None
    key = key or _default_period(services, now)
    period = plots.PERIODS[key]
    start = period.start(now)

    progress = defaultdict(
        Progress, services.read_ledger(lambda c: listings.progress(c, name), dict[str, Progress]())
    )
    from_kafka = [each for each in streams if reads_kafka(services.config, each, progress[each.name])]
    lags: Lags = request.app.state.lags
    lags.refresh(from_kafka)  # Kafka answers while the ledger is read.

    def read(c: Connection) -> _Stored:
        points = listings.points(c, period.span, start, name)
        widths, landed = listings.widths(c, start, name), listings.last_landed(c, name)
        return _Stored(listings.hold_briefs(c, name), points, widths, landed)

    stored, holds = services.read_ledger(read, _Stored([], {}, {}, {})), defaultdict(list)
    for hold in stored.holds:
        holds[hold.stream].append(hold)
    rules, health = request.app.state.cached.rules(streams), healths(services, streams)
    series = {
        name: plots.traffic(stored.points.get(name, ()), period, start, stored.widths_before.get(name, 0))
        for name in rules
    }
    is_new = not any(health[each.name].since or progress[each.name].topic_id for each in from_kafka)
    behind = lags.of(from_kafka, patient=is_new)

    def summary(stream: Stream, name: str) -> StreamSummary:
        about = stream, rules[name], progress[name], holds[name], series[name]
        return StreamSummary(*about, stored.last_landed.get(name), behind.get(name), health[name])

    summaries = [summary(each, each.name) for each in streams]
    values = {
        "traffic": plots.total([each.traffic for each in summaries], period),
        "period": period,
        "period_key": key,
        "slots": plots.slot_starts(period, start),
        "now": now,
        "lag_pending": len(behind) < len(from_kafka),
        "lag_measured_at": min((each.measured_at for each in behind.values()), default=None),
    }
    return Summaries(summaries, stored.holds, lags.error if from_kafka else None, values)


def _default_period(services: Services, now: datetime) -> str:
    """Return the period to plot by default: a day, unless the gate is so new that a day has one bar."""
    hour_ago = plots.PERIODS["hour"].start(now)
    return "day" if services.read_ledger(lambda c: listings.began_before(c, hour_ago), False) else "hour"
