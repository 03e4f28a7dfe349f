"""Writes the change log's record of a reconciliation, which has no value from any row."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from gate.audit.events import log_event
from gate.audit.target import Target
from gate.changelog.events import Event, EventKind
from gate.services import Services
from registry.drift.policies import Status
from registry.errors import DriftgateError

# Keys that an event has for another purpose, and those that are rewritten here.
_LEFT_OUT = ("stream", "summary", "next", "checks", "plans")


def record(services: Services, subject: Target, report: dict[str, Any]) -> None:
    """Append the record to the log of the subject's stream, or else to that of other tables."""
    event = _event(report)
    if subject.stream:
        with suppress(DriftgateError):  # A stream's log is committed to the warehouse, which may refuse.
            return log_event(services, subject, event)
    return log_event(services, replace(subject, stream=None), event)


def _event(report: dict[str, Any]) -> Event:
    details = {key: value for key, value in report.items() if key not in _LEFT_OUT}
    details["checks"] = [_without(check, "values") for check in report["checks"]]
    if "plans" in report:
        details["plans"] = {side: _without(plan, "null_as") for side, plan in report["plans"].items()}
    status = Status.UNCHANGED if report["passed"] else Status.REVIEW
    return Event(event=EventKind.RECONCILED, status=status, summary=report["summary"], **details)


def _without(part: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in part.items() if name != key}
