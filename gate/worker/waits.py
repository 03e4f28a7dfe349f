"""How long a worker waits for each thing. All follow from `timeouts.call_seconds`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Waits:
    """Seconds. The docstrings give them for the default of `call`, 20."""

    call: float

    @property
    def job(self) -> float:
        """A job's deadline, which leaves a silent call time to fail and name its service: 40."""
        return 1.5 * self.call + 10

    @property
    def upkeep(self) -> float:
        """The deadline of a stream's maintenance, or of a check of live tables: 600."""
        return 15 * self.job

    @property
    def stall(self) -> float:
        """How long messages may wait in a partition that nothing reads: 40."""
        return max(2 * self.call, 10)

    @property
    def outage(self) -> float:
        """How long a stream fails before it pages: 30."""
        return max(1.5 * self.call, 3)

    @property
    def retry(self) -> float:
        """The longest delay before another attempt: 10."""
        return min(max(self.call / 2, 1), 30)

    @property
    def heartbeat(self) -> float:
        """Between two heartbeats: 5."""
        return min(max(self.call / 4, 0.5), 5)

    @property
    def expiry(self) -> float:
        """After a heartbeat, until the worker counts as gone: 30."""
        return max(1.5 * self.call, 5)

    @property
    def survey(self) -> float:
        """Between two looks at the topics' ends: 2."""
        return min(self.heartbeat, 2)

    @property
    def shutdown(self) -> float:
        """From SIGTERM until the worker leaves whatever is unfinished: 25."""
        return min(self.call + 8, 25)

    @property
    def drain(self) -> float:
        """The part of `shutdown` for landing what has been read: 12.5."""
        return self.shutdown / 2
