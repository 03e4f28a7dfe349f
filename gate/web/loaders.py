"""The routes for loaders that own their tables."""

from fastapi import APIRouter, Depends, Request

from gate.actions import check as checks
from gate.config.streams import Stream
from gate.model.check import Answer, CheckRequest
from gate.services import Services
from registry.api.access import Role, requires
from registry.errors import InputError
from registry.store.errors import Code, RegistryError

router = APIRouter(prefix="/gate/v1/streams/{stream}", tags=["gate"])


@router.post("/check", dependencies=[Depends(requires(Role.READ))])
def check(stream: str, question: CheckRequest, request: Request) -> Answer:
    """Return what the gate would do with a schema. A refusal is a 200 whose `allowed` is false."""
    services: Services = request.app.state.applied.services()
    return checks.check(services, _find(services, stream), question)


@router.post("/admit", dependencies=[Depends(requires(Role.WRITE))])
def admit(stream: str, question: CheckRequest, request: Request) -> Answer:
    """Check a schema as `check` does, and record the decision. Repeating the request is safe."""
    services: Services = request.app.state.applied.services()
    return checks.admit(services, _find(services, stream), question)


def _find(services: Services, name: str) -> Stream:
    try:
        return services.stream(name)
    except InputError as error:
        raise RegistryError(Code.SUBJECT_NOT_FOUND, str(error)) from None
