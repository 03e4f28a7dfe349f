"""Builds the JSON of replies and of errors."""

from typing import Any

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from registry.errors import DriftgateError, SchemaError, UnavailableError
from registry.store.errors import Code, RegistryError
from registry.store.records import StoredSchema, Version

MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"

_CODE_BY_MEMBER = {
    "compatibility": (Code.INVALID_LEVEL, "Invalid compatibility level"),
    "compatibilityPolicy": (Code.INVALID_LEVEL, "Invalid compatibility policy"),
    "mode": (Code.INVALID_MODE, "Invalid mode"),
    "schema": (Code.INVALID_SCHEMA, "Invalid schema"),
    "references": (Code.INVALID_SCHEMA, "Invalid schema"),
    "ruleSet": (Code.INVALID_RULE_SET, "Invalid rule set"),
    "defaultRuleSet": (Code.INVALID_RULE_SET, "Invalid rule set"),
    "overrideRuleSet": (Code.INVALID_RULE_SET, "Invalid rule set"),
}


class Reply(JSONResponse):
    media_type = MEDIA_TYPE

    def render(self, content: Any) -> bytes:
        return msgspec.json.encode(content)


class ErrorBody(BaseModel):
    error_code: int
    message: str


REFUSALS: dict[int | str, dict[str, Any]] = {"4XX": {"model": ErrorBody, "description": "A refusal"}}


def schema_json(schema: StoredSchema) -> dict[str, Any]:
    return {"guid": schema.guid, **schema.content.to_json()}


def version_json(version: Version) -> dict[str, Any]:
    return {
        "subject": version.subject,
        "version": version.number,
        "id": version.schema.id,
        **schema_json(version.schema),
        "ts": version.registered_ms,
        "deleted": version.deleted,
    }


def error_reply(error: DriftgateError) -> Reply:
    match error:
        case RegistryError():
            code, message = error.code, str(error)
        case SchemaError():
            code, message = Code.INVALID_SCHEMA, f"Invalid schema: {error}"
        case UnavailableError():
            code, message = Code.STORE, str(error)
        case _:
            code, message = Code.INVALID_REQUEST, str(error)
    challenge = {"WWW-Authenticate": 'Basic realm="driftgate"'} if code is Code.UNAUTHENTICATED else None
    return Reply({"error_code": code.value, "message": message}, code.status, challenge)


def translate_errors(app: FastAPI) -> None:
    """Make every expected failure of every route answer with `{error_code, message}`."""

    @app.exception_handler(DriftgateError)
    async def expected(_: Request, error: DriftgateError) -> Response:
        return error_reply(error)

    @app.exception_handler(HTTPException)
    async def no_route(_: Request, error: HTTPException) -> Response:
        body = {"error_code": error.status_code, "message": f"HTTP {error.status_code} {error.detail}"}
        return Reply(body, error.status_code, error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        place = [str(step) for step in first["loc"][1:] or first["loc"]]
        code, title = _CODE_BY_MEMBER.get(place[0], (Code.INVALID_REQUEST, "Invalid request"))
        return error_reply(RegistryError(code, f"{title}: `{'.'.join(place)}`: {first['msg']}."))
