"""Refuses requests whose Host header is not one of the server's names.

Any site can point its own name at loopback (DNS rebinding), and its pages could then read and write here.
"""

import ipaddress
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from registry.api.replies import error_reply
from registry.store.errors import Code, RegistryError

_ALWAYS = ("localhost", "*.localhost")


class KnownHosts:
    """ASGI middleware that checks Host. An IP address or no Host passes: a rebound request has a name."""

    def __init__(self, app: ASGIApp, names: Iterable[str]) -> None:
        self._app = app
        self._patterns = (*_ALWAYS, *(name.lower().rstrip(".") for name in names))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        host = Headers(scope=scope).get("host") if scope["type"] == "http" else None
        if host and not _is_known(host, self._patterns):
            message = f"This server is not {host[:255]!r}. If it is, add the name to `server.hosts`."
            await error_reply(RegistryError(Code.FORBIDDEN, message))(scope, receive, send)
        else:
            await self._app(scope, receive, send)


@lru_cache(maxsize=64)
def _is_known(host: str, patterns: tuple[str, ...]) -> bool:
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return any(fnmatchcase(name.lower().rstrip("."), pattern) for pattern in patterns)
    return True
