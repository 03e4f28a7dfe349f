"""Saves work in a steady flow: small batches are judged together, and what is learned is stored less often.

Both wait in the worker's memory, and are dropped if anything else commits, as that may be an erasure. Rows
that wait have landed already.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

# A flow is steady after so many batches in a row, with no longer pause between two.
STEADY_BATCHES, LONGEST_PAUSE_SECONDS = 10, 5
LONGEST_WAIT_SECONDS = 10
UNSAVED_RECORDS = 20_000
# A batch of fewer records is small.
_LARGE_RECORDS = 2000
_MOST_BYTES = 2**25


@dataclass(frozen=True)
class Flow:
    """Tracks how steadily a stream's batches arrive, and keeps the rows that wait to be judged.

    `window` is the number of records that fill a window. `run` counts the batches since the last pause, and
    `small` those since the last large batch. `at` is the monotonic time of the last batch. `next` is the
    number of commits and of messages that the stream will have once that batch is committed.
    """

    window: int
    run: int = 0
    small: int = 0
    at: float = 0.0
    next: tuple[int, int] | None = None
    waiting: tuple[pa.Table, ...] = ()
    since: float = 0.0
    labels: Mapping[int, str] = field(default_factory=dict)

    def after(
        self, rows: pa.Table, labels: Mapping[int, str], start: tuple[int, int], messages: int, now: float
    ) -> tuple["Flow", pa.Table | None]:
        """Add a batch. Return the new flow, and the rows to judge now, or None if they wait."""
        goes_on = start == self.next and (not self.waiting or _can_join([*self.waiting, rows]))
        waiting, labels = ((*self.waiting, rows), {**self.labels, **labels}) if goes_on else ((rows,), labels)
        is_steady = goes_on and now - self.at <= LONGEST_PAUSE_SECONDS
        run, small = self.run * is_steady + 1, self.small * (is_steady and len(rows) < _LARGE_RECORDS) + 1
        since, end = self.since if len(waiting) > 1 else self.at, _end(start, messages)
        if (
            small > STEADY_BATCHES
            and (len(waiting) == 1 or sum(map(len, waiting)) < self.window)
            and now - since < LONGEST_WAIT_SECONDS
            and rows.get_total_buffer_size() * len(waiting) < _MOST_BYTES
        ):
            return Flow(self.window, run, small, now, end, waiting, since, labels), None
        due = pa.concat_tables(waiting, promote_options="default") if len(waiting) > 1 else rows
        return Flow(self.window, run, small, now, end, labels=labels), due

    def past(self, start: tuple[int, int], messages: int) -> "Flow":
        """Return the flow after a batch of which no message has landed."""
        return replace(self, next=_end(start, messages)) if start == self.next else Flow(self.window)

    def may_leave_unsaved(self, records: int, since: float) -> bool:
        """Tell whether storing may be put off, with `records` unsaved since the monotonic time `since`."""
        is_recent = self.at - since < LONGEST_WAIT_SECONDS
        return self.run > STEADY_BATCHES and records < UNSAVED_RECORDS and is_recent


def _end(start: tuple[int, int], messages: int) -> tuple[int, int]:
    return start[0] + 1, start[1] + messages


def _can_join(tables: Sequence[pa.Table]) -> bool:
    """Tell whether no column has changed its type. One that a table lacks is filled with nulls."""
    try:
        pa.unify_schemas([each.schema for each in tables])
    except pa.ArrowException:
        return False
    return True
