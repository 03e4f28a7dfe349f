"""`driftgate check`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from gate.cli.options import DEFAULT_CONFIG, ConfigOption, Exit, StreamArgument
from gate.cli.reports import ReportFormat, ReportFormatOption, print_report
from registry.files import load_schema_text

TOKEN_VARIABLE = "DRIFTGATE_TOKEN"


def check(
    stream: StreamArgument,
    schema: Annotated[Path, typer.Argument(help="The schema that a producer wants to send.", readable=False)],
    url: Annotated[
        str | None, typer.Option(metavar="U", help=f"Ask a running gate. For a token, set {TOKEN_VARIABLE}.")
    ] = None,
    dialect: Annotated[
        str | None, typer.Option(help="Of the DDL: duckdb, postgres, spark, snowflake or bigquery.")
    ] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    format: ReportFormatOption = ReportFormat.TEXT,
) -> None:
    """Show what the gate would do with a schema. Exits 1 if it would be held."""
    import gate

    text = load_schema_text(schema)
    with gate.Client(url, token=os.environ.get(TOKEN_VARIABLE)) if url else gate.Gate.open(config) as asked:
        answer = asked.check(stream, text, dialect=dialect)
    print_report(answer.model_dump(mode="json"), format, schema)
    raise typer.Exit(Exit.FINE if answer.allowed else Exit.FINDINGS)
