"""`driftgate run`, `reposition` and `notify`."""

from typing import Annotated

import typer

from gate.cli.options import (
    DEFAULT_CONFIG,
    ByOption,
    ConfigOption,
    Exit,
    Format,
    FormatOption,
    LogFormatOption,
    ReasonOption,
    StreamArgument,
    actor,
    open_services,
)
from gate.cli.output import print_json, print_summary, say
from gate.cli.signals import stopping_cleanly
from registry.errors import InputError, UnavailableError

_NOTIFY_LOCK_SECONDS = 30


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
    from gate.worker import app

    start_logging(as_json=log_format == Format.JSON)
    metrics = None if metrics_port is None else (metrics_host, metrics_port)
    app.run(load_config(config), until_idle=until_idle, metrics=metrics)


def reposition(
    stream: StreamArgument,
    reason: ReasonOption,
    latest: Annotated[
        bool, typer.Option("--latest", help="Go on from the end, not the first offset.")
    ] = False,
    by: ByOption = None,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Let a stream go on after its topic was made anew, or retention passed its position."""
    from gate.actions.reposition import reposition as move_offsets
    from gate.kafka.cluster import Cluster

    with open_services(config) as services:
        committer = services.committer(services.managed_stream(stream))
        summary = move_offsets(committer, Cluster(services.config), actor(reason, by), latest=latest)
    print_summary(format, summary, stream=stream)


def notify(
    test: Annotated[bool, typer.Option("--test", help="Send each receiver a test message instead.")] = False,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Send the notifications that are due. Exits 3 if a receiver fails."""
    from gate.notify.messages import TEST_NOTIFICATION

    sent: dict[str, int] = {}
    failed: dict[str, str] = {}
    with open_services(config) as services:
        if not services.notifier.deliveries:
            raise InputError(f"{config} has no receivers. Add one under `notify:`.")
        for delivery, sender in [(each, each.sender) for each in services.notifier.deliveries]:
            try:
                if test:
                    sender.send(TEST_NOTIFICATION)
                sent[delivery.name] = 1 if test else delivery.deliver(_NOTIFY_LOCK_SECONDS)
            except UnavailableError as error:
                why = "The test message was not taken. Check the URL." if test else str(error)
                failed[delivery.name] = why
    if format == Format.JSON:
        print_json({"sent": sent, "failed": failed})
    else:
        for name, outcome in ({name: f"{count} sent." for name, count in sent.items()} | failed).items():
            say(f"{name}: {outcome}")
    raise typer.Exit(Exit.UNAVAILABLE if failed else Exit.FINE)
