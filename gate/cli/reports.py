"""Renders a diff report, or the fuller one that `check` makes, from its JSON form."""

import json
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from gate.cli.markup import annotation, diagnostic, markdown, markdown_code, markdown_table
from gate.lint.lineage import CHECK_BASELINE
from gate.runtime.printable import printable
from registry.drift.changes import COMPLETENESS, Change, Unjudged, describe_change, describe_unjudged
from registry.drift.kinds import KINDS, Kind
from registry.files import split_message


class ReportFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"
    GITHUB = "github"


ReportFormatOption = Annotated[
    ReportFormat, typer.Option("--format", help="github writes workflow annotations; json writes JSON alone.")
]

_LEVELS = {"breaking": "error", "review": "warning", "non_breaking": "notice", "unchanged": "notice"}
_AGREE = "agree it with the consumers and then move the contract, or use a policy that accepts it"
_LINEAGE = "warning[lineage]"


class _Row(NamedTuple):
    verdict: str
    kind: str
    path: str
    message: str
    next_step: str


def print_report(report: dict[str, Any], format: ReportFormat, file: Path | None = None) -> None:
    """Print a report. `file` is the candidate schema, on which GitHub shows the annotations."""
    match format:
        case ReportFormat.JSON:
            typer.echo(json.dumps(report, indent=2))
        case ReportFormat.TEXT:
            typer.echo("\n".join(_text(report)))
        case ReportFormat.MARKDOWN:
            typer.echo("\n\n".join(_markdown(report)))
        case ReportFormat.GITHUB:
            typer.echo("\n".join(_github(report, file)))


def _rows(report: dict[str, Any]) -> Iterator[_Row]:
    for each in report["changes"]:
        kind = Kind(each["kind"])
        change = Change(each["path"], kind, each["before"], each["after"], each["possible_rename"])
        step = KINDS[kind].producer_advice or _AGREE
        if change.possible_rename:
            step = f"if it was renamed, give the new field an alias; else {step}"
        passes = each["verdict"] == "non_breaking"
        yield _Row(each["verdict"], kind, change.path, describe_change(change), "" if passes else step)
    for each in report.get("unjudged", ()):
        partial = each["keyword"] == COMPLETENESS
        step = "list every field, and drop `completeness: partial`" if partial else "compare the two by hand"
        message = describe_unjudged(Unjudged(each["path"], each["keyword"], None))
        yield _Row("review", "not_judged", each["path"], message, step)


def _outcome(report: dict[str, Any]) -> str:
    verdicts = Counter(change["verdict"] for change in report["changes"])
    counts = ", ".join(f"{verdicts[name]} {name}" for name in _LEVELS if verdicts[name]) or "no changes"
    gap = "" if report["coverage_complete"] else "; not everything could be compared"
    versions = f"{report['baseline_version']} to {report['candidate_version']}"
    return f"{versions} under the {report['policy']['name']} policy ({counts}{gap})"


def _consumers(report: dict[str, Any]) -> str:
    return ", ".join(f"{name} ({status})" for name, status in report.get("consumers", {}).items())


def _downstream(report: dict[str, Any]) -> list[tuple[str, str, str]]:
    """Return each changed path with the dbt models, and the exposures, that depend on it."""
    found = report.get("downstream", ())
    return [(each["path"], ", ".join(each["models"]), ", ".join(each["exposures"])) for each in found]


def _reach(report: dict[str, Any]) -> str:
    return "; ".join(
        f"`{path}` reaches {models}{exposures and f' and so {exposures}'}"
        for path, models, exposures in _downstream(report)
    )


def _plan(report: dict[str, Any]) -> str:
    plan = report.get("plan") or {}
    verbs = {"projections": "leave out", "casts": "cast back", "coalesce": "coalesce"}
    paths = {verb: ", ".join(f"`{path}`" for path in plan.get(key) or ()) for key, verb in verbs.items()}
    return "; ".join(f"{verb} {listed}" for verb, listed in paths.items() if listed)


def _text(report: dict[str, Any]) -> Iterator[str]:
    for warning in report.get("warnings", ()):
        yield diagnostic("warning", _LINEAGE, warning, next=CHECK_BASELINE)
    rows = list(_rows(report))
    for row in rows:
        yield diagnostic(_LEVELS[row.verdict], f"{row.verdict}[{row.kind}]", row.message, next=row.next_step)
    if rows:
        yield ""
    status = report["status"]
    notes = {
        "what": report.get("summary", ""),
        "who": _consumers(report),
        "dbt": _reach(report),
        "plan": _plan(report),
    }
    yield diagnostic(_LEVELS[status], status, _outcome(report), **notes)
    for statement in report.get("ddl", ()):
        yield from (f"  ddl:  {printable(line)}" for line in statement.split("\n"))


def _markdown(report: dict[str, Any]) -> Iterator[str]:
    yield f"### Schema check: `{report['status']}`"
    yield markdown(f"From {_outcome(report)}.")
    if report.get("summary"):
        yield markdown(report["summary"])
    yield from (markdown(f"Warning: {warning}.") for warning in report.get("warnings", ()))
    if rows := [(f"`{r.verdict}`", f"`{r.kind}`", r.message, r.next_step) for r in _rows(report)]:
        yield markdown_table(("Verdict", "Kind", "Change", "Next step"), rows)
    if consumers := report.get("consumers"):
        statuses = [(name, f"`{status}`") for name, status in consumers.items()]
        yield markdown_table(("Consumer", "Status"), statuses)
    if downstream := _downstream(report):
        yield markdown_table(
            ("Field", "dbt models", "Exposures"), [(f"`{path}`", *rest) for path, *rest in downstream]
        )
    if plan := _plan(report):
        yield markdown(f"To keep the contract's form: {plan}.")
    if report.get("ddl"):
        yield markdown_code("\n".join(f"{statement.rstrip(';')};" for statement in report["ddl"]), "sql")


def _github(report: dict[str, Any], file: Path | None) -> Iterator[str]:
    from gate.lint.lines import Lines  # other formats need not wait for PyYAML to load
    from gate.lint.revision import from_repository_root

    lines, file = Lines.of_schema(file), file and from_repository_root(split_message(file)[0])
    for warning in report.get("warnings", ()):
        yield annotation("warning", _LINEAGE, f"{warning}. Next: {CHECK_BASELINE}.", file)
    for row in _rows(report):
        message = f"{row.message}. Next: {row.next_step}." if row.next_step else f"{row.message}."
        title = f"{row.verdict}[{row.kind}]"
        yield annotation(_LEVELS[row.verdict], title, message, file, lines.of_path(row.path))
    consumers = _consumers(report)
    parts = (
        f"From {_outcome(report)}.",
        report.get("summary"),
        consumers and f"Consumers: {consumers}.",
        (reach := _reach(report)) and f"In dbt, {reach}.",
    )
    yield annotation(_LEVELS[report["status"]], report["status"], " ".join(filter(None, parts)), file)
