"""Lints an edit to a contract, by judging it as a producer's new version would be judged."""

from collections.abc import Iterator

from gate.lint.rules import Fault, LintRule
from gate.model.consumer import Consumer
from gate.model.rules import Rules
from registry.drift.changes import describe_change, describe_unjudged
from registry.drift.compare import compare
from registry.drift.kinds import Verdict
from registry.model.schema import Schema
from registry.wording import named


def edit_faults(old: Schema, new: Schema, rules: Rules) -> Iterator[Fault]:
    comparison = compare(old, new)
    readers = [Consumer("", rules.policy), *rules.consumers]
    for change in comparison.changes:
        affected = [each for each in readers if each.reads_path(change.path)]
        verdicts = [(each, each.policy.verdict(change.kind)) for each in affected]
        objections = [(each, verdict) for each, verdict in verdicts if verdict != Verdict.NON_BREAKING]
        if not objections:
            continue
        breaks = any(each.blocking and verdict == Verdict.BREAKING for each, verdict in objections)
        who = ", ".join(f"{verdict} for {_reader_name(each)}" for each, verdict in objections)
        yield Fault(
            LintRule.BREAKING_EDIT if breaks else LintRule.REVIEW_EDIT,
            f"{describe_change(change)} ({change.kind}): {who}",
            "undo the edit, or agree it with them before it is merged",
            change.path,
        )
    for gap in comparison.unjudged if old != new else ():
        yield Fault(LintRule.REVIEW_EDIT, describe_unjudged(gap), "compare the two by hand", gap.path)


def _reader_name(reader: Consumer) -> str:
    return named(reader.name, reader.owner) if reader.name else "the table"
