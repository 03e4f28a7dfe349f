"""Compares two schemas, and reports the changes with one policy's verdicts."""

from dataclasses import dataclass
from typing import Any

from registry.drift.changes import Change, Unjudged
from registry.drift.compare import compare
from registry.drift.kinds import Kind, Verdict
from registry.drift.plan import Plan, remediation_plan
from registry.drift.policies import DIRECTION, Policy, Status, find_policy, status_of
from registry.model.schema import Schema


@dataclass(frozen=True)
class Report:
    """The changes between two schemas, judged by a policy. `plan` is None unless the status passes."""

    baseline_version: str
    candidate_version: str
    policy: Policy
    status: Status
    changes: tuple[Change, ...]
    unjudged: tuple[Unjudged, ...]
    plan: Plan | None

    @property
    def coverage_complete(self) -> bool:
        return not self.unjudged

    def to_json(self) -> dict[str, Any]:
        unjudged = [{"path": each.path, "keyword": each.keyword} for each in self.unjudged]
        return {
            "baseline_version": self.baseline_version,
            "candidate_version": self.candidate_version,
            "policy": policy_json(self.policy),
            "status": self.status.value,
            "coverage_complete": self.coverage_complete,
            "changes": [change_json(change, self.policy.verdict(change.kind)) for change in self.changes],
            "plan": self.plan.to_json() if self.plan else None,
        } | ({"unjudged": unjudged} if unjudged else {})


def policy_json(policy: Policy) -> dict[str, str]:
    added_field = policy.verdict(Kind.ADDED_FIELD).value
    return {"name": policy.name, "direction": DIRECTION, "added_field": added_field}


def change_json(change: Change, verdict: Verdict) -> dict[str, Any]:
    return {
        "path": change.path,
        "kind": change.kind.value,
        "class": change.kind.change_class.value,
        "verdict": verdict.value,
        "before": change.before,
        "after": change.after,
        "possible_rename": change.possible_rename,
    }


def diff(old: Schema, new: Schema, policy: str | Policy = "strict") -> Report:
    """Report how a producer that moves to `new` affects a consumer that relies on `old`."""
    policy = find_policy(policy) if isinstance(policy, str) else policy
    comparison = compare(old, new)
    status = status_of((policy.verdict(change.kind) for change in comparison.changes), comparison.complete)
    plan = remediation_plan(old, comparison.changes, policy=policy) if status.passes else None
    return Report(old.label, new.label, policy, status, comparison.changes, comparison.unjudged, plan)
