"""Does a batch's heavy work before the stream is locked, so that several workers can do theirs at once.

Nothing is written. Under the lock, each result is used only if its inputs are still the same.
"""

import dataclasses
import math
from collections.abc import Callable

import pyarrow as pa

from gate.archive import Draft
from gate.decide.alterations import alterations
from gate.decide.decision import DecisionContext
from gate.model.messages import numbered
from gate.pipeline.decoding import DecodedBatch
from gate.pipeline.router import RoutedBatch
from gate.runtime.jobs import Job

# A smaller batch spends its time in the commit's fixed costs.
FEWEST_MESSAGES = 2_000


def is_routine(routed: RoutedBatch, context: DecisionContext) -> bool:
    """Tell whether every message becomes a row, and neither the stream's state nor its table changes."""
    state = context.start
    return (
        len(routed.landed) == len(routed.messages) > 0
        and routed.state is state
        and not routed.evolutions
        and not alterations(context.live, state.shape.table_columns)
    )


class HeadStart:
    """The archive file and the rows of one batch, prepared before the lock. A thread compresses the file."""

    def __init__(self, messages: pa.Table, first_serial: int, *, is_archived: bool) -> None:
        self.is_worthwhile = len(messages) >= FEWEST_MESSAGES
        self._first_serial = first_serial
        self._draft: Job[Draft] | None = None
        self._routed: tuple[DecodedBatch, DecisionContext, RoutedBatch] | None = None
        self._encoded: object = None
        if is_archived and self.is_worthwhile:
            self._draft = Job(lambda: Draft(numbered(messages, first_serial)), math.inf)

    def keep_rows(
        self,
        decoded: DecodedBatch,
        context: DecisionContext,
        routed: RoutedBatch,
        encode: Callable[[pa.Table], object],
    ) -> None:
        """Keep a routine batch's rows, and have the sink `encode` them."""
        if is_routine(routed, context):
            self._routed, self._encoded = (decoded, context, routed), encode(routed.rows)

    def wait(self) -> None:
        if self._draft:
            self._draft.result()

    def routed(
        self, decoded: DecodedBatch, context: DecisionContext, first_serial: int
    ) -> RoutedBatch | None:
        """Return the batch that was routed in advance, or None if any input but the time has changed."""
        if self._routed is None:
            return None
        earlier, guessed, routed = self._routed
        if decoded is not earlier or dataclasses.replace(context, now=guessed.now) != guessed:
            return None
        return dataclasses.replace(routed, messages=numbered(routed.messages, first_serial))

    def encoded(self, rows: pa.Table | None) -> object:
        return self._encoded if self._routed and rows is self._routed[2].rows else None

    def take_file(self, kept: int, first_serial: int) -> pa.Buffer | None:
        """Return the archive file's bytes, or None if they were taken or not all messages are `kept`."""
        job, self._draft = self._draft, None
        if job is None or job.result().records != kept:
            return None
        return job.result().finish(first_serial - self._first_serial)
