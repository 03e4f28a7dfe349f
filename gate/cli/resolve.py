"""`driftgate approve`, `replay`, `reject` and `revoke`, and the options that say who acts and why."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from gate.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, open_services
from gate.cli.output import finish, print_summary, say
from gate.cli.rows import json_rows, print_rows
from gate.runtime.printable import printable
from registry.errors import InputError

if TYPE_CHECKING:
    from gate.actions.actor import Actor
    from gate.actions.approve import Preview
    from gate.actions.rebuild import Rebuilt
    from gate.actions.replay import Replayed
    from gate.services import Services

_PREVIEW_ROWS = 5

HoldArgument = Annotated[int, typer.Argument(metavar="ID", help="A hold, as `driftgate holds` lists it.")]
_REASON = typer.Option("--reason", metavar="TEXT", help="Why, for the change log.")
ReasonOption = Annotated[str, _REASON]
OptionalReason = Annotated[str | None, _REASON]
ByOption = Annotated[str | None, typer.Option("--by", metavar="NAME", help="Who acts. Default: your login.")]


def _mapping(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def approve(
    id_: HoldArgument,
    reason: OptionalReason = None,
    rename: Annotated[list[str] | None, _mapping("OLD=NEW", "NEW lands in OLD's column.")] = None,
    convert: Annotated[list[str] | None, _mapping("PATH[=FACTOR]", "Stored = incoming x factor.")] = None,
    new_column: Annotated[list[str] | None, _mapping("PATH=NAME", "The new form lands apart.")] = None,
    same_meaning: Annotated[list[str] | None, _mapping("PATH", "Only the wording changed.")] = None,
    as_json: Annotated[list[str] | None, _mapping("PATH", "It lands as one JSON column. `.` is all.")] = None,
    as_text: Annotated[
        list[str] | None, _mapping("PATH", "What its column cannot hold lands as text.")
    ] = None,
    accept_breaking: Annotated[
        bool, typer.Option("--accept-breaking", help="Accept a breaking change with no mapping.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the result and change nothing.")] = False,
    by: ByOption = None,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Accept a hold's changes and land its records. Exits 1 if some stay held."""
    from gate.actions import approve as action
    from gate.decide.approval_request import parse_request

    if reason is None and not dry_run:
        raise InputError('Say why with --reason "...", or look first with --dry-run.')
    request = parse_request(
        rename or (),
        convert or (),
        new_column or (),
        same_meaning or (),
        as_json or (),
        accept_breaking,
        as_text or (),
    )
    with open_services(config) as services:
        if dry_run:
            _print_preview(action.preview(services, id_, request), format)
        else:
            who = actor(reason, by)
            _apply(services, id_, who)
            result = action.approve(services, id_, request, who)
            _warn(result.warnings, f" If that is wrong, run `driftgate revoke {id_}` and rebuild.")
            report_landing(format, result, hold=id_, warnings=result.warnings)


def replay(
    id_: HoldArgument,
    reason: OptionalReason = None,
    by: ByOption = None,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Judge a hold again after its cause was fixed. Exits 1 if some records stay held."""
    from gate.actions import replay as action

    with open_services(config) as services:
        _apply(services, id_, actor(reason, by))
        report_landing(format, action.replay(services, id_, actor(reason, by)), hold=id_)


def reject(
    id_: HoldArgument,
    reason: ReasonOption,
    by: ByOption = None,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Close a hold. The gate keeps its records."""
    from gate.actions import approve as action

    with open_services(config) as services:
        print_summary(format, action.reject(services, id_, actor(reason, by)), hold=id_)


def revoke(
    id_: Annotated[
        int, typer.Argument(metavar="ID", help="A hold, or an answer as `driftgate drifts` lists it.")
    ],
    reason: ReasonOption,
    by: ByOption = None,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Withdraw a hold's approval, or an answer to a drift. The next rebuild undoes its effect."""
    from gate.actions import answers
    from gate.actions import approve as action

    with open_services(config) as services:
        if stream := answers.stream_of_answer(services, id_):
            summary = answers.revoke(services, services.stream(stream), id_, actor(reason, by))
            print_summary(format, summary, answer=id_)
        else:
            print_summary(format, action.revoke(services, id_, actor(reason, by)), hold=id_)


def actor(reason: str | None, by: str | None) -> "Actor":
    from gate.actions.actor import Actor

    return Actor(reason, by) if by else Actor(reason)


def report_landing(format: Format, result: "Replayed | Rebuilt", **subject: Any) -> None:
    """Print what a replay or a rebuild landed, then exit, with status 1 if records stay held."""
    held = sum(result.held.values())
    counts = {"landed": result.landed, "dead_lettered": held, "holds": list(result.held)}
    print_summary(format, result.summary, **subject, **counts)
    finish(passed=not held)


def _apply(services: "Services", id_: int, who: "Actor") -> None:
    from gate.actions.apply import apply_for_hold
    from gate.actions.removed_streams import require_configured
    from gate.actions.replay import find_hold

    require_configured(services, find_hold(services, id_))
    apply_for_hold(services, id_, who)


def _warn(warnings: list[str], advice: str = "") -> None:
    for each in warnings:
        typer.echo(printable(f"warning: {each}{advice}"), err=True)


def _print_preview(preview: "Preview", format: Format) -> None:
    landed = 0 if preview.rows is None else len(preview.rows)
    sample = None if preview.rows is None else preview.rows.slice(0, _PREVIEW_ROWS).to_reader()
    summary = (
        f"Dry run: {preview.terms}. "
        f"Of the first {preview.judged:,} of {preview.hold.records:,} records, {landed:,} would land."
    )
    _warn(preview.warnings)
    still_held = [each.summary for each in preview.rejections]
    if format == Format.JSON:
        rows = list(json_rows(sample)) if sample else []
        counts = {"landed": landed, "dead_lettered": preview.judged - landed}
        details = {"mappings": preview.mappings, "ddl": preview.ddl, "rows": rows, "still_held": still_held}
        print_summary(
            format,
            summary,
            hold=preview.hold.id,
            dry_run=True,
            warnings=preview.warnings,
            **counts,
            **details,
        )
    else:
        say(summary)
        say(*(f"  ddl:  {statement}" for statement in preview.ddl))
        say(*(f"  held: {each}" for each in still_held))
        if sample:
            typer.echo()
            print_rows(sample)
    finish(passed=not still_held)
