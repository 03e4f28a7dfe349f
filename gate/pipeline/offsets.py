"""Cuts a batch to the part that may be committed."""

import dataclasses
from collections.abc import Container, Mapping

import numpy as np

from gate.model.messages import Batch, numbers
from gate.pipeline.router import RoutedBatch


def unread(batch: Batch, positions: Mapping[int, int], paused: Container[int]) -> Batch:
    """Only what carries straight on from the stored positions: no repeat, and nothing beyond a gap."""
    starts = {}
    for partition, start in batch.starts.items():
        position = positions.get(partition, start)
        is_news = position < batch.ends[partition] or partition not in positions
        if start <= position and is_news and partition not in paused:
            starts[partition] = position
    if starts == batch.starts:
        return batch
    return _within(batch, starts, {partition: batch.ends[partition] for partition in starts})


def until_held(batch: Batch, routed: RoutedBatch) -> Batch | None:
    """The batch up to and with each partition's first dead letter, or None if nothing follows those."""
    ends = dict(batch.ends)
    for _, letters in routed.dead_letters:
        partitions, offsets = numbers(letters, "partition"), numbers(letters, "offset")
        for partition in np.unique(partitions).tolist():
            ends[partition] = min(ends[partition], int(offsets[partitions == partition].min()) + 1)
    shorter = _within(batch, batch.starts, ends)
    return shorter if len(shorter.messages) < len(batch.messages) else None


def _within(batch: Batch, starts: Mapping[int, int], ends: Mapping[int, int]) -> Batch:
    partitions, offsets = numbers(batch.messages, "partition"), numbers(batch.messages, "offset")
    keep = np.zeros(len(offsets), dtype=bool)
    for partition, start in starts.items():
        keep |= (partitions == partition) & (offsets >= start) & (offsets < ends[partition])
    return dataclasses.replace(batch, messages=batch.messages.filter(keep), starts=starts, ends=ends)
