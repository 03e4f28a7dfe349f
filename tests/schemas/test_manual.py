"""The pages on schemas, policies and pull requests say what the product does."""

import re
import shlex
from pathlib import Path

from gate.config.load import parse_config
from gate.lint.rules import LintRule
from registry.documents import parse_document
from registry.drift.kinds import Kind
from registry.drift.policies import BUILT_IN
from registry.files import parse_schema
from registry.model.schema import fields_by_path
from tests.support.in_process import driftgate

ROOT = Path(__file__).parents[2]


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def rows(name):
    cells = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in page(name).splitlines())
    return {row[0]: row[1:] for row in cells if row}


def block(name, language):
    return re.search(f"```{language}\n(.*?)```", page(name), re.DOTALL)[1]


def test_every_kind_has_its_class_and_verdicts():
    table = rows("policies.md")
    for kind in Kind:
        change_class, _, *verdicts = table[kind]
        actual = [BUILT_IN[name].verdict(kind) for name in ("landing", "strict", "reconciliation")]
        assert change_class == kind.change_class
        assert [each.replace("ok", "non_breaking") for each in verdicts] == actual


def test_every_lint_rule_has_its_severity():
    table = rows("producers.md")
    assert {rule: table[rule][0] for rule in LintRule} == {rule: rule.severity for rule in LintRule}


def test_the_diff_prints_what_is_shown(monkeypatch):
    monkeypatch.chdir(ROOT)
    command, _, shown = block("producers.md", "console").partition("\n")
    assert driftgate(*shlex.split(command)[2:]) == (1, shown, "")


def test_the_yaml_examples_are_valid():
    assert fields_by_path(parse_schema(block("schemas.md", "yaml")))["fills[]"].unit == "shares"
    assert list(parse_config(parse_document(block("policies.md", "yaml")), ROOT).policies) == ["dashboards"]
