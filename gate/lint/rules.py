"""The lint rules. Their names appear in reports and in users' scripts, so they are permanent."""

from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path
from typing import NamedTuple


class Severity(StrEnum):
    ERROR = auto()
    WARNING = auto()
    NOTICE = auto()

    def fails(self, strict: bool) -> bool:
        return self is Severity.ERROR or (strict and self is Severity.WARNING)


class LintRule(StrEnum):
    INVALID_CONFIG = auto()
    INVALID_POLICY = auto()
    INVALID_SCHEMA = auto()
    UNKNOWN_FIELD = auto()
    INVALID_NULL_AS = auto()
    BREAKING_EDIT = auto()
    MISSING_UNIT = auto()
    UNKNOWN_UNIT = auto()
    MISSING_MEANING = auto()
    IGNORED_LOGICAL_TYPE = auto()
    DEPRECATED_READ = auto()
    REVIEW_EDIT = auto()
    UNCHECKED_CONTRACT = auto()
    UNMATCHED_READ = auto()
    UNCHECKED_READS = auto()
    LINEAGE = auto()
    UNPROTECTED_FIELD = auto()
    UNMATCHED_PROTECT = auto()
    INVALID_MANIFEST = auto()
    READS_EVERYTHING = auto()
    AMBIGUOUS_MESSAGE = auto()

    @property
    def severity(self) -> Severity:
        return _SEVERITIES.get(self, Severity.ERROR)


_SEVERITIES = {
    LintRule.MISSING_UNIT: Severity.WARNING,
    LintRule.UNKNOWN_UNIT: Severity.WARNING,
    LintRule.MISSING_MEANING: Severity.WARNING,
    LintRule.IGNORED_LOGICAL_TYPE: Severity.WARNING,
    LintRule.DEPRECATED_READ: Severity.WARNING,
    LintRule.REVIEW_EDIT: Severity.WARNING,
    LintRule.UNCHECKED_CONTRACT: Severity.NOTICE,
    LintRule.UNMATCHED_READ: Severity.WARNING,
    LintRule.UNCHECKED_READS: Severity.NOTICE,
    LintRule.READS_EVERYTHING: Severity.WARNING,
    LintRule.AMBIGUOUS_MESSAGE: Severity.WARNING,
    LintRule.LINEAGE: Severity.WARNING,
    LintRule.UNPROTECTED_FIELD: Severity.WARNING,
    LintRule.UNMATCHED_PROTECT: Severity.WARNING,
}


class Fault(NamedTuple):
    """A broken rule. It lies at a `path` of the contract, or at a stream's or a table's `setting`."""

    rule: LintRule
    message: str
    next_step: str = ""
    path: str | None = None
    setting: tuple[str | int, ...] | None = None


@dataclass(frozen=True)
class Diagnostic:
    """A fault with the file, line and stream at which it is reported."""

    fault: Fault
    file: Path
    line: int | None = None
    stream: str | None = None
