"""`driftgate status`, `holds`, `log`, `query` and `notify`, which report what the gate has done."""

import time
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gate.cli.markup import diagnostic
from gate.cli.options import DEFAULT_CONFIG, ConfigOption, Exit, Format, FormatOption, open_services
from gate.cli.output import finish, for_stdout, print_json, print_matrix, print_result, print_table, say
from gate.cli.rows import print_json_rows, print_rows
from gate.runtime.printable import printable
from registry.errors import InputError, UnavailableError

if TYPE_CHECKING:
    from gate.changelog.events import Event

_FOLLOW_SECONDS = 0.5
_MOST_REASONS = 10
_NOTIFY_LOCK_SECONDS = 30


def status(
    stream: Annotated[str | None, typer.Argument(help="Only this stream, with its event types.")] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Show each stream's state, and what it has landed and held."""
    from gate.actions.status import statuses

    with open_services(config) as services:
        found = statuses(services, stream)
    if format == Format.JSON:
        print_json([asdict(each) for each in found])
        return
    header = ("stream", "state", "landed", "dead-lettered", "columns", "open holds", "lag")
    rows = ((s.stream, s.state, s.landed, s.dead_lettered, s.columns, s.open_holds, s.lag) for s in found)
    print_table(header, rows)
    for each in found:
        if each.reason and each.since and each.state != "paused":
            say(f"{each.stream}: {each.state} since {each.since[:19].replace('T', ' ')} UTC. {each.reason}")
        if each.erased or each.expired:
            say(f"{each.stream}: {each.erased:,} erased, {each.expired:,} expired.")
        if each.note:
            say(f"{each.stream}: {each.note}")
        if partitions := ", ".join(map(str, each.paused)):
            say(f"{each.stream}: paused until its holds are closed: partition {partitions}.")


def holds(
    id_: Annotated[int | None, typer.Argument(metavar="[ID]", help="Show this hold in full.")] = None,
    all_: Annotated[bool, typer.Option("--all", help="List closed holds too.")] = False,
    records: Annotated[bool, typer.Option("--records", help="Print its records as JSON lines.")] = False,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """List the open holds, or show one with its matrix, sample records and the way out."""
    from gate.actions import status
    from gate.actions.held_records import json_lines
    from gate.actions.replay import find_hold

    if records and id_ is None:
        raise InputError("--records needs a hold: `driftgate holds ID --records`.")
    with open_services(config) as services:
        status.settle_all(services)
        if id_ is not None and records:
            for line in json_lines(services, find_hold(services, id_)):
                typer.echo(line)
            return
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
    heading = "{status}[{cause}]".format_map(details)
    records = "{records:,} in hold {id} of {stream}, which is {state}".format_map(details)
    typer.echo(diagnostic(level, heading, details["summary"], records=records))
    if details["changes"]:
        typer.echo()
        (print_matrix if details["matrix"] else _print_drifts)(details)
    if downstream := details["downstream"]:
        typer.echo()
        rows = (
            (each["path"], ", ".join(each["models"]), ", ".join(each["exposures"])) for each in downstream
        )
        print_table(("field", "dbt models", "exposures"), rows, indent=2, clip=False)
    if len(reasons := details["reasons"]) and details["records"] > len(details["samples"]):
        typer.echo()
        print_table(
            ("records", "reason"),
            ((each["records"], each["reason"]) for each in reasons[:_MOST_REASONS]),
            indent=2,
            clip=False,
        )
    if samples := details["samples"]:
        typer.echo()
        reason = ["reason"] if any(each["reason"] for each in samples) else []
        keys = [
            *(["place"] if any(each["file"] for each in samples) else ["partition", "offset"]),
            *reason,
            "value",
        ]
        print_table(keys, ([each[key] for key in keys] for each in samples), indent=2, clip=False)
        if details["records"] > len(samples):
            say(f"  `driftgate holds {details['id']} --records` prints all of them.")
    if details["note"]:
        say("", f"  {details['note']}")
    if details["next"]:
        say("", f"  next: {details['next']}", *(f"  or:   {each}" for each in details["alternatives"]))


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
    from gate.actions.verify_log import verify_log

    with open_services(config) as services:
        if stream is not None:
            status.require_logged(services, stream)
        if verify:
            problems = verify_log(services, stream)
            report = {"intact": not problems, "problems": problems}
            print_result(format, report, problems or ["The change log is intact."])
            finish(passed=not problems)
        status.settle_all(services)
        seen: dict[str, int] = {}
        if format == Format.JSON and not follow:
            print_json([each.model_dump(mode="json") for each in status.events(services, stream, seen)])
            return
        while True:
            for event in status.events(services, stream, seen):
                if format == Format.JSON:
                    typer.echo(for_stdout(event.model_dump_json()))
                else:
                    _print_event(event)
            if not follow:
                return
            time.sleep(_FOLLOW_SECONDS)


def _print_event(event: "Event") -> None:
    kind = typer.style(f"{event.event:<8}", fg="red" if event.route == "page" else None, bold=True)
    typer.echo(f"{event.at:%Y-%m-%d %H:%M:%S}  {printable(event.stream)}  {kind}  {printable(event.summary)}")


def query(
    sql: Annotated[str, typer.Argument(metavar="SQL", help="One statement that only reads.")],
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Read the landing tables and published views, also while a worker runs."""
    from gate.actions.status import has_tables

    with open_services(config) as services:
        try:
            with services.sink.query(sql) as result:
                (print_json_rows if format == Format.JSON else print_rows)(result)
        except InputError as error:
            if "does not exist" in str(error) and not has_tables(services):
                hint = "Nothing has landed yet. Run `driftgate run` or `driftgate ingest` first."
                raise InputError(f"{hint} {error}") from error
            raise


def notify(
    test: Annotated[bool, typer.Option("--test", help="Send each receiver a test message instead.")] = False,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Send the notifications that are due. Exits 3 if a receiver fails."""
    from gate.notify.messages import TEST_NOTIFICATION

    sent: dict[str, int] = {}
    failed: dict[str, str] = {}
    with open_services(config) as services:
        if not services.notifier.deliveries:
            raise InputError(f"{config} has no receivers. Add one under `notify:`.")
        for delivery, sender in [(each, each.sender) for each in services.notifier.deliveries]:
            try:
                if test:
                    sender.send(TEST_NOTIFICATION)
                sent[delivery.name] = 1 if test else delivery.deliver(_NOTIFY_LOCK_SECONDS)
            except UnavailableError as error:
                why = "The test message was not taken. Check the URL." if test else str(error)
                failed[delivery.name] = why
    outcomes = {name: f"{count} sent." for name, count in sent.items()} | failed
    lines = [f"{name}: {outcome}" for name, outcome in outcomes.items()]
    print_result(format, {"sent": sent, "failed": failed}, lines)
    raise typer.Exit(Exit.UNAVAILABLE if failed else Exit.FINE)
