"""`driftgate serve`."""

from typing import Annotated

import typer

from gate.cli.options import DEFAULT_CONFIG, ConfigOption, Format, LogFormatOption, optional_config
from gate.cli.signals import stopping_cleanly


@stopping_cleanly()
def serve(
    config: ConfigOption = DEFAULT_CONFIG,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="With 0, any free port.")] = 8081,
    insecure: Annotated[bool, typer.Option("--insecure", help="Allow any address without tokens.")] = False,
    log_format: LogFormatOption = Format.TEXT,
) -> None:
    """Serve the schema registry and the gate's API."""
    from gate.runtime.logs import start_logging
    from gate.web import server

    start_logging(as_json=log_format == Format.JSON)
    settings = optional_config(config)
    server.serve(
        settings, host, port, insecure=insecure, announce=lambda url: typer.echo(f"Serving on {url}")
    )
