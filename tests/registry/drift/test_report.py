import hashlib
import json

import pytest

import registry
from registry.drift.compare import compare
from registry.drift.plan import CastBack, Coalesce, remediation_plan
from registry.drift.policies import BUILT_IN
from registry.model.types import INT32, Decimal
from tests.support.schema_texts import avro_field, field_list

CONTRACT = field_list({"qty": "int", "fee": "decimal(10,2)", "total": "decimal(10,2)", "email": "text"})
DRIFTED = field_list(
    {
        "qty": "bigint",
        "fee": "decimal(12,4)",
        "total": "decimal(12,2)",
        "email": {"type": "text", "nullable": True},
        "seen": "date",
    }
)
CHANGES = compare(CONTRACT, DRIFTED).changes


def test_the_report_as_json():
    old = field_list({"price": {"type": "number", "unit": "USD per share"}}, version="v1.0")
    new = field_list({"price": {"type": "number", "unit": "EUR per share"}}, version="v1.1")
    assert registry.diff(old, new).to_json() == {
        "baseline_version": "v1.0",
        "candidate_version": "v1.1",
        "policy": {
            "name": "strict",
            "direction": "candidate_producer_to_baseline_consumer",
            "added_field": "non_breaking",
        },
        "status": "breaking",
        "coverage_complete": True,
        "changes": [
            {
                "path": "price",
                "kind": "unit_changed",
                "class": "semantic",
                "verdict": "breaking",
                "before": "USD per share",
                "after": "EUR per share",
                "possible_rename": None,
            }
        ],
        "plan": None,
    }


def test_a_schema_without_a_version_is_named_by_its_fingerprint():
    old, new = avro_field("long", unit="s"), avro_field("long", unit="ms")
    report = registry.diff(old, new)
    assert (report.baseline_version, report.candidate_version) == (old.fingerprint[:12], new.fingerprint[:12])
    assert report.baseline_version != report.candidate_version


def test_the_plan_restores_the_contract():
    plan = remediation_plan(CONTRACT, CHANGES, {"email": ""}, BUILT_IN["reconciliation"])
    assert plan.contract_version == "v1"
    assert plan.projections == ("seen",)
    assert plan.casts == (CastBack("fee", Decimal(10, 2), rounds=True), CastBack("qty", INT32, rounds=False))
    assert plan.coalesce == (Coalesce("email", ""),)


@pytest.mark.parametrize(("policy", "cast"), [("landing", ["fee"]), ("strict", ["fee", "qty", "total"])])
def test_a_wider_range_passes_through_only_if_the_policy_accepts_it(policy, cast):
    assert remediation_plan(CONTRACT, CHANGES, policy=BUILT_IN[policy]).to_json()["casts"] == cast


def test_a_field_that_may_now_be_absent_is_coalesced_for_those_who_ask():
    changes = compare(
        field_list({"a": "text"}), field_list({"a": {"type": "text", "required": False}})
    ).changes
    assert remediation_plan(CONTRACT, changes).coalesce == ()
    assert remediation_plan(CONTRACT, changes, {"a": "-"}).coalesce == (Coalesce("a", "-"),)


def test_the_fingerprint_is_the_hash_of_the_canonical_json():
    plan = remediation_plan(CONTRACT, CHANGES, {"email": "né"}).to_json()
    fingerprint = plan.pop("fingerprint")
    canonical = json.dumps(plan, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    assert fingerprint == hashlib.sha256(canonical.encode()).hexdigest()
    assert remediation_plan(CONTRACT, CHANGES[::-1], {"email": "né"}).fingerprint == fingerprint
    assert remediation_plan(CONTRACT, CHANGES, {"email": "?"}).fingerprint != fingerprint
