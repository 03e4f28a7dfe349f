"""What the value checks find. A hold stores it as JSON, so attribute names are permanent."""

from enum import StrEnum, auto
from typing import Any, Literal, TypeAlias

import msgspec

from registry.drift.kinds import ChangeClass, Verdict
from registry.drift.policies import Status
from registry.model.types import Value

Dimension: TypeAlias = Literal["schema", "partition"]


class ValueCheck(StrEnum):
    """A check on a column's values. Each is also a key of a stream's `checks` setting."""

    MAGNITUDE = auto()
    EPOCH = auto()
    NEW_CODE = auto()
    NULL_RATE = auto()
    SCALE = auto()
    SIGN = auto()
    RELATION = auto()
    CONSTANT = auto()
    MISSING_CODE = auto()
    PATTERN = auto()

    @property
    def reads_profile(self) -> bool:
        """Whether the check works on a column's profile. The others work on samples of whole records."""
        return self in (self.MAGNITUDE, self.EPOCH, self.NEW_CODE, self.NULL_RATE)

    @property
    def is_about_size(self) -> bool:
        """Whether a conversion could mend what the check finds."""
        return self in (self.MAGNITUDE, self.SCALE, self.SIGN, self.RELATION)


class Source(Value, frozen=True):
    """The schemas or partitions that a drift comes from, also in `words`, and their `share` of records."""

    by: Dimension
    ids: tuple[int, ...]
    words: str
    share: float


class Segment(Value, frozen=True):
    """A column before and after a drift, in the `share` of records that one schema or partition has.

    Both are a single rate, or the 5th, 25th, 50th, 75th and 95th percentiles.
    """

    label: str
    share: float
    before: tuple[float, ...]
    after: tuple[float, ...]


class Evidence(Value, frozen=True):
    """What a check saw, in a `sentence`, and in `segments` whose numbers are a `measure` of the column.

    `subject` tells a check's findings in one column apart: it names the code, the trait or the relation.
    `step` is how far a level moved, as the logarithm of a factor or in hours, and `level` is where to.
    `rates` are the shares of the values that show the drift, before and after.
    `offsets` has, for each partition, about where the drift was first seen.
    """

    sentence: str = ""
    subject: str = ""
    step: float = 0.0
    level: float = 0.0
    rates: tuple[float, float] = (0.0, 1.0)
    factor: float | None = None
    source: Source | None = None
    measure: str = ""
    segments: tuple[Segment, ...] = ()
    offsets: dict[int, int] = msgspec.field(default_factory=dict)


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
    evidence: Evidence = Evidence()

    def covers(self, other: "Drift") -> bool:
        """Tell whether the other drift is this one seen again, with nothing new to report."""
        mine, theirs = self.evidence, other.evidence
        return (
            (self.path, self.check, mine.subject) == (other.path, other.check, theirs.subject)
            and is_same_shift(self.shift, other.shift)
            and is_same_step(mine.step, theirs.step)
            and set(other.codes) <= set(self.codes)
        )

    def with_evidence(self, **more: Any) -> "Drift":
        return msgspec.structs.replace(self, evidence=msgspec.structs.replace(self.evidence, **more))

    def to_json(self) -> dict[str, Any]:
        """Return the drift in the form of a diff report's change, with some more keys."""
        evidence = self.evidence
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
            "evidence": evidence.sentence or None,
            "factor": evidence.factor,
            "source": msgspec.to_builtins(evidence.source),
            "offsets": msgspec.to_builtins(evidence.offsets, str_keys=True),
            "measure": evidence.measure or None,
            "segments": msgspec.to_builtins(list(evidence.segments)),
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


def is_same_step(first: float, second: float) -> bool:
    """Tell whether two steps are as near as estimates of one step from two batches are."""
    return abs(first - second) <= 0.35 * max(abs(first), abs(second))
