"""The list of holds, a hold's page, and the forms that resolve it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl

import pyarrow as pa
from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse

from gate.actions import approve, replay
from gate.actions.actor import Actor
from gate.actions.status import hold_details
from gate.decide.advice import advised_approvals
from gate.decide.approval_request import ApprovalRequest
from gate.ledger import listings
from gate.ledger.records import Hold
from gate.services import Services
from gate.web.console import choices
from gate.web.console.log import recent
from gate.web.console.pages import PAGE_SIZE, Before, Name, Opened, explained, or_not_found, page, root
from registry.api.access import Role, authorize, requires
from registry.errors import DriftgateError, InputError

_PREVIEW_ROWS = 5
_LONGEST_CELL = 200
_DEFAULT_ACTOR = "console"

router = APIRouter(prefix="/holds")


async def _posted(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await request.body()).decode(errors="replace")))


@router.get("")
def list_holds(
    request: Request, services: Opened, stream: Name = "", closed: bool = False, before: Before = None
) -> Response:
    found: list[listings.HoldBrief] = services.read_ledger(
        lambda c: listings.hold_briefs(c, stream or None, closed=closed, before=before, limit=PAGE_SIZE + 1),
        [],
    )
    holds, older = found[:PAGE_SIZE], found[PAGE_SIZE - 1].id if len(found) > PAGE_SIZE else None
    return page(request, "holds.html", holds=holds, older=older, before=before, stream=stream, closed=closed)


@router.get("/{id_}")
def hold_page(request: Request, services: Opened, id_: int) -> Response:
    return _page(request, services, _find(services, id_))


@router.get("/{id_}/preview")
def preview(request: Request, services: Opened, id_: int) -> Response:
    """Show what an approval would do. Nothing changes, so the URL can be shared."""
    if not _may_approve(request):
        authorize(request, Role.APPROVE)
    hold, values = _find(services, id_), dict(request.query_params)
    try:
        found = approve.preview(services, id_, _approval(hold, values))
    except DriftgateError as error:
        return _page(request, services, hold, values, error)
    return _page(request, services, hold, values, preview=found, rows=_cells(found.rows))


@router.post("/{id_}/{action}")
def resolve(
    request: Request,
    token: Annotated[str | None, Depends(requires(Role.APPROVE))],
    services: Opened,
    values: Annotated[dict[str, str], Depends(_posted)],
    id_: int,
    action: Literal["approve", "reject", "replay"],
) -> Response:
    """Approve, reject or replay a hold. Unlike the commands, apply no config: the server's may be stale."""
    hold = _find(services, id_)
    actions: dict[str, Callable[[Actor], object]] = {
        "approve": lambda actor: approve.approve(services, id_, _approval(hold, values), actor),
        "reject": lambda actor: approve.reject(services, id_, actor),
        "replay": lambda actor: replay.replay(services, id_, actor),
    }
    try:
        reason = values.get("reason", None if action == "replay" else "")
        actions[action](Actor(reason, token or values.get("by", "").strip() or _DEFAULT_ACTOR))
    except DriftgateError as error:
        return _page(request, services, _find(services, id_), values if action == "approve" else None, error)
    return RedirectResponse(f"{root(request)}holds/{id_}", HTTPStatus.SEE_OTHER)


def _may_approve(request: Request) -> bool:
    """Return whether the caller's token may approve, even if a link on another site opened the page."""
    login = [(key, value) for key, value in request.scope["headers"] if key == b"authorization"]
    with suppress(DriftgateError):
        authorize(Request({**request.scope, "headers": login}), Role.APPROVE)
        return True
    return False


def _find(services: Services, id_: int) -> Hold:
    with or_not_found():
        if not services.has_ledger:
            raise InputError(f"There is no hold {id_}. Nothing has been held yet.")
        return replay.find_hold(services, id_)


def _approval(hold: Hold, values: Mapping[str, str]) -> ApprovalRequest:
    return choices.requested(choices.questions(hold.rejection), values)


def _page(
    request: Request,
    services: Services,
    hold: Hold,
    values: Mapping[str, str] | None = None,
    error: DriftgateError | None = None,
    **previewed: Any,
) -> Response:
    with or_not_found():
        stream = services.stream(hold.stream)
    state = services.snapshot(stream).state
    options = next(iter(advised_approvals(hold.id, hold.rejection, state)), None) if state else None
    asked = choices.questions(hold.rejection)
    status, problem = explained(error) if error else (HTTPStatus.OK, None)
    return page(
        request,
        "hold.html",
        status,
        hold=hold,
        stream=stream,
        version=_version(hold, stream.subject),
        details=hold_details(services, hold),
        may_approve=_may_approve(request),
        approvable=options is not None,
        is_breaking=("--accept-breaking",) in (options or ()),
        questions=asked,
        form=choices.advised(asked, options or ()) if values is None else values,
        problem=problem,
        events=recent(services, PAGE_SIZE, hold.stream, hold=hold.id),
        **{"preview": None} | previewed,
    )


def _version(hold: Hold, subject: str) -> str | None:
    """Return the version number of the held schema, if the hold is for a version of this subject."""
    name, _, number = (hold.rejection.label or "").rpartition(" v")
    return number if name == subject and number.isdecimal() else None


def _cells(rows: pa.Table | None) -> dict[str, list[str | None]]:
    """Return the first rows as text, by column."""
    if rows is None:
        return {}
    first = rows.slice(0, _PREVIEW_ROWS)
    return {name: [_cell(value) for value in first[name]] for name in first.column_names}


def _cell(value: pa.Scalar) -> str | None:
    if not value.is_valid:
        return None
    try:
        text = str(value.as_py()).lower() if pa.types.is_boolean(value.type) else str(value.as_py())
    except (OverflowError, ValueError):  # Python's dates end with the year 9999, and at microseconds.
        text = str(value.cast(pa.list_(pa.string()) if pa.types.is_list(value.type) else pa.string()))
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}..."
