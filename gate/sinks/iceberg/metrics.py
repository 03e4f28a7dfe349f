"""The counts and bounds by which readers skip files (pure).

PyIceberg's own metrics go through Python's dates, and so fail on the year 10000.
"""

import struct
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg.utils.decimal import decimal_to_bytes

_TEXT_BOUND_CHARACTERS = 32


def metrics(columns: dict[int, pa.ChunkedArray]) -> dict[str, Any]:
    """Return a data file's metrics, given its columns by field id."""
    flat = {id_: values for id_, values in columns.items() if not pa.types.is_nested(values.type)}
    floats = {id_: values for id_, values in flat.items() if pa.types.is_floating(values.type)}
    bounds = {id_: _bounds(values) for id_, values in flat.items()}
    return {
        "value_counts": {id_: len(values) for id_, values in flat.items()},
        "null_value_counts": {id_: values.null_count for id_, values in flat.items()},
        "nan_value_counts": {id_: pc.sum(pc.is_nan(v), min_count=0).as_py() for id_, v in floats.items()},
        "lower_bounds": {id_: low for id_, (low, _) in bounds.items() if low is not None},
        "upper_bounds": {id_: high for id_, (_, high) in bounds.items() if high is not None},
    }


def _bounds(values: pa.ChunkedArray) -> tuple[bytes | None, bytes | None]:
    type_ = values.type
    if values.null_count == len(values):
        return None, None
    if pa.types.is_integer(type_) or pa.types.is_temporal(type_):
        low, high = _extremes(values.cast(pa.int32() if type_.bit_width == 32 else pa.int64()))
        code = "<i" if type_.bit_width == 32 else "<q"
        return struct.pack(code, low), struct.pack(code, high)
    if pa.types.is_floating(type_):
        low, high = _extremes(values)
        code = "<f" if type_.bit_width == 32 else "<d"
        # To Iceberg, -0.0 is less than 0.0. NaN is no bound.
        if low <= high:
            return struct.pack(code, low or -0.0), struct.pack(code, high or 0.0)
    if pa.types.is_decimal(type_):
        low, high = _extremes(values)
        return decimal_to_bytes(low), decimal_to_bytes(high)
    if pa.types.is_large_string(type_):
        low, high = _extremes(values)
        short = len(high) <= _TEXT_BOUND_CHARACTERS
        return low[:_TEXT_BOUND_CHARACTERS].encode(), high.encode() if short else None
    return None, None


def _extremes(values: pa.ChunkedArray) -> tuple[Any, Any]:
    found = pc.min_max(values).as_py()
    return found["min"], found["max"]
