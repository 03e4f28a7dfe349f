"""`driftgate export`, which describes a stream for another tool."""

import codecs
import sys
from enum import StrEnum
from typing import Annotated

import typer

from gate.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, StreamArgument, open_services
from gate.cli.output import print_json


class Target(StrEnum):
    ODCS = "odcs"
    DBT = "dbt"


def export(
    stream: StreamArgument,
    target: Annotated[Target, typer.Option("--as", help="What to print.")],
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Print a stream's contract as ODCS, or its tables as dbt sources."""
    from gate.actions.export.dbt import dbt_sources
    from gate.actions.export.odcs import odcs_contract
    from registry.formats.yaml_output import as_yaml

    with open_services(config) as services:
        if target == Target.ODCS:
            document = odcs_contract(services, services.stream(stream))
        else:
            document = dbt_sources(services, services.managed_stream(stream))
    if format == Format.JSON:
        print_json(document)
        return
    is_unicode = codecs.lookup(sys.stdout.encoding or "utf-8").name == "utf-8"
    print(as_yaml(document, is_unicode=is_unicode), end="")
