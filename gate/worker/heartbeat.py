"""Writes this worker's reports to the ledger, reads the other workers', and logs stops and resumptions."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from gate.changelog.events import read_event, state_event
from gate.config.streams import Stream
from gate.ledger import states
from gate.ledger.records import LoggedEvent
from gate.model.health import Health, Report, State, worst
from gate.runtime.printable import printable
from gate.services import Services
from gate.worker.stream_monitor import Finding, describe
from gate.worker.waits import Waits
from registry import clock
from registry.wording import shortened

_LONGEST_REASON = 2000


class Heartbeat:
    """`findings` returns what this worker knows of each stream. One thread beats, and any may ask."""

    def __init__(
        self, services: Services, waits: Waits, findings: Callable[[], list[tuple[Stream, Finding]]]
    ) -> None:
        self.has_beaten = False
        self._services = services
        self._waits = waits
        self._findings = findings
        self._others: Mapping[str, list[Report]] = {}
        self._written: dict[str, Finding] = {}
        self._renewed_at = float("-inf")
        self._trying_since: float | None = None
        self._error: str | None = None

    def others(self, stream: str) -> list[Report]:
        """Return the other workers' reports of a stream that were current at the last heartbeat."""
        return self._others.get(stream, [])

    @property
    def ledger_fault(self) -> Health | None:
        """Return every stream's state while the ledger does not take this worker's heartbeats."""
        since = self._trying_since
        if since is None or not (self._error or clock.time() - since > self._waits.expiry / 3):
            return None
        return Health(State.FAILING, self._error or "The ledger does not answer. Check its database.", since)

    @property
    def is_due(self) -> bool:
        """Return whether `beat` may have something to write. This does no I/O."""
        return self._is_time or bool(self._changed())

    def healths(self) -> dict[str, Health]:
        """Return each stream's state, as the ledger has it or would have it. This does no I/O."""
        fault = self.ledger_fault
        return {
            stream.name: worst([own.health, *([fault] if fault else self._others_healths(stream))])
            for stream, own in self._findings()
        }

    def beat(self, *, is_last: bool = False) -> None:
        """Write the reports that have changed, or all if it is time. The last ones expire at once."""
        is_whole = is_last or self._is_time
        if not (findings := self._findings() if is_whole else self._changed()):
            return
        self._trying_since = self._trying_since or clock.time()
        try:
            self._exchange(findings, 0 if is_last else self._waits.expiry)
        except Exception as error:
            self._error = describe(error)
            raise
        self._written |= {stream.name: own for stream, own in findings}
        if is_whole:
            self._renewed_at = clock.monotonic()
        self._trying_since, self._error, self.has_beaten = None, None, True

    @property
    def _is_time(self) -> bool:
        return self._trying_since is not None or clock.monotonic() - self._renewed_at >= self._waits.heartbeat

    def _changed(self) -> list[tuple[Stream, Finding]]:
        return [(stream, own) for stream, own in self._findings() if own != self._written.get(stream.name)]

    def _others_healths(self, stream: Stream) -> list[Health]:
        return [each.health for each in self.others(stream.name)]

    def _exchange(self, findings: list[tuple[Stream, Finding]], seconds: float) -> None:
        run, now = self._services.run, clock.time()
        reports = {
            stream.name: Report(run, _storable(own.health), own.partitions, now, now + seconds)
            for stream, own in findings
        }
        with self._services.ledger.writing() as connection:
            states.write(connection, reports, now)
            found, last_events = states.read(connection), states.last_events(connection)
        self._others = {
            name: [each for each in all_ if each.worker != run and each.expires_at > now]
            for name, all_ in found.items()
        }
        for stream, own in findings:
            health = worst([reports[stream.name].health, *self._others_healths(stream)])
            self._announce(stream, health, last_events.get(stream.name), is_proven=own.is_proven)

    def _announce(self, stream: Stream, health: Health, last: LoggedEvent | None, *, is_proven: bool) -> None:
        """Log `stopped` once for a stop or a lasting failure, and `resumed` once it is over."""
        event = read_event(last.body) if last else None
        told = State(getattr(event, "state", State.IDLE))
        if health.state is State.FAILING:
            is_news = not told.is_stuck and clock.time() - (health.since or 0) >= self._waits.outage
        elif health.state is State.STOPPED:
            is_news = told is not State.STOPPED
        else:
            is_news = told.is_stuck and is_proven
        if is_news:
            owners = {each.owner for each in stream.rules.consumers if each.owner}
            body = state_event(stream.name, health, owners, self._services.run).model_dump_json()
            with self._services.ledger.writing() as connection:
                states.append_event(connection, stream.name, body, last.number if last else 0)
            self._services.notifier.wake(has_news=True)


def _storable(health: Health) -> Health:
    """Make the reason text that any database takes, since it may quote a service's reply."""
    reason = health.reason and printable(shortened(health.reason, _LONGEST_REASON))
    return replace(health, reason=reason and reason.encode(errors="backslashreplace").decode())
