"""How long to wait after an outage. An outage is never a verdict on the data."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from registry.errors import UnavailableError

T = TypeVar("T")

FIRST_SECONDS = 0.2
LONGEST_SECONDS = 30.0


def delay(failures: int) -> float:
    """Doubles with each failure in a row. The jitter keeps workers from all coming back at once."""
    return min(FIRST_SECONDS * 2.0 ** min(failures - 1, 16), LONGEST_SECONDS) * random.uniform(0.5, 1)


def retrying(action: Callable[[], T], attempts: int = 5) -> T:
    for failures in range(1, attempts):
        try:
            return action()
        except UnavailableError:
            time.sleep(delay(failures))
    return action()
