"""The times that a cron schedule names, in UTC."""

from collections.abc import Iterator
from datetime import UTC, datetime


def times_after(cron: str, unix_time: float) -> Iterator[float]:
    from croniter import croniter

    schedule = croniter(cron, datetime.fromtimestamp(int(unix_time), UTC))
    while True:
        yield schedule.get_next(float)
