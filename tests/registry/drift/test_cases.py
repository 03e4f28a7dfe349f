from pathlib import Path

import pytest

import registry
from registry.documents import read_document
from tests.support.schema_texts import avro, field_list, json_schema

CASES = read_document(Path(__file__).with_name("cases.yml"))


def schemas(case):
    if "avro" in case:
        return [avro(*case["avro"][side]) for side in ("old", "new")]
    if "json" in case:
        return [json_schema({"type": "object", **case["json"][side]}) for side in ("old", "new")]
    completeness = "partial" if case.get("partial") else "complete"
    return field_list(case["fields"]["old"]), field_list(case["fields"]["new"], completeness=completeness)


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_case(case):
    old, new = schemas(case)
    reports = {
        name: registry.diff(old, new, name).to_json() for name in ("landing", "strict", "reconciliation")
    }

    assert [report["status"] for report in reports.values()] == case["status"]
    for report in reports.values():
        assert [f"{change['path']} {change['kind']}" for change in report["changes"]] == case["changes"]
        assert report["coverage_complete"] == case.get("coverage_complete", True)
        renames = {
            each["path"]: each["possible_rename"] for each in report["changes"] if each["possible_rename"]
        }
        assert renames == case.get("possible_rename", {})
        assert (report["plan"] is None) == (report["status"] in ("review", "breaking"))
    if "plan" in case:
        plan = reports[case["plan"]["policy"]]["plan"]
        for key in ("projections", "casts", "coalesce"):
            assert plan[key] == case["plan"][key]
