"""Reads Arrow schemas. Import this module only when it is needed, because pyarrow is slow to load."""

from collections.abc import Iterable

import pyarrow as pa

from registry.errors import SchemaError
from registry.formats.limits import Budget, fault
from registry.formats.values import annotated
from registry.model import paths, types
from registry.model.paths import Inside
from registry.model.schema import Schema
from registry.model.types import Field, Type

_PLAIN: dict[pa.DataType, Type] = {
    pa.null(): types.Null(),
    pa.bool_(): types.Boolean(),
    pa.int8(): types.Integer(8),
    **dict.fromkeys((pa.int16(), pa.uint8()), types.Integer(16)),
    **dict.fromkeys((pa.int32(), pa.uint16()), types.Integer(32)),
    **dict.fromkeys((pa.int64(), pa.uint32()), types.Integer(64)),
    pa.uint64(): types.Decimal(20, 0),
    **dict.fromkeys((pa.float16(), pa.float32()), types.FLOAT32),
    pa.float64(): types.FLOAT64,
    **dict.fromkeys((pa.string(), pa.large_string(), pa.string_view()), types.String()),
    **dict.fromkeys((pa.binary(), pa.large_binary(), pa.binary_view()), types.Binary()),
    **dict.fromkeys((pa.date32(), pa.date64()), types.Date()),
}
_EXTENSIONS: dict[str, Type] = {
    "arrow.json": types.Json(),
    "arrow.uuid": types.String(),
    "arrow.bool8": types.Boolean(),
}
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
_SECOND_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}


def read_arrow(schema: pa.Schema) -> Schema:
    """Convert an Arrow schema. Every field is required, and takes its unit and meaning from its metadata."""
    if not isinstance(schema, pa.Schema):
        raise SchemaError(f"expected a pyarrow.Schema, not {type(schema).__name__}. Pass `table.schema`.")
    return Schema(Field("", _record(schema, paths.ROOT, Budget())))


def _record(fields: Iterable[pa.Field], parent: str, budget: Budget) -> types.Record:
    members: dict[str, Field] = {}
    for field in fields:
        path = paths.child(parent, field.name)
        if field.name in members:
            raise fault(path, "two fields have this name. Rename one.")
        members[field.name] = _field(field.name, field, path, budget)
    return types.Record(tuple(members.values()))


def _field(name: str, field: pa.Field, path: str, budget: Budget) -> Field:
    with budget.nested(path):
        type_ = _type(field.type, path, budget)
    unit = field.type.unit if pa.types.is_duration(field.type) else None
    metadata = (field.metadata or {}).items()
    notes = {key.decode(errors="replace"): value.decode(errors="replace") for key, value in metadata}
    if unit:  # A duration counts in its type's unit, whatever the metadata says.
        notes |= {"unit": unit, "x-unit": unit}
    return budget.count(path, annotated(Field(name, type_, nullable=field.nullable), notes, path))


def _type(type_: pa.DataType, path: str, budget: Budget) -> Type:
    if isinstance(type_, pa.BaseExtensionType):
        return _EXTENSIONS.get(type_.extension_name) or _type(type_.storage_type, path, budget)
    if isinstance(type_, pa.DictionaryType | pa.RunEndEncodedType):
        return _type(type_.value_type, path, budget)
    if isinstance(type_, pa.StructType):
        return _record(type_, path, budget)
    if isinstance(type_, pa.MapType):
        return types.Map(_field("", type_.item_field, paths.child(path, Inside.VALUES), budget))
    if isinstance(type_, _LISTS):
        return types.List(_field("", type_.value_field, paths.child(path, Inside.ITEMS), budget))
    if isinstance(type_, pa.UnionType):
        present = [branch.with_nullable(False) for branch in type_ if not pa.types.is_null(branch.type)]
        branches = tuple(_field(branch.name, branch, path, budget) for branch in present)
        return types.Union(branches) if len(branches) > 1 else branches[0].type if branches else types.Null()
    return _scalar(type_, path)


def _scalar(type_: pa.DataType, path: str) -> Type:
    if pa.types.is_decimal(type_):
        scale = max(type_.scale, 0)
        return types.Decimal(max(type_.precision - type_.scale, 0) + scale, scale)
    if pa.types.is_timestamp(type_):
        return types.Timestamp(_SECOND_DIGITS[type_.unit], zoned=type_.tz is not None)
    if pa.types.is_time(type_):
        return types.Time(_SECOND_DIGITS[type_.unit])
    if pa.types.is_duration(type_):
        return types.Integer(64)
    if pa.types.is_fixed_size_binary(type_):
        return types.Binary(type_.byte_width)
    if type_ not in _PLAIN:
        raise fault(path, f"the Arrow type {type_} is not supported. Cast it to a number or to text.")
    return _PLAIN[type_]
