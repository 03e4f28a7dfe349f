"""Turns the client's message objects into an Arrow table. It runs for every message, so loops stay in C."""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np
import pyarrow as pa
from confluent_kafka import Message

from gate.model.messages import Headers, last_rows, message_table


def to_table(messages: Sequence[Message]) -> pa.Table:
    count = len(messages)
    columns = {
        "partition": np.fromiter(map(Message.partition, messages), np.int32, count),
        "offset": np.fromiter(map(Message.offset, messages), np.int64, count),
        "timestamp": np.fromiter(map(itemgetter(1), map(Message.timestamp, messages)), np.int64, count),
        "key": list(map(Message.key, messages)),
        "value": list(map(Message.value, messages)),
    }
    headers = _headers(messages)
    return message_table(count, **columns, **({"headers": headers} if any(headers) else {}))


def epochs_of(messages: Sequence[Message], table: pa.Table) -> dict[int, int]:
    """Return the leader epoch of each partition's last message, or -1 where the broker keeps none."""
    epochs = {each: messages[row].leader_epoch() for each, row in last_rows(table).items()}
    return {partition: -1 if epoch is None else epoch for partition, epoch in epochs.items()}


def _headers(messages: Sequence[Message]) -> list[Headers]:
    try:
        return list(map(Message.headers, messages))  # type: ignore[arg-type]
    except (UnicodeDecodeError, SystemError):
        return [_readable_headers(each) for each in messages]


def _readable_headers(message: Message) -> Headers:
    """Return a message's headers, or a marker if a name is not UTF-8, which the client cannot decode."""
    try:
        return message.headers()  # type: ignore[return-value]
    except (UnicodeDecodeError, SystemError):
        return [("driftgate.unreadable_headers", None)]
