"""Why records do not land. Records whose refusals have the same key share a hold."""

from enum import StrEnum

from msgspec import field

from gate.decide.alterations import BlockedAlteration
from gate.decide.matrix import Matrix
from gate.model.value_drift import Alarm
from registry.drift.policies import Status
from registry.model.schema import Schema, digest
from registry.model.types import Value


class Cause(StrEnum):
    SCHEMA = "schema"
    LIMIT = "limit"
    RECORD = "record"
    TABLE = "table"


class Rejection(Value, frozen=True):
    """`schema` is what was judged, after mapping. `exploding` is a record whose keys look made from data.

    `alarm` is what a value check that is set to hold has found.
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


def record_rejection(summary: str, label: str | None = None) -> Rejection:
    """For records that are set aside alone. Each keeps its own reason beside it."""
    return Rejection(Cause.RECORD, digest(summary), summary, label=label)


def table_rejection(
    blocked_alteration: BlockedAlteration, label: str | None = None, matrix: Matrix | None = None
) -> Rejection:
    summary = f"{label or 'Data'} is held: {blocked_alteration.reason.rstrip('.')}."
    key = digest([Cause.TABLE, blocked_alteration.column, blocked_alteration.type])
    return Rejection(
        Cause.TABLE, key, summary, label=label, matrix=matrix, blocked_alteration=blocked_alteration
    )


def limit_key(cap: str) -> str:
    return digest([Cause.LIMIT, cap])


def overflow_rejection(cause: Cause) -> Rejection:
    summary = f"Records are held for more {cause} causes than a stream lists one by one; replay sorts them."
    return Rejection(cause, digest([cause, "overflow"]), summary)
