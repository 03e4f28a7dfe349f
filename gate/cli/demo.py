"""`driftgate demo`."""

import signal
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gate.cli.output import say
from gate.cli.signals import on_stop
from registry.errors import InputError

if TYPE_CHECKING:
    from gate.config.load import Config
    from gate.demo.producers import Shop

_PORT = 8081


def demo(
    ctx: typer.Context,
    serve: Annotated[bool, typer.Option("--serve", help="Stay up with the console and live data.")] = False,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help=f"For --serve: {_PORT}, or with 0 any free one.")
    ] = None,
) -> None:
    """Send drifting orders through a broker, the registry and the gate, and show what became of them."""
    if port is not None and not serve:
        raise InputError("--port is for the console. Add --serve, or leave it out.")
    if serve:
        on_stop(_stop_early)
        port = _PORT if port is None else port

    from gate.cli.demo_tour import Tour, produce
    from gate.demo.setup import demo_environment
    from gate.services import Services
    from gate.worker import app

    with (
        tempfile.TemporaryDirectory(prefix="driftgate-demo-") as folder,
        demo_environment(Path(folder), port or 0) as (config, shop, url),
    ):
        produce(shop)
        if serve:
            _stay_up(config, shop, url, Path(folder))
            return
        app.run(config, until_idle=True)
        command, in_project = ctx.find_root().command, ["--config", str(Path(folder, "driftgate.yml"))]
        with Services(config) as services:
            Tour(services, lambda words: command.main([*words, *in_project], standalone_mode=False)).give()


def _stay_up(config: "Config", shop: "Shop", url: str, folder: Path) -> None:
    from gate.cli.demo_tour import heading
    from gate.demo.traffic import live_traffic
    from gate.worker import app

    def announce() -> None:
        heading(f"The console is at {url}/console/")
        say("  Orders and views keep coming. The orders in cents wait there for your decision.")
        say(f"  Commands work too, with --config {folder / 'driftgate.yml'}")
        say("  Ctrl-C ends the demo and deletes its data.")

    with live_traffic(config, shop, announce):
        try:
            app.run(config)
        finally:
            on_stop(signal.SIG_IGN)  # A second Ctrl-C would leave the folder behind.


def _stop_early(*_: object) -> None:
    """Exit on a signal that comes before the worker has started, and ignore any further signal."""
    on_stop(signal.SIG_IGN)
    sys.exit(0)
