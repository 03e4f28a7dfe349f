"""What all pages share: the templates, the security headers, the stylesheet and the page for errors."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from http import HTTPStatus
from importlib.resources import files
from typing import Annotated, Any, NamedTuple
from urllib.parse import parse_qsl, urlencode

import jinja2
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

from gate.actions.decisions import OutOfDate
from gate.decide.approval_request import Refused
from gate.ledger import listings
from gate.services import Services
from gate.web.console import drifts, text
from registry.api.access import SIGNED_IN, Role, authorize
from registry.errors import InputError, UnavailableError
from registry.store.errors import Code, RegistryError
from registry.text import CONTROL
from registry.wording import counted

PAGE_SIZE = 50
_ROWS_A_PAGE = 100
_REFRESH_SECONDS = 10

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_ASSETS = {
    name: (files(__package__).joinpath("static", name).read_bytes(), media_type)
    for name, media_type in (("console.css", "text/css"), ("icon.svg", "image/svg+xml"))
}

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=text.visible,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_FILTERS = (
    counted,
    text.age,
    text.ago,
    text.hold_links,
    text.number,
    text.prose,
    text.short,
    text.path_segment,
    text.utc,
)
_templates.filters |= {each.__name__: each for each in _FILTERS}
_templates.globals |= {
    "query": text.query,
    "drift_drawing": drifts.drift_drawing,
    "drift_answers": drifts.drift_answers,
    "assets_version": sha256(b"".join(content for content, _ in _ASSETS.values())).hexdigest()[:12],
}

router = APIRouter()


def compile_templates() -> None:
    for name in _templates.list_templates():
        _templates.get_template(name)


def _services(request: Request) -> Services:
    services: Services = request.app.state.applied.services()
    return services


async def posted(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await request.body()).decode(errors="replace")))


Opened = Annotated[Services, Depends(_services)]
Before = Annotated[int | None, Query(ge=0, lt=2**63)]
Start = Annotated[int, Query(ge=0, lt=2**31)]
# No name has a control character, and PostgreSQL refuses to compare text that has a NUL.
Name = Annotated[str, Query(pattern=f"^[^{CONTROL}]*$", max_length=2000)]


class Part(NamedTuple):
    """The `rows` that a page shows of a list of `total` rows."""

    rows: Sequence[Any]
    start: int
    size: int
    total: int


def part_of(rows: Sequence[Any], start: int, size: int = _ROWS_A_PAGE) -> Part:
    """Return the rows from `start` on, or the last page if the list has become shorter than that."""
    start = start if start < len(rows) else max(0, len(rows) - 1) // size * size
    return Part(rows[start : start + size], start, size, len(rows))


@router.get("/static/{name}")
async def asset(name: str) -> Response:
    if name not in _ASSETS:
        raise HTTPException(HTTPStatus.NOT_FOUND)
    content, media_type = _ASSETS[name]
    headers = HEADERS | {"Cache-Control": "private, max-age=31536000, immutable"}
    return Response(content, media_type=media_type, headers=headers)


def page(request: Request, template: str, status: int = HTTPStatus.OK, /, **values: Any) -> Response:
    if "waiting" not in values:
        values["waiting"] = request.app.state.services.read_ledger(listings.count_open_holds, 0)
    user, has_session = authorize(request, Role.READ), SIGNED_IN in request.scope
    return render(request, template, status, user=user, has_session=has_session, **values)


def error_page(request: Request, error: Exception) -> Response:
    """Render an error without reading the ledger, which may be down or closed to the caller."""
    status, message = explained(error)
    if status == HTTPStatus.UNAUTHORIZED and is_browser(request.headers):
        # A challenge would open the browser's own dialog, from which nobody can sign out.
        wanted = request.scope["raw_path"].decode("latin-1").removeprefix("/console/")
        wanted = f"{wanted}?{request.url.query}".rstrip("?") if request.method == "GET" else ""
        return render(request, "sign_in.html", status, wanted=wanted, problem=None)
    title = HTTPStatus(status).phrase
    response = render(request, "error.html", status, title=title, message=message)
    if status == HTTPStatus.UNAUTHORIZED:
        response.headers["WWW-Authenticate"] = 'Basic realm="driftgate"'
    return response


def explained(error: Exception) -> tuple[int, str]:
    """Return the HTTP status and the message to show for an error."""
    match error:
        case RegistryError(code=Code.UNAUTHENTICATED):
            return HTTPStatus.UNAUTHORIZED, "Send a token, as Bearer or as the Basic password."
        case RegistryError():
            return error.code.status, str(error)
        case OutOfDate():
            return HTTPStatus.CONFLICT, str(error)
        case Refused():
            return HTTPStatus.BAD_REQUEST, error.for_page
        case UnavailableError():
            return HTTPStatus.SERVICE_UNAVAILABLE, str(error)
        case HTTPException():
            plain = error.detail == HTTPStatus(error.status_code).phrase
            return error.status_code, "The console has no such page." if plain else error.detail
        case RequestValidationError():
            first = error.errors()[0]
            return HTTPStatus.BAD_REQUEST, f"The address has a bad `{first['loc'][-1]}`. {first['msg']}."
    return HTTPStatus.BAD_REQUEST, str(error)


def is_browser(headers: Headers) -> bool:
    """Return whether a browser sent the request. Java's HttpURLConnection also asks for HTML by default."""
    return "text/html" in headers.get("accept", "") and not headers.get("user-agent", "").startswith("Java")


def root(request: Request) -> str:
    """Return the relative path to /console/. Relative links let a proxy serve the console under any path."""
    return "../" * (int(request.scope["raw_path"].count(b"/")) - 2) or "./"


@contextmanager
def or_not_found() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise HTTPException(HTTPStatus.NOT_FOUND, str(error)) from None


def render(request: Request, template: str, status: int, /, **values: Any) -> Response:
    html = _templates.get_template(template).render(
        {"root": root(request), "waiting": 0, "user": None} | values
    )
    return HTMLResponse(html, status, HEADERS | _refresh(request, status))


def _refresh(request: Request, status: int) -> dict[str, str]:
    """Return the header that keeps the first page refreshing, also through an outage of the ledger."""
    asked = request.query_params
    is_on = asked.get("refresh", "").lower() in ("1", "true", "on", "yes")
    if (
        not is_on
        or request.url.path != "/console/"
        or status not in (HTTPStatus.OK, HTTPStatus.SERVICE_UNAVAILABLE)
    ):
        return {}
    # With no address, a browser would only scroll to the `#streams` that a search leaves in its own.
    return {"Refresh": f"{_REFRESH_SECONDS}; url=?{urlencode(asked.multi_items())}"}
