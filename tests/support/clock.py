"""The fixture `clock`, which moves the time that the product sees in the test's own process."""

import time
from types import SimpleNamespace
from unittest import mock

import pytest

from registry import clock as product_clock


class Clock:
    """Runs with the system's clock, from wherever the test has put it, until it is frozen."""

    def __init__(self):
        self._frozen_at = None
        self._skipped = 0.0
        self.set(time.time())

    def time(self):
        return self._set_to + (self.monotonic() - self._set_at)

    def monotonic(self):
        return (self._frozen_at or time.monotonic()) + self._skipped

    def advance(self, seconds):
        self._skipped += seconds

    def set(self, unix_time):
        """As when a system's clock is set, deadlines are not affected."""
        self._set_to, self._set_at = unix_time, self.monotonic()

    def freeze(self):
        """No time passes from now on, except through `advance`."""
        self._frozen_at = time.monotonic()


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(product_clock, "source", replaced := Clock())
    return replaced


@pytest.fixture(scope="module")
def stopped_wall_clock():
    """Keeps the ages on pages the same, however long a module's tests take. Deadlines still pass."""
    now = time.time()
    stopped = SimpleNamespace(time=lambda: now, monotonic=time.monotonic)
    with mock.patch.object(product_clock, "source", stopped):
        yield
