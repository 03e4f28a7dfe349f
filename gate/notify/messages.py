"""Decides which receiver is notified of an event, and words the notification."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from gate.changelog.events import Event, EventKind
from gate.config.settings import Receiver
from gate.notify.escape import plain
from registry.drift.kinds import Kind
from registry.wording import counted, listed

_DAY_SECONDS = 86_400
_LONGEST_NAME = 100
_LONGEST_SUMMARY = 800
_LONGEST_LINE = 200
_MOST_LINES = 15


class Notification(NamedTuple):
    title: str
    body: str
    route: Literal["page", "channel", "digest"]


TEST_NOTIFICATION = Notification("Driftgate: a test", "This receiver works. Nothing is wrong.", "channel")


def week_of(now: float) -> int:
    """Return a Unix time's week number. Weeks begin on Monday at 00:00 UTC; 1970 began on a Thursday."""
    return int(now + 3 * _DAY_SECONDS) // (7 * _DAY_SECONDS)


def message_for(receiver: Receiver, event: Event) -> Notification | None:
    """Return the receiver's notification of an event, if any."""
    # Drift that holds data is logged as both `held` and `value_drift`. Only the first is sent.
    is_repeat = event.event == EventKind.VALUE_DRIFT and event.hold is not None
    is_routine = event.event in (EventKind.RECONCILED, EventKind.EXPIRED) and event.status.passes
    routes = {event.route, "page"} if event.event == EventKind.RESUMED else {event.route}  # Those paged, too.
    if is_repeat or is_routine or routes.isdisjoint(receiver.routes) or not _concerns(receiver, event):
        return None
    lines = [plain(event.summary, _LONGEST_SUMMARY)]
    if event.reason:
        lines.append(f"Reason: {plain(event.reason, _LONGEST_LINE)}")
    if event.event == EventKind.HELD:
        lines.append(f"Next: driftgate holds {event.hold}")
    if event.event == EventKind.STOPPED:
        lines.append("Next: driftgate status")
    lines.append(f"Event {event.id}, {event.at:%Y-%m-%d %H:%M} UTC")
    title = f"Driftgate: {plain(event.stream, _LONGEST_NAME)}: {event.event.replace('_', ' ')}"
    return Notification(title, "\n".join(lines), event.route)


def digest_for(receiver: Receiver, events: Iterable[Event]) -> Notification | None:
    """Return the weekly digest, if any: a line for each table that drifted, and each stream that grew."""
    additions: dict[str, list[str]] = {}
    drift: dict[tuple[str, str], list[str]] = {}
    for event in (each for each in events if "digest" in receiver.routes and _concerns(receiver, each)):
        details = event.model_extra or {}
        if event.event == EventKind.CREATED:
            additions.setdefault(event.stream, []).append("a new table")
        elif event.event == EventKind.EVOLVED:
            for change in (each for each in event.changes if each["kind"] == Kind.ADDED_FIELD):
                additions.setdefault(event.stream, []).append(f"`{change['path']}`")
        elif event.event == EventKind.TABLE_DRIFT:
            for finding in details.get("findings", ()):
                found = f"`{finding['column']}` ({finding['class']})"
                drift.setdefault((details["table"], details["database"]), []).append(found)
    lines: list[str] = []
    subjects = []
    for subject, noun, entries in (
        ("drift", "table", [(f"Drift in {table}", found) for (table, _), found in sorted(drift.items())]),
        ("additions", "stream", [(f"In {stream}", added) for stream, added in sorted(additions.items())]),
    ):
        if entries:
            subjects.append(f"{subject} in {counted(len(entries), noun)}")
            lines += _digest_lines(entries, noun)
    title = f"Driftgate: the week's {listed(subjects)}"
    return Notification(title, "\n".join([*lines, "In full: driftgate log"]), "digest") if lines else None


def _digest_lines(entries: list[tuple[str, list[str]]], noun: str) -> Iterator[str]:
    for heading, items in entries[:_MOST_LINES]:
        yield plain(f"{heading}: {listed(list(dict.fromkeys(items)))}", _LONGEST_LINE)
    if len(entries) > _MOST_LINES:
        yield f"And {counted(len(entries) - _MOST_LINES, f'more {noun}')}."


def _concerns(receiver: Receiver, event: Event) -> bool:
    names = {event.stream, getattr(event, "split_from", None)}
    of_stream = not receiver.streams or not names.isdisjoint(receiver.streams)
    return of_stream and (not receiver.owners or not set(receiver.owners).isdisjoint(event.owners))
