"""`driftgate query`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from gate.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, open_services
from gate.cli.output import encode
from gate.cli.rows import json_rows, print_rows

if TYPE_CHECKING:
    import pyarrow as pa


def query(
    sql: Annotated[str, typer.Argument(metavar="SQL", help="One statement that only reads.")],
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Read the landing tables and published views, also while a worker runs."""
    with open_services(config) as services, services.sink.query(sql) as result:
        (_print_json if format == Format.JSON else print_rows)(result)


def _print_json(result: "pa.RecordBatchReader") -> None:
    separator = "[\n"
    for row in json_rows(result):
        sys.stdout.write(separator + encode(row).decode())
        separator = ",\n"
    sys.stdout.write("\n]\n" if separator == ",\n" else "[]\n")
