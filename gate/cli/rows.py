"""Renders the rows of a query's result as a table or as JSON."""

import math
import sys
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

from gate.cli.output import encode, for_stdout, print_table, say

if TYPE_CHECKING:
    import pyarrow as pa

_ROWS_AT_ONCE = 10_000


def print_rows(result: "pa.RecordBatchReader", indent: int = 0) -> None:
    parts = (batch.slice(at, _ROWS_AT_ONCE) for batch in result for at in range(0, len(batch), _ROWS_AT_ONCE))
    rows = chain.from_iterable(map(_rows, parts))
    if first := next(rows, None):
        print_table(result.schema.names, chain([first], rows), indent=indent, clip=False)
    else:
        say("No rows.")


def print_json_rows(result: "pa.RecordBatchReader") -> None:
    separator = "[\n"
    for row in json_rows(result):
        sys.stdout.write(separator + for_stdout(encode(row).decode()))
        separator = ",\n"
    sys.stdout.write("\n]\n" if separator == ",\n" else "[]\n")


def json_rows(result: "pa.RecordBatchReader") -> Iterator[dict[str, Any]]:
    names = _distinct(result.schema.names)
    for batch in result:
        yield from (dict(zip(names, map(_plain, row), strict=True)) for row in _rows(batch))


def _rows(batch: "pa.RecordBatch") -> list[tuple[Any, ...]]:
    return list(zip(*map(_values, batch.columns), strict=True))


def _values(column: "pa.Array") -> list[Any]:
    try:
        values: list[Any] = column.to_pylist()
    except (OverflowError, ValueError):  # Python's dates end with the year 9999, and at microseconds.
        values = column.cast(_times_as_text(column.type)).to_pylist()
    return values


def _times_as_text(type_: "pa.DataType") -> "pa.DataType":
    import pyarrow as pa

    if pa.types.is_struct(type_):
        return pa.struct([field.with_type(_times_as_text(field.type)) for field in type_])
    if pa.types.is_map(type_):
        return pa.map_(_times_as_text(type_.key_type), _times_as_text(type_.item_type))
    if pa.types.is_list(type_) or pa.types.is_large_list(type_) or pa.types.is_fixed_size_list(type_):
        return pa.list_(_times_as_text(type_.value_type))
    return pa.string() if pa.types.is_temporal(type_) and not pa.types.is_interval(type_) else type_


def _plain(value: Any) -> Any:
    """Replace NaN and infinities with text: JSON has no number for them, and null would mean no value."""
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    return [_plain(each) for each in value] if isinstance(value, list | tuple) else value


def _distinct(names: list[str]) -> list[str]:
    """Make column names unique by appending underscores."""
    found: list[str] = []
    for name in names:
        while name in found:
            name += "_"
        found.append(name)
    return found
