"""Lets a steady flow of small batches add up in the worker's memory, so that the watch runs less often.

What waits has landed already. It is dropped unjudged if anything else commits, as that may be an erasure.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa

WINDOW_RECORDS, WINDOW_SECONDS = 2000, 10
# A flow is steady after so many small batches in a row, with no longer pause between two.
STEADY_BATCHES, LONGEST_PAUSE_SECONDS = 10, 5
_MOST_BYTES = 2**25


@dataclass(frozen=True)
class Flow:
    """A `run` of small batches, the last of them `at` a monotonic time, and the rows that are `waiting`.

    `next` is where the stream will stand once the last batch is committed: its commits, and its messages.
    """

    run: int = 0
    at: float = 0.0
    next: tuple[int, int] | None = None
    waiting: tuple[pa.Table, ...] = ()
    since: float = 0.0
    labels: Mapping[int, str] = field(default_factory=dict)

    def after(
        self, rows: pa.Table, labels: Mapping[int, str], start: tuple[int, int], messages: int, now: float
    ) -> tuple["Flow", pa.Table | None]:
        """Return the flow after a batch of so many `messages`, and the rows to judge now, if any."""
        goes_on = start == self.next and all(rows.schema == each.schema for each in self.waiting[:1])
        waiting, labels = ((*self.waiting, rows), {**self.labels, **labels}) if goes_on else ((rows,), labels)
        is_steady = goes_on and now - self.at <= LONGEST_PAUSE_SECONDS and len(rows) < WINDOW_RECORDS
        run, end = self.run * is_steady + 1, (start[0] + 1, start[1] + messages)
        since = self.since if len(waiting) > 1 else self.at
        if (
            run > STEADY_BATCHES
            and sum(map(len, waiting)) < WINDOW_RECORDS
            and now - since < WINDOW_SECONDS
            and rows.get_total_buffer_size() * len(waiting) < _MOST_BYTES
        ):
            return Flow(run, now, end, waiting, since, labels), None
        return Flow(run, now, end, labels=labels), pa.concat_tables(waiting) if len(waiting) > 1 else rows
