"""The list of holds, a hold's page, and the forms that resolve it."""

from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse, StreamingResponse

from gate.actions import approve, replay
from gate.actions.actor import Actor
from gate.actions.decisions import closing, decisions, require_unchanged
from gate.actions.held_records import json_lines
from gate.actions.removed_streams import require_configured
from gate.actions.status import require_logged, samples
from gate.decide.approval_request import ApprovalRequest
from gate.ledger import listings
from gate.ledger.records import Hold
from gate.web.console import choices
from gate.web.console.hold_page import found_hold, hold_page, may_approve
from gate.web.console.pages import (
    HEADERS,
    PAGE_SIZE,
    Before,
    Name,
    Opened,
    Start,
    or_not_found,
    page,
    posted,
    root,
)
from registry.api.access import Role, authorize, requires
from registry.errors import DriftgateError, InputError

_DEFAULT_ACTOR = "console"

router = APIRouter(prefix="/holds")


@router.get("")
def list_holds(
    request: Request, services: Opened, stream: Name = "", closed: bool = False, before: Before = None
) -> Response:
    if stream:
        with or_not_found():
            require_logged(services, stream)
    found: list[listings.HoldBrief] = services.read_ledger(
        lambda c: listings.hold_briefs(c, stream or None, closed=closed, before=before, limit=PAGE_SIZE + 1),
        [],
    )
    holds, older = found[:PAGE_SIZE], found[PAGE_SIZE - 1].id if len(found) > PAGE_SIZE else None
    decided = decisions(services, [each.id for each in holds] if closed else [])
    closings = {id_: closing(events) for id_, events in decided.items()}
    return page(
        request,
        "holds.html",
        closings=closings,
        holds=holds,
        older=older,
        before=before,
        stream=stream,
        closed=closed,
    )


@router.get("/{id_}")
def show_hold(request: Request, services: Opened, id_: int) -> Response:
    return hold_page(request, services, id_)


@router.get("/{id_}/records")
def records_page(request: Request, services: Opened, id_: int, start: Start = 0) -> Response:
    _require_approver(request)
    hold = found_hold(services, id_)
    records = samples(services, hold, start, PAGE_SIZE)
    return page(request, "records.html", hold=hold, records=records, start=start, size=PAGE_SIZE)


@router.get("/{id_}/records.jsonl")
def download(request: Request, services: Opened, id_: int) -> Response:
    _require_approver(request)
    lines = (f"{each}\n" for each in json_lines(services, found_hold(services, id_)))
    headers = HEADERS | {"Content-Disposition": f'attachment; filename="hold-{id_}.jsonl"'}
    return StreamingResponse(lines, headers=headers, media_type="application/jsonl")


@router.get("/{id_}/preview")
def preview(request: Request, services: Opened, id_: int, start: Start = 0) -> Response:
    """Show what an approval would do. Nothing changes, so the URL can be shared."""
    _require_approver(request)
    hold, values = found_hold(services, id_), dict(request.query_params)
    try:
        require_unchanged(services, id_, _seen(values))
        found = approve.preview(services, id_, _approval(hold, values))
    except DriftgateError as error:
        return hold_page(request, services, id_, values, error=error)
    return hold_page(request, services, id_, values, preview=found, start=start)


@router.post("/{id_}/{action}")
def resolve(
    request: Request,
    token: Annotated[str | None, Depends(requires(Role.APPROVE))],
    services: Opened,
    values: Annotated[dict[str, str], Depends(posted)],
    id_: int,
    action: Literal["approve", "reject", "replay"],
) -> Response:
    """Approve, reject or replay a hold. Unlike the commands, apply no config: the server's may be stale."""
    hold = found_hold(services, id_)
    actions: dict[str, Callable[[Actor], object]] = {
        "approve": lambda actor: approve.approve(services, id_, _approval(hold, values), actor),
        "reject": lambda actor: approve.reject(services, id_, actor),
        "replay": lambda actor: replay.replay(services, id_, actor),
    }
    try:
        actor = _actor(values, token, needs_reason=action != "replay")
        if action != "reject":
            require_configured(services, hold)
        # The second click of two waits here, and so is told the whole result of the first.
        with services.ledger.locked(f"hold {id_}"):
            actions[action](actor)
    except DriftgateError as error:
        return hold_page(request, services, id_, values, action=action, error=error)
    return RedirectResponse(f"{root(request)}holds/{id_}", HTTPStatus.SEE_OTHER)


def _actor(values: Mapping[str, str], token: str | None, *, needs_reason: bool) -> Actor:
    """Return who acts. The page's own forms say what was `seen`, and need a name. A program may give none."""
    reason, seen = values.get("reason", ""), _seen(values)
    name = token or values.get("by", "").strip() or (_DEFAULT_ACTOR if seen is None else "")
    return Actor(reason if needs_reason or reason.strip() else None, name, seen, values.get("previewed"))


def _seen(values: Mapping[str, str]) -> int | None:
    seen = values.get("seen")
    if seen is not None and not (seen.isascii() and seen.isdecimal() and len(seen) < 10):
        raise InputError("The form is damaged. Open the hold again.")
    return None if seen is None else int(seen)


def _require_approver(request: Request) -> None:
    if not may_approve(request):
        authorize(request, Role.APPROVE)


def _approval(hold: Hold, values: Mapping[str, str]) -> ApprovalRequest:
    asked = choices.questions(hold.rejection)
    return choices.requested(asked, choices.kept(asked, values))
