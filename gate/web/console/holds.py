"""The list of holds, a hold's page, and the forms that resolve it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse, StreamingResponse

from gate.actions import approve, replay
from gate.actions.actor import Actor
from gate.actions.decisions import OutOfDate, closing, decisions, require_unchanged
from gate.actions.held_records import json_lines
from gate.actions.status import hold_details, require_logged, samples
from gate.decide.advice import advised_approvals
from gate.decide.approval_request import ApprovalRequest
from gate.ledger import listings
from gate.ledger.records import Hold, HoldState
from gate.services import Services
from gate.web.console import choices
from gate.web.console.cells import first_rows
from gate.web.console.log import recent
from gate.web.console.pages import (
    HEADERS,
    PAGE_SIZE,
    Before,
    Name,
    Opened,
    Start,
    explained,
    or_not_found,
    page,
    posted,
    root,
)
from registry.api.access import Role, authorize, requires
from registry.errors import DriftgateError, InputError

_DEFAULT_ACTOR = "console"
_EVENTS_LISTED = 10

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
def hold_page(request: Request, services: Opened, id_: int) -> Response:
    return _page(request, services, _find(services, id_))


@router.get("/{id_}/records")
def records_page(request: Request, services: Opened, id_: int, start: Start = 0) -> Response:
    _require_approver(request)
    hold = _find(services, id_)
    records = samples(services, hold, start, PAGE_SIZE)
    return page(request, "records.html", hold=hold, records=records, start=start, size=PAGE_SIZE)


@router.get("/{id_}/records.jsonl")
def download(request: Request, services: Opened, id_: int) -> Response:
    _require_approver(request)
    lines = (f"{each}\n" for each in json_lines(services, _find(services, id_)))
    headers = HEADERS | {"Content-Disposition": f'attachment; filename="hold-{id_}.jsonl"'}
    return StreamingResponse(lines, headers=headers, media_type="application/jsonl")


@router.get("/{id_}/preview")
def preview(request: Request, services: Opened, id_: int) -> Response:
    """Show what an approval would do. Nothing changes, so the URL can be shared."""
    _require_approver(request)
    hold, values = _find(services, id_), dict(request.query_params)
    try:
        require_unchanged(services, id_, _seen(values))
        found = approve.preview(services, id_, _approval(hold, values))
    except DriftgateError as error:
        return _page(request, services, hold, values, error)
    return _page(request, services, hold, values, preview=found, rows=first_rows(found.rows))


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
    hold = _find(services, id_)
    actions: dict[str, Callable[[Actor], object]] = {
        "approve": lambda actor: approve.approve(services, id_, _approval(hold, values), actor),
        "reject": lambda actor: approve.reject(services, id_, actor),
        "replay": lambda actor: replay.replay(services, id_, actor),
    }
    try:
        actor = _actor(values, token, needs_reason=action != "replay")
        # The second click of two waits here, and so is told the whole result of the first.
        with services.ledger.locked(f"hold {id_}"):
            actions[action](actor)
    except DriftgateError as error:
        return _page(request, services, _find(services, id_), values, error, action=action)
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
    if not _may_approve(request):
        authorize(request, Role.APPROVE)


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
    action: str = "approve",
    **previewed: Any,
) -> Response:
    with or_not_found():
        stream = services.stream(hold.stream)
    state = services.snapshot(stream).state
    # Read before the hold, so that a form never claims to have seen a decision that its page does not show.
    decided = decisions(services, [hold.id])[hold.id]
    hold = _find(services, hold.id)
    advice = advised_approvals(hold.id, hold.rejection, state) if state else []
    asked = choices.questions(hold.rejection)
    is_kept = values is not None and action == "approve"
    form = dict(values or {}) if is_kept else choices.advised(asked, advice[0] if advice else [])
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
        approvable=bool(advice),
        is_breaking=any(("--accept-breaking",) in each for each in advice),
        questions=asked,
        ways=choices.WAYS,
        others=choices.others_filled(form),
        form={key: value for key, value in form.items() if key not in ("reason", "by", "seen", "previewed")},
        signed={key: (values or {}).get(key, "") for key in ("reason", "by")},
        action=action,
        decided=decided,
        closing=closing(decided) if hold.state != HoldState.OPEN else None,
        missed=error.missed if isinstance(error, OutOfDate) else (),
        problem=problem,
        events=recent(services, _EVENTS_LISTED, hold.stream, hold=hold.id),
        **{"preview": None} | previewed,
    )


def _version(hold: Hold, subject: str) -> str | None:
    """Return the version number of the held schema, if the hold is for a version of this subject."""
    name, _, number = (hold.rejection.label or "").rpartition(" v")
    return number if name == subject and number.isdecimal() else None
