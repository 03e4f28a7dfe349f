"""Plans a table's partition spec from `partition_by`, and finds each row's partition (pure)."""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg.partitioning import PARTITION_FIELD_ID_START, PartitionField, PartitionSpec
from pyiceberg.schema import Schema, make_compatible_name
from pyiceberg.transforms import TruncateTransform, VoidTransform, parse_transform

from gate.model.partitioning import Partition, parse_partition
from gate.sinks.iceberg.stored_schema import StoredSchema

DEFAULT = ("day(_timestamp)",)

_NUMPY_UNITS = {"year": "Y", "month": "M", "day": "D", "hour": "h"}


def usable(partition_by: Iterable[str], stored: StoredSchema) -> list[Partition]:
    """Return the entries whose column exists and has a type that the transform takes. The others wait."""
    types = {column.name: column.type for column in stored.columns}
    entries = map(parse_partition, partition_by)
    return [each for each in entries if each.takes(types.get(source_of(each, stored)))]


def source_of(entry: Partition, stored: StoredSchema) -> str:
    """Return the gate's name of an entry's column, which the entry may call by its stored name."""
    by_stored_name = {each.name.lower(): name for name, each in stored.fields.items()}
    return entry.column if entry.column in stored.fields else by_stored_name.get(entry.column, entry.column)


def plan_spec(
    partition_by: Iterable[str], stored: StoredSchema, specs: Sequence[PartitionSpec] = (), last_id: int = 0
) -> PartitionSpec:
    """Return the one of `specs` that partitions so, or else the next. A field that recurs keeps its id."""
    known = {(each.source_id, str(each.transform)): each for spec in specs for each in spec.fields}
    last_id, fields = max(last_id, PARTITION_FIELD_ID_START - 1), []
    for entry in usable(partition_by, stored):
        source = stored.fields[source_of(entry, stored)]
        transform = entry.transform if entry.size is None else f"{entry.transform}[{entry.size}]"
        if (source.field_id, transform) not in known:
            last_id += 1
            # No column can take this name, since the gate's are in lower case.
            name = f"{make_compatible_name(source.name)}_{entry.transform.title()}{entry.size or ''}"
            if any(each.name == name for each in known.values()):
                name += f"_{last_id}"
            new = PartitionField(source.field_id, last_id, parse_transform(transform), name)
            known[source.field_id, transform] = new
        if (field := known[source.field_id, transform]) not in fields:
            fields.append(field)
    same = (spec for spec in specs if list(spec.fields) == fields)
    return next(same, PartitionSpec(*fields, spec_id=max((each.spec_id for each in specs), default=-1) + 1))


def split(rows: pa.Table, spec: PartitionSpec, schema: Schema) -> Iterator[tuple[tuple[Any, ...], pa.Table]]:
    """Yield each partition's values, as manifests hold them, and its rows."""
    if not rows.num_rows:
        return
    keys = {str(n): _key(rows, field, schema) for n, field in enumerate(spec.fields)}
    if all(len(key.unique()) == 1 for key in keys.values()):
        yield tuple(key[0].as_py() for key in keys.values()), rows
        return
    numbered = pa.table({**keys, "row": np.arange(rows.num_rows)})
    groups = numbered.group_by(list(keys), use_threads=False).aggregate([("row", "list")])
    for index, members in enumerate(groups["row_list"]):
        yield tuple(groups[name][index].as_py() for name in keys), rows.take(members.values)


def _key(rows: pa.Table, field: PartitionField, schema: Schema) -> pa.Array:
    name = schema.find_column_name(field.source_id)
    if name not in rows.column_names or isinstance(field.transform, VoidTransform):
        return pa.nulls(rows.num_rows, pa.int32())
    values = rows[name].combine_chunks()
    if unit := _NUMPY_UNITS.get(str(field.transform)):
        return _periods(values, unit)
    keys = field.transform.pyarrow_transform(schema.find_type(field.source_id))(values)
    if isinstance(field.transform, TruncateTransform):
        keys = _within_range(keys, values)
    return _as_number(keys)


def _periods(values: pa.Array, unit: str) -> pa.Array:
    """Count years, months, days or hours since 1970. PyIceberg's own transforms fail on distant years."""
    moments = _as_number(values).fill_null(0).to_numpy().astype(np.int64)
    periods = moments.view("M8[D]" if pa.types.is_date(values.type) else "M8[us]").astype(f"M8[{unit}]")
    counts = periods.view(np.int64).clip(-(2**31), 2**31 - 1).astype(np.int32)
    return pc.if_else(values.is_valid(), pa.array(counts), None)


def _within_range(truncated: pa.Array, values: pa.Array) -> pa.Array:
    """Give a number that truncates to less than its type's least value that value instead."""
    type_ = truncated.type
    if pa.types.is_decimal(type_):
        least = pa.scalar(Decimal(f"-{'9' * type_.precision}E-{type_.scale}"), type_)
        return pc.max_element_wise(truncated, least, skip_nulls=False)
    if pa.types.is_integer(type_):
        has_wrapped = pc.greater(truncated, values)
        return pc.if_else(has_wrapped, pa.scalar(-(2 ** (type_.bit_width - 1)), type_), truncated)
    return truncated


def _as_number(values: pa.Array) -> pa.Array:
    if pa.types.is_temporal(values.type):
        return values.cast(pa.int32() if values.type.bit_width == 32 else pa.int64())
    return values
