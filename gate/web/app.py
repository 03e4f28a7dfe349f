"""The application that `driftgate serve` serves."""

from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Response

from gate.config.load import Config
from gate.metrics.collector import Metrics
from gate.runtime.logs import name_run
from gate.services import Services
from gate.web import loaders, monitoring
from gate.web.applied import AppliedConfig
from gate.web.console.app import console_on
from gate.web.store import open_registry
from registry.api.access import Grant
from registry.api.app import add_registry
from registry.drift.policies import build_policies


def create_app(config: Config) -> FastAPI:
    """Create the application. The registry's store opens now, so a bad store fails before listening."""
    opened = ExitStack()
    registry = opened.enter_context(open_registry(config))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with opened:
            yield

    # The stock documentation pages load scripts from other hosts.
    app = FastAPI(
        title="Driftgate", version=version("driftgate"), lifespan=lifespan, docs_url=None, redoc_url=None
    )
    app.add_api_route("/healthz", healthz, tags=["service"])
    grants = [Grant.of(each.name, each.token.get_secret_value(), each.roles) for each in config.server.tokens]
    add_registry(app, registry, grants, build_policies(config.policies))
    app.state.services = opened.enter_context(Services(config))
    app.state.applied = AppliedConfig(app.state.services)
    app.state.metrics = Metrics(app.state.services)
    name_run(app.state.services.run)
    app.state.services.notifier.start()
    app.include_router(loaders.router)
    app.include_router(monitoring.router)
    opened.enter_context(console_on(app))
    return app


async def healthz() -> Response:
    """Report that the server answers. No token is needed, and no database is read."""
    return Response(b'{"status":"ok"}', media_type="application/json")
