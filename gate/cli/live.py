"""`driftgate verify-live` and `driftgate monitor`."""

import json
from collections.abc import Iterable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from gate.cli.live_options import (
    ContractOption,
    DbOption,
    OptionalStream,
    TableOption,
    discard_report,
    open_targets,
)
from gate.cli.markup import diagnostic
from gate.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, listed
from gate.cli.output import finish, print_json, say, warn, write_report
from registry.drift.policies import Status, worst
from registry.errors import DriftgateError, InputError, UnavailableError

_CLASSES = ("add", "drop", "type-mismatch", "meta-mismatch")
_REPORT = Path("verify-live.json")
_NO_TABLES = (
    "There is no table to look at. Name a stream or a --table, or list some in the config's `live.tables`."
)

FailOnOption = Annotated[
    list[str] | None, typer.Option("--fail-on", metavar="CLASS", help=f"{', '.join(_CLASSES)} or all.")
]


class Baseline(StrEnum):
    PREVIOUS = "previous"
    DECLARED = "declared"
    PREVIOUS_SUPPRESS_REVERTS = "previous-suppress-reverts"


def verify_live(
    stream: OptionalStream = None,
    db: DbOption = None,
    table: TableOption = None,
    contract: ContractOption = None,
    fail_on: FailOnOption = None,
    allow_stale: Annotated[
        bool, typer.Option("--allow-stale", help="In an outage, answer from the last snapshot.")
    ] = False,
    output: Annotated[Path, typer.Option(metavar="FILE", help="Where the report goes.")] = _REPORT,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Compare tables with their contracts. By default only a type-mismatch exits 1."""
    from gate.audit.verify import CACHE_STALE, verify

    discard_report(output, contract, config)
    failing = _failing_classes(fail_on, "type-mismatch")
    with open_targets(config) as targets:
        errors: list[DriftgateError] = []
        if stream or db or table or contract:
            wanted = targets.some(stream, db, table, contract)
        else:
            watched, errors = targets.watched()
            wanted = [each for each in watched if each.contract or each.by_shape]
        results = verify(targets, wanted, allow_stale=allow_stale)
    errors += [each for each in results if isinstance(each, DriftgateError)]
    tables = [each.to_json() for each in results if not isinstance(each, DriftgateError)]
    if not tables:
        _raise_together(errors or [InputError(_NO_TABLES)])
    report = _gathered(tables, errors)
    report["warnings"] = sorted({warning for each in tables for warning in each["warnings"]})
    failed = any(each["class"] in failing for each in report["findings"])
    failed |= "all" in failing and not report["coverage_complete"]
    report["passed"] = not failed and not errors
    if format == Format.JSON:
        print_json(report)
    for each in tables if format == Format.TEXT else ():
        _print_findings(each["findings"], failing)
        if not each["findings"]:
            caveat = "" if each["coverage_complete"] else ", as far as it could be seen"
            say(f"{each['table']} matches its contract{caveat}.")
        if left_out := [f"`{name}`" for name in each["not_compared"]]:
            say(f"{each['table']}: not compared: {', '.join(left_out)}.")
    for each in tables:
        _warn_of_gaps(each)
        if each["warnings"]:
            warn(f"{CACHE_STALE}: {each['table']} cannot be read. This is its snapshot of {each['read_at']}.")
    write_report(output, json.dumps(report, indent=2, ensure_ascii=False) + "\n")
    _raise_together(errors)
    finish(passed=not failed)


def monitor(
    stream: OptionalStream = None,
    db: DbOption = None,
    table: Annotated[
        str | None, typer.Option(metavar="SCHEMA.NAME", help="A table, or SCHEMA.* for all in a schema.")
    ] = None,
    contract: ContractOption = None,
    baseline: Annotated[
        Baseline | None, typer.Option(help="What to compare with. Default: the config's, or previous.")
    ] = None,
    fail_on: FailOnOption = None,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Take a snapshot of each watched table and report what changed. Exits 1 if anything did."""
    from gate.audit import monitor as action

    failing = _failing_classes(fail_on, "all")
    with open_targets(config) as targets:
        named = stream or db or table or contract
        wanted, errors = (targets.some(stream, db, table, contract), []) if named else targets.watched()
        if not wanted:
            _raise_together(errors or [InputError(_NO_TABLES)])
        chosen = str(baseline or targets.services.config.live.baseline)
        results = action.monitor(targets, wanted, chosen)
    errors += [each.error for each in results if each.error]
    tables = [each.to_json() for each in results]
    report: dict[str, Any] = _gathered(tables, errors) | {
        "baseline": chosen,
        "missed": sum(each["missed"] for each in tables),
        "suppressed": sum(sum(each["suppressions"].values()) for each in tables),
    }
    if format == Format.JSON:
        print_json(report)
    for each in tables if format == Format.TEXT else ():
        say(each["summary"])
        _print_findings(each["findings"] if len(each["findings"]) > 1 else (), failing)
        _warn_of_gaps(each)
    _raise_together(errors)
    finish(passed=not any(each["class"] in failing for each in report["findings"]))


def _gathered(tables: Sequence[dict[str, Any]], errors: Sequence[DriftgateError]) -> dict[str, Any]:
    statuses = [*(Status(each["status"]) for each in tables), *(Status.REVIEW for _ in errors)]
    return {
        "status": worst(statuses).value,
        "coverage_complete": not errors and all(each["coverage_complete"] for each in tables),
        "findings": [finding for each in tables for finding in each["findings"]],
        "tables": tables,
        "errors": list(dict.fromkeys(map(str, errors))),
    }


def _failing_classes(options: list[str] | None, default: str) -> set[str]:
    chosen = set(listed(options) or [default])
    if unknown := sorted(chosen - {*_CLASSES, "all"}):
        raise InputError(f"--fail-on: there is no class `{unknown[0]}`. Use {', '.join(_CLASSES)} or all.")
    return {*_CLASSES, "all"} if "all" in chosen else chosen


def _print_findings(findings: Iterable[dict[str, Any]], failing: set[str]) -> None:
    for each in findings:
        level = "error" if each["class"] in failing else "warning"
        typer.echo(diagnostic(level, f"{level}[{each['class']}]", f"{each['table']}: {each['message']}"))


def _warn_of_gaps(table: dict[str, Any]) -> None:
    for gap in table["gaps"]:
        warn(f"{table['table']}: {gap}.")
    for consumer, reads in table["unmatched_reads"].items():
        for path in reads:
            warn(f"{table['table']}: consumer `{consumer}` reads `{path}`, which matches no column.")


def _raise_together(errors: Sequence[DriftgateError]) -> None:
    """Raise the errors as one. It counts as an outage, worth a retry, only if all of them are outages."""
    if errors:
        kind = UnavailableError if all(isinstance(each, UnavailableError) for each in errors) else InputError
        raise kind("\n".join(dict.fromkeys(map(str, errors))))
