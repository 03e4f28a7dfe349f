"""Why records do not land. Records whose refusals have the same key share a hold."""

from enum import StrEnum

from gate.decide.alterations import Obstacle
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


class Refusal(Value, frozen=True):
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
    obstacle: Obstacle | None = None
    exploding: str | None = None
    alarm: Alarm | None = None


def record_refusal(summary: str, label: str | None = None) -> Refusal:
    """For records that are set aside alone. Each keeps its own reason beside it."""
    return Refusal(Cause.RECORD, digest(summary), summary, label=label)


def table_refusal(obstacle: Obstacle, label: str | None = None, matrix: Matrix | None = None) -> Refusal:
    summary = f"{label or 'Data'} is held: {obstacle.reason.rstrip('.')}."
    key = digest([Cause.TABLE, obstacle.column, obstacle.type])
    return Refusal(Cause.TABLE, key, summary, label=label, matrix=matrix, obstacle=obstacle)


def limit_key(cap: str) -> str:
    return digest([Cause.LIMIT, cap])


def overflow_refusal(cause: Cause) -> Refusal:
    summary = f"Records are held for more {cause} causes than a stream lists one by one; replay sorts them."
    return Refusal(cause, digest([cause, "overflow"]), summary)
