"""The routes about the registry itself, and those for Confluent features that it does not have."""

from importlib.metadata import version
from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Query, Response

from registry.api.parameters import READ, WRITE, Paging, Store
from registry.api.replies import Reply
from registry.store import contexts
from registry.store.errors import Code, RegistryError
from registry.store.names import DEFAULT_CONTEXT, context_name, parse_context

router = APIRouter(tags=["service"])

_NO_ASSOCIATIONS = (
    "Writing associations is not supported. Name the subject <topic>-value, or make that name an alias."
)


@router.get("/", dependencies=READ)
async def root() -> Reply:
    return Reply({})


@router.get("/v1/metadata/version", dependencies=READ)
def get_server_version() -> Reply:
    return Reply({"version": version("driftgate"), "commitId": "unknown"})


@router.get("/v1/metadata/id", dependencies=READ)
def get_cluster_id(store: Store) -> Reply:
    with store.reading() as tables:
        id = tables.cluster_id()
    return Reply({"id": id, "scope": {"path": [], "clusters": {"schema-registry-cluster": id}}})


@router.get("/contexts", dependencies=READ)
def list_contexts(
    store: Store, page: Paging, prefix: Annotated[str, Query(alias="contextPrefix")] = ""
) -> Reply:
    with store.reading() as tables:
        names = map(context_name, [DEFAULT_CONTEXT, *tables.contexts()])
    return Reply([each for each in names if each.startswith(prefix)][page])


@router.delete("/contexts/{context}", dependencies=WRITE, status_code=204)
def delete_context(store: Store, context: str) -> Response:
    with store.writing() as tables:
        contexts.delete_context(tables, parse_context(unquote(context)))
    return Response(status_code=204)


@router.get("/associations/resources/{namespace}/{name}", dependencies=READ)
async def list_associations(namespace: str, name: str) -> Reply:
    """Return an empty list, which makes serializers name the subject after the topic."""
    return Reply([])


@router.post("/associations", dependencies=WRITE)
async def create_association() -> Reply:
    raise RegistryError(Code.INVALID_ASSOCIATION, _NO_ASSOCIATIONS)


@router.delete("/associations/resources/{id}", dependencies=WRITE)
async def delete_associations(id: str) -> Reply:
    raise RegistryError(Code.INVALID_ASSOCIATION, _NO_ASSOCIATIONS)
