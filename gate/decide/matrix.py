"""The policy matrix: a row for each change, and a column for the table and for each consumer."""

from collections.abc import Container, Iterator
from typing import TypeAlias

from gate.model.consumer import Downstream, joined
from registry.drift.changes import Change, Comparison, Unjudged
from registry.drift.kinds import Verdict
from registry.drift.policies import Policy, Status, status_of, worst
from registry.model.types import Value

# What an approval accepts: a path, a kind of change (or a keyword), and the result. What the change
# started from is left out, because the table and the consumers compare with different schemas.
ChangeKey: TypeAlias = tuple[str, str, str | None]


def key_of(change: Change | Unjudged) -> ChangeKey:
    return change.path, str(change.kind) if isinstance(change, Change) else change.keyword, change.after


class JudgedChange(Value, frozen=True):
    """One cell of the matrix: a change, and one policy's verdict on it."""

    change: Change
    verdict: Verdict
    approved: bool = False

    @property
    def effective(self) -> Verdict:
        return Verdict.NON_BREAKING if self.approved else self.verdict


class Judgement(Value, frozen=True):
    """One column of the matrix: the verdicts of the table's policy, or of one consumer's.

    For a dbt model, `downstream` has what depends on each changed path through it.
    """

    name: str
    policy: str
    findings: tuple[JudgedChange, ...] = ()
    unjudged: tuple[Unjudged, ...] = ()
    owner: str | None = None
    blocking: bool = True
    downstream: tuple[Downstream, ...] | None = None

    @property
    def status(self) -> Status:
        return status_of([finding.effective for finding in self.findings], not self.unjudged)


class Matrix(Value, frozen=True):
    """All verdicts on a schema. `conflicts` are changes that no column can take, under any policy."""

    table: Judgement
    consumers: tuple[Judgement, ...] = ()
    conflicts: tuple[Change, ...] = ()

    @property
    def deciding(self) -> list[Judgement]:
        return [self.table, *(consumer for consumer in self.consumers if consumer.blocking)]

    @property
    def reported(self) -> list[Judgement]:
        """The consumers, without the dbt models that read no changed field, since there may be hundreds."""
        return [each for each in self.consumers if each.downstream is None or each.findings or each.unjudged]

    @property
    def status(self) -> Status:
        return Status.BREAKING if self.conflicts else worst(each.status for each in self.deciding)

    @property
    def passes(self) -> bool:
        return self.status.passes

    @property
    def unjudged(self) -> list[Unjudged]:
        return list(dict.fromkeys(gap for judgement in self.deciding for gap in judgement.unjudged))

    @property
    def rows(self) -> list[JudgedChange]:
        """Each change with its worst verdict. One that only consumers see is left out if it harms none."""
        rows: dict[tuple[str, str], JudgedChange] = {}
        for finding in self._cells():
            place = finding.change.path, finding.change.kind
            seen = rows.setdefault(place, finding)
            if _SEVERITY.index(finding.effective) > _SEVERITY.index(seen.effective):
                rows[place] = JudgedChange(seen.change, finding.verdict)
        return [rows[place] for place in sorted(rows)]

    @property
    def refused(self) -> list[JudgedChange]:
        """The cells whose verdicts hold the data. Conflicts are not among them."""
        cells = (finding for judgement in self.deciding for finding in judgement.findings)
        return [finding for finding in cells if finding.effective != Verdict.NON_BREAKING]

    @property
    def downstream(self) -> list[Downstream]:
        """The dbt models and exposures that depend on each changed path, if any do."""
        entries = [each for consumer in self.consumers for each in consumer.downstream or ()]
        changed = dict.fromkeys(row.change.path for row in self.rows) if entries else {}
        found = (joined(path, (each for each in entries if path in each.paths)) for path in changed)
        return [each for each in found if each.models or each.exposures]

    def _cells(self) -> Iterator[JudgedChange]:
        yield from self.table.findings
        yield from (JudgedChange(change, Verdict.BREAKING) for change in self.conflicts)
        yield from self.refused
        for consumer in self.consumers:
            harmful = (each for each in consumer.findings if each.effective != Verdict.NON_BREAKING)
            yield from (JudgedChange(finding.change, Verdict.NON_BREAKING) for finding in harmful)


_SEVERITY = (Verdict.NON_BREAKING, Verdict.REVIEW, Verdict.BREAKING)


def judge(name: str, policy: Policy, comparison: Comparison, approved: Container[ChangeKey]) -> Judgement:
    findings = tuple(
        JudgedChange(change, policy.verdict(change.kind), key_of(change) in approved)
        for change in comparison.changes
    )
    unjudged = tuple(gap for gap in comparison.unjudged if key_of(gap) not in approved)
    return Judgement(name, policy.name, findings, unjudged)
