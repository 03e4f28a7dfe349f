"""Assembles a routed batch's rows for the sink, and its dead letters for the ledger."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decide.rejection import UNSTORABLE, Rejection
from gate.decode.framing import Unframed
from gate.decode.json.values import to_arrow
from gate.model.arrow import arrow_type
from gate.model.casts import widen
from gate.model.columns import has_nanoseconds
from gate.model.current import OLD_KEY
from gate.model.messages import Rows, contiguous
from gate.model.places import LAST_MILLISECOND
from gate.model.shape import stored_type
from gate.pipeline.batch_state import BatchState, MappedColumns
from gate.pipeline.decoding import DecodedBatch
from gate.pipeline.key_schemas import old_keys
from gate.pipeline.secrets import hasher_of, protected_keys
from gate.transform.mappings import Typed
from registry.model.types import Type


class DeadLetters(NamedTuple):
    """Messages that share a rejection. Their `reason` column has each message's own reason, if any."""

    rejection: Rejection
    messages: pa.Table


def table_rows(
    decoded: DecodedBatch, parts: list[MappedColumns], from_keys: MappedColumns | None, batch: BatchState
) -> tuple[pa.Table | None, Rows]:
    """Return the table's new rows in the order of their messages, and the index of each row's message."""
    columns = [_with_empties(_stored(part, batch), part, batch) for part in parts]
    key_columns = _with_empties(_stored(from_keys, batch), from_keys, batch) if from_keys else {}
    if not len(landed := batch.rows.rows_with(None)):
        return None, landed
    tables = [
        pa.table({**each, **part.gate_columns, "_schema_id": _schema_ids(part)})
        for part, each in zip(parts, columns, strict=True)
    ]
    rows = pa.concat_tables(tables, promote_options="default")
    sources = np.concatenate([part.rows for part in parts])
    if not np.array_equal(sources, landed):
        positions = np.empty(len(decoded.messages) + 1, np.int64)  # The last is for `SKIPPED`.
        positions[sources] = np.arange(len(sources))
        rows = rows.take(positions[landed])
    data = dict(zip(rows.column_names, rows.columns, strict=True))
    for name, values in key_columns.items():  # A field of the value that has the same name comes first.
        data[name] = pc.coalesce(data[name], values.take(landed)) if name in data else values.take(landed)
    own = _gate_columns(decoded, landed, batch)
    if OLD_KEY.name in data:  # The envelope has found some, where no header gives them.
        own[OLD_KEY.name] = pc.coalesce(contiguous(data[OLD_KEY.name]), own[OLD_KEY.name])
    return pa.table(data | _text_columns(landed, batch) | own), landed


def dead_letters(messages: pa.Table, batch: BatchState) -> list[DeadLetters]:
    found, status = [], batch.rows
    for rejection in status.rejections:
        if rejection is UNSTORABLE:
            rejection = rejection.with_value_paths(batch.unstorable_paths)
        rows = status.rows_with(rejection)
        reasons = pa.array(map(status.reasons.get, rows.tolist()), pa.string(), size=len(rows))
        found.append(DeadLetters(rejection, messages.take(rows).append_column("reason", reasons)))
    return found


def _schema_ids(part: MappedColumns) -> pa.Array:
    return pa.repeat(pa.scalar(part.schema_id, pa.int32()), len(part.rows))


def _stored(part: MappedColumns, batch: BatchState) -> dict[str, pa.Array]:
    """Return a part's arrays by column name, with the types that the table has after the whole batch."""
    arrays = dict(_widened(part.columns, part.rows, batch))
    for name, array in _widened(part.fills, part.rows, batch):
        arrays[name] = pc.coalesce(arrays[name], array) if name in arrays else array
    return arrays


def _widened(columns: Mapping[str, Typed], rows: Rows, batch: BatchState) -> Iterator[tuple[str, pa.Array]]:
    state = batch.state
    for path, (array, type_) in columns.items():
        if state.omits(path):
            continue
        column = state.shape.by_path[path]
        if has_nanoseconds(type_) and column.nanos:
            array, nanoseconds = _split_nanoseconds(array, type_)
            yield column.nanos, nanoseconds
        widened, invalid = widen(array, stored_type(type_), column.stored_type)
        if invalid:
            batch.reject_values(path, rows[invalid], array.take(invalid).to_pylist())
        yield column.name, widened


def _text_columns(landed: Rows, batch: BatchState) -> dict[str, pa.Array]:
    columns, rows = batch.state.shape.by_path, landed.tolist() if batch.texts else []
    return {
        name: pa.array(map(texts.get, rows), pa.string(), size=len(rows))
        for path, texts in batch.texts.items()
        if (name := columns[path].text)
    }


def _with_empties(arrays: dict[str, pa.Array], part: MappedColumns, batch: BatchState) -> dict[str, pa.Array]:
    """Settle a part's `[]` and `{}` by the columns that the table has after the whole batch."""
    shape = batch.state.shape
    for empty in part.empties:
        column, is_record = shape.by_path.get(empty.path), empty.path in shape.records
        if (is_record and empty.kinds == {dict}) or not (column or is_record):
            continue
        invalid: Sequence[int] = range(len(empty.rows))
        if column:
            array, invalid = to_arrow(empty.values, column.stored_type)
            array = empty.with_gaps(array, len(part.rows))
            others = arrays.get(column.name)
            arrays[column.name] = array if others is None else pc.coalesce(others, array)
        batch.reject_empties(empty, invalid, part.rows)
    return arrays


def _split_nanoseconds(array: pa.Array, type_: Type) -> tuple[pa.Array, pa.Array]:
    if pa.types.is_struct(array.type):
        microseconds, nanoseconds = array.flatten()
        return microseconds, nanoseconds
    missing = array.is_null().to_numpy(zero_copy_only=False)
    microseconds, rest = np.divmod(array.cast(pa.int64()).fill_null(0).to_numpy(), 1000)
    stored = pa.array(microseconds, mask=missing).cast(arrow_type(stored_type(type_)))
    return stored, pa.array(rest, pa.int32(), mask=missing)


def _gate_columns(decoded: DecodedBatch, landed: Rows, batch: BatchState) -> dict[str, pa.Array]:
    messages, tombstones = decoded.messages, np.zeros(len(decoded.messages) + 1, bool)
    for group in decoded.groups:
        tombstones[decoded.index[group.rows]] = group.schema is Unframed.TOMBSTONE
    rest = messages.select(["partition", "offset", "timestamp"]).append_column("key", decoded.keys)
    if OLD_KEY.name in batch.state.shape.change_columns:
        sent, hasher = old_keys(messages, decoded.keyed), hasher_of(batch.state, decoded.secrets)
        rest = rest.append_column(OLD_KEY.name, protected_keys(sent, batch.state, hasher))
    if len(landed) < len(messages):
        rest = rest.take(landed)
    # A producer can put any number in a timestamp. One outside 1970 to 9999 is null; the archive keeps it.
    milliseconds = rest["timestamp"].cast(pa.int64())
    plausible = pc.and_(pc.greater_equal(milliseconds, 0), pc.less_equal(milliseconds, LAST_MILLISECOND))
    timestamps = contiguous(pc.if_else(plausible, rest["timestamp"], None))
    return {
        "_partition": contiguous(rest["partition"]),
        "_offset": contiguous(rest["offset"]),
        "_timestamp": timestamps.cast(pa.timestamp("us", "UTC")),
        "_key": contiguous(rest["key"]),
        "_tombstone": pa.array(tombstones[landed]),
        **{name: contiguous(rest[name]) for name in rest.column_names if name == OLD_KEY.name},
    }
