"""Flattens a chunk of JSON with the native reader, and only the records that it leaves with Python.

The result is always what `flatten_records` would give. Where that is in doubt, there is none.
"""

import dataclasses
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decide.state import StreamState
from gate.decode.base import Decoded
from gate.decode.json.columns import JsonColumn
from gate.decode.json.decoder import JsonDecoder
from gate.decode.json.native import NativeColumns, NativeReader, NoProof
from gate.decode.json.parse import UNREADABLE, decode_exactly
from gate.decode.json.requirements import OfContract, OfSchema
from gate.decode.json.values import to_arrow
from gate.pipeline.flat_records import FlatRecords, flatten_records, rounded_in
from gate.pipeline.native_privacy import NativePrivacy
from gate.pipeline.record_rules import RecordRules
from registry.errors import SchemaError
from registry.formats.source import SchemaSource
from registry.model import paths
from registry.model.types import Field, Type

# In a smaller chunk, the reader's own overhead is more than it saves.
FEWEST_PAYLOADS = 50


def flatten_natively(payloads: pa.Array, state: StreamState, rules: RecordRules) -> FlatRecords | None:
    if len(payloads) < FEWEST_PAYLOADS or not _lands_as_sent(state, rules):
        return None
    if not (privacy := NativePrivacy(state, rules.secrets)).is_exact:
        return None
    columns = tuple((each.path, each.type) for each in state.shape.columns if not state.omits(each.path))
    nulls = tuple((path, None) for path in sorted(_null_keys(payloads[0].as_py(), state)))
    reader = _reader(
        columns + nulls, rules.writer.source if rules.writer else rules.enforced, state.json_paths
    )
    if reader is None or any(map(state.is_leaf, reader.objects)) or not (read := reader.read(payloads)):
        return None
    if not (read := privacy.applied(read)):
        return None
    flat = _flatten_rest(payloads, read, state, rules)
    if flat.undecided or flat.empty_objects:  # A decision goes by all of a chunk's values.
        return None
    flat.objects.update(dict.fromkeys(reader.objects, False))
    arrays = dict(read.arrays)
    for values in read.parsed:
        type_, kinds = state.shape.by_path[values.path].type, set(map(type, values.values))
        arrays[values.path], invalid = to_arrow(values.values, type_, kinds)
        if invalid:
            return None
        flat.objects.update({values.path: True} if dict in kinds else {})
        for path, rows in rounded_in(values._replace(kinds=kinds), type_, state).items():
            flat.rounded[path] = sorted([*flat.rounded.get(path, ()), *read.rows[rows].tolist()])
    placed = JsonColumn(paths.ROOT, read.rows.tolist(), ())
    for path, array in arrays.items():
        spread, rest = placed.with_gaps(array, len(payloads)), flat.columns.get(path)
        flat.columns[path] = pc.coalesce(spread, rest[0]) if rest else spread, state.shape.by_path[path].type
    return flat


def _lands_as_sent(state: StreamState, rules: RecordRules) -> bool:
    """Tell whether records are JSON that nothing unwraps, maps or checks against constraints.

    Plain JSON may also have erasures or `protect`.
    """
    is_plain = not (rules.writer or state.rules.envelope)
    return (is_plain or isinstance(rules.decoder, JsonDecoder)) and not (
        rules.steps
        or rules.connect_fields
        or rules.base64_decimals
        or state.split_json_paths
        or (rules.enforced and state.rules.enforce_constraints)
    )


@lru_cache(256)
def _reader(
    columns: tuple[tuple[str, Type | None], ...],
    asked: SchemaSource | Field | None,
    json_paths: frozenset[str],
) -> NativeReader | None:
    with suppress(NoProof, SchemaError):
        requirements = (
            OfSchema.of(asked) if isinstance(asked, SchemaSource) else OfContract(asked, json_paths)
        )
        return NativeReader(dict(columns), requirements) if requirements else None
    return None


def _null_keys(payload: bytes, state: StreamState) -> Iterator[str]:
    """Yield the paths that are null in a record and have no column, as a key that is always null has none."""
    shape, pending = state.shape, list[tuple[str, Any]]()
    with suppress(*UNREADABLE):
        pending.append((paths.ROOT, decode_exactly(payload)))
    while pending:
        path, value = pending.pop()
        is_record = path == paths.ROOT or path in shape.records
        if is_record and type(value) is dict:
            pending += ((paths.child(path, key), each) for key, each in value.items())
        elif value is None and not is_record and path not in shape.by_path:
            yield path


def _flatten_rest(
    payloads: pa.Array, read: NativeColumns, state: StreamState, rules: RecordRules
) -> FlatRecords:
    """Flatten the records that were not read, each in its own row. The others are left out as if rejected."""
    if len(read.rows) == len(payloads):
        return FlatRecords(rules.inputs(state), {})
    rest = np.delete(np.arange(len(payloads)), read.rows).tolist()
    decoded, records = rules.decoder.decode(payloads.take(rest), frozenset()), [None] * len(payloads)
    for row, record in zip(rest, decoded.records or (), strict=True):
        records[row] = record
    rejected = {rest[index]: reason for index, reason in decoded.rejected.items()}
    others = dict.fromkeys(read.rows.tolist(), "")
    flat = flatten_records(Decoded(rejected=rejected | others, records=records), state, rules)
    return dataclasses.replace(flat, rejected=rejected)
