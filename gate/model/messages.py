"""Messages as they arrived. The raw archive and the dead letters store this layout, so it is permanent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa

Rows: TypeAlias = npt.NDArray[np.int64]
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
    """The messages that a reader found in each partition, from offset `starts` up to but not `ends`."""

    messages: pa.Table
    starts: Mapping[int, int]
    ends: Mapping[int, int]
    topic_id: str | None = None


def message_table(count: int, **columns: object) -> pa.Table:
    """Build a table of `count` messages. Columns that are not given are null."""
    arrays = [
        pa.array(columns[field.name], field.type) if field.name in columns else pa.nulls(count, field.type)
        for field in MESSAGES
    ]
    return pa.Table.from_arrays(arrays, schema=MESSAGES)


def numbered(messages: pa.Table, first: int) -> pa.Table:
    return messages.set_column(
        0, MESSAGES[0], pa.array(np.arange(first, first + len(messages), dtype=np.int64))
    )


def numbers(messages: pa.Table, column: str) -> Rows:
    return np.asarray(messages[column].to_numpy(), dtype=np.int64)


def contiguous(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
