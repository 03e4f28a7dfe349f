"""Decides which receiver is notified of an event, and words the notification."""

from collections.abc import Iterable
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
    routes = {event.route, "page"} if event.event == EventKind.RESUMED else {event.route}  # Those paged, too.
    if is_repeat or routes.isdisjoint(receiver.routes) or not _concerns(receiver, event):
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
    """Return the weekly digest, with a line for each stream that is new or has new fields, if any."""
    additions: dict[str, list[str]] = {}
    for event in (each for each in events if "digest" in receiver.routes and _concerns(receiver, each)):
        if event.event == EventKind.CREATED:
            additions.setdefault(event.stream, []).append("a new table")
        elif event.event == EventKind.EVOLVED:
            for change in (each for each in event.changes if each["kind"] == Kind.ADDED_FIELD):
                additions.setdefault(event.stream, []).append(f"`{change['path']}`")
    if not additions:
        return None
    lines = [
        plain(f"In {stream}: {listed(list(dict.fromkeys(added)))}", _LONGEST_LINE)
        for stream, added in sorted(additions.items())
    ]
    rest = [f"And {counted(len(lines) - _MOST_LINES, 'more stream')}."] if len(lines) > _MOST_LINES else []
    title = f"Driftgate: the week's additions in {counted(len(lines), 'stream')}"
    return Notification(title, "\n".join([*lines[:_MOST_LINES], *rest, "In full: driftgate log"]), "digest")


def _concerns(receiver: Receiver, event: Event) -> bool:
    of_stream = not receiver.streams or event.stream in receiver.streams
    return of_stream and (not receiver.owners or not set(receiver.owners).isdisjoint(event.owners))
