"""From a sorted batch to the rows that the sink takes and the dead letters that the ledger keeps."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decide.rejection import Rejection
from gate.decode.json.values import to_arrow
from gate.model.arrow import arrow_type
from gate.model.casts import widen
from gate.model.columns import has_nanoseconds
from gate.model.messages import Rows, contiguous
from gate.model.shape import stored_type
from gate.pipeline.batch_state import BatchState, DecodedGroup
from gate.pipeline.keys import readable_keys
from gate.schemas.cache import SchemaCache
from registry.model.types import Type

_LAST_MILLISECOND = 253_402_300_799_999  # of the year 9999


class DeadLetters(NamedTuple):
    """Messages that share a refusal, with a `reason` column for those that have one of their own."""

    rejection: Rejection
    messages: pa.Table


def table_rows(messages: pa.Table, sorting: BatchState, schemas: SchemaCache) -> tuple[pa.Table | None, Rows]:
    """The rows in the order of their messages, and the message behind each."""
    columns = [dict(_stored(part, sorting)) for part in sorting.parts]
    landed = np.flatnonzero(sorting.fates < 0)
    if not len(landed):
        return None, landed
    tables = [
        pa.table(each | {"_offset": part.rows}) for part, each in zip(sorting.parts, columns, strict=True)
    ]
    rows = pa.concat_tables(tables, promote_options="default")
    sources = np.concatenate([part.rows for part in sorting.parts])
    if not np.array_equal(sources, landed):
        places = np.empty(len(messages), np.int64)
        places[sources] = np.arange(len(sources))
        rows = rows.take(places[landed])
    rows = rows.drop_columns("_offset")
    ids = sorting.schema_ids[landed]
    own = _gate_columns(messages, landed, schemas) | {"_schema_id": pa.array(ids, pa.int32(), mask=ids < 0)}
    return pa.table(dict(zip(rows.column_names, rows.columns, strict=True)) | own), landed


def dead_letters(messages: pa.Table, sorting: BatchState) -> list[DeadLetters]:
    found = []
    for index, rejection in enumerate(sorting.rejections):
        rows = np.flatnonzero(sorting.fates == index)
        reasons = pa.array(map(sorting.reasons.get, rows.tolist()), pa.string(), size=len(rows))
        found.append(DeadLetters(rejection, messages.take(rows).append_column("reason", reasons)))
    return found


def _stored(part: DecodedGroup, sorting: BatchState) -> Iterator[tuple[str, pa.Array]]:
    """The part's columns, as the table has them once the whole batch is decided."""
    state = sorting.state
    for path, cell in part.empty_lists.items():
        if born := state.shape.by_path.get(path):
            yield born.name, cell.spaced(to_arrow(cell.values, born.stored_type)[0], len(part.rows))
    for path, (array, type_) in part.columns.items():
        if state.omits(path):
            continue
        column = state.shape.by_path[path]
        if has_nanoseconds(type_) and column.nanos:
            array, nanoseconds = _split_nanoseconds(array, type_)
            yield column.nanos, nanoseconds
        array, unfit = widen(array, stored_type(type_), column.stored_type)
        sorting.unfit(path, part.rows[unfit])
        yield column.name, array


def _split_nanoseconds(array: pa.Array, type_: Type) -> tuple[pa.Array, pa.Array]:
    missing = array.is_null().to_numpy(zero_copy_only=False)
    microseconds, rest = np.divmod(array.cast(pa.int64()).fill_null(0).to_numpy(), 1000)
    stored = pa.array(microseconds, mask=missing).cast(arrow_type(stored_type(type_)))
    return stored, pa.array(rest, pa.int32(), mask=missing)


def _gate_columns(messages: pa.Table, landed: Rows, schemas: SchemaCache) -> dict[str, pa.Array]:
    tombstones = messages["value"].is_null()
    rest = messages.select(["partition", "offset", "timestamp", "key", "headers"])
    if len(landed) < len(messages):
        rest, tombstones = rest.take(landed), tombstones.take(landed)
    # A producer can put any number in a message's timestamp. The archive keeps what no calendar has.
    milliseconds = rest["timestamp"].cast(pa.int64())
    plausible = pc.and_(pc.greater_equal(milliseconds, 0), pc.less_equal(milliseconds, _LAST_MILLISECOND))
    return {
        "_partition": contiguous(rest["partition"]),
        "_offset": contiguous(rest["offset"]),
        "_timestamp": contiguous(pc.if_else(plausible, rest["timestamp"], None)).cast(
            pa.timestamp("us", "UTC")
        ),
        "_key": readable_keys(rest, schemas),
        "_tombstone": contiguous(tombstones),
    }
