import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from registry.api.app import add_registry
from registry.api.recent import ReplyCache
from registry.drift.policies import build_policies
from registry.store import Registry


@pytest.fixture(scope="session")
def app():
    """Built once, since that is slow. Each test gives it a store of its own."""
    app = FastAPI()
    add_registry(app, None, [], build_policies({}))
    return app


@pytest.fixture
def store_url(tmp_path):
    return f"sqlite:///{tmp_path}/registry.db"


@pytest.fixture
def api(app, store_url):
    with Registry.open(store_url) as registry, TestClient(app) as client:
        app.state.registry, app.state.recent, app.state.grants = registry, ReplyCache(), []
        yield client
