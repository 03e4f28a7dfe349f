"""A stream's one state, and how the reports of its workers add up to it."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto


class State(StrEnum):
    """What a stream is doing. If its workers differ, the state that is listed first wins."""

    STOPPED = auto()
    FAILING = auto()
    NO_TOPIC = auto()
    PAUSED = auto()
    LAGGING = auto()
    LANDING = auto()
    IDLE = auto()
    NO_WORKER = auto()

    @property
    def is_stuck(self) -> bool:
        return self in (State.STOPPED, State.FAILING)


@dataclass(frozen=True)
class Health:
    """A state, with why the stream is in it, and the Unix time since when."""

    state: State
    reason: str | None = None
    since: float | None = None


@dataclass(frozen=True)
class Report:
    """One worker's last word on a stream, and the partitions that it reads. Times are Unix times.

    `is_superseded`: the stream has had a commit since.
    """

    worker: str
    health: Health
    partitions: frozenset[int]
    heartbeat_at: float
    expires_at: float
    is_superseded: bool = False


def worst(healths: Iterable[Health]) -> Health:
    return min(healths, key=lambda each: (list(State).index(each.state), each.since or 0))


def health_of(reports: Iterable[Report], now: float, *, managed: bool = True) -> Health:
    """Return a stream's state. One that has stopped stays so without a worker, until a person acts."""
    by_age = sorted(reports, key=lambda each: each.heartbeat_at)
    if live := [each.health for each in by_age if each.expires_at > now]:
        return worst(live)
    if not managed:
        return Health(State.IDLE)  # Its loader writes the table, so it needs no worker.
    if not by_age:
        return Health(State.NO_WORKER, "No worker has run this stream. Start `driftgate run`.")
    last = by_age[-1]
    if last.health.state is State.STOPPED and not last.is_superseded:
        return last.health
    fate = "has ended" if last.expires_at <= last.heartbeat_at else "no longer sends heartbeats"
    reason = f"Its last worker {fate}. Start `driftgate run`."
    if last.health.state is State.FAILING:
        reason += f" That worker was failing: {last.health.reason}"
    return Health(State.NO_WORKER, reason, last.heartbeat_at)
