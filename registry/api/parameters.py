"""The parameters that many routes share, as FastAPI dependencies."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Query, Request

from registry.api.access import Role, requires
from registry.store import Registry
from registry.store.errors import Code, RegistryError
from registry.store.names import MAX_NUMBER, parse_scope, parse_subject, parse_version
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


async def _subject(subject: str) -> str:
    return parse_subject(_decoded(subject))


async def _scope(request: Request) -> str:
    return parse_scope(_decoded(request.path_params.get("subject", "")))


async def _prefix(prefix: Annotated[str, Query(alias="subjectPrefix")] = "") -> str:
    return parse_scope(prefix)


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
SubjectOrGlobal = Annotated[str, Depends(_scope)]
Prefix = Annotated[str, Depends(_prefix)]
VersionNumber = Annotated[int, Depends(_version)]
Seen = Annotated[Show, Depends(_seen)]
Listed = Annotated[Show, Depends(_listed)]
Paging = Annotated[slice, Depends(_page)]
