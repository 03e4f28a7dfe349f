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
    "tests.support.clock",
    "tests.support.kafka",
    "tests.support.postgres",
    "tests.support.s3",
    "tests.support.sinks",
    "tests.support.project",
    "tests.support.console",
    "tests.support.topics",
]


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
