"""`driftgate run` and `driftgate reposition`."""

import logging
from typing import Annotated

import typer

from gate.cli.markup import printable
from gate.cli.options import (
    DEFAULT_CONFIG,
    ByOption,
    ConfigOption,
    Format,
    FormatOption,
    ReasonOption,
    StreamArgument,
    actor,
    open_services,
)
from gate.cli.output import print_summary


class _OneLine(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


def run(
    until_idle: Annotated[
        bool, typer.Option("--until-idle", help="Stop at the topics' current end.")
    ] = False,
    config: ConfigOption = DEFAULT_CONFIG,
) -> None:
    """Land the streams' topics, until SIGTERM."""
    from gate import worker
    from gate.config import load_config

    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("driftgate").setLevel(logging.INFO)
    worker.run(load_config(config), until_idle=until_idle)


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
    from gate.kafka import places
    from gate.kafka.cluster import Cluster

    with open_services(config) as services:
        chain = services.chain(services.managed_stream(stream))
        summary = places.reposition(chain, Cluster(services.config), actor(reason, by), latest=latest)
    print_summary(format, summary, stream=stream)
