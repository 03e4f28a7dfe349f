"""Turns the ledger's sparse traffic points into evenly spaced series, and a series into an SVG path."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from gate.ledger.traffic import Point, Span


class Period(NamedTuple):
    """A time range to plot as `slots` bars. Each bar covers `seconds`, which `unit` says in words."""

    label: str
    span: Span
    seconds: int
    slots: int
    unit: str

    def start(self, now: datetime) -> datetime:
        """Return when the first slot starts, such that the last slot contains `now`."""
        slot = int(now.timestamp()) // self.seconds - self.slots + 1
        return datetime.fromtimestamp(slot * self.seconds, UTC)


PERIODS = {
    "hour": Period("1 hour", Span.MINUTE, 60, 60, "minute"),
    "day": Period("24 hours", Span.HOUR, 3600, 24, "hour"),
    "week": Period("7 days", Span.HOUR, 3 * 3600, 56, "3 hours"),
    "quarter": Period("90 days", Span.HOUR, 86_400, 90, "day"),
}


@dataclass(frozen=True)
class Series:
    """One value for each slot. Its SVG paths fit a box that is one unit wide for each slot, and 100 high."""

    values: Sequence[int]

    @property
    def top(self) -> int:
        return max(self.values)

    @property
    def bars(self) -> str:
        """Return the SVG path of a bar chart, in which every count above zero is high enough to see."""
        top = self.top
        heights = ((at, max(3, 100 * value // top)) for at, value in enumerate(self.values) if value)
        return "".join(f"M{at}.1 100v-{height}h.8v{height}z" for at, height in heights)

    @property
    def steps(self) -> str:
        """Return the path of a step chart, scaled from the least value so that small changes show."""
        least = min(self.values)
        floor, rise = 75 if least else 100, self.top - least or 1
        heights = (floor - floor * (value - least) / rise for value in self.values)
        runs = [(y, len(list(run))) for y, run in groupby(heights)]
        return f"M0 {runs[0][0]:.4g}" + "".join(f"V{y:.4g}h{length}" for y, length in runs)


class TrafficSeries(NamedTuple):
    landed: Series
    dead_lettered: Series
    columns: Series


def traffic(points: Iterable[Point], period: Period, start: datetime, width_before: int) -> TrafficSeries:
    """Sort points into slots. A slot without a commit has no records, and the previous slot's width."""
    landed, dead_lettered, widths = [0] * period.slots, [0] * period.slots, {}
    size = timedelta(seconds=period.seconds)
    for point in points:
        slot = min((point.start - start) // size, period.slots - 1)  # A worker's clock may be ahead.
        landed[slot] += point.landed
        dead_lettered[slot] += point.dead_lettered
        widths[slot] = point.columns
    columns = [width_before]
    for slot in range(period.slots):
        columns.append(widths.get(slot, columns[-1]))
    return TrafficSeries(Series(landed), Series(dead_lettered), Series(columns[1:]))


def total(parts: Sequence[TrafficSeries], period: Period) -> TrafficSeries:
    def added(each: Iterable[Series]) -> Series:
        return Series([sum(slot) for slot in zip([0] * period.slots, *(s.values for s in each), strict=True)])

    return TrafficSeries(*(added(part[at] for part in parts) for at in range(len(TrafficSeries._fields))))


def slot_starts(period: Period, start: datetime) -> list[datetime]:
    return [start + timedelta(seconds=period.seconds * slot) for slot in range(period.slots)]
