"""Retries with backoff after an outage, which never says anything about the data."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from registry.errors import UnavailableError

T = TypeVar("T")

FIRST_SECONDS = 0.2
LONGEST_SECONDS = 30.0


def delay(failures: int) -> float:
    """Return the seconds to wait, doubled for each failure in a row. Jitter spreads the workers' retries."""
    return min(FIRST_SECONDS * 2.0 ** min(failures - 1, 16), LONGEST_SECONDS) * random.uniform(0.5, 1)


def retrying(action: Callable[[], T], attempts: int = 5) -> T:
    """Call `action` up to `attempts` times, for as long as it raises `UnavailableError`."""
    for failures in range(1, attempts):
        try:
            return action()
        except UnavailableError:
            time.sleep(delay(failures))
    return action()
