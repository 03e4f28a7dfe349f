"""The change log as a timeline, newest first, a page at a time, and the page of one event."""

from contextlib import closing
from itertools import islice
from typing import Annotated, Literal, NamedTuple

from fastapi import APIRouter, Path, Request, Response

from gate.actions.status import require_logged
from gate.changelog.events import Event, EventKind, read_event
from gate.ledger import listings
from gate.ledger.database import Connection
from gate.model.names import column_name
from gate.model.shape import Shape
from gate.services import Services
from gate.web.console.history import Wanted
from gate.web.console.pages import PAGE_SIZE, Before, Name, Opened, or_not_found, page
from gate.web.console.search import Search
from registry.errors import InputError
from registry.model import paths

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
    find: Name = "",
    column: Name = "",
    hold: Before = None,
    before: Before = None,
) -> Response:
    streams = {each.name: each for each in request.app.state.cached.streams()}
    if stream:
        with or_not_found():
            require_logged(services, stream)
    wanted = Wanted(Search(find))
    if column := column.strip():
        shape = request.app.state.cached.state(streams[stream]).shape if stream in streams else Shape()
        wanted = _of_column(wanted.search, column, shape)
    found = recent(services, PAGE_SIZE + 1, stream or None, before, wanted, event=kind or None, hold=hold)
    return page(
        request,
        "log.html",
        events=found[:PAGE_SIZE],
        older=found[PAGE_SIZE - 1].key if len(found) > PAGE_SIZE else None,
        before=before,
        asked={"stream": stream, "kind": kind, "find": find, "column": column, "hold": hold},
        wanted=wanted,
        streams=sorted({stream, *streams} - {""}),
        kinds=list(EventKind),
    )


@router.get("/log/{key}")
def event_page(request: Request, services: Opened, key: Annotated[int, Path(ge=0, lt=2**62)]) -> Response:
    found = [each for each in recent(services, 1, before=key + 1) if each.key == key]
    if not found:
        with or_not_found():
            raise InputError(f"The change log has no entry {key}.")
    return page(request, "event.html", events=found)


def recent(
    services: Services,
    limit: int,
    stream: str | None = None,
    before: int | None = None,
    wanted: Wanted | None = None,
    **equal: str | int | None,
) -> list[TimelineItem]:
    """Return the newest events that are `wanted`, filtered as `listings.newest_events` does."""

    def read(connection: Connection) -> list[tuple[int, str]]:
        if not wanted:
            return listings.newest_events(connection, limit, stream, before, **equal)
        with closing(listings.events_having(connection, wanted.pieces, stream, before, **equal)) as found:
            return list(islice(((key, body) for key, body in found if wanted.matches(body)), limit))

    bodies: list[tuple[int, str]] = services.read_ledger(read, [])
    return [TimelineItem(key, read_event(body)) for key, body in bodies]


def _of_column(search: Search, typed: str, shape: Shape) -> Wanted:
    """Return what is wanted of the field that a person means by its path or by its column's name."""
    if column := shape.by_path.get(typed) or next((c for c in shape.columns if c.name == typed), None):
        return Wanted(search, column.path, column.name)
    path = paths.canonical(typed)
    holder = next((shape.by_path[each] for each in paths.ancestors(path) if each in shape.by_path), None)
    return Wanted(search, path, holder.name if holder else column_name(path, ()), is_exact=False)
