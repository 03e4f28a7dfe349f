"""Puts the console on the application, at /console/."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from typing import Any

from fastapi import Depends, FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from gate.decode.avro.batch_reader import native_source
from gate.web.console import holds, log, pages, policies, schemas, sessions, streams
from gate.web.console.lags import Lags
from gate.web.console.reading import Cached
from registry.api.access import Role, requires
from registry.errors import DriftgateError


@contextmanager
def console_on(app: FastAPI) -> Iterator[None]:
    """Mount the console as a separate application, so that its errors are pages and the API's stay JSON."""
    errors = (DriftgateError, HTTPException, RequestValidationError)
    handlers: dict[Any, Any] = dict.fromkeys(errors, pages.error_page)
    console = FastAPI(
        openapi_url=None,
        redirect_slashes=False,
        exception_handlers=handlers,
    )
    console.state = app.state
    app.state.cached = Cached(app.state.services)
    for module in (streams, holds, log, schemas, policies):
        console.include_router(module.router, dependencies=[Depends(requires(Role.READ))])
    for open_to_all in (sessions, pages):
        console.include_router(open_to_all.router)
    app.mount("/console", console)
    app.add_middleware(sessions.Sessions)
    app.add_middleware(_RedirectToConsole)
    with closing(Lags(app.state.services)) as app.state.lags, ThreadPoolExecutor(1) as background:
        background.submit(_warm_up, app.state.cached)
        yield


def _warm_up(cached: Cached) -> None:
    """Do what the first visitor would otherwise wait for. A page reports an outage of the ledger itself."""
    pages.compile_templates()
    native_source()
    with suppress(DriftgateError):
        cached.rules(cached.streams())


class _RedirectToConsole:
    """ASGI middleware that sends a browser on to the console. Registry clients still get `{}` from `/`."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"] if scope.get("method") == "GET" else None
        if path == "/console" or (path == "/" and pages.is_browser(Headers(scope=scope))):
            await RedirectResponse("console/", 302, {"Cache-Control": "no-store"})(scope, receive, send)
        else:
            await self._app(scope, receive, send)
