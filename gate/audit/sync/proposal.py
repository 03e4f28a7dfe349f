"""Works out the edits that make a contract's text match its table (pure)."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import unified_diff
from typing import Any

from msgspec.structs import replace

from gate.audit.expectations import from_contract
from gate.audit.findings import Finding, FindingClass, differences
from gate.audit.sync.field_list_editor import FieldListEditor
from gate.audit.sync.splicing import rewritten
from gate.audit.targets import Target
from gate.model.live_table import CatalogColumn, LiveTable
from registry.documents import parse_document
from registry.drift.kinds import KINDS, Kind
from registry.errors import SchemaError
from registry.files import format_of, parse_schema
from registry.formats.editor import Editor, Uneditable, annotations_of
from registry.model import paths
from registry.model.schema import Schema, fields_by_path
from registry.model.types import Field, Record


@dataclass
class ContractPatch:
    """A contract's text before and after the `adopted` findings, and the findings `left` with reasons."""

    before: str
    after: str
    adopted: list[Finding] = field(default_factory=list)
    left: list[tuple[Finding, str]] = field(default_factory=list)

    def patch(self, name: str) -> Iterator[str]:
        return unified_diff(self.before.splitlines(), self.after.splitlines(), name, name, lineterm="")


def propose(text: str, target: Target, live: LiveTable) -> ContractPatch:
    """Edit a contract for each finding. Keep an edit only if the result is valid and lacks that finding."""

    def findings_of(contract: Schema) -> dict[str, Finding]:
        expected = from_contract(contract, live, target.state)
        return {each.cause: each for each in differences(expected, live.columns, target.known_paths)}

    proposal, contract = ContractPatch(text, text), parse_schema(text)
    format_ = format_of(text)
    remaining = findings_of(contract)
    reasons: dict[str, str] = {}
    # Additions come first, so that no record is left empty on the way.
    for finding in sorted(remaining.values(), key=lambda each: each.category != FindingClass.ADD):
        if finding.cause not in remaining:
            continue
        try:
            editor = format_.editor() if format_ else FieldListEditor()
            document = parse_document(proposal.after)
            _edit(editor, document, contract, finding, live.by_name.get(finding.column))
            edited = rewritten(proposal.after, document)
            still = findings_of(schema := parse_schema(edited, "the edited contract would be invalid"))
        except (Uneditable, SchemaError) as error:
            reasons[finding.cause] = str(error).rstrip(".")
            continue
        lost = any(still[cause].category == FindingClass.ADD for cause in still.keys() - remaining.keys())
        if finding.cause not in still and not lost:
            proposal.after, contract, remaining = edited, schema, still
            proposal.adopted.append(finding)
    inexact = "the contract's format cannot say that exactly"
    proposal.left = [(each, reasons.get(cause, inexact)) for cause, each in remaining.items()]
    return proposal


def _edit(
    editor: Editor, document: Any, contract: Schema, finding: Finding, column: CatalogColumn | None
) -> None:
    kind, fields = finding.change.kind, fields_by_path(contract)
    steps = paths.steps(finding.path)
    if KINDS[kind].overwrites_annotation:
        raise Uneditable("units and meanings are never overwritten")
    if column and column.type is None:
        raise Uneditable(f"Driftgate does not know the type {column.sql_type}")
    below = paths.steps(finding.change.path)[1:]
    if not steps or any(isinstance(step, paths.Inside) for step in steps):
        raise Uneditable("the difference is inside a list or a map")
    *parents, name = map(str, steps)
    if finding.category == FindingClass.DROP or column is None:
        editor.drop(editor.record(document, parents), name)
        return
    assert column.type is not None
    nullable = column.nullable is not False
    live = Field(name, column.type, not nullable, nullable, unit=column.unit, meaning=column.meaning)
    if below:
        live = replace(fields_by_path(Schema(live))[paths.join(below)], required=False, nullable=True)
    if finding.category == FindingClass.ADD:
        if finding.path in fields:
            raise Uneditable("the contract has a field of that name, which lands elsewhere")
        while paths.join(parents) not in fields:
            live = Field(parents.pop(), Record((live,)), required=False, nullable=True)
        editor.add(editor.record(document, parents), live)
    elif finding.category == FindingClass.TYPE_MISMATCH:
        editor.retype(editor.record(document, parents), name, live.type)
    elif kind == Kind.ANNOTATION_ADDED:
        stated = annotations_of(fields[finding.path])
        notes = {key: text for key, text in annotations_of(live).items() if key not in stated}
        editor.field(editor.record(document, parents), name).update(notes)
    else:
        editor.set_nullable(editor.record(document, parents), name, nullable)
