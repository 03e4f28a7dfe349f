"""`driftgate sync-from-live`."""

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
from gate.cli.markup import diagnostic, shown_path
from gate.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption
from gate.cli.output import finish, print_json, say, write_report
from registry.errors import InputError
from registry.files import detect_odcs, format_of, read_schema_text

_PROPOSAL = Path("sync-proposal.yml")
_KEYS = ("column", "class", "path", "kind", "verdict", "before", "after", "possible_rename", "read_by")


def sync_from_live(
    stream: OptionalStream = None,
    db: DbOption = None,
    table: TableOption = None,
    contract: ContractOption = None,
    propose: Annotated[bool, typer.Option("--propose", help="Write a patch to review.")] = False,
    apply: Annotated[bool, typer.Option("--apply", help="Patch the contract.")] = False,
    output: Annotated[Path, typer.Option(metavar="FILE", help="Where the patch goes.")] = _PROPOSAL,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Update a contract to match its live table. --apply exits 1 if a difference needs a manual edit."""
    from gate.audit.read_tables import read_table
    from gate.audit.sync import proposal
    from gate.audit.sync.files import ContractFile
    from registry.wording import counted

    if propose == apply:
        raise InputError("Give either --propose or --apply. They exclude each other.")
    # A contract from the config is not known yet, so only what is plainly a proposal is discarded.
    if propose and output.is_file() and output.read_bytes().startswith(b"contract: "):
        discard_report(output, contract, config)
    with open_targets(config) as targets:
        if apply and targets.services.config.sync_policy == "fail_closed":
            raise InputError(
                "`sync_policy: fail_closed` refuses --apply. Use --propose, and have it reviewed."
            )
        target = targets.one(stream, db, table, contract)
        path = target.contract.file if target.contract else None
        if path is None:
            raise InputError(f"{target.table} has no contract file to patch. Give one with --contract FILE.")
        format_ = format_of(text := read_schema_text(path))
        if detect_odcs(text) or (format_ and format_.suffix == ".proto"):
            noun = "a `.proto` file" if format_ else "an ODCS contract"
            raise InputError(f"{shown_path(path)} is {noun}, which cannot be patched. Edit it by hand.")
        if propose and output.resolve() == path.resolve():
            raise InputError("--output names the contract itself. Choose another file.")
        file, name = ContractFile(path), shown_path(path)
        live = read_table(targets, target)
    made = proposal.propose(file.text, target, live)
    report: dict[str, Any] = {
        "contract": name,
        "database": target.location,
        "table": str(target.table),
        "changes": [_brief(each.to_json(target.rules)) for each in made.adopted],
        "left": [_brief(each.to_json(target.rules)) | {"reason": reason} for each, reason in made.left],
        "patch": "".join(f"{line}\n" for line in made.patch(name)),
    }
    changes = counted(len(made.adopted), "change")
    if propose:
        write_report(output, _as_yaml(report))
        summary = f"{output} proposes {changes} to {name}."
    elif made.adopted:
        file.replace(made.after)
        summary = f"{name} is patched with {changes}." + (" Run `driftgate apply` next." if stream else "")
    else:
        summary = f"{name} is left as it is."
    if format == Format.JSON:
        print_json(report | {"applied": apply and bool(made.adopted), "summary": summary})
    else:
        say(*(finding.phrase for finding in made.adopted))
        step = "edit the contract or the table"
        for finding, reason in made.left:
            typer.echo(diagnostic("warning", "left", finding.phrase, why=reason, next=step))
        say(summary)
    finish(passed=propose or not made.left)


def _brief(finding: dict[str, Any]) -> dict[str, Any]:
    return {key: finding[key] for key in _KEYS if finding[key]}


def _as_yaml(report: dict[str, Any]) -> str:
    import yaml

    class Dumper(yaml.SafeDumper):
        def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
            return super().represent_scalar(tag, value, "|" if "\n" in value else style)

    # YAML writes no literal block that has a space at the end of a line.
    patch = "".join(f"{line.rstrip()}\n" for line in report["patch"].splitlines())
    return yaml.dump(report | {"patch": patch}, Dumper=Dumper, sort_keys=False, allow_unicode=True)
