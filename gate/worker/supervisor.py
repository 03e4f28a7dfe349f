"""Keeps the states of all of a worker's streams, and notices when the consumer loop itself is stuck."""

from gate.config.streams import Stream
from gate.model.health import Health, State
from gate.services import Services
from gate.worker.heartbeat import Heartbeat
from gate.worker.stream_monitor import Finding, GroupView, StreamMonitor
from gate.worker.stream_task import StreamTask
from gate.worker.waits import Waits
from registry import clock

_REVIEW_SECONDS = 0.25


class Supervisor:
    """The consumer loop calls `review` as it comes round. Any thread may use `heartbeat` and `is_stuck`."""

    def __init__(self, services: Services, waits: Waits) -> None:
        self.heartbeat = Heartbeat(services, waits, self._findings)
        self._waits = waits
        self._monitors: list[tuple[Stream, StreamMonitor]] = []
        self._reviewed_at: float | None = None  # None unless the loop is running.

    @property
    def is_due(self) -> bool:
        return self._unreviewed_seconds > _REVIEW_SECONDS

    @property
    def is_stuck(self) -> bool:
        """Return whether the loop is running, and has not come round for as long as a job may take."""
        return self._unreviewed_seconds > self._waits.job

    def __enter__(self) -> None:
        self._reviewed_at = clock.monotonic()

    def __exit__(self, *_: object) -> None:
        self._reviewed_at = None

    def watch(self, task: StreamTask) -> None:
        self._monitors.append((task.stream, StreamMonitor(task, self._waits)))

    def review(self, group: GroupView) -> None:
        """Update each stream's state."""
        self._reviewed_at = clock.monotonic()
        for stream, monitor in self._monitors:
            monitor.review(group, self.heartbeat.others(stream.name))

    def stuck_streams(self, seconds: float = 0) -> dict[str, Health]:
        """Return the state of each stream that has been failing or stopped for at least `seconds`."""
        healths, began = self.heartbeat.healths().items(), clock.time() - seconds
        return {name: each for name, each in healths if each.state.is_stuck and (each.since or 0) <= began}

    @property
    def _unreviewed_seconds(self) -> float:
        reviewed_at = self._reviewed_at
        return 0 if reviewed_at is None else clock.monotonic() - reviewed_at

    def _findings(self) -> list[tuple[Stream, Finding]]:
        found = [(stream, monitor.finding) for stream, monitor in self._monitors]
        if self.is_stuck:
            reason = "The worker's consumer loop is stuck. Restart the worker."
            since = round(clock.time() - self._unreviewed_seconds)
            stuck = Finding(Health(State.FAILING, reason, since), frozenset(), is_proven=False)
            return [(stream, stuck) for stream, _ in found]
        return [(stream, finding) for stream, finding in found if finding]
