"""Normalizes requests for the routes, and refuses those that are too large."""

from urllib.parse import unquote

import msgspec
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from registry.api.access import CHECKS_ITS_OWN, authenticate
from registry.api.replies import error_reply
from registry.store.errors import Code, RegistryError
from registry.store.names import unsupported_context

MAX_BODY_BYTES = 8 * 2**20

_ROOTS = ("subjects", "schemas", "compatibility", "config", "mode", "contexts", "associations")
_READ_AS_JSON = ("", "application/json", "application/octet-stream")


class RequestNormalizer:
    """ASGI middleware that limits every body's size, and normalizes the registry's paths and media types."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                receive = await _prepare(scope, receive)
            except RegistryError as error:
                await error_reply(error)(scope, receive, send)
                return
        await self._app(scope, receive, send)


async def _prepare(scope: Scope, receive: Receive) -> Receive:
    ours = scope["path"].lstrip("/").partition("/")[0] in _ROOTS
    if ours:
        scope["path"] = _route_path(scope["raw_path"].decode("latin-1"))
    if scope["method"] in ("GET", "HEAD"):
        return receive
    # FastAPI parses a body before it runs a route's checks, and no stranger may make it do that work.
    if not scope.get(CHECKS_ITS_OWN):
        authenticate(Request(scope))
    body = await _read_body(scope, receive)
    if ours and body:
        _require_json(scope, body)
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def _route_path(raw: str) -> str:
    """Return the path without its context. It stays percent-encoded, because a subject may hold a slash."""
    steps = [step for step in raw.split("/") if step]
    if steps[0] == "contexts" and len(steps) > 2:
        if (context := unquote(steps[1]).strip(":")) != ".":
            raise unsupported_context(context)
        steps = steps[2:]
    return "/" + "/".join(steps)


async def _read_body(scope: Scope, receive: Receive) -> bytes:
    declared = int(Headers(scope=scope).get("content-length", 0))
    body, more = bytearray(), True
    while max(declared, len(body)) <= MAX_BODY_BYTES:
        if not more:
            return bytes(body)
        message = await receive()
        if message["type"] == "http.disconnect":
            raise RegistryError(Code.MALFORMED, "The connection closed before the body's end.")
        body += message.get("body", b"")
        more = message.get("more_body", False)
    raise RegistryError(
        Code.BODY_TOO_LARGE,
        f"The body is larger than {MAX_BODY_BYTES // 2**20} MiB. Move parts of the schema into references.",
    )


def _require_json(scope: Scope, body: bytes) -> None:
    headers = MutableHeaders(scope=scope)
    media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type not in _READ_AS_JSON and not media_type.endswith("+json"):
        raise RegistryError(
            Code.MEDIA_TYPE, f"A body of type {media_type!r} is not supported. Send it as application/json."
        )
    headers["content-type"] = "application/json"
    try:
        # Stricter than the routes' own parser, which lets through lone surrogates that cannot be stored.
        msgspec.json.decode(body)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise RegistryError(Code.MALFORMED, f"The body is not JSON: {error}.") from None
