"""The routes that read schemas by id and by GUID."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, FastAPI, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from registry import clock
from registry.api.access import Role, authorize
from registry.api.intake import CONTEXT
from registry.api.parameters import READ, Paging, Prefix, Seen, Store, SubjectHint, subject_hint
from registry.api.recent import ReplyCache
from registry.api.replies import MEDIA_TYPE, REFUSALS, Reply, schema_json, version_json
from registry.formats.base import FORMATS
from registry.store import Registry
from registry.store.contexts import schemas_with_id
from registry.store.errors import schema_not_found
from registry.store.lookup import in_format
from registry.store.names import context_name, context_of
from registry.store.records import Show, StoredSchema
from registry.store.tables import Tables

MAX_LISTED = 1000

router = APIRouter(tags=["schemas"])

_BY_ID_PARAMETERS = [
    {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}},
    {"name": "fetchMaxId", "in": "query", "schema": {"type": "boolean"}},
    {"name": "subject", "in": "query", "schema": {"type": "string"}},
    {"name": "format", "in": "query", "schema": {"type": "string"}},
]


def add_busiest_route(app: FastAPI) -> None:
    """Add the read by id to the application itself, since an included router takes longer to reach."""
    extra = {"parameters": _BY_ID_PARAMETERS}
    options: dict[str, Any] = {"tags": router.tags, "response_class": Reply, "responses": REFUSALS}
    app.add_api_route("/schemas/ids/{id}", get_schema, openapi_extra=extra, **options)


async def get_schema(request: Request) -> Response:
    # The busiest route reads its own parameters: injecting them would cost more than all the rest.
    authorize(request, Role.READ)
    registry: Registry = request.app.state.registry
    recent: ReplyCache = request.app.state.recent
    text = request.path_params["id"]
    if not (text.isascii() and text.isdigit() and len(text) <= 10):
        raise schema_not_found(text[:80])
    asked = int(text), request.scope.get(CONTEXT), request.scope["query_string"]
    if (reply := recent.get(asked)) is None:
        asked_at = clock.monotonic()
        reply, purges = await run_in_threadpool(_read, registry, int(text), request)
        if purges is not None:
            recent.put(asked, reply, purges, asked_at)
    return Response(reply, media_type=MEDIA_TYPE)


@router.get("/schemas/ids/{id}/schema", dependencies=READ)
def get_schema_text(store: Store, id: int, subject: SubjectHint, format: str = "") -> Response:
    with store.reading() as tables:
        schema = in_format(tables, _with_id(tables, id, subject), format)
    return Response(schema.content.text, media_type=MEDIA_TYPE)


@router.get("/schemas/ids/{id}/subjects", dependencies=READ)
def list_subjects_of_schema(store: Store, id: int, subject: SubjectHint, show: Seen, page: Paging) -> Reply:
    return Reply(sorted({name for name, _ in _holders(store, id, subject, show)})[page])


@router.get("/schemas/ids/{id}/versions", dependencies=READ)
def list_versions_of_schema(store: Store, id: int, subject: SubjectHint, show: Seen, page: Paging) -> Reply:
    holders = _holders(store, id, subject, show)[page]
    return Reply([{"subject": name, "version": number} for name, number in holders])


@router.get("/schemas/guids/{guid}", dependencies=READ)
def get_schema_by_guid(store: Store, guid: str, format: str = "") -> Reply:
    schema = _with_guid(store, guid)[0]
    with store.reading() as tables:
        return Reply(schema_json(in_format(tables, schema, format)))


@router.get("/schemas/guids/{guid}/ids", dependencies=READ)
def list_ids_of_guid(store: Store, guid: str) -> Reply:
    return Reply(
        [{"context": context_name(schema.context), "id": schema.id} for schema in _with_guid(store, guid)]
    )


@router.get("/schemas/types", dependencies=READ)
async def list_schema_types() -> Reply:
    return Reply(list(FORMATS))


@router.get("/schemas", dependencies=READ)
def list_schemas(
    store: Store,
    prefix: Prefix,
    show: Seen,
    page: Paging,
    latest_only: Annotated[bool, Query(alias="latestOnly")] = False,
) -> Reply:
    farthest = page.start + MAX_LISTED
    page = slice(page.start, min(page.stop or farthest, farthest))
    with store.reading() as tables:
        return Reply([version_json(version) for version in tables.search(prefix, show, latest_only, page)])


def _read(registry: Registry, id: int, request: Request) -> tuple[bytes, int | None]:
    """Return the reply to a read by id and, if it may be cached, the store's count of purges."""
    query = {key.lower(): value for key, value in request.query_params.items()}
    subject = subject_hint(request, query.get("subject", ""))
    with registry.reading() as tables:
        schema = _with_id(tables, id, subject)
        reply = schema_json(in_format(tables, schema, query.get("format", "")))
        if query.get("fetchmaxid", "").lower() == "true":
            return msgspec.json.encode(reply | {"maxId": tables.last_id(schema.context)}), None
        # A subject without a context may come to hold this id in another context than it does now.
        is_final = (
            context_of(subject)
            or not (subject and tables.contexts())
            or tables.versions_holding(subject, schema)
        )
        return msgspec.json.encode(reply), tables.purges() if is_final else None


def _with_id(tables: Tables, id: int, subject: str) -> StoredSchema:
    for schema in schemas_with_id(tables, id, subject):
        return schema
    raise schema_not_found(id)


def _with_guid(registry: Registry, guid: str) -> list[StoredSchema]:
    with registry.reading() as tables:
        if schemas := tables.schemas_with_guid(guid):
            return schemas
    raise schema_not_found(guid[:80])


def _holders(registry: Registry, id: int, subject: str, show: Show) -> list[tuple[str, int]]:
    with registry.reading() as tables:
        holders = tables.holders(_with_id(tables, id, subject))
    return [(name, number) for name, number, deleted in holders if show is Show.ALL or not deleted]
