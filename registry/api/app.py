"""Puts the registry's routes on an application."""

from collections.abc import Iterable, Mapping

from fastapi import FastAPI

from registry.api import fields, schemas, service, settings, subjects
from registry.api.access import Grant
from registry.api.intake import Intake
from registry.api.recent import RecentReplies
from registry.api.replies import REFUSALS, Reply, translate_errors
from registry.drift.policies import Policy
from registry.store import Registry


def add_registry(
    app: FastAPI, registry: Registry, grants: Iterable[Grant], policies: Mapping[str, Policy]
) -> None:
    """The tokens, the limit on bodies and the form of errors also hold for routes that are added later."""
    app.state.registry = registry
    app.state.grants = list(grants)
    app.state.policies = policies
    app.state.recent = RecentReplies()
    app.add_middleware(Intake)
    translate_errors(app)
    # Routes are tried in order, so the busiest come first.
    schemas.add_busiest_route(app)
    for module in (schemas, subjects, settings, fields, service):
        app.include_router(module.router, default_response_class=Reply, responses=REFUSALS)
