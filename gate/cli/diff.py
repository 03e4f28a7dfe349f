"""`driftgate diff` and `check`, which report on a schema that a producer wants to send."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

import registry
from gate.cli.options import DEFAULT_CONFIG, ConfigOption, StreamArgument
from gate.cli.output import finish
from gate.cli.reports import ReportFormat, ReportFormatOption, print_report
from gate.lint.lineage import lineage_warnings
from gate.runtime.printable import printable
from registry.documents import read_document
from registry.drift.policies import BUILT_IN, Policy, build_policies, find_policy
from registry.errors import InputError, located
from registry.files import choice_warning, detect_source, load_schema_text, parse_schema, read_schema_text
from registry.formats.protobuf.format import PROTOBUF

TOKEN_VARIABLE = "DRIFTGATE_TOKEN"


def diff(
    old: Annotated[Path, typer.Argument(help="The schema that consumers rely on.", readable=False)],
    new: Annotated[Path, typer.Argument(help="The schema that a producer wants to send.", readable=False)],
    policy: Annotated[
        str,
        typer.Option(
            metavar="P", help="landing, strict, reconciliation, frozen, one of the config's, or a file."
        ),
    ] = "strict",
    format: ReportFormatOption = ReportFormat.TEXT,
    config: ConfigOption = DEFAULT_CONFIG,
) -> None:
    """Compare two schema files. Exits 1 if a change would be held."""
    before, after = read_schema_text(old), read_schema_text(new)
    baseline, candidate = parse_schema(before, str(old)), parse_schema(after, str(new))
    report, warnings = (
        registry.diff(baseline, candidate, _policy(policy, config)),
        lineage_warnings(before, after),
    )
    _warn_of_choice(after, new)
    print_report(report.to_json() | ({"warnings": warnings} if warnings else {}), format, new)
    finish(passed=report.status.passes)


def check(
    stream: StreamArgument,
    schema: Annotated[Path, typer.Argument(help="The schema that a producer wants to send.", readable=False)],
    url: Annotated[
        str | None, typer.Option(metavar="U", help=f"Ask a running gate. For a token, set {TOKEN_VARIABLE}.")
    ] = None,
    dialect: Annotated[
        str | None, typer.Option(help="Of the DDL: duckdb, postgres, spark, snowflake or bigquery.")
    ] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    format: ReportFormatOption = ReportFormat.TEXT,
) -> None:
    """Show what the gate would do with a schema. Exits 1 if it would be held."""
    import gate

    text = load_schema_text(schema)
    with gate.Client(url, token=os.environ.get(TOKEN_VARIABLE)) if url else gate.Gate.open(config) as asked:
        answer = asked.check(stream, text, dialect=dialect)
    if answer.record is None:
        _warn_of_choice(text, schema)
    elif (source := detect_source(text)) and source.schema_type == PROTOBUF and not source.message:
        schema = Path(f"{schema}#{answer.record}")  # Findings point at that message's lines.
    print_report(answer.model_dump(mode="json"), format, schema)
    finish(passed=answer.allowed)


def _warn_of_choice(text: str, file: Path) -> None:
    if warning := choice_warning(text, str(file)):
        typer.echo(printable(f"warning: {warning}"), err=True)


def _policy(wanted: str, config: Path) -> Policy:
    if wanted in BUILT_IN:
        return BUILT_IN[wanted]
    file = Path(wanted)
    if file.suffix in (".yml", ".yaml", ".json") or "/" in wanted or file.is_file():
        return _policy_in(file)
    if config == DEFAULT_CONFIG and not config.exists():
        return find_policy(wanted)
    # Only `policies` is read, so that a diff needs none of the config's secrets.
    return find_policy(wanted, _built(_mapping(read_document(config), config).get("policies") or {}, config))


def _policy_in(file: Path) -> Policy:
    """Read a policy's settings from a file: alone, under `policy` as in a report, or as in the config."""
    settings = _mapping(read_document(file), file)
    if settings.keys() == {"policy"}:
        settings = _mapping(settings["policy"], file)
    if "policies" in settings:
        custom = _mapping(settings["policies"], file)
        if len(custom) != 1:
            raise InputError(f"{file} has {len(custom)} policies. Choose with --config {file} --policy NAME.")
    else:
        name = str(settings.pop("name", None) or file.stem)
        custom = {file.name if name in BUILT_IN else name: settings}
    return _built(custom, file)[next(iter(custom))]


def _built(custom: Any, file: Path) -> dict[str, Policy]:
    policies = _mapping(custom, file)
    with located(str(file), InputError):
        return build_policies(policies)


def _mapping(value: Any, file: Path) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{file}: expected a policy's settings, such as `extends: strict`.")
    return value
