"""`driftgate apply`, `rebuild` and `reposition`, which change a stream's table or position."""

from dataclasses import asdict
from functools import partial
from typing import Annotated

import typer

from gate.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, StreamArgument, open_services
from gate.cli.output import print_json, print_summary, say
from gate.cli.resolve import ByOption, OptionalReason, ReasonOption, actor, report_landing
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
    from gate.dbt.project import load_lineage

    who, reworded = actor(reason, by), [paths.canonical(each) for each in same_meaning or ()]
    with open_services(config) as services:
        streams, lineage = known_streams(services), load_lineage(services.config)
        apply_to = partial(action.apply, services, actor=who, same_meaning=reworded, lineage=lineage)
        # A dry run of all comes first, so that a mistake in one stream leaves all as they were.
        results = [apply_to(each, dry_run=True) for each in streams]
        if not dry_run:
            results = [apply_to(each) for each in streams]
            # The event types of a renamed stream are known only now.
            results += [apply_to(each) for each in known_streams(services) if each not in streams]
    if format == Format.JSON:
        print_json([asdict(each) for each in results])
        return
    for result in results:
        say(f"{result.stream}{' (dry run)' if dry_run else ''}: {result.summary}")
        say(*(f"  {statement};" for statement in result.ddl))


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
    restore_deleted: Annotated[
        bool, typer.Option("--restore-deleted", help="Bring back the rows that someone deleted by hand.")
    ] = False,
    reason: OptionalReason = None,
    by: ByOption = None,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Rebuild a stream's table from the raw archive."""
    from gate.actions import rebuild as action

    omit, restore = list(map(paths.canonical, without or ())), list(map(paths.canonical, with_ or ()))
    options = action.Options(omit, restore, afresh, trust_ledger, restore_deleted)
    with open_services(config) as services:
        result = action.rebuild(services, services.managed_stream(stream), options, actor(reason, by))
    report_landing(format, result, stream=stream)


def reposition(
    stream: StreamArgument,
    reason: ReasonOption,
    latest: Annotated[
        bool, typer.Option("--latest", help="Go on from the end, not the first offset.")
    ] = False,
    keep_offsets: Annotated[
        bool, typer.Option("--keep-offsets", help="Accept the topic, and go on from the stored offsets.")
    ] = False,
    by: ByOption = None,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Let a stream go on after its topic was made anew or truncated, or retention passed its position."""
    from gate.actions.reposition import reposition as move_offsets
    from gate.kafka.cluster import Cluster

    with open_services(config) as services:
        committer = services.committer(services.managed_stream(stream))
        cluster, who = Cluster(services.config), actor(reason, by)
        summary = move_offsets(committer, cluster, who, latest=latest, keep_offsets=keep_offsets)
    print_summary(format, summary, stream=stream)
