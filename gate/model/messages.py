"""Messages as they arrived. The raw archive and the dead letters store this layout, so it is permanent."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from registry.model.types import Value

Rows: TypeAlias = npt.NDArray[np.int64]
Mask: TypeAlias = npt.NDArray[np.bool_]
Headers: TypeAlias = Sequence[tuple[str, bytes | None]] | None

MESSAGES = pa.schema(
    [
        # The message's number among all that the stream has consumed, from any topic or file.
        ("serial", pa.int64()),
        ("partition", pa.int32()),
        ("offset", pa.int64()),
        ("timestamp", pa.timestamp("ms", "UTC")),
        ("key", pa.binary()),
        ("value", pa.binary()),
        ("headers", pa.list_(pa.struct([("key", pa.string()), ("value", pa.binary())]))),
        # The schema of the Avro container file that the value came from.
        ("writer", pa.dictionary(pa.int32(), pa.string())),
    ]
)


@dataclass(frozen=True)
class Batch:
    """The messages that a reader found in each partition, from offset `starts` up to but not `ends`.

    `epochs` has, for each partition, the leader epochs that were seen and the offset at which each ended.
    """

    messages: pa.Table
    starts: Mapping[int, int]
    ends: Mapping[int, int]
    topic_id: str | None = None
    epochs: Mapping[int, Mapping[int, int]] = field(default_factory=dict)


class Bookmark(Value, frozen=True):
    """A consumed message, by which to tell later that its partition still has the same log.

    The message was written in the leader epoch `epoch` or an earlier one. It is -1 if that is unknown.
    """

    offset: int
    epoch: int
    timestamp: int
    checksum: int


def checksum(key: bytes | None, value: bytes | None) -> int:
    return zlib.crc32(value or b"", zlib.crc32(key or b""))


def bookmarks(batch: Batch, ends: Mapping[int, int]) -> dict[int, Bookmark]:
    """Return a bookmark of the batch's last message before each partition's offset in `ends`."""
    messages, found = batch.messages, {}
    for partition, row in last_rows(messages).items():
        if partition not in ends or partition not in batch.epochs:
            continue
        if messages["offset"][row].as_py() >= ends[partition]:
            own = numbers(messages, "partition") == partition
            if not len(earlier := np.flatnonzero(own & (numbers(messages, "offset") < ends[partition]))):
                continue
            row = int(earlier[-1])
        offset, key, value = (messages[name][row].as_py() for name in ("offset", "key", "value"))
        epoch = min(epoch for epoch, end in batch.epochs[partition].items() if end > offset)
        found[partition] = Bookmark(offset, epoch, messages["timestamp"][row].value, checksum(key, value))
    return found


def last_rows(messages: pa.Table) -> dict[int, int]:
    """Return the index of each partition's last message."""
    partitions = numbers(messages, "partition")
    # Messages come in long runs of one partition, and only the last of a run can be its partition's last.
    rows = np.flatnonzero(np.diff(partitions, append=partitions[-1:] + 1))
    return dict(zip(partitions[rows].tolist(), rows.tolist(), strict=True))


def message_table(count: int, **columns: object) -> pa.Table:
    """Build a table of `count` messages. Columns that are not given are null."""
    arrays = [
        pa.array(columns[each.name], each.type) if each.name in columns else pa.nulls(count, each.type)
        for each in MESSAGES
    ]
    return pa.Table.from_arrays(arrays, schema=MESSAGES)


def numbered(messages: pa.Table, first: int) -> pa.Table:
    return messages.set_column(
        0, MESSAGES[0], pa.array(np.arange(first, first + len(messages), dtype=np.int64))
    )


def unnumbered(messages: pa.Table) -> pa.Table:
    return messages.set_column(0, MESSAGES[0], pa.nulls(len(messages), pa.int64()))


def numbers(messages: pa.Table, column: str) -> Rows:
    return np.asarray(messages[column].to_numpy(), dtype=np.int64)


def packed(ascending: Rows) -> bytes:
    """Compress serial numbers or offsets. The ledger stores this form, so it is permanent."""
    return zlib.compress(np.diff(ascending, prepend=0).astype("<i8").tobytes(), 1)


def unpacked(content: bytes) -> Rows:
    return np.frombuffer(zlib.decompress(content), "<i8").cumsum()


def contiguous(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def as_mask(flags: pa.Array | pa.ChunkedArray) -> Mask:
    """Return Arrow's booleans as NumPy's, with false for null."""
    return np.array(flags.fill_null(False) if flags.null_count else flags, bool)
