"""Finds Debezium's placeholder for a large value that an update left unchanged, in a column of any type."""

import base64
import hashlib
import json
import uuid
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.model.current import CurrentTable
from gate.model.messages import Mask, as_mask, contiguous
from gate.model.table import TableColumn


def placeholders(rows: pa.Table, current: CurrentTable) -> dict[tuple[TableColumn, ...], Mask]:
    """Mark the rows that have a placeholder, for each field that has any."""
    found = {}
    for field in current.fields:
        columns = (contiguous(rows[each.name]) for each in field)
        masks = [
            mask
            for each in columns
            if (mask := marked_placeholders(each, current.definition.placeholder)).any()
        ]
        if masks:
            found[field] = np.logical_or.reduce(masks)
    return found


def is_placeholder(text: bytes, placeholder: str) -> bool:
    return text in _spellings(placeholder)


def marked_placeholders(values: pa.Array, placeholder: str) -> Mask:
    if pa.types.is_list(values.type):
        return _marked_lists(values, placeholder)
    if not (pa.types.is_string(values.type) or pa.types.is_binary(values.type)):
        return np.zeros(len(values), bool)
    texts = _spellings(placeholder)
    marked = as_mask(pc.is_in(pc.binary_length(values), pa.array({*map(len, texts)}, pa.int32())))
    marked[marked] = as_mask(pc.is_in(values.filter(marked).cast(pa.binary()), pa.array(texts)))
    return marked


@cache
def _spellings(placeholder: str) -> list[bytes]:
    """Return its forms as text, as bytes in each `binary.handling.mode`, as a UUID, and as JSON."""
    data = placeholder.encode()
    name = uuid.UUID(bytes=hashlib.md5(data, usedforsecurity=False).digest(), version=3)
    texts = [
        placeholder,
        data.hex(),
        base64.b64encode(data).decode(),
        base64.urlsafe_b64encode(data).decode(),
    ]
    values = [*texts, *([each] for each in (*texts, str(name))), {placeholder: placeholder}, list(data)]
    spacings = ((",", ":"), (", ", ": "))  # PostgreSQL gives JSON back with spaces.
    as_json = (
        json.dumps(each, separators=spacing, ensure_ascii=False) for each in values for spacing in spacings
    )
    return [each.encode() for each in (*texts, str(name), *as_json)]


def _marked_lists(lists: pa.Array, placeholder: str) -> Mask:
    """A list has the placeholder as its one item, or else a number for each of the placeholder's bytes."""
    data = np.frombuffer(placeholder.encode(), np.int8)
    lengths = pc.list_value_length(lists)
    single, spread = (as_mask(pc.equal(lengths, length)) for length in (1, len(data)))
    single[single] = marked_placeholders(lists.filter(single).flatten(), placeholder)
    if spread.any():
        numbers = _numbers(lists.filter(spread).flatten()).reshape(-1, len(data))
        # A conversion, or a finer unit of time, multiplies them all by one factor.
        factors = numbers / data
        spread[spread] = (factors[:, 0] > 0) & np.isclose(factors, factors[:, :1], atol=0).all(axis=1)
    return single | spread


def _numbers(items: pa.Array) -> np.ndarray:
    """Return the items as floats, with NaN for one that is no number."""
    if pa.types.is_temporal(items.type):
        items = items.view(pa.int32() if pa.types.is_date(items.type) else pa.int64())
    elif pa.types.is_string(items.type) or pa.types.is_binary(items.type):
        items = pc.if_else(pc.match_substring_regex(items, r"^\d{1,30}(\.\d+)?$"), items, None)
    numbers: np.ndarray = items.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return numbers
