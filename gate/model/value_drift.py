"""What the value checks find. A hold stores it as JSON, so attribute names are permanent."""

from enum import StrEnum, auto
from typing import Any

from registry.drift.kinds import ChangeClass, Verdict
from registry.drift.policies import Status
from registry.model.types import Value


class ValueCheck(StrEnum):
    """A check on a column's values. Each is also a key of a stream's `checks` setting."""

    MAGNITUDE = auto()
    EPOCH = auto()
    NEW_CODE = auto()
    NULL_RATE = auto()


class Drift(Value, frozen=True):
    """A change in one column's values that no schema declared.

    `share` is the part of the values that drifted, and `shift` how far their magnitude moved, in tenths of a
    power of ten. `codes` are the new values of a column that has few, such as a status. `related_event` is
    the id of a logged change that explains the drift.
    """

    path: str
    check: ValueCheck
    before: str
    after: str
    cause: str
    share: float | None = None
    shift: int = 0
    codes: tuple[str, ...] = ()
    related_event: str | None = None

    def covers(self, other: "Drift") -> bool:
        """Tell whether the other drift is this one seen again, with nothing new to report."""
        return (
            (self.path, self.check) == (other.path, other.check)
            and is_same_shift(self.shift, other.shift)
            and set(other.codes) <= set(self.codes)
        )

    def to_json(self) -> dict[str, Any]:
        """Return the drift in the form of a diff report's change, with some more keys."""
        return {
            "path": self.path,
            "kind": self.check.value,
            "class": ChangeClass.SEMANTIC.value,
            "verdict": Verdict.REVIEW.value,
            "before": self.before,
            "after": self.after,
            "possible_rename": None,
            "likely_cause": self.cause,
            "share": self.share,
            "related_event": self.related_event,
        }


class Alarm(Value, frozen=True):
    """Drifts that are reported together. `readers` has the owner of each consumer that reads one."""

    drifts: tuple[Drift, ...]
    readers: dict[str, str | None]

    def covers(self, drift: Drift) -> bool:
        return any(each.covers(drift) for each in self.drifts)

    @property
    def details(self) -> dict[str, Any]:
        """The keys that an event about these drifts has."""
        return {
            "changes": [each.to_json() for each in self.drifts],
            "consumers": dict.fromkeys(self.readers, Status.REVIEW),
            "owners": sorted({owner for owner in self.readers.values() if owner}),
        }


def is_same_shift(first: int, second: int) -> bool:
    """Tell whether two shifts are within a factor of ten, as estimates of one jump from two batches are."""
    return abs(first - second) < 10
