"""Checks tokens and roles. With no tokens configured, everyone may do everything."""

import base64
import hashlib
import hmac
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Self

from fastapi import Request
from starlette.datastructures import Headers

from registry.store.errors import Code, RegistryError

# Keys of a request's scope: the grants of its session, and whether its route refuses strangers by itself.
SIGNED_IN, CHECKS_ITS_OWN = "driftgate.grants", "driftgate.checks_its_own"


class Role(StrEnum):
    """What a token may do. Writing and approving each include reading, but not each other."""

    READ = "read"
    WRITE = "write"
    APPROVE = "approve"


@dataclass(frozen=True)
class Grant:
    """A token's name and roles. Only its digest is kept, so that comparisons do not reveal its length."""

    name: str
    roles: frozenset[Role]
    digest: bytes = field(repr=False)

    @classmethod
    def of(cls, name: str, token: str, roles: Iterable[str]) -> Self:
        given = {Role(role) for role in roles}
        return cls(name, frozenset(given | {Role.READ} if given else ()), _digest(token.encode()))


def requires(role: Role) -> Callable[[Request], Awaitable[str | None]]:
    """Return a dependency that refuses a caller without the role, and gives the token's name or None."""

    async def dependency(request: Request) -> str | None:
        return authorize(request, role)

    return dependency


def authorize(request: Request, role: Role) -> str | None:
    if role is not Role.READ:
        refuse_other_sites(request)
    if not (matches := authenticate(request)):
        return None
    for grant in matches:
        if role in grant.roles:
            return grant.name
    raise RegistryError(
        Code.FORBIDDEN, f"The token `{matches[0].name}` lacks the role `{role}`. Use one that has it."
    )


def authenticate(request: Request) -> list[Grant]:
    """Return the grants of the request's token, or refuse it. With no tokens configured, there are none."""
    matches = request.scope.get(SIGNED_IN) or grants_of(
        _token(request.headers.get("authorization", "")), request
    )
    if request.app.state.grants and not matches:
        raise RegistryError(
            Code.UNAUTHENTICATED, "Unauthorized. Send a valid token, as Bearer or as the Basic password."
        )
    return matches


def grants_of(token: bytes, request: Request) -> list[Grant]:
    presented = _digest(token)
    return [grant for grant in request.app.state.grants if hmac.compare_digest(grant.digest, presented)]


def refuse_other_sites(request: Request) -> None:
    """Refuse a cross-site request: any page can make a browser post to loopback, or resend a password."""
    if _is_from_another_site(request.headers):
        raise RegistryError(Code.FORBIDDEN, "Another site's page may not change anything here.")


def _is_from_another_site(headers: Headers) -> bool:
    """Detect a cross-site request. Browsers send Sec-Fetch-Site over TLS or loopback, and Origin on posts."""
    if site := headers.get("sec-fetch-site"):
        return site in ("cross-site", "same-site")
    if origin := headers.get("origin"):
        return origin.partition("://")[2] not in (headers.get("host"), headers.get("x-forwarded-host"))
    return False


def _token(authorization: str) -> bytes:
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip().encode("latin-1")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(credentials).partition(b":")[2]
        except ValueError:
            return b""
    return b""


def _digest(token: bytes) -> bytes:
    return hashlib.sha256(token).digest()
