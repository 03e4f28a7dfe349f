"""Options and output that the commands on live tables share."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gate.cli.markup import diagnostic
from gate.cli.options import optional_config
from registry.errors import DriftgateError, InputError, UnavailableError

if TYPE_CHECKING:
    from gate.audit.targets import Targets

_CLASSES = ("add", "drop", "type-mismatch", "meta-mismatch")

OptionalStream = Annotated[str | None, typer.Argument(metavar="[STREAM]", help="A stream of the config.")]
DbOption = Annotated[
    str | None,
    typer.Option("--db", metavar="URL", help="The table's database. Default: the config's `landing`."),
]
TableOption = Annotated[str | None, typer.Option("--table", metavar="SCHEMA.NAME", help="A table or a view.")]
ContractOption = Annotated[
    Path | None, typer.Option("--contract", metavar="FILE", help="Default: the config's.", readable=False)
]
FailOnOption = Annotated[
    list[str] | None, typer.Option("--fail-on", metavar="CLASS", help=f"{', '.join(_CLASSES)} or all.")
]


@contextmanager
def open_targets(config: Path) -> Iterator["Targets"]:
    """Open the `Targets` of a config. The default config may be missing: `--db` needs none."""
    from gate.audit.targets import Targets
    from gate.services import Services

    with (
        Services(optional_config(config)) as services,
        closing(Targets(services)) as targets,
    ):
        yield targets


def listed(options: Iterable[str] | None) -> list[str]:
    """Flatten an option that may be repeated, or have several values with commas between."""
    return [part.strip() for option in options or () for part in option.split(",") if part.strip()]


def failing_classes(options: list[str] | None, default: str) -> set[str]:
    chosen = set(listed(options) or [default])
    if unknown := sorted(chosen - {*_CLASSES, "all"}):
        raise InputError(f"--fail-on: there is no class `{unknown[0]}`. Use {', '.join(_CLASSES)} or all.")
    return {*_CLASSES, "all"} if "all" in chosen else chosen


def print_findings(findings: Iterable[dict[str, Any]], failing: set[str]) -> None:
    for each in findings:
        level = "error" if each["class"] in failing else "warning"
        typer.echo(diagnostic(level, f"{level}[{each['class']}]", f"{each['table']}: {each['message']}"))


def warn(message: str) -> None:
    typer.echo(diagnostic("warning", "warning", message), err=True)


def write_report(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(
            f"{path} cannot be written: {error.strerror or error}. Choose another --output."
        ) from None


def raise_together(errors: Sequence[DriftgateError]) -> None:
    """Raise the errors as one. It counts as an outage, worth a retry, only if all of them are outages."""
    if errors:
        kind = UnavailableError if all(isinstance(each, UnavailableError) for each in errors) else InputError
        raise kind("\n".join(dict.fromkeys(map(str, errors))))
