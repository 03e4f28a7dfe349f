"""Works out the edits that make a contract's text match its table (pure)."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import unified_diff
from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from gate.audit.contracts import Contract
from gate.audit.expectations import from_contract
from gate.audit.findings import Finding, FindingClass, differences
from gate.audit.sync.field_list_editor import FieldListEditor
from gate.audit.sync.splicing import rewritten
from gate.audit.target import Target
from gate.model.live_table import CatalogColumn, LiveTable
from registry.documents import parse_document
from registry.drift.kinds import KINDS, Kind
from registry.errors import SchemaError
from registry.files import format_of
from registry.formats.editor import Editor, Uneditable, annotations_of, enum_values, item_of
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

    def findings_of(contract: Contract) -> dict[str, Finding]:
        expected = from_contract(contract, live, target.state)
        return {each.cause: each for each in differences(expected, live.columns, target.known_paths)}

    proposal, contract = ContractPatch(text, text), Contract.parse(text)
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
            _edit(editor, document, contract.schema, finding, live.by_name.get(finding.column))
            edited = rewritten(proposal.after, document)
            still = findings_of(patched := Contract.parse(edited, "the edited contract would be invalid"))
        except (Uneditable, SchemaError) as error:
            reasons[finding.cause] = str(error).rstrip(".")
            continue
        caused = {still[cause].category for cause in still.keys() - remaining.keys()}
        if finding.cause not in still and caused.isdisjoint({FindingClass.ADD, FindingClass.TYPE_MISMATCH}):
            proposal.after, contract, remaining = edited, patched, still
            proposal.adopted.append(finding)
    inexact = "the contract's format cannot say that exactly"
    proposal.left = [(each, reasons.get(cause, inexact)) for cause, each in remaining.items()]
    return proposal


def _edit(
    editor: Editor, document: Any, contract: Schema, finding: Finding, column: CatalogColumn | None
) -> None:
    kind, fields = finding.change.kind, fields_by_path(contract)
    if KINDS[kind].overwrites_annotation:
        raise Uneditable("units and meanings are never overwritten")
    # The editor finds its own way through lists and maps.
    names = [step for step in paths.steps(finding.path) if isinstance(step, str)]
    if not names:
        raise Uneditable("the contract is not a record")
    *parents, name = names
    if finding.category == FindingClass.DROP or column is None:
        editor.drop(editor.record(document, parents), name)
        return
    live = _live_field(editor, column, finding.change.path, name)
    if finding.category == FindingClass.ADD:
        if finding.path in fields:
            raise Uneditable("the contract has a field of that name, which lands elsewhere")
        for _ in takewhile(lambda path: path not in fields, reversed(paths.ancestors(finding.path))):
            live = Field(parents.pop(), Record((live,)), required=False, nullable=True)
        editor.add(editor.record(document, parents), live)
    elif kind in (Kind.ENUM_VALUES_ADDED, Kind.ENUM_VALUES_REMOVED):
        while item := item_of(live.type):
            live = item
        editor.set_enum(editor.record(document, parents), name, enum_values(live) or [])
    elif finding.category == FindingClass.TYPE_MISMATCH:
        editor.retype(editor.record(document, parents), name, live.type)
    elif kind == Kind.ANNOTATION_ADDED:
        stated = annotations_of(fields[finding.path])
        notes = {key: text for key, text in annotations_of(live).items() if key not in stated}
        editor.field(editor.record(document, parents), name).update(notes)
    else:
        editor.set_nullable(editor.record(document, parents), name, live.nullable)


def _live_field(editor: Editor, column: CatalogColumn, path: str, name: str) -> Field:
    """Return the column as a field, or the struct's member in which the path ends."""
    type_ = column.type or next(iter(editor.nearest(None)), None)
    if type_ is None:
        raise Uneditable(f"Driftgate does not know the type {column.sql_type}")
    nullable = column.nullable is not False
    live = Field(name, type_, not nullable, nullable, column.enum, unit=column.unit, meaning=column.meaning)
    below = paths.steps(path)[1:]
    while below and isinstance(below[-1], paths.Inside):
        below.pop()
    if not below:
        return live
    return replace(fields_by_path(Schema(live))[paths.join(below)], required=False, nullable=True)
