"""`driftgate reconcile`."""

import json
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gate.cli.live_options import ContractOption, DbOption, OptionalStream, discard_report, open_targets
from gate.cli.markup import markdown, markdown_code, markdown_table
from gate.cli.options import DEFAULT_CONFIG, ConfigOption, listed
from gate.cli.output import finish, for_stdout, warn, write_report
from gate.runtime.printable import printable
from registry.errors import DriftgateError, InputError

if TYPE_CHECKING:
    from gate.audit.target import Target
    from gate.audit.targets import Targets


class ReconcileFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


def reconcile(
    stream: OptionalStream = None,
    source: Annotated[
        str | None,
        typer.Option("--source", "--source-table", metavar="TABLE", help="SCHEMA.NAME, or a stream."),
    ] = None,
    target: Annotated[
        str | None,
        typer.Option("--target", "--target-table", metavar="TABLE", help="Default: the source's name."),
    ] = None,
    db: DbOption = None,
    source_db: Annotated[str | None, typer.Option(metavar="URL", help="Default: --db.")] = None,
    target_db: Annotated[str | None, typer.Option(metavar="URL", help="Default: --db.")] = None,
    contract: ContractOption = None,
    key: Annotated[list[str] | None, typer.Option(metavar="COLUMNS", help="Default: a primary key.")] = None,
    policy: Annotated[str, typer.Option(metavar="P", help="Says which drift halts it.")] = "reconciliation",
    halt: Annotated[bool, typer.Option(help="Stop at breaking drift, before any row is read.")] = True,
    ignore: Annotated[list[str] | None, typer.Option(metavar="COLUMNS", help="Leave these out.")] = None,
    null_as: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Count a null as this.")
    ] = None,
    business_key: Annotated[
        list[str] | None, typer.Option(metavar="COLUMNS", help="Check SCD2 history.")
    ] = None,
    valid_from: Annotated[str, typer.Option(metavar="COLUMN", help="Where a period starts.")] = "valid_from",
    valid_to: Annotated[str, typer.Option(metavar="COLUMN", help="Where a period ends.")] = "valid_to",
    current: Annotated[str | None, typer.Option(metavar="COLUMN", help="Flags the current row.")] = None,
    locked: Annotated[bool, typer.Option("--locked", help="Leave every raw value out.")] = False,
    values: Annotated[
        bool, typer.Option("--values", help="Compare a stream's rows with their messages.")
    ] = False,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the report here.")] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    format: Annotated[ReconcileFormat, typer.Option("--format")] = ReconcileFormat.TEXT,
) -> None:
    """Compare the rows of two tables, or prove that a stream's topic is its table plus its dead letters.

    With a stream and --source, compare the stream's table, or its current table, with that source.
    """
    from gate.audit.reconcile import tables
    from gate.audit.reconcile.history import Scd2Columns
    from gate.audit.reconcile.sides import ReconcileRequest
    from gate.audit.reconcile.stream import reconcile_stream

    discard_report(output, contract, config)
    if has_source := bool(stream and (source or source_db) and not target):
        stream, target = None, stream
    on_tables = any((ignore, source, target, db, source_db, target_db, contract, key, null_as, business_key))
    if bool(stream) == on_tables or (on_tables and not source):
        raise InputError("Name a stream alone, a stream and its --source, or a --source and a --target.")
    if values and not stream:
        raise InputError("--values is for a stream alone. Two tables are always compared by value.")
    history = Scd2Columns(listed(business_key), valid_from, valid_to, current)
    if not history.business_key and history != Scd2Columns([]):
        raise InputError("--valid-from, --valid-to and --current need --business-key.")
    if any("=" not in each for each in null_as or ()):
        raise InputError("--null-as takes COLUMN=VALUE.")
    with open_targets(config) as targets:
        if stream:
            report = reconcile_stream(targets, stream, locked=locked, values=values)
            subject = targets.own_table(targets.services.stream(stream))
        else:
            left = _end(targets, source or "", source_db or db, contract)
            right = _end(targets, target or source or "", target_db or db, contract, is_stream=has_source)
            if not (left.stream or contract):
                right = targets.as_current(right)
            if left.key == right.key:
                raise InputError("The source and the target are one table. Give --target or --target-db.")
            # A hashed column differs from its source, and no protected value may be shown.
            states = [each.state for each in (left, right) if each.state and each.state.rules.protect]
            hashed = [
                c.name for s in states for c in s.shape.columns if s.protection.inside(c.path).changes_values
            ]
            request = ReconcileRequest(
                left,
                right,
                targets.rules(policy),
                right.contract or left.contract,
                listed(key),
                history if history.business_key else None,
                dict(each.split("=", 1) for each in null_as or ()),
                locked or bool(states),
                listed(ignore) + hashed,
                halt,
            )
            report = tables.reconcile(targets, request)
            subject = left if left.stream and not right.stream else right
        _record(targets, subject, report)
    text = {"text": _text, "json": _json, "markdown": _markdown}[format](report)
    typer.echo(for_stdout(text) if format == "json" else text)
    if output:
        write_report(output, text + "\n")
    finish(passed=report["passed"])


def _end(
    targets: "Targets", name: str, db: str | None, contract: Path | None, *, is_stream: bool = False
) -> "Target":
    """A name may be a table's or a stream's. A pattern's stream counts only where a stream is expected."""
    is_stream = db is None and (is_stream or name in targets.services.config.streams)
    return targets.one(name, None, None, contract) if is_stream else targets.one(None, db, name, contract)


def _record(targets: "Targets", subject: "Target", report: dict[str, Any]) -> None:
    """Log the reconciliation. A ledger that cannot be written does not cost the caller the report."""
    from gate.audit.reconcile.record import record

    try:
        record(targets.services, subject, report)
    except DriftgateError as error:
        warn(f"This reconciliation is not in the change log: {error}")


def _json(report: Any, indent: int | None = 2) -> str:
    return json.dumps(report, indent=indent, ensure_ascii=False)


def _text(report: dict[str, Any]) -> str:
    lines = [f"drift   {each['side']}: {each['message']}" for each in report.get("drift", ())]
    lines += [f"note    {note}" for note in _notes(report)]
    for check in report["checks"]:
        lines.append(f"{'ok' if check['passed'] else 'FAILED':<7} {check['name']}: {check['summary']}")
        lines += [f"          {line}" for line in _values(check)]
    return "\n".join(map(printable, filter(None, [*lines, report["summary"], report.get("next")])))


def _markdown(report: dict[str, Any]) -> str:
    parts = ["# Reconciliation", markdown(report["summary"])]
    parts += map(markdown, filter(None, [report.get("next"), *_notes(report)]))
    if drift := report.get("drift"):
        rows = ((each["side"], each["verdict"], each["message"]) for each in drift)
        parts += ["## Drift", markdown_table(("Table", "Verdict", "Change"), rows)]
    if checks := report["checks"]:
        rows = ((f"`{c['name']}`", "ok" if c["passed"] else "failed", c["summary"]) for c in checks)
        parts += ["## Checks", markdown_table(("Check", "Result", "Details"), rows)]
    for check in checks:
        if values := _values(check):
            parts += [f"### `{check['name']}`", markdown_code("\n".join(map(printable, values)), "json")]
    return "\n\n".join(parts)


def _notes(report: dict[str, Any]) -> Iterator[str]:
    """Tell what the checks did not see: the columns left out, and the places rounded away."""
    for each in report.get("not_compared", ()):
        yield f"The {each['side']}'s `{each['column']}` was not compared: {each['reason']}."
    for side, plan in report.get("plans", {}).items():
        for path, cast in plan["cast_to"].items():
            if cast["rounds"]:
                yield f"The {side}'s `{path}` is compared and shown rounded, as {cast['type']}."


def _values(check: dict[str, Any]) -> list[str]:
    return [] if check["passed"] else [_json(each, None) for each in check.get("values", ())]
