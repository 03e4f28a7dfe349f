"""The Arrow type of each column type."""

from collections.abc import Iterable

import pyarrow as pa

from gate.model.columns import has_nanoseconds
from gate.model.table import TableColumn
from registry.model.types import (
    Binary,
    Boolean,
    Date,
    Decimal,
    Float,
    Integer,
    Json,
    List,
    String,
    Time,
    Timestamp,
    Type,
    describe,
)


def arrow_type(type_: Type) -> pa.DataType:
    """How a column type is held in memory. JSON is held as its text."""
    match type_:
        case Boolean():
            return pa.bool_()
        case Integer(bits):
            return pa.int64() if bits > 32 else pa.int32()
        case Float(bits):
            return pa.float64() if bits > 32 else pa.float32()
        case Decimal(precision, scale):
            return pa.decimal128(precision, scale)
        case String() | Json():
            return pa.string()
        case Binary():
            return pa.binary()
        case Date():
            return pa.date32()
        case Time():
            return pa.time64("ns" if has_nanoseconds(type_) else "us")
        case Timestamp(_, zoned):
            return pa.timestamp("ns" if has_nanoseconds(type_) else "us", "UTC" if zoned else None)
        case List(item):
            return pa.list_(arrow_type(item.type))
        case _:
            raise TypeError(f"{describe(type_)} is not a column type")


def arrow_schema(columns: Iterable[TableColumn]) -> pa.Schema:
    return pa.schema((each.name, arrow_type(each.type or String())) for each in columns)
