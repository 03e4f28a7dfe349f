"""The routes for the config and mode of a subject, or of a context."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BeforeValidator

from registry.api.parameters import READ, WRITE, Store, SubjectOrContext
from registry.api.replies import Reply
from registry.store import settings
from registry.store.errors import Code, RegistryError
from registry.store.names import DEFAULT_CONTEXT
from registry.store.records import Config, ConfluentModel, Mode

router = APIRouter(tags=["settings"])

OrGlobal = Annotated[bool, Query(alias="defaultToGlobal")]
# Each function serves a path with a subject and one without, so FastAPI cannot infer the parameter.
_SUBJECT = {"parameters": [{"name": "subject", "in": "path", "required": True, "schema": {"type": "string"}}]}


def _supported(mode: object) -> str:
    if str(mode).upper() == "FORWARD":
        raise ValueError("FORWARD is not supported, since every server writes to the database itself")
    return str(mode).upper()


class ModeChange(ConfluentModel):
    mode: Annotated[Mode, BeforeValidator(_supported)]


@router.get("/config", dependencies=READ)
@router.get("/config/{subject}", dependencies=READ, openapi_extra=_SUBJECT)
def get_config(store: Store, scope: SubjectOrContext, or_global: OrGlobal = False) -> Reply:
    with store.reading() as tables:
        found = settings.settings_of(tables, scope)
    if or_global or scope == DEFAULT_CONTEXT:
        return _config_reply(found.config, found)
    if found.own_config is None:
        message = f"Subject '{scope}' does not have subject-level compatibility configured."
        raise RegistryError(Code.NO_SUBJECT_CONFIG, message)
    return _config_reply(found.own_config, found)


@router.put("/config", dependencies=WRITE)
@router.put("/config/{subject}", dependencies=WRITE, openapi_extra=_SUBJECT)
def update_config(store: Store, scope: SubjectOrContext, changes: Config) -> Reply:
    with store.writing() as tables:
        stored = settings.update_config(tables, scope, changes)
    return Reply(stored.to_json())


@router.delete("/config", dependencies=WRITE)
@router.delete("/config/{subject}", dependencies=WRITE, openapi_extra=_SUBJECT)
def delete_config(store: Store, scope: SubjectOrContext) -> Reply:
    with store.writing() as tables:
        old = settings.delete_config(tables, scope)
    return _config_reply(old.own_config or old.config, old)


@router.get("/mode", dependencies=READ)
@router.get("/mode/{subject}", dependencies=READ, openapi_extra=_SUBJECT)
def get_mode(store: Store, scope: SubjectOrContext, or_global: OrGlobal = False) -> Reply:
    with store.reading() as tables:
        found = settings.settings_of(tables, scope)
    if or_global or scope == DEFAULT_CONTEXT:
        return Reply({"mode": found.mode})
    if found.own_mode is None:
        message = f"Subject '{scope}' does not have subject-level mode configured."
        raise RegistryError(Code.NO_SUBJECT_MODE, message)
    return Reply({"mode": found.own_mode})


@router.put("/mode", dependencies=WRITE)
@router.put("/mode/{subject}", dependencies=WRITE, openapi_extra=_SUBJECT)
def set_mode(
    request: Request, store: Store, scope: SubjectOrContext, change: ModeChange, force: bool = False
) -> Reply:
    with store.writing() as tables:
        settings.set_mode(tables, scope, change.mode, force=force)
    request.app.state.recent.invalidate()
    return Reply({"mode": change.mode})


@router.delete("/mode", dependencies=WRITE)
@router.delete("/mode/{subject}", dependencies=WRITE, openapi_extra=_SUBJECT)
def delete_mode(store: Store, scope: SubjectOrContext) -> Reply:
    with store.writing() as tables:
        old = settings.delete_mode(tables, scope)
    return Reply({"mode": old})


def _config_reply(config: Config, found: settings.SubjectSettings) -> Reply:
    """Reply with a config. Clients always expect the level, and under another key than they write it."""
    reply = config.to_json()
    reply.pop("compatibility", None)
    return Reply({"compatibilityLevel": found.level, **reply})
