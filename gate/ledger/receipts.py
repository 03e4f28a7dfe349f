"""Tells which messages of a split stream the stream of an event type has taken already.

A type commits its messages before the split stream commits its position. After a crash between the two
the same messages come again, and the type's receipts keep them from landing twice.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gate.ledger.records import Receipt
from gate.model.messages import Mask, Rows, numbers, packed, unpacked


@dataclass(frozen=True)
class Source:
    """Where a split stream stands, and whether the messages at hand are its dead letters, or new ones.

    `positions` has the next offset of each partition and file, and `moves` is that of its `Progress`.
    `held` has the serial numbers of its dead letters, among those that were `looked_up`.
    """

    positions: Mapping[int, int]
    moves: Mapping[int, int]
    held: Rows
    looked_up: range
    is_replay: bool

    def received(self, messages: pa.Table, receipts: Iterable[Receipt]) -> Mask:
        """Mark the messages that are on one of the receipts."""
        found, pending = np.zeros(len(messages), bool), dict(self._pending(receipts))
        for partition, own, ids in self._ids(messages) if pending else ():
            found[own] = np.isin(ids, pending.get(partition, ()))
        return found

    def with_messages(self, receipts: Iterable[Receipt], messages: pa.Table) -> tuple[Receipt, ...]:
        """Add messages to the receipts, and drop from them what can never come again."""
        pending = dict(self._pending(receipts))
        for partition, _, ids in self._ids(messages):
            pending[partition] = np.union1d(pending[partition], ids) if partition in pending else np.sort(ids)
        return tuple(
            Receipt(partition, self._moves(partition), int(ids[0]), int(ids[-1]), packed(ids))
            for partition, ids in pending.items()
        )

    def _ids(self, messages: pa.Table) -> Iterator[tuple[int | None, Mask, Rows]]:
        """Yield each partition, its messages and their offsets. Dead letters go by their serial numbers."""
        if self.is_replay:
            yield None, np.ones(len(messages), bool), numbers(messages, "serial")
            return
        partitions, offsets = numbers(messages, "partition"), numbers(messages, "offset")
        for partition in np.unique(partitions).tolist():
            yield partition, (own := partitions == partition), offsets[own]

    def _pending(self, receipts: Iterable[Receipt]) -> Iterator[tuple[int | None, Rows]]:
        """Yield the part of each receipt that the split stream has not committed."""
        for each in receipts:
            if each.partition is None:
                ids, seen = unpacked(each.content), self.looked_up
                ids = ids[np.isin(ids, self.held) | (ids < seen.start) | (ids >= seen.stop)]
            elif each.moves == self._moves(each.partition) and each.last >= self.positions.get(
                each.partition, 0
            ):
                ids = unpacked(each.content)
                ids = ids[ids >= self.positions.get(each.partition, 0)]
            else:
                continue
            if len(ids):
                yield each.partition, ids

    def _moves(self, partition: int | None) -> int:
        return 0 if partition is None else self.moves.get(partition, 0)
