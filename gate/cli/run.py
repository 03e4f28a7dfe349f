"""`driftgate run` and `serve`, the two long-running processes."""

from typing import Annotated

import typer

from gate.cli.options import DEFAULT_CONFIG, ConfigOption, Format, optional_config
from gate.cli.signals import Shutdown, stopping_cleanly

LogFormatOption = Annotated[Format, typer.Option("--log-format", help="With json, one object a line.")]


@stopping_cleanly()
def run(
    until_idle: Annotated[
        bool, typer.Option("--until-idle", help="Stop at the topics' current end.")
    ] = False,
    metrics_port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="Serve /metrics, /healthz and /readyz. With 0, any port."),
    ] = None,
    metrics_host: Annotated[str, typer.Option(help="The address for --metrics-port.")] = "127.0.0.1",
    log_format: LogFormatOption = Format.TEXT,
    config: ConfigOption = DEFAULT_CONFIG,
) -> None:
    """Land the streams' topics, until SIGTERM."""
    from gate.config.load import load_config
    from gate.runtime.logs import start_logging
    from gate.runtime.memory import share_one_heap

    share_one_heap()  # Before any library starts a thread.
    from gate.worker import app

    start_logging(as_json=log_format == Format.JSON)
    metrics = None if metrics_port is None else (metrics_host, metrics_port)
    shutdown = Shutdown()
    app.run(load_config(config), until_idle=until_idle, metrics=metrics, on_signal=shutdown.begin)
    shutdown.finish()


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
