"""`driftgate lint`."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import typer

from gate.cli.markup import annotation, diagnostic, markdown_table, shown_path
from gate.cli.options import DEFAULT_CONFIG, ConfigOption
from gate.cli.output import finish
from gate.cli.reports import ReportFormat, ReportFormatOption
from gate.lint.rules import Diagnostic, Severity


def lint(
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    against: Annotated[
        str | None, typer.Option(metavar="GIT_REF", help="Also judge the contracts' edits since this commit.")
    ] = None,
    format: ReportFormatOption = ReportFormat.TEXT,
    config: ConfigOption = DEFAULT_CONFIG,
) -> None:
    """Check the config and every contract. Needs no service and no secret. Exits 1 on an error."""
    from gate.lint.project import lint_project

    findings = lint_project(config, against)
    passed = not any(each.fault.rule.severity.fails(strict) for each in findings)
    render = {"text": _text, "json": _json, "markdown": _markdown, "github": _github}[format]
    typer.echo("\n".join(render(findings, passed)))
    finish(passed=passed)


def _text(findings: Sequence[Diagnostic], passed: bool) -> Iterator[str]:
    for each in findings:
        severity = each.fault.rule.severity
        yield diagnostic(
            severity, _title(each), each.fault.message, at=_place(each), next=each.fault.next_step
        )
    if findings:
        yield ""
    yield diagnostic(Severity.NOTICE if passed else Severity.ERROR, _status(passed), _counts(findings))


def _json(findings: Sequence[Diagnostic], passed: bool) -> Iterator[str]:
    def entry(finding: Diagnostic) -> dict[str, Any]:
        fault = finding.fault
        return {
            "rule": fault.rule,
            "severity": fault.rule.severity,
            "file": shown_path(finding.file),
            "line": finding.line,
            "stream": finding.stream,
            "path": fault.path,
            "message": fault.message,
            "next": fault.next_step or None,
        }

    yield json.dumps({"status": _status(passed), "findings": list(map(entry, findings))}, indent=2)


def _markdown(findings: Sequence[Diagnostic], passed: bool) -> Iterator[str]:
    yield f"### Lint: `{_status(passed)}`\n\n{_counts(findings).capitalize()}."
    if findings:
        rows = (
            (f.fault.rule.severity, f"`{f.fault.rule}`", _place(f), f.fault.message, f.fault.next_step)
            for f in findings
        )
        yield "\n" + markdown_table(("Severity", "Rule", "Where", "Finding", "Next step"), rows)


def _github(findings: Sequence[Diagnostic], passed: bool) -> Iterator[str]:
    from gate.lint.revision import from_repository_root

    for each in findings:
        parts = (each.fault.message, each.fault.next_step and f"Next: {each.fault.next_step}")
        message = " ".join(part if part.endswith((".", "?")) else f"{part}." for part in parts if part)
        file = from_repository_root(each.file)
        yield annotation(each.fault.rule.severity, _title(each), message, file, each.line)
    yield f"{_status(passed)}: {_counts(findings)}"


def _title(finding: Diagnostic) -> str:
    return f"{finding.fault.rule.severity}[{finding.fault.rule}]"


def _place(finding: Diagnostic) -> str:
    line = f":{finding.line}" if finding.line else ""
    return f"{shown_path(finding.file)}{line}" + (f", stream `{finding.stream}`" if finding.stream else "")


def _status(passed: bool) -> str:
    return "passed" if passed else "failed"


def _counts(findings: Sequence[Diagnostic]) -> str:
    counts = Counter(each.fault.rule.severity for each in findings)
    found = (f"{counts[each]} {each}{'s' * (counts[each] > 1)}" for each in Severity if counts[each])
    return ", ".join(found) or "no findings"
