"""Options and exit statuses that commands share."""

from enum import IntEnum, StrEnum
from pathlib import Path
from typing import Annotated

import typer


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
