"""The change log as a timeline, newest first, a page at a time."""

from typing import Literal, NamedTuple

from fastapi import APIRouter, Request, Response

from gate.actions.status import known_streams
from gate.changelog.events import Event, EventKind, read_event
from gate.ledger import listings
from gate.services import Services
from gate.web.console.pages import PAGE_SIZE, Before, Name, Opened, page

router = APIRouter()


class TimelineItem(NamedTuple):
    """An event and its paging key. `event` is None if the logged text is damaged."""

    key: int
    event: Event | None


@router.get("/log")
def timeline(
    request: Request,
    services: Opened,
    stream: Name = "",
    kind: EventKind | Literal[""] = "",
    before: Before = None,
) -> Response:
    found = recent(services, PAGE_SIZE + 1, stream or None, before, event=kind or None)
    return page(
        request,
        "log.html",
        events=found[:PAGE_SIZE],
        older=found[PAGE_SIZE - 1].key if len(found) > PAGE_SIZE else None,
        before=before,
        stream=stream,
        streams=sorted({stream, *(each.name for each in known_streams(services))} - {""}),
        kind=kind,
        kinds=list(EventKind),
    )


def recent(
    services: Services,
    limit: int,
    stream: str | None = None,
    before: int | None = None,
    **equal: str | int | None,
) -> list[TimelineItem]:
    """Return the newest events, filtered as `listings.newest_events` does."""
    found: list[tuple[int, str]] = services.read_ledger(
        lambda c: listings.newest_events(c, limit, stream, before, **equal), []
    )
    return [TimelineItem(key, read_event(body)) for key, body in found]
