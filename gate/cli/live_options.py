"""Options that the commands on live tables share, and the handling of their `--output`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gate.cli.options import optional_config
from gate.cli.output import write_report
from registry.errors import InputError

if TYPE_CHECKING:
    from gate.audit.targets import Targets


OptionalStream = Annotated[str | None, typer.Argument(metavar="[STREAM]", help="A stream of the config.")]
DbOption = Annotated[
    str | None,
    typer.Option("--db", metavar="URL", help="The table's database. Default: the config's `landing`."),
]
TableOption = Annotated[str | None, typer.Option("--table", metavar="SCHEMA.NAME", help="A table or a view.")]
ContractOption = Annotated[
    Path | None, typer.Option("--contract", metavar="FILE", help="Default: the config's.", readable=False)
]


@contextmanager
def open_targets(config: Path) -> Iterator["Targets"]:
    """Open the `Targets` of a config. The default config may be missing: `--db` needs none."""
    from gate.audit.targets import Targets
    from gate.services import Services

    with Services(optional_config(config)) as services, closing(Targets(services)) as targets:
        yield targets


def discard_report(output: Path | None, *inputs: Path | None) -> None:
    """Remove an earlier run's report, so that a run that fails does not leave it to be taken for its own."""
    if output is None or not output.is_file():
        return
    if any(each and each.exists() and output.samefile(each) for each in inputs):
        raise InputError(f"--output names {output}, which the command reads. Choose another file.")
    write_report(output, "")  # A link, or a file in a read-only folder, can only be emptied.
    if not output.is_symlink():
        with suppress(OSError):
            output.unlink()
