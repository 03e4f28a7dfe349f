"""Options and exit statuses that commands share."""

import sys
from collections.abc import Iterable
from enum import IntEnum, StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from registry.errors import InputError

if TYPE_CHECKING:
    from gate.config.load import Config
    from gate.services import Services


class Exit(IntEnum):
    FINE = 0
    FINDINGS = 1
    BAD_INPUT = 2
    UNAVAILABLE = 3


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


DEFAULT_CONFIG = Path("driftgate.yml")

ConfigOption = Annotated[Path, typer.Option("--config", metavar="FILE", help="The configuration file.")]
FormatOption = Annotated[Format, typer.Option("--format", help="With json, stdout carries JSON alone.")]


def _stream_names(ctx: typer.Context) -> list[str]:
    """List the config's streams for the shell to complete. A fault is for the command itself to report."""
    from gate.config.load import load_config

    try:
        return list(load_config(Path(ctx.params.get("config") or DEFAULT_CONFIG)).streams)
    except InputError:
        return []


StreamArgument = Annotated[str, typer.Argument(help="A stream of the config.", autocompletion=_stream_names)]


def optional_config(config: Path) -> "Config":
    """Load the config for a command that works without one. Only the default file may be missing."""
    from gate.config.load import load_config
    from gate.sinks.open import check_warehouses

    loaded = load_config(config, optional=config == DEFAULT_CONFIG)
    check_warehouses(loaded)
    return loaded


def open_services(config: Path) -> "Services":
    """Open a config's services. Long actions show their progress only if stderr is a terminal."""
    from gate.cli.progress import progress_bar
    from gate.config.load import load_config
    from gate.services import Services

    services = Services(load_config(config))
    if sys.stderr.isatty():
        services.progress_bar = progress_bar
    return services


def listed(options: Iterable[str] | None) -> list[str]:
    """Flatten an option that may be repeated, or have several values with commas between."""
    return [part.strip() for option in options or () for part in option.split(",") if part.strip()]
