"""The routes that read schemas by id and by GUID."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, FastAPI, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from registry import clock
from registry.api.access import Role, authorize
from registry.api.parameters import READ, Paging, Prefix, Seen, Store
from registry.api.recent import ReplyCache
from registry.api.replies import MEDIA_TYPE, REFUSALS, Reply, schema_json, version_json
from registry.formats.base import FORMATS
from registry.store import Registry
from registry.store.errors import schema_not_found
from registry.store.lookup import in_format
from registry.store.records import Show, StoredSchema
from registry.store.tables import Tables

MAX_LISTED = 1000

router = APIRouter(tags=["schemas"])

_BY_ID_PARAMETERS = [
    {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}},
    {"name": "fetchMaxId", "in": "query", "schema": {"type": "boolean"}},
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
    id = int(text)
    query = request.scope["query_string"].lower().split(b"&")
    format_, with_max_id = "serialized" * (b"format=serialized" in query), b"fetchmaxid=true" in query
    if format_ or with_max_id:
        return await run_in_threadpool(_uncached, registry, id, format_, with_max_id)
    if (reply := recent.get(id)) is None:
        asked_at = clock.monotonic()
        reply, purges = await run_in_threadpool(_read, registry, id)
        recent.put(id, reply, purges, asked_at)
    return Response(reply, media_type=MEDIA_TYPE)


@router.get("/schemas/ids/{id}/schema", dependencies=READ)
def get_schema_text(store: Store, id: int, format: str = "") -> Response:
    with store.reading() as tables:
        return Response(in_format(tables, _with_id(tables, id), format).content.text, media_type=MEDIA_TYPE)


@router.get("/schemas/ids/{id}/subjects", dependencies=READ)
def list_subjects_of_schema(store: Store, id: int, show: Seen, page: Paging) -> Reply:
    return Reply(sorted({subject for subject, _ in _holders(store, id, show)})[page])


@router.get("/schemas/ids/{id}/versions", dependencies=READ)
def list_versions_of_schema(store: Store, id: int, show: Seen, page: Paging) -> Reply:
    holders = _holders(store, id, show)[page]
    return Reply([{"subject": subject, "version": number} for subject, number in holders])


@router.get("/schemas/guids/{guid}", dependencies=READ)
def get_schema_by_guid(store: Store, guid: str, format: str = "") -> Reply:
    schema = _with_guid(store, guid)[0]
    with store.reading() as tables:
        return Reply(schema_json(in_format(tables, schema, format)))


@router.get("/schemas/guids/{guid}/ids", dependencies=READ)
def list_ids_of_guid(store: Store, guid: str) -> Reply:
    return Reply([{"context": ".", "id": schema.id} for schema in _with_guid(store, guid)])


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


def _read(registry: Registry, id: int) -> tuple[bytes, int]:
    with registry.reading() as tables:
        return msgspec.json.encode(schema_json(_with_id(tables, id))), tables.purges()


def _uncached(registry: Registry, id: int, format_: str, with_max_id: bool) -> Reply:
    with registry.reading() as tables:
        reply = schema_json(in_format(tables, _with_id(tables, id), format_))
        return Reply(reply | ({"maxId": tables.last_id()} if with_max_id else {}))


def _with_id(tables: Tables, id: int) -> StoredSchema:
    if schema := tables.schema(id):
        return schema
    raise schema_not_found(id)


def _with_guid(registry: Registry, guid: str) -> list[StoredSchema]:
    with registry.reading() as tables:
        if schemas := tables.schemas_with_guid(guid):
            return schemas
    raise schema_not_found(guid[:80])


def _holders(registry: Registry, id: int, show: Show) -> list[tuple[str, int]]:
    with registry.reading() as tables:
        holders = tables.holders(_with_id(tables, id).id)
    return [(subject, number) for subject, number, deleted in holders if show is Show.ALL or not deleted]
