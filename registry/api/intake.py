"""Normalizes requests for the routes, and refuses those that are too large."""

from urllib.parse import unquote

import msgspec
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from registry.api.access import CHECKS_ITS_OWN, authenticate
from registry.api.replies import MEDIA_TYPE, error_reply
from registry.store.errors import Code, RegistryError
from registry.store.names import DEFAULT_CONTEXT, parse_context

CONTEXT = "driftgate.context"  # The key of a request's scope that has the context which its path named.
MAX_BODY_BYTES = 8 * 2**20

_ROOTS = ("subjects", "schemas", "compatibility", "config", "mode", "contexts", "associations")
_OLDER_TYPES = ("application/vnd.schemaregistry+json", "application/json")
_READ_AS_JSON = ("", "application/json", "application/octet-stream")


class RequestNormalizer:
    """ASGI middleware that limits every body's size, and normalizes the registry's paths and media types."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            send = _in_accepted_type(scope, send)
            try:
                receive = await _prepare(scope, receive)
            except RegistryError as error:
                await error_reply(error)(scope, receive, send)
                return
        await self._app(scope, receive, send)


async def _prepare(scope: Scope, receive: Receive) -> Receive:
    ours = scope["path"].lstrip("/").partition("/")[0] in _ROOTS
    if ours:
        scope[CONTEXT], scope["path"] = _route_path(scope["raw_path"].decode("latin-1"))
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


def _route_path(raw: str) -> tuple[str, str]:
    """Split a path into its context and the rest, which stays percent-encoded: a subject may hold a slash."""
    steps, context = [step for step in raw.split("/") if step], DEFAULT_CONTEXT
    if steps[0] == "contexts" and len(steps) > 2:
        context, steps = parse_context(unquote(steps[1])), steps[2:]
    return context, "/" + "/".join(steps)


def _in_accepted_type(scope: Scope, send: Send) -> Send:
    """Label replies with an older media type, for a client that accepts one and not the newest."""
    accepted = Headers(scope=scope).get("accept", "").lower()
    wanted = (
        None if MEDIA_TYPE in accepted else next((each for each in _OLDER_TYPES if each in accepted), None)
    )
    if wanted is None:
        return send

    async def relabelled(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            if headers.get("content-type") == MEDIA_TYPE:
                headers["content-type"] = wanted
        await send(message)

    return relabelled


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
