"""Signs people in to the console and out again.

A session is a cookie that is signed with its token's digest. So no server stores it, it does not reveal the
token, and it ends when the token leaves the config.
"""

import hmac
import re
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from gate.web.console.pages import is_browser, posted, render
from registry import clock
from registry.api.access import CHECKS_ITS_OWN, SIGNED_IN, Grant, grants_of, refuse_other_sites

_COOKIE = "driftgate_session"
_SECONDS = 12 * 3600
# A page of the console, relative to its root: no scheme, no host, and no way up.
_OWN_PAGE = re.compile(r"(?!.*(\.\.|%2e|//))[a-z]+([/?][!-\[\]-~]*)?", re.I)

router = APIRouter()


class Sessions:
    """ASGI middleware that gives a request for the console the grants of its session."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"].startswith("/console/"):
            request = Request(scope)
            cookie = request.cookies.get(_COOKIE, "")
            if grants := [each for each in request.app.state.grants if _is_valid(cookie, each)]:
                scope[SIGNED_IN] = grants
            # A browser whose session has ended gets the sign-in page, and not the API's challenge.
            scope[CHECKS_ITS_OWN] = scope["path"] in ("/console/sign-in", "/console/sign-out") or is_browser(
                request.headers
            )
        await self._app(scope, receive, send)


@router.get("/sign-in")
def sign_in_page(request: Request) -> Response:
    if not request.app.state.grants:
        return RedirectResponse("./", HTTPStatus.SEE_OTHER)
    return render(request, "sign_in.html", HTTPStatus.OK, wanted="", problem=None)


@router.post("/sign-in")
def sign_in(request: Request, values: Annotated[dict[str, str], Depends(posted)]) -> Response:
    refuse_other_sites(request)
    wanted = page if _OWN_PAGE.fullmatch(page := values.get("next", "")) else ""
    if not (grants := grants_of(values.get("token", "").strip().encode(), request)):
        problem = "That is not one of this server's tokens."
        return render(request, "sign_in.html", HTTPStatus.UNAUTHORIZED, wanted=wanted, problem=problem)
    response = RedirectResponse(f"./{wanted}", HTTPStatus.SEE_OTHER)
    _set_cookie(request, response, _session(grants[0], int(clock.time()) + _SECONDS), _SECONDS)
    return response


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    refuse_other_sites(request)
    response = RedirectResponse("sign-in", HTTPStatus.SEE_OTHER)
    _set_cookie(request, response, "", 0)
    return response


def _set_cookie(request: Request, response: Response, value: str, seconds: int) -> None:
    """With no path, the cookie is for the console's folder, wherever a proxy has put that."""
    is_tls = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    response.set_cookie(_COOKIE, value, seconds, path=None, secure=is_tls, httponly=True, samesite="lax")


def _session(grant: Grant, ends_at: int) -> str:
    return f"{ends_at}.{hmac.digest(grant.digest, f'console until {ends_at}'.encode(), 'sha256').hex()}"


def _is_valid(cookie: str, grant: Grant) -> bool:
    found = re.fullmatch(r"([0-9]{1,12})\.[0-9a-f]{64}", cookie)
    return (
        found is not None
        and int(found[1]) > clock.time()
        and hmac.compare_digest(cookie, _session(grant, int(found[1])))
    )
