"""Finds how a table's columns differ from those expected, the verdicts, and the consumers affected (pure)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from msgspec.structs import replace

from gate.audit.expectations import Expected
from gate.audit.reads import reads_any
from gate.model.consumer import Consumer
from gate.model.live_table import CatalogColumn, with_sql_names
from gate.model.rules import Rules
from registry import wording
from registry.drift.changes import Change, describe_change
from registry.drift.compare import ANY_VALUE, compare
from registry.drift.kinds import Kind, Verdict
from registry.drift.policies import Status, status_of
from registry.model import paths
from registry.model.schema import Schema
from registry.model.types import Field, Json, Record


class FindingClass(StrEnum):
    ADD = "add"
    DROP = "drop"
    TYPE_MISMATCH = "type-mismatch"
    META_MISMATCH = "meta-mismatch"


_NULLABILITY = (Kind.NONNULLABLE_TO_NULLABLE, Kind.NULLABLE_TO_NONNULLABLE)
_ANNOTATIONS = (Kind.UNIT_CHANGED, Kind.MEANING_CHANGED, Kind.ANNOTATION_ADDED, Kind.ANNOTATION_REMOVED)
_CLASSES = {
    Kind.ADDED_FIELD: FindingClass.ADD,
    **dict.fromkeys((Kind.REMOVED_OPTIONAL, Kind.REMOVED_REQUIRED), FindingClass.DROP),
    **dict.fromkeys(_NULLABILITY + _ANNOTATIONS, FindingClass.META_MISMATCH),
}


@dataclass(frozen=True)
class Finding:
    """One difference. The path in `change` starts at the column; `path` is the contract's for that field."""

    column: str
    path: str
    change: Change

    @property
    def category(self) -> FindingClass:
        return _CLASSES.get(self.change.kind, FindingClass.TYPE_MISMATCH)

    @property
    def cause(self) -> str:
        """Return a key for the difference that does not depend on the baseline that it was compared with."""
        return f"{self.category} {self.change.path} {self.change.after}"

    def is_read_by(self, consumer: Consumer) -> bool:
        return reads_any(consumer, (self.path, self.change.path))

    def readers(self, rules: Rules) -> list[Consumer]:
        return [consumer for consumer in rules.consumers if self.is_read_by(consumer)]

    def verdict_for(self, reader: Consumer) -> Verdict:
        """Judge for a reader. A dropped column breaks its queries, whether or not it was nullable."""
        verdict = reader.policy.verdict(self.change.kind)
        is_dropped = self.category == FindingClass.DROP
        return Verdict.BREAKING if is_dropped and verdict == Verdict.REVIEW else verdict

    def verdict(self, rules: Rules) -> Verdict:
        theirs = (self.verdict_for(each) for each in self.readers(rules) if each.blocking)
        return Verdict(status_of([rules.policy.verdict(self.change.kind), *theirs]))

    @property
    def phrase(self) -> str:
        return f"{describe_change(self.change)} ({self.category}, {self.change.kind.change_class})"

    def to_json(self, rules: Rules) -> dict[str, Any]:
        return {
            "column": self.column,
            "class": self.category.value,
            "path": self.path,
            "kind": self.change.kind.value,
            "verdict": self.verdict(rules).value,
            "before": self.change.before,
            "after": self.change.after,
            "possible_rename": self.change.possible_rename,
            "read_by": [consumer.name for consumer in self.readers(rules)],
            "message": sentence([self], rules),
        }


def differences(
    expected: Expected, live: Sequence[CatalogColumn], known_paths: Mapping[str, str] = {}
) -> list[Finding]:
    """Compare live columns with those expected. `known_paths` has the field paths of unexpected columns."""
    were = {column.name: column for column in expected.columns}
    are = {column.name: column for column in live if column.name not in expected.ignored}
    old = Record(tuple(_field(column, are.get(name)) for name, column in were.items()))
    new = Record(tuple(_field(column, were.get(name)) for name, column in are.items()))
    comparison = compare(
        Schema(Field("", old), complete=expected.complete), Schema(Field("", new), sql_types=True)
    )
    findings = []
    for change in (*comparison.changes, *_unknown_retypings(were, are)):
        if _is_between_text_and_enum(change) and not expected.snapshot:
            continue
        name, *below = paths.steps(change.path)
        column = were.get(str(name)) or are[str(name)]
        if column.type is None and not below and _CLASSES.get(change.kind) == FindingClass.ADD:
            change = replace(change, after=column.sql_type)
        before, after = (text and with_sql_names(text) for text in (change.before, change.after))
        path = column.field_path
        if column.name not in were:
            path = known_paths.get(column.name) or _new_path(column.name, expected)
        change = replace(change, before=before, after=after)
        findings.append(Finding(column.name, paths.join([*paths.steps(path), *below]), change))
    return sorted(findings, key=lambda finding: (finding.change.path, finding.change.kind))


def _is_between_text_and_enum(change: Change) -> bool:
    """Tell whether only one side is an enum. An enum is the only constraint that a column's field has."""
    loosens = (change.kind, change.after) == (Kind.ENUM_VALUES_ADDED, ANY_VALUE)
    return loosens or change.kind == Kind.CONSTRAINT_TIGHTENED


def _new_path(name: str, expected: Expected) -> str:
    """Return the path of an unexpected column. `ship__zip` is in `ship`, if that record is flattened."""
    parts = name.split("__")
    for depth in range(len(parts) - 1, 0, -1):
        record, rest = expected.flattened.get("__".join(parts[:depth]).lower()), "__".join(parts[depth:])
        if record and rest:
            return paths.child(record, rest)
    return paths.child(paths.ROOT, name)


def _field(column: CatalogColumn, other: CatalogColumn | None) -> Field:
    """Return a column as a field. A type or a nullability that either side lacks is made equal on both."""
    sides = (column, other or column)
    type_ = column.type if all(each.type for each in sides) else None
    nullable = bool(column.nullable) and all(each.nullable is not None for each in sides)
    required = other is None and (column.required or column.nullable is False)
    return Field(
        column.name,
        type_ or Json(),
        required,
        nullable,
        column.enum,
        unit=column.unit,
        meaning=column.meaning,
    )


def _unknown_retypings(were: dict[str, CatalogColumn], are: dict[str, CatalogColumn]) -> Iterator[Change]:
    for name in were.keys() & are.keys():
        old, new = were[name], are[name]
        if None in (old.type, new.type) and old.type_name.lower() != new.type_name.lower():
            yield Change(paths.child(paths.ROOT, name), Kind.TYPE_CHANGED, old.type_name, new.type_name)


def status(findings: Sequence[Finding], rules: Rules, complete: bool = True) -> Status:
    return status_of((finding.verdict(rules) for finding in findings), complete)


def sentence(findings: Sequence[Finding], rules: Rules) -> str:
    """Describe the findings, worst first: columns, class, any possible rename, and who reads them."""
    ordered = sorted(findings, key=lambda finding: -list(Verdict).index(finding.verdict(rules)))
    affected = (who for who in rules.consumers if any(each.is_read_by(who) for each in findings))
    readers = [wording.named(who.name, who.owner) for who in affected]
    read_by = f"; read by {wording.listed(readers)}" if readers else ""
    return wording.listed([finding.phrase for finding in ordered]) + read_by
