"""`driftgate views`, which prints a stream's published views for an engine that reads Iceberg."""

from enum import StrEnum
from typing import Annotated

import typer

from gate.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, StreamArgument, open_services
from gate.cli.output import for_stdout, print_json


class Engine(StrEnum):
    SPARK = "spark"
    TRINO = "trino"
    SNOWFLAKE = "snowflake"


def views(
    stream: StreamArgument,
    dialect: Annotated[Engine, typer.Option(help="The engine that will run the DDL.")] = Engine.SPARK,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Print the published views' DDL for an engine that reads Iceberg."""
    from gate.actions.views import view_ddl

    with open_services(config) as services:
        statements = view_ddl(services, services.managed_stream(stream), dialect.value)
    if format == Format.JSON:
        print_json([{"view": str(name), "ddl": ddl} for name, ddl in statements.items()])
        return
    for ddl in statements.values():
        print(for_stdout(f"{ddl};"))
