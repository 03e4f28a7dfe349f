"""The entry point: lists the commands, and turns expected failures into exit statuses."""

import sys

import typer

from gate.cli.diff import diff
from gate.cli.init import init
from gate.cli.lint import lint
from gate.cli.options import Exit
from gate.cli.register import import_registry, register
from gate.cli.serve import serve
from registry.errors import DriftgateError, UnavailableError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(serve)
app.command()(register)
app.command()(import_registry)

app.command()(diff)
app.command()(lint)
app.command()(init)


@app.callback()
def driftgate() -> None:
    """A schema registry and a gate between Kafka producers and landing tables."""


def main() -> None:
    try:
        app(prog_name="driftgate")
    except DriftgateError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(Exit.UNAVAILABLE if isinstance(error, UnavailableError) else Exit.BAD_INPUT)
