"""Cuts a batch's offset ranges to the part that may be committed."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from gate.ledger.records import LedgerSnapshot
from gate.model.messages import Batch, numbers
from gate.pipeline.rows import DeadLetters
from registry.errors import UnavailableError


def unread(batch: Batch, snapshot: LedgerSnapshot) -> Batch:
    """Keep the offsets that follow the stored ones: no repeat, nothing past a gap, no paused partition."""
    if snapshot.progress.topic_id not in (None, batch.topic_id):
        raise UnavailableError("The stream has been moved to another topic since this batch was read.")
    positions, paused, starts = snapshot.progress.positions, snapshot.paused, {}
    for partition, start in batch.starts.items():
        position = positions.get(partition, start)
        has_more = position < batch.ends[partition] or partition not in positions
        if start <= position and has_more and partition not in paused:
            starts[partition] = position
    if starts == batch.starts:
        return batch
    return dataclasses.replace(batch, starts=starts, ends={each: batch.ends[each] for each in starts})


def until_held(batch: Batch, held: Sequence[DeadLetters]) -> Batch | None:
    """End each partition just after its first dead letter. Return None if that leaves out no message."""
    ends = dict(batch.ends)
    for _, messages in held:
        partitions, offsets = numbers(messages, "partition"), numbers(messages, "offset")
        for partition in np.unique(partitions).tolist():
            ends[partition] = min(ends[partition], int(offsets[partitions == partition].min()) + 1)
    shorter = dataclasses.replace(batch, ends=ends)
    return shorter if held and within(shorter).sum() < within(batch).sum() else None


def within(batch: Batch) -> npt.NDArray[np.bool_]:
    """Mark the batch's messages that lie inside its offset ranges."""
    partitions, offsets = numbers(batch.messages, "partition"), numbers(batch.messages, "offset")
    keep = np.zeros(len(offsets), dtype=bool)
    for partition, start in batch.starts.items():
        keep |= (partitions == partition) & (offsets >= start) & (offsets < batch.ends[partition])
    return keep
