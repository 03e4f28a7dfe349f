"""`driftgate drifts`, `accept` and `declare`: the value watch's findings, and a person's answers to them."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gate.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, StreamArgument, open_services
from gate.cli.output import print_json, print_summary, print_table, say, warn
from gate.cli.resolve import ByOption, OptionalReason, ReasonOption, actor
from gate.cli.rows import json_rows, print_rows
from registry.errors import InputError, UnavailableError

if TYPE_CHECKING:
    from gate.actions.answers import Answered
    from gate.services import Services


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def drifts(
    stream: StreamArgument, config: ConfigOption = DEFAULT_CONFIG, format: FormatOption = Format.TEXT
) -> None:
    """List the drifts in a stream's values, and the answers to them."""
    from gate.actions.answers import logged_answers

    with open_services(config) as services:
        found = logged_answers(services, services.stream(stream).name)
        if format == Format.JSON:
            print_json([asdict(each) | {"at": each.at.isoformat()} for each in found])
            return
        if not found:
            say(f"No values of {stream} have drifted.")
            return
        print_table(("when (UTC)", "column", "check", "answer", "what"), map(_row, found))
        if last := next((each for each in reversed(found) if each.check and each.state == "open"), None):
            _advise(services, stream, last)


def _advise(services: "Services", stream: str, drift: "Answered") -> None:
    from gate.actions.drift_ranges import exact_starts
    from gate.decide.drift_advice import answer_commands, range_notes, suggested_starts

    starts, exact = suggested_starts(drift.source, drift.offsets) if drift.factor else {}, {}
    if drift.factor and starts:
        try:
            exact = exact_starts(services, services.stream(stream), drift.path, drift.factor, starts)
        except (InputError, UnavailableError) as error:
            warn(f"The table could not be read to find where the drift began. {error}")
    commands = answer_commands(stream, drift.path, drift.factor, drift.source, starts | exact)
    say("", *range_notes(starts, exact), *(f"next: {each}" for each in commands))


def _row(drift: "Answered") -> tuple[str | None, ...]:
    answer = f"{drift.state} {drift.answer or ''}".strip() + ", to rebuild" * drift.awaits_rebuild
    where = f" ({drift.source['words']})" if drift.source else ""
    return f"{drift.at:%Y-%m-%d %H:%M}", drift.path, drift.check, answer, drift.summary + where


def accept(
    stream: StreamArgument,
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Columns that have drifted.")],
    reason: ReasonOption,
    by: ByOption = None,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Accept the new values of columns that have drifted."""
    from gate.actions import answers

    with open_services(config) as services:
        event = answers.accept(services, services.managed_stream(stream), paths, actor(reason, by))
    print_summary(format, event.summary, stream=stream, answer=(event.model_extra or {})["answer"])


def declare(
    stream: StreamArgument,
    path: Annotated[str, typer.Argument(metavar="PATH", help="A column of numbers or times.")],
    schema: Annotated[str | None, _option("VERSION", "The records of this schema: v7, or id:12.")] = None,
    offsets: Annotated[list[str] | None, _option("P:FIRST-[LAST]", "The records at these offsets.")] = None,
    file: Annotated[list[str] | None, _option("NAME", "The records of this ingested file.")] = None,
    unit: Annotated[str | None, typer.Option("--unit", metavar="UNIT", help="They are in this unit.")] = None,
    to: Annotated[str | None, _option("UNIT", "The column's unit, if no schema states it.")] = None,
    factor: Annotated[str | None, _option("NUMBER", "Stored = incoming x factor, such as 1/1.19.")] = None,
    add: Annotated[str | None, _option("NUMBER", "Added after the factor.")] = None,
    hours: Annotated[str | None, _option("NUMBER", "Added to a time.")] = None,
    round_: Annotated[bool, typer.Option("--round", help="Round to the column's last digit.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the result and change nothing.")] = False,
    reason: OptionalReason = None,
    by: ByOption = None,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Say that some records have a column in another unit. A rebuild then converts them."""
    from gate.actions import declare as action
    from gate.decide.declaration import Declaration

    if reason is None and not dry_run:
        raise InputError('Say why with --reason "...", or look first with --dry-run.')
    declared = Declaration(
        path, tuple(offsets or ()), tuple(file or ()), schema, unit, to, factor, add, hours, round_
    )
    with open_services(config) as services:
        target = services.managed_stream(stream)
        if dry_run:
            found = action.preview(services, target, declared)
        else:
            found = action.declare(services, target, declared, actor(reason, by))
    for each in found.warnings:
        warn(each)
    examples = found.examples.to_reader() if found.examples else None
    facts = {
        "stream": stream,
        "answer": found.correction.id or None,
        "dry_run": dry_run,
        "warnings": found.warnings,
    }
    if format == Format.JSON:
        print_summary(
            format,
            found.summary,
            **facts,
            **found.details,
            examples=list(json_rows(examples)) if examples else [],
        )
        return
    say(found.summary)
    if examples and dry_run:
        typer.echo()
        print_rows(examples)
