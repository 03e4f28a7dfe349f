"""An entry of the change log, as its readers get it. Keys may be added to it, but never renamed."""

import uuid
from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum, auto
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from gate.decide.matrix import Matrix
from gate.model.consumer import downstream_json
from gate.model.health import Health, State
from registry import clock
from registry.drift.policies import Status, worst
from registry.drift.report import change_json

# The log for tables that belong to no stream. No topic pattern matches a name that starts with `__`.
OTHER_TABLES = "__tables"


class EventKind(StrEnum):
    CREATED = auto()
    EVOLVED = auto()
    HELD = auto()
    APPROVED = auto()
    REJECTED = auto()
    REVOKED = auto()
    REPLAYED = auto()
    CONTRACT_CHANGED = auto()
    REBUILT = auto()
    REPOSITIONED = auto()
    TABLE_DRIFT = auto()
    VALUE_DRIFT = auto()
    PRECISION_LOST = auto()
    STOPPED = auto()
    RESUMED = auto()
    RECONCILED = auto()
    NEW_TYPE = auto()
    ERASED = auto()
    EXPIRED = auto()
    RENAMED = auto()
    ACCEPTED = auto()
    DECLARED = auto()


class Event(BaseModel):
    """One decision about one stream."""

    model_config = ConfigDict(
        frozen=True,
        extra="allow",
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
    )

    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    """The same each time that the event is delivered."""
    at: datetime = Field(default_factory=clock.now)
    stream: str = ""
    event: EventKind
    status: Status = Status.UNCHANGED
    route: Literal["page", "channel"] = "channel"
    """`page` when data is held, a change is breaking or a stream has stopped."""
    run: str = ""
    """The worker or command that decided."""
    label: str | None = Field(default=None, serialization_alias="schema", validation_alias="schema")
    """The subject and version that was judged, or else a name made from its fingerprint."""
    changes: list[dict[str, Any]] = []
    """As in the diff report."""
    consumers: dict[str, Status] = {}
    owners: list[str] = []
    """The owners of the consumers that read a changed field."""
    downstream: list[dict[str, Any]] = Field(default=[], exclude_if=lambda found: not found)
    """The dbt `models` and `exposures` that depend on each changed `path`. It is left out if none do."""
    ddl: list[str] = []
    fingerprint: str | None = None
    """Of the remediation plan if data landed, or of the cause if it is held."""
    plan: dict[str, Any] | None = None
    hold: int | None = None
    by: str | None = None
    """The person who acted."""
    reason: str | None = None
    summary: str


def read_event(body: str) -> Event | None:
    """Parse a logged event. Return None if it is damaged, which `log --verify` reports."""
    try:
        return Event.model_validate_json(body)
    except ValidationError:
        return None


def judged(kind: EventKind, matrix: Matrix | None, summary: str, **details: Any) -> Event:
    """Build an event with a matrix's changes and consumers, routed to a page if data is held or broken."""
    if matrix:
        concerned = (each for each in matrix.consumers if each.findings or each.unjudged)
        details = {
            "status": matrix.status,
            "changes": changes_json(matrix),
            "consumers": {each.name: each.status for each in matrix.reported},
            "owners": sorted({each.owner for each in concerned if each.owner}),
            "downstream": downstream_json(matrix.downstream),
        } | details
    harm = worst([details.get("status", Status.UNCHANGED), *details.get("consumers", {}).values()])
    pages = kind == EventKind.HELD or (harm == Status.BREAKING and "by" not in details)
    return Event(event=kind, summary=summary, route="page" if pages else "channel", **details)


def state_event(stream: str, health: Health, owners: Iterable[str], run: str) -> Event:
    """Build the event that tells that a stream has stopped landing, which is a page, or has resumed."""
    details: dict[str, Any] = {"stream": stream, "state": health.state, "owners": sorted(owners), "run": run}
    if not health.state.is_stuck:
        return Event(event=EventKind.RESUMED, summary=f"Stream {stream} has resumed.", **details)
    opening = f"Stream {stream} is {'stopped' if health.state is State.STOPPED else 'failing'}: "
    summary = opening + (health.reason or "").removeprefix(opening)
    return Event(event=EventKind.STOPPED, summary=summary, route="page", **details)


def changes_json(matrix: Matrix | None) -> list[dict[str, Any]]:
    return [change_json(row.change, row.effective) for row in matrix.rows] if matrix else []
