"""`driftgate init`."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from gate.cli.options import DEFAULT_CONFIG, ConfigOption
from gate.cli.output import say
from gate.cli.register import TOKEN_VARIABLE
from gate.starter import example
from registry.errors import InputError


def init(
    from_registry: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Make a stream of each TOPIC-value subject there. "
            f"May hold user:password@. For a token, set {TOKEN_VARIABLE}.",
        ),
    ] = None,
    config: ConfigOption = DEFAULT_CONFIG,
) -> None:
    """Write a starter config and its contracts. Never overwrites a file."""
    if from_registry is None:
        _write({config: example.CONFIG, config.parent / example.CONTRACT_FILE: example.CONTRACT})
        say("Next: describe your own topic in them, then run `driftgate lint --strict`.")
        return

    from gate.starter.from_registry import project_from

    project = project_from(from_registry, os.environ.get(TOKEN_VARIABLE))
    contracts = {config.parent / name: text for name, text in project.contracts.items()}
    _write({config: project.config} | contracts)
    say(*project.notes)
    say("Next: set `bootstrap.servers`. `driftgate lint` lists the fields that lack a unit or meaning.")


def _write(files: dict[Path, str]) -> None:
    """Write all of the files, or no file if one exists or cannot be written."""
    with ExitStack() as undo:
        for path, text in files.items():
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("x", encoding="utf-8") as file:
                    undo.callback(path.unlink)
                    file.write(text)
            except OSError as error:
                exists = isinstance(error, FileExistsError)
                cause = "exists already" if exists else f"cannot be written ({error.strerror})"
                raise InputError(
                    f"{error.filename or path} {cause}, so nothing was written. "
                    "Move it, or name another folder with --config FOLDER/driftgate.yml."
                ) from None
        undo.pop_all()
    for path in files:
        say(f"wrote {path}")
