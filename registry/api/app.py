"""Puts the registry's routes on an application."""

from collections.abc import Iterable, Mapping

from fastapi import FastAPI

from registry.api import fields, schemas, service, settings, subjects
from registry.api.access import Grant
from registry.api.intake import RequestNormalizer
from registry.api.recent import ReplyCache
from registry.api.replies import REFUSALS, Reply, translate_errors
from registry.drift.policies import Policy
from registry.store import Registry


def add_registry(
    app: FastAPI, registry: Registry, grants: Iterable[Grant], policies: Mapping[str, Policy]
) -> None:
    """Add the registry's routes. Its tokens, body limit and error format also cover routes added later."""
    app.state.registry = registry
    app.state.grants = list(grants)
    app.state.policies = policies
    app.state.recent = ReplyCache()
    app.add_middleware(RequestNormalizer)
    translate_errors(app)
    # Routes are tried in order, so the busiest come first.
    schemas.add_busiest_route(app)
    for module in (schemas, subjects, settings, fields, service):
        app.include_router(module.router, default_response_class=Reply, responses=REFUSALS)
