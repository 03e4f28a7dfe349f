"""The first page, which has all streams, and the page of one stream."""

from typing import Literal

from fastapi import APIRouter, Request, Response

from gate.actions.removed_streams import is_removed
from gate.decide.state import StreamState
from gate.ledger import listings
from gate.web.console import plots
from gate.web.console.columns import column_rows
from gate.web.console.descriptions import descriptions
from gate.web.console.log import recent
from gate.web.console.pages import PAGE_SIZE, Name, Opened, Start, or_not_found, page, part_of
from gate.web.console.problems import headline, problems, worst_first
from gate.web.console.search import Search
from gate.web.console.summaries import summarize
from registry.errors import UnavailableError

_LISTED = 3
_EVENTS_LISTED = 5

router = APIRouter()


@router.get("/")
def overview(
    request: Request,
    services: Opened,
    period: Literal["hour", "day"] | None = None,
    find: Name = "",
    refresh: bool = False,
    start: Start = 0,
) -> Response:
    found, search = summarize(request, services, None, period), Search(find)
    wrong = problems(found.streams, found.lag_error)
    rows = [each for each in found.streams if search.finds(each.stream.name, each.stream.topic)]
    return page(
        request,
        "overview.html",
        **found.values,
        waiting=len(found.holds),
        headline=headline(wrong, len(found.holds)),
        problems=wrong,
        lag_error=found.lag_error,
        count=len(found.streams),
        removed=len({each.stream for each in found.holds} - {each.stream.name for each in found.streams}),
        rows=part_of(sorted(rows, key=worst_first), start, PAGE_SIZE),
        holds=sorted(found.holds, key=lambda hold: -hold.records),
        listed=_LISTED,
        events=recent(services, _EVENTS_LISTED),
        periods={key: plots.PERIODS[key] for key in ("hour", "day")},
        find=find,
        refresh=refresh,
    )


@router.get("/streams/{name:path}")
def stream_page(
    request: Request,
    services: Opened,
    name: str,
    period: Literal["hour", "day", "week", "quarter"] | None = None,
    find: Name = "",
    start: Start = 0,
) -> Response:
    if is_removed(services, name):
        holds = services.read_ledger(lambda c: listings.hold_briefs(c, name), list[listings.HoldBrief]())
        events = recent(services, _EVENTS_LISTED, name)
        return page(request, "removed.html", name=name, holds=holds, listed=_LISTED, events=events)
    with or_not_found():
        stream = services.stream(name)
    found, search = summarize(request, services, stream, period), Search(find)
    state: StreamState = request.app.state.cached.state(stream)
    try:
        described, registry_error = descriptions(stream, state, services.registry), None
    except UnavailableError as error:
        described, registry_error = {}, str(error)
    return page(
        request,
        "stream.html",
        **found.values,
        summary=found.streams[0],
        problems=problems(found.streams, found.lag_error),
        lag_error=found.lag_error,
        registry_error=registry_error,
        state=state,
        columns=part_of([each for each in column_rows(state, described) if each.matches(search)], start),
        listed=_LISTED,
        events=recent(services, _EVENTS_LISTED, stream.name),
        periods=plots.PERIODS,
        find=find,
    )
