"""The parameters that many routes share, as FastAPI dependencies."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Query, Request

from registry.api.access import Role, requires
from registry.api.intake import CONTEXT
from registry.store import Registry
from registry.store.errors import Code, RegistryError
from registry.store.names import (
    DEFAULT_CONTEXT,
    EVERY_CONTEXT,
    MAX_NUMBER,
    parse_scope,
    parse_subject,
    parse_version,
    qualified,
)
from registry.store.records import Show

READ = [Depends(requires(Role.READ))]
WRITE = [Depends(requires(Role.WRITE))]


async def _registry(request: Request) -> Registry:
    registry: Registry = request.app.state.registry
    return registry


def _decoded(subject: str) -> str:
    try:
        return unquote(subject, errors="strict")
    except UnicodeError:
        raise RegistryError(Code.INVALID_SUBJECT, "The subject is not UTF-8. Encode it as such.") from None


def in_context(request: Request, subject: str) -> str:
    """Put a subject or a prefix in the context that the request's path names, unless it names its own."""
    return qualified(subject, request.scope.get(CONTEXT, DEFAULT_CONTEXT))


async def _subject(request: Request, subject: str) -> str:
    return parse_subject(in_context(request, _decoded(subject)))


async def _scope(request: Request) -> str:
    return parse_scope(in_context(request, _decoded(request.path_params.get("subject", ""))))


async def _hint(request: Request, subject: str = "") -> str:
    return subject_hint(request, subject)


def subject_hint(request: Request, subject: str) -> str:
    """Return the subject that comes with an id. Since it only chooses a context, it need not be valid."""
    try:
        return parse_scope(in_context(request, subject))
    except RegistryError:
        return in_context(request, "")


async def _prefix(
    request: Request, prefix: Annotated[str | None, Query(alias="subjectPrefix")] = None
) -> str:
    """Without a prefix or a context, `/subjects` covers every context, and `/schemas` the default one."""
    if prefix is None and request.scope["raw_path"].strip(b"/") == b"subjects":
        return EVERY_CONTEXT
    every = EVERY_CONTEXT if prefix and prefix.startswith(EVERY_CONTEXT) else ""
    return every + parse_scope(in_context(request, prefix or ""))


async def _version(version: str) -> int:
    return parse_version(unquote(version))


async def _seen(deleted: bool = False) -> Show:
    return Show.ALL if deleted else Show.LIVE


async def _listed(
    deleted: bool = False,
    only: Annotated[bool, Query(alias="deletedOnly")] = False,
    # The Python client's spelling.
    deleted_only: Annotated[bool, Query(include_in_schema=False)] = False,
) -> Show:
    return Show.DELETED if only or deleted_only else await _seen(deleted)


async def _page(
    offset: Annotated[int, Query(ge=0, le=MAX_NUMBER)] = 0, limit: Annotated[int, Query(le=MAX_NUMBER)] = -1
) -> slice:
    return slice(offset, offset + limit if limit > 0 else None)


Store = Annotated[Registry, Depends(_registry)]
Subject = Annotated[str, Depends(_subject)]
SubjectHint = Annotated[str, Depends(_hint)]
SubjectOrContext = Annotated[str, Depends(_scope)]
Prefix = Annotated[str, Depends(_prefix)]
VersionNumber = Annotated[int, Depends(_version)]
Seen = Annotated[Show, Depends(_seen)]
Listed = Annotated[Show, Depends(_listed)]
Paging = Annotated[slice, Depends(_page)]
