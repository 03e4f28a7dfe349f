"""The entry point: lists the commands, and turns expected failures into exit statuses."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated, Any

import typer

from gate.cli.demo import demo
from gate.cli.diff import check, diff
from gate.cli.discover import discover
from gate.cli.doctor import doctor
from gate.cli.drifts import accept, declare, drifts
from gate.cli.erase import erase, expire
from gate.cli.export import export
from gate.cli.help import Command, Group, examples_of
from gate.cli.ingest import ingest
from gate.cli.init import init
from gate.cli.lint import lint
from gate.cli.live import monitor, verify_live
from gate.cli.options import Exit
from gate.cli.reconcile import reconcile
from gate.cli.register import import_registry, register
from gate.cli.resolve import approve, reject, replay, revoke
from gate.cli.run import run, serve
from gate.cli.status import holds, log, notify, query, status
from gate.cli.streams import apply, rebuild, reposition
from gate.cli.sync import sync_from_live
from gate.cli.views import views
from registry.errors import DriftgateError, UnavailableError

app = typer.Typer(
    cls=Group,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    epilog="Start with `driftgate demo`. `driftgate COMMAND --help` shows an example.",
)

_PANELS: dict[str, list[Any]] = {
    "Start": [demo, init, doctor],
    "Land": [run, ingest, serve],
    "Look": [status, holds, drifts, log, query, views],
    "Act": [
        approve,
        replay,
        reject,
        accept,
        declare,
        revoke,
        apply,
        rebuild,
        reposition,
        erase,
        expire,
        notify,
    ],
    "Schemas": [diff, check, lint, register, import_registry, export],
    "Live tables": [verify_live, sync_from_live, discover, monitor, reconcile],
}
for panel, commands in _PANELS.items():
    for command in commands:
        name = command.__name__.replace("_", "-")
        app.command(name, cls=Command, rich_help_panel=panel, epilog=examples_of(name))(command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"driftgate {version('driftgate')}")
        raise typer.Exit


@app.callback()
def driftgate(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """A schema registry and a gate between Kafka producers and landing tables."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A console may lack some of a name's letters.
    # Records are freed as they are passed on, so the garbage collector's passes would find nothing.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # Nor is there any need to collect what is left at the end.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's idle threads would spin at start.
    try:
        app(prog_name="driftgate")
    except DriftgateError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(Exit.UNAVAILABLE if isinstance(error, UnavailableError) else Exit.BAD_INPUT)
    except OSError as error:
        print(f"error: {error}. Check the disk's free space and permissions.", file=sys.stderr)
        sys.exit(Exit.UNAVAILABLE)
