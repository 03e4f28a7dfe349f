"""A person's declaration that some records have a column in another unit. The ledger stores it as JSON."""

import numpy as np

from gate.model.messages import Mask, Rows
from registry.model.types import Value
from registry.wording import listed


class OffsetRange(Value, frozen=True):
    """A partition's offsets from `first` to `last`, or without end. A file is a partition below zero."""

    partition: int
    first: int = 0
    last: int | None = None

    def overlaps(self, other: "OffsetRange") -> bool:
        is_before = any(a.last is not None and a.last < b.first for a, b in ((self, other), (other, self)))
        return self.partition == other.partition and not is_before

    def __str__(self) -> str:
        return f"{self.partition}:{self.first}-{'' if self.last is None else self.last}"


class Correction(Value, frozen=True):
    """The stored value is the incoming one times `factor`, plus `added`. Both are exact fractions.

    It covers the records of one schema, or those at some `offsets`. A topic that replaces the stream's has
    the same offsets again, so these count only for messages whose serial number is below `until`.
    `added` is in hours for a timestamp, and for a time that is written `in_text`. A result that its column
    cannot hold exactly is rounded if `rounds`.
    """

    id: int
    path: str
    factor: str = "1"
    added: str = "0"
    schema_id: int | None = None
    offsets: tuple[OffsetRange, ...] = ()
    rounds: bool = False
    until: int | None = None
    in_text: bool = False

    def covers(self, partitions: Rows, offsets: Rows, schema_ids: Rows, serials: Rows) -> Mask:
        found: Mask = np.zeros(len(offsets), bool) if self.schema_id is None else schema_ids == self.schema_id
        for each in self.offsets:
            is_within = offsets >= each.first
            if each.last is not None:
                is_within &= offsets <= each.last
            if self.until is not None and each.partition >= 0:
                is_within &= serials < self.until
            found |= (partitions == each.partition) & is_within
        return found

    def overlaps(self, other: "Correction") -> bool:
        is_same_schema = self.schema_id is not None and self.schema_id == other.schema_id
        shares_offsets = any(mine.overlaps(theirs) for mine in self.offsets for theirs in other.offsets)
        return self.path == other.path and (is_same_schema or (shares_offsets and other.until is None))

    @property
    def records(self) -> str:
        """The records that it covers, in words."""
        if self.schema_id is not None:
            return f"schema {self.schema_id}"
        return f"offsets {listed([*map(str, self.offsets)])}"
