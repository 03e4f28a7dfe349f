"""`driftgate apply` and `driftgate rebuild`."""

from dataclasses import asdict
from typing import Annotated

import typer

from gate.cli.options import (
    DEFAULT_CONFIG,
    ByOption,
    ConfigOption,
    Format,
    FormatOption,
    OptionalReason,
    StreamArgument,
    actor,
    open_services,
)
from gate.cli.output import print_json, report_landing, say
from registry.model import paths


def apply(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the DDL and change nothing.")] = False,
    same_meaning: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="The contract only rewords this field's meaning.")
    ] = None,
    reason: OptionalReason = None,
    by: ByOption = None,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Make edited contracts and consumers take effect, views included."""
    from gate.actions import apply as action
    from gate.actions.status import known_streams

    who, reworded = actor(reason, by), [paths.canonical(each) for each in same_meaning or ()]
    with open_services(config) as services:
        streams = known_streams(services)
        # A dry run of all comes first, so that a mistake in one stream leaves all as they were.
        results = [action.apply(services, each, who, dry_run=True, same_meaning=reworded) for each in streams]
        if not dry_run:
            results = [action.apply(services, each, who, same_meaning=reworded) for each in streams]
    if format == Format.JSON:
        print_json([asdict(each) for each in results])
        return
    for result in results:
        say(f"{result.stream}{' (dry run)' if dry_run else ''}: {result.summary}")
        for statement in result.ddl:
            say(f"  {statement};")


def rebuild(
    stream: StreamArgument,
    without: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Leave this field out, from now on.")
    ] = None,
    with_: Annotated[
        list[str] | None, typer.Option("--with", metavar="PATH", help="Bring back a field that was left out.")
    ] = None,
    afresh: Annotated[bool, typer.Option("--afresh", help="Judge old rows by today's mappings too.")] = False,
    trust_ledger: Annotated[
        bool, typer.Option("--trust-ledger", help="Replace the table even if it is not the ledger's.")
    ] = False,
    reason: OptionalReason = None,
    by: ByOption = None,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Rebuild a stream's table from the raw archive."""
    from gate.actions import rebuild as action

    options = action.Options(
        [*map(paths.canonical, without or ())], [*map(paths.canonical, with_ or ())], afresh, trust_ledger
    )
    with open_services(config) as services:
        result = action.rebuild(services, services.managed_stream(stream), options, actor(reason, by))
    report_landing(format, result, stream=stream)
