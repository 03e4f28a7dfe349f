"""Counts a stream's decisions from its change log, so that every process has the same figures."""

from collections import Counter
from dataclasses import dataclass, field

from gate.changelog.events import Event, EventKind
from gate.decide.rejection import Cause

_DEVIATIONS = (EventKind.EVOLVED, EventKind.HELD, EventKind.TABLE_DRIFT, EventKind.VALUE_DRIFT)


@dataclass
class Decisions:
    """A stream's counts of decisions. `deviations` are by class of change, and `value_drifts` by check."""

    deviations: Counter[str] = field(default_factory=Counter)
    value_drifts: Counter[str] = field(default_factory=Counter)
    halts: int = 0
    plan_changes: int = 0
    plan: str | None = None

    def count(self, event: Event, cause: Cause | None) -> None:
        """Add an event to the counts. `cause` is the cause of the hold that the event opens, if any."""
        # A value check's hold is also logged as `value_drift`, and must count only once.
        if event.event in _DEVIATIONS and cause != Cause.RECORD:
            self.deviations.update(each["class"] for each in event.changes if "class" in each)
        if event.event == EventKind.VALUE_DRIFT:
            self.value_drifts.update(each["kind"] for each in event.changes)
        self.halts += cause not in (None, Cause.RECORD)
        if event.plan is not None:
            self.plan_changes += self.plan not in (None, event.fingerprint)
            self.plan = event.fingerprint
