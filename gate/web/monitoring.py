"""The routes for Prometheus and for a load balancer."""

import logging

from fastapi import APIRouter, Depends, Request, Response

from gate.ledger import queries
from gate.metrics.collector import CONTENT_TYPE
from gate.services import Services
from registry.api.access import Role, requires
from registry.errors import DriftgateError

log = logging.getLogger("driftgate")

router = APIRouter(tags=["service"])


@router.get("/metrics", dependencies=[Depends(requires(Role.READ))], response_class=Response)
def metrics(request: Request) -> Response:
    """Return the metrics in Prometheus's text format."""
    request.app.state.applied.follow()
    return Response(request.app.state.metrics.text(), media_type=CONTENT_TYPE)


@router.get("/readyz", responses={503: {"description": "A database does not answer."}})
def readyz(request: Request) -> Response:
    """Report whether the registry's store and the ledger answer. No token is needed."""
    services: Services = request.app.state.services
    try:
        with request.app.state.registry.reading():
            pass
        if services.has_ledger:
            with services.ledger.reading() as connection:
                queries.unsettled(connection)
    except DriftgateError as error:
        log.warning("%s", error)
        return Response(b'{"status":"unavailable"}', 503, media_type="application/json")
    return Response(b'{"status":"ok"}', media_type="application/json")
