"""Why records do not land. Records whose rejections have the same key share a hold."""

from collections.abc import Iterable
from enum import Enum, StrEnum

from msgspec import field
from msgspec.structs import replace

from gate.decide import summaries
from gate.decide.alterations import BlockedAlteration
from gate.decide.matrix import Matrix
from gate.model.value_drift import Alarm
from registry.drift.policies import Status
from registry.model.schema import Schema, digest
from registry.model.types import Value

MOST_NAMED = 100
OBSERVED_JSON = "Observed JSON"  # The label of values that no schema declares.


class Cause(StrEnum):
    SCHEMA = "schema"
    LIMIT = "limit"
    RECORD = "record"
    TABLE = "table"


class Rejection(Value, frozen=True):
    """Why some records are dead letters. A hold stores the rejection that opened it.

    `schema`: what was judged, after mapping.
    `dynamic_key_path`: the first object whose keys look made from data.
    `objects`: all such objects or, for a cap, the objects that would get the new columns.
    `caps`: the caps on new columns that the summary names.
    `value_paths`: the paths with values that their columns cannot hold.
    `malformed`: the fault is in the messages' own bytes, so that judging them again cannot help.
    `alarm`: what a value check has found.
    `event_types`: for a split stream's cap, the first of the types that would pass it.
    `is_other_type`: the schema may be that of another type of event, and not a version of the table's.
    """

    cause: Cause
    key: str
    summary: str
    status: Status = Status.BREAKING
    label: str | None = None
    matrix: Matrix | None = None
    schema: Schema | None = None
    blocked_alteration: BlockedAlteration | None = field(name="obstacle", default=None)
    dynamic_key_path: str | None = field(name="exploding", default=None)
    alarm: Alarm | None = None
    value_paths: frozenset[str] = frozenset()
    objects: frozenset[str] = frozenset()
    caps: frozenset[str] = frozenset()
    malformed: bool = False
    event_types: frozenset[str] = frozenset()
    is_other_type: bool = False

    @property
    def dynamic_objects(self) -> list[str]:
        return [] if self.dynamic_key_path is None else sorted({self.dynamic_key_path, *self.objects})

    def with_value_paths(self, more: Iterable[str]) -> "Rejection":
        """Add paths with values that do not fit, and name them in a summary that is about such values."""
        paths = self.value_paths.union(more)
        summary = self.summary.replace(summaries.unstorable(self.value_paths), summaries.unstorable(paths))
        return replace(self, summary=summary, value_paths=paths)

    def merged(self, later: "Rejection") -> "Rejection":
        """Return this rejection with what a later one that has the same key adds to it."""
        if new := sorted(later.event_types - self.event_types)[: MOST_NAMED - len(self.event_types)]:
            names = sorted([*self.event_types, *new])
            summary = summaries.too_many_types(names, is_all=len(names) < MOST_NAMED)
            return replace(self, summary=summary, event_types=frozenset(names))
        if (
            later.value_paths <= self.value_paths
            and later.objects <= self.objects
            and later.caps <= self.caps
        ):
            return self
        named = self.with_value_paths(later.value_paths)
        both = replace(
            named,
            summary=named.summary if later.caps <= self.caps else later.summary,
            objects=self.objects if len(self.objects) >= MOST_NAMED else self.objects | later.objects,
            caps=self.caps | later.caps,
        )
        dynamic = both.dynamic_objects
        return replace(both, summary=summaries.dynamic_keys(dynamic)) if dynamic else both


class RecordFault(Enum):
    """Why a single record is a dead letter. Never edit a value: its hash is the key of stored holds.

    The sentence that people read is in `summaries.RECORD_FAULTS`, and may be reworded.
    """

    UNKNOWN_SCHEMA = "they name a schema that the registry does not have."
    UNREADABLE_SCHEMA = "their schema cannot be read: {error}"
    UNDECODABLE = "they do not decode as {label}."
    INVALID = "they are not valid under {label}."
    NOT_JSON = "they are neither framed nor a JSON object."
    UNSTORABLE = "the table cannot store their values exactly."
    NOT_A_CHANGE = "they are not Debezium's change events."
    UNPLACED = "they have no usable key or position."
    BASE64_DECIMAL = "they have a decimal in base64."

    def rejection(self, label: str | None = None, error: str = "") -> Rejection:
        key = digest("Records are set aside because " + self.value.format(label=label, error=error))
        summary = summaries.RECORD_FAULTS[self.name].format(label=label, error=error)
        malformed = self in (RecordFault.UNDECODABLE, RecordFault.INVALID, RecordFault.NOT_JSON)
        return Rejection(Cause.RECORD, key, summary, label=label, malformed=malformed)


UNSTORABLE = RecordFault.UNSTORABLE.rejection()


def dynamic_key_paths(rejections: Iterable[Rejection]) -> frozenset[str]:
    return frozenset(path for each in rejections for path in each.dynamic_objects)


def table_rejection(
    blocked: BlockedAlteration, label: str | None = None, matrix: Matrix | None = None
) -> Rejection:
    summary = f"{label or 'Data'} is held: {blocked.reason.rstrip('.')}."
    key = digest([Cause.TABLE, blocked.column, blocked.type])
    return Rejection(Cause.TABLE, key, summary, label=label, matrix=matrix, blocked_alteration=blocked)


def limit_key(cap: str) -> str:
    return digest([Cause.LIMIT, cap])


def overflow_rejection(cause: Cause) -> Rejection:
    summary = f"Records are held for more {cause} causes than a stream lists one by one; replay sorts them."
    return Rejection(cause, digest([cause, "overflow"]), summary)
