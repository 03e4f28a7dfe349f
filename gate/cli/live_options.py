"""Options that the commands on live tables share."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gate.cli.options import optional_config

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
