"""`driftgate status`, `holds` and `log`."""

import time
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gate.cli.markup import diagnostic
from gate.cli.options import DEFAULT_CONFIG, ConfigOption, Exit, Format, FormatOption, open_services
from gate.cli.output import print_event, print_json, print_matrix, print_table, say

if TYPE_CHECKING:
    from gate.services import Services

_FOLLOW_SECONDS = 0.5


def status(config: ConfigOption = DEFAULT_CONFIG, format: FormatOption = Format.TEXT) -> None:
    """Show what each stream has landed and held."""
    from gate.actions.status import statuses

    with open_services(config) as services:
        found = statuses(services)
    if format == Format.JSON:
        print_json([asdict(each) for each in found])
        return
    header = ("stream", "landed", "dead-lettered", "columns", "open holds", "lag")
    print_table(
        header, ((s.stream, s.landed, s.dead_lettered, s.columns, s.open_holds, s.lag) for s in found)
    )
    for each in found:
        if partitions := ", ".join(map(str, each.paused)):
            say(f"{each.stream}: paused until its holds are closed: partition {partitions}.")


def holds(
    id_: Annotated[int | None, typer.Argument(metavar="[ID]", help="Show this hold in full.")] = None,
    all_: Annotated[bool, typer.Option("--all", help="List closed holds too.")] = False,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """List the open holds, or show one with its matrix, sample records and the way out."""
    from gate.actions import status
    from gate.actions.replay import find_hold

    with open_services(config) as services:
        status.settle_all(services)
        if id_ is not None:
            details = status.hold_details(services, find_hold(services, id_))
            (print_json if format == Format.JSON else _print_hold)(details)
            return
        found = [status.hold_json(each) for each in status.holds(services, closed=all_)]
    if format == Format.JSON:
        print_json(found)
    elif found:
        keys = ("id", "stream", "cause", "state" if all_ else "status", "records", "summary")
        print_table(keys, ([each[key] for key in keys] for each in found))
    else:
        say("Nothing is held.")


def _print_hold(details: dict[str, Any]) -> None:
    level = "error" if details["status"] == "breaking" else "warning"
    records = (
        f"{details['records']:,} in hold {details['id']} of {details['stream']}, which is {details['state']}"
    )
    typer.echo(
        diagnostic(level, f"{details['status']}[{details['cause']}]", details["summary"], records=records)
    )
    if details["changes"]:
        typer.echo()
        (print_matrix if details["matrix"] else _print_drifts)(details)
    if samples := details["samples"]:
        typer.echo()
        reason = ["reason"] if any(each["reason"] for each in samples) else []
        keys = ["partition", "offset", *reason, "value"]
        print_table(keys, ([each[key] for key in keys] for each in samples), indent=2, clip=False)
    if details["next"]:
        typer.echo()
        say(f"  next: {details['next']}")


def _print_drifts(details: dict[str, Any]) -> None:
    rows = ([each[key] for key in ("path", "kind", "before", "after")] for each in details["changes"])
    print_table(("field", "check", "before", "after"), rows, indent=2)


def log(
    stream: Annotated[str | None, typer.Argument(help="Only this stream's events.")] = None,
    follow: Annotated[
        bool, typer.Option("--follow", help="Keep printing. JSON is then one event a line.")
    ] = False,
    verify: Annotated[
        bool, typer.Option("--verify", help="Exit 1 if an entry was edited or removed.")
    ] = False,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Show the change log."""
    from gate.actions import status

    with open_services(config) as services:
        if stream is not None:
            status.require_logged(services, stream)
        if verify:
            _verify(services, stream, format)
            return
        status.settle_all(services)
        seen: dict[str, int] = {}
        if format == Format.JSON and not follow:
            print_json([each.model_dump(mode="json") for each in status.events(services, stream, seen)])
            return
        while True:
            for event in status.events(services, stream, seen):
                if format == Format.JSON:
                    typer.echo(event.model_dump_json())
                else:
                    print_event(event)
            if not follow:
                return
            time.sleep(_FOLLOW_SECONDS)


def _verify(services: "Services", stream: str | None, format: Format) -> None:
    from gate.actions.verify_log import verify_log

    problems = verify_log(services, stream)
    if format == Format.JSON:
        print_json({"intact": not problems, "problems": problems})
    else:
        for line in problems or ["The change log is intact."]:
            say(line)
    raise typer.Exit(Exit.FINDINGS if problems else Exit.FINE)
