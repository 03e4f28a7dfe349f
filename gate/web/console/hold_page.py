"""Gathers what a hold's page shows: its cause, its records, its history and the forms that decide it."""

from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus

from fastapi import Request, Response

from gate.actions.approve import Preview
from gate.actions.decisions import OutOfDate, closing, decisions
from gate.actions.held_records import reason_counts
from gate.actions.next_steps import next_note
from gate.actions.removed_streams import is_removed, stream_of
from gate.actions.replay import find_hold
from gate.actions.status import hold_json, matrix_json, samples
from gate.changelog.events import Event, EventKind
from gate.decide.advice import advised_approvals
from gate.decide.state import StreamState
from gate.ledger.records import Hold, HoldState
from gate.services import Services
from gate.web.console import choices
from gate.web.console.cells import first_rows
from gate.web.console.log import recent
from gate.web.console.pages import explained, or_not_found, page
from registry.api.access import Role, authorize
from registry.errors import DriftgateError, InputError

_EVENTS_LISTED = 10


def found_hold(services: Services, id_: int) -> Hold:
    with or_not_found():
        if not services.has_ledger:
            raise InputError(f"There is no hold {id_}. Nothing has been held yet.")
        return find_hold(services, id_)


def may_approve(request: Request) -> bool:
    """Return whether the caller's token may approve, even if a link on another site opened the page."""
    login = [(key, value) for key, value in request.scope["headers"] if key == b"authorization"]
    with suppress(DriftgateError):
        authorize(Request({**request.scope, "headers": login}), Role.APPROVE)
        return True
    return False


def hold_page(
    request: Request,
    services: Services,
    id_: int,
    values: Mapping[str, str] | None = None,
    *,
    action: str = "approve",
    error: DriftgateError | None = None,
    preview: Preview | None = None,
    start: int = 0,
) -> Response:
    """Render a hold, with the `values` that the form for an `action` sent, and what came of them.

    `start` is the first of a preview's columns to show.
    """
    # Read before the hold, so that a form never claims to have seen a decision that its page does not show.
    decided = decisions(services, [id_] if 0 <= id_ < 2**63 else [])[id_]
    hold = found_hold(services, id_)
    rejection, stream, removed = hold.rejection, stream_of(services, hold), is_removed(services, hold.stream)
    state: StreamState = request.app.state.cached.state(stream)
    advice = [] if removed else advised_approvals(id_, rejection, state)
    asked = choices.questions(rejection)
    is_kept = values is not None and action == "approve"
    form = choices.kept(asked, values or {}) if is_kept else choices.advised(asked, next(iter(advice), []))
    status, problem = explained(error) if error else (HTTPStatus.OK, None)
    is_approver = may_approve(request)
    # A preview shows the first records as rows.
    has_samples = is_approver and not preview
    return page(
        request,
        "hold.html",
        status,
        hold=hold,
        stream=stream,
        removed=removed,
        note=next_note(services, hold),
        version=None if removed else _version(hold, stream.subject),
        changes=hold_json(hold)["changes"],
        verdicts=matrix_json(rejection.matrix),
        samples=samples(services, hold) if has_samples else [],
        reasons=reason_counts(services, hold) if has_samples else [],
        may_approve=is_approver,
        approvable=bool(advice),
        advises_reject=removed or (rejection.malformed and not advice),
        is_breaking=any(("--accept-breaking",) in each for each in advice),
        questions=asked,
        ways=choices.WAYS,
        others=choices.others_filled(form),
        form=form,
        signed={key: (values or {}).get(key, "") for key in ("reason", "by")},
        action=action,
        decided=decided,
        latest=_latest(decided, state),
        closing=closing(decided) if hold.state != HoldState.OPEN else None,
        missed=error.missed if isinstance(error, OutOfDate) else (),
        problem=problem,
        events=recent(services, _EVENTS_LISTED, hold.stream, hold=id_),
        preview=preview,
        columns=first_rows(preview, start) if preview else None,
    )


def _latest(decided: list[Event], state: StreamState) -> Event | None:
    """Return the last decision while it is true. A revocation's says that rows wait for a rebuild."""
    last = decided[-1] if decided else None
    is_rebuilt = last and last.event == EventKind.REVOKED and all(a.hold != last.hold for a in state.revoked)
    return None if is_rebuilt else last


def _version(hold: Hold, subject: str) -> str | None:
    """Return the version number of the held schema, if the hold is for a version of this subject."""
    name, _, number = (hold.rejection.label or "").rpartition(" v")
    return number if name == subject and number.isdecimal() else None
