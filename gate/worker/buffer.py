"""The messages of one stream that have been read and not yet handed over as a batch."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from gate.config.settings import BatchSettings
from gate.model.messages import MESSAGES, Batch, numbers
from registry import clock


class Buffer:
    """One stream's buffered messages: all that Kafka had in each partition from `starts` up to `cursors`.

    `since` is the monotonic time at which the buffer began to fill.
    """

    def __init__(self, limits: BatchSettings) -> None:
        self.starts: dict[int, int] = {}
        self.cursors: dict[int, int] = {}
        self.since: float | None = None
        self.size = 0
        self._records = 0
        self._limits = limits
        self._tables: list[pa.Table] = []
        self._epochs: dict[int, dict[int, int]] = {}

    @property
    def is_full(self) -> bool:
        return self._limits.reached_by(self._records, self.size)

    @property
    def is_due(self) -> bool:
        is_old = self.since is not None and clock.monotonic() - self.since >= self._limits.seconds
        return self.is_full or is_old

    @property
    def oldest_timestamp(self) -> float | None:
        """Return the Unix time that the first buffered message carries, if there is one and it has any."""
        milliseconds = self._tables[0]["timestamp"][0].value if self._tables else 0
        return milliseconds / 1000 if milliseconds > 0 else None

    def open(self, partition: int, offset: int) -> int:
        """Start buffering a partition at `offset`, unless it is open already. Return its next offset."""
        self.starts.setdefault(partition, offset)
        return self.cursors.setdefault(partition, offset)

    def add(self, messages: pa.Table, wanted: set[int], epochs: Mapping[int, int]) -> None:
        """Keep the new messages of the `wanted` partitions.

        `epochs` has, for each partition that the messages are from, the leader epoch of its last one.
        """
        partitions, offsets = numbers(messages, "partition"), numbers(messages, "offset")
        keep = np.zeros(len(messages), dtype=bool)
        for partition in wanted.intersection(epochs):
            rows = np.flatnonzero(partitions == partition)
            # After a broker's log was truncated, the client may deliver an offset a second time.
            reached = np.maximum.accumulate(np.concatenate([[self.cursors[partition]], offsets[rows] + 1]))
            keep[rows] = offsets[rows] >= reached[:-1]
            self.advance(partition, int(reached[-1]))
            self._epochs.setdefault(partition, {})[epochs[partition]] = int(reached[-1])
        self._keep(messages if keep.all() else messages.filter(keep))

    def advance(self, partition: int, offset: int) -> None:
        """Move a partition's cursor up to `offset`, also past offsets that hold no message."""
        if offset > self.cursors[partition]:
            self.cursors[partition] = offset
            self.since = self.since or clock.monotonic()

    def discard(self, partition: int) -> None:
        self._epochs.pop(partition, None)
        if self.cursors.pop(partition, None) != self.starts.pop(partition, None):
            for table in self._clear():
                self._keep(table.filter(numbers(table, "partition") != partition))
        if self.cursors == self.starts:
            self.since = None

    def take(self, topic_id: str | None) -> Batch:
        messages = pa.concat_tables(self._clear() or [MESSAGES.empty_table()])
        batch = Batch(messages, self.starts, dict(self.cursors), topic_id, self._epochs)
        self.starts, self.since, self._epochs = dict(self.cursors), None, {}
        return batch

    def _keep(self, messages: pa.Table) -> None:
        if len(messages):
            self._tables.append(messages)
            self._records += len(messages)
            self.size += messages.nbytes

    def _clear(self) -> list[pa.Table]:
        tables, self._tables, self._records, self.size = self._tables, [], 0, 0
        return tables
