"""`driftgate query`."""

import math
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gate.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, open_services
from gate.cli.output import encode, print_table, say

if TYPE_CHECKING:
    import pyarrow as pa

_ROWS_AT_ONCE = 10_000


def query(
    sql: Annotated[str, typer.Argument(metavar="SQL", help="One statement that only reads.")],
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Read the landing tables and published views, also while a worker runs."""
    with open_services(config) as services, services.sink.query(sql) as result:
        (_print_json if format == Format.JSON else print_rows)(result)


def print_rows(result: "pa.RecordBatchReader", indent: int = 0) -> None:
    """A long result is printed as several tables, so that it need not fit in memory."""
    count = 0
    for batch in result:
        for start in range(0, len(batch), _ROWS_AT_ONCE):
            rows = _rows(batch.slice(start, _ROWS_AT_ONCE))
            print_table(result.schema.names, rows, indent=indent, clip=False)
            count += len(rows)
    if not count:
        say("No rows.")


def json_rows(result: "pa.RecordBatchReader") -> Iterator[dict[str, Any]]:
    names = _distinct(result.schema.names)
    for batch in result:
        yield from (dict(zip(names, map(_plain, row), strict=True)) for row in _rows(batch))


def _print_json(result: "pa.RecordBatchReader") -> None:
    separator = "[\n"
    for row in json_rows(result):
        sys.stdout.write(separator + encode(row).decode())
        separator = ",\n"
    sys.stdout.write("\n]\n" if separator == ",\n" else "[]\n")


def _rows(batch: "pa.RecordBatch") -> list[tuple[Any, ...]]:
    return list(zip(*map(_values, batch.columns), strict=True))


def _values(column: "pa.Array") -> list[Any]:
    import pyarrow as pa

    try:
        values: list[Any] = column.to_pylist()
    except (OverflowError, ValueError):  # Python's dates end with the year 9999, and at microseconds.
        values = column.cast(
            pa.list_(pa.string()) if pa.types.is_list(column.type) else pa.string()
        ).to_pylist()
    return values


def _plain(value: Any) -> Any:
    """JSON has no number for NaN or infinity, and null would say that there is no value."""
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    return [_plain(each) for each in value] if isinstance(value, list | tuple) else value


def _distinct(names: list[str]) -> list[str]:
    found: list[str] = []
    for name in names:
        while name in found:
            name += "_"
        found.append(name)
    return found
