import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

pytest_plugins = [
    "tests.support.kafka",
    "tests.support.postgres",
    "tests.support.s3",
    "tests.support.sinks",
    "tests.support.project",
    "tests.support.console",
    "tests.support.topics",
]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI every service must be there, so a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report
