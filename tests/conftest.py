import gc
import os
import socket
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

from gate.kafka import clients

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

pytest_plugins = [
    "tests.support.reuse",
    "tests.support.clock",
    "tests.support.kafka",
    "tests.support.postgres",
    "tests.support.s3",
    "tests.support.sinks",
    "tests.support.project",
    "tests.support.loaders",
    "tests.support.console",
    "tests.support.topics",
]

SERVICE_FIXTURES = {"browser", "kafka", "own_kafka", "postgres", "s3_endpoint"}
# A fixture with one of these parameters asks for its service only when it runs.
SERVICE_PARAMETERS = {"postgres", "s3"}
# A test with one of these opens a ledger and a warehouse. `make quick` has time only for `CORE` on DuckDB.
WAREHOUSE_FIXTURES = {"landing", "project", "shop", "stored"}
CORE = ("tests/gate/decode/", "tests/gate/pipeline/test_decisions.py", "tests/gate/pipeline/test_decoding.py")
# These inject faults, try generated histories, fuzz, or run a whole deployment. `make test-long` runs them.
LONG = (
    "tests/chaos/",
    "tests/fuzz/",
    "tests/gate/api/test_loader_histories.py",
    "tests/gate/audit/test_every_type.py",
    "tests/gate/commit/test_committer.py",
    "tests/gate/current/test_properties.py",
    "tests/gate/decode/avro/test_properties.py",
    "tests/gate/event_types/test_exactly_once.py",
    "tests/gate/pipeline/test_properties.py",
    "tests/gate/pipeline/test_rename_oracle.py",
    "tests/gate/pipeline/test_unit_oracle.py",
    "tests/gate/web/test_advice_properties.py",
    "tests/gate/web/test_browser_live.py",
    "tests/gate/web/test_browser_pages.py",
    "tests/gate/web/test_fuzzing.py",
    "tests/gate/web/test_shared_database.py",
    "tests/gate/worker/test_continuity.py",
    "tests/gate/worker/test_current_tables.py",
    "tests/gate/worker/test_liveness.py",
    "tests/release/test_deploy.py",
)


def pytest_collection():
    gc.set_threshold(100_000)  # As the `driftgate` command does.


def pytest_collection_finish():
    gc.freeze()  # The tests and what they import stay to the end, so the collector need not scan them.


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks the tests that need a service, those that a warehouse makes slow, and the long ones."""
    for item in items:
        if item.nodeid.startswith(LONG):
            item.add_marker("long")
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        names = {each for each in parameters if isinstance(each, str)}
        if names & SERVICE_PARAMETERS or SERVICE_FIXTURES.intersection(item.fixturenames):
            item.add_marker("service")
        elif WAREHOUSE_FIXTURES.intersection(item.fixturenames) and (
            "iceberg" in names or not item.nodeid.startswith(CORE)
        ):
            item.add_marker("slow")


@pytest.fixture(scope="session", autouse=True)
def no_default_broker():
    """A config that names no broker must not reach one that happens to run on this machine."""
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        address = {"bootstrap.servers": f"127.0.0.1:{refusing.getsockname()[1]}"}
        with mock.patch.dict(clients._EVERY_CLIENT, address):
            yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI every service must be there, so a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report
