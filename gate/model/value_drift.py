"""What the watch finds. A hold stores it as JSON, so attribute names are permanent."""

from enum import StrEnum, auto
from typing import Any

from registry.drift.kinds import ChangeClass
from registry.drift.policies import Status, Verdict
from registry.model.types import Value


class ValueCheck(StrEnum):
    """Each is also a key of a stream's `checks`."""

    MAGNITUDE = auto()
    EPOCH = auto()
    NEW_CODE = auto()
    NULL_RATE = auto()


class Drift(Value, frozen=True):
    """
    `share`: of the column's values, those that have drifted.
    `shift`: by how many bins the magnitude has moved.
    `codes`: the new ones.
    `related_event`: the id of the recorded change that explains it.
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
        """Whether a person who has seen this would find nothing new in the other."""
        return (
            (self.path, self.check) == (other.path, other.check)
            and is_same_shift(self.shift, other.shift)
            and set(other.codes) <= set(self.codes)
        )

    def to_json(self) -> dict[str, Any]:
        """As a change of the diff report, with more keys."""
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
    """Drifts that are told together. `readers` has each consumer that reads one, and its owner."""

    drifts: tuple[Drift, ...]
    readers: dict[str, str | None]

    def covers(self, drift: Drift) -> bool:
        return any(each.covers(drift) for each in self.drifts)

    @property
    def details(self) -> dict[str, Any]:
        """For an event."""
        return {
            "changes": [each.to_json() for each in self.drifts],
            "consumers": dict.fromkeys(self.readers, Status.REVIEW),
            "owners": sorted({owner for owner in self.readers.values() if owner}),
        }


def is_same_shift(first: int, second: int) -> bool:
    """Estimates from different batches differ, but by less than a factor of ten."""
    return abs(first - second) < 10
