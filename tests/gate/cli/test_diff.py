import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.in_process import driftgate

OLD = """\
schema_id: trades
version: v1
fields:
  price: {type: "decimal(12,2)", unit: USD}
  size: int
"""
SAFE = OLD.replace("v1", "v2") + "  venue: string\n"
UNSAFE = SAFE.replace("USD", "EUR")
WIDER = OLD.replace("v1", "v2").replace("size: int", "size: bigint")
NEW_FIELD = "keep this field as it was, and add the new form as a new field"


@pytest.fixture
def diff(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def diff(new, *options, old=OLD):
        Path("old.yml").write_text(old)
        Path("new.yml").write_text(new)
        return driftgate("diff", "old.yml", "new.yml", *options)

    return diff


def test_text(diff):
    assert diff(UNSAFE) == (
        1,
        "breaking[unit_changed]: `price` changes unit from USD to EUR\n"
        f"  next: {NEW_FIELD}\n"
        "non_breaking[added_field]: `venue` is added as string\n"
        "\n"
        "breaking: v1 to v2 under the strict policy (1 breaking, 1 non_breaking)\n",
        "",
    )


def test_json(diff):
    status, out, _ = diff(OLD.replace("v1", "v2").replace("USD", "EUR"), "--format", "json")
    assert status == 1
    assert json.loads(out) == {
        "baseline_version": "v1",
        "candidate_version": "v2",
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
                "before": "USD",
                "after": "EUR",
                "possible_rename": None,
            }
        ],
        "plan": None,
    }


def test_markdown(diff):
    assert diff(SAFE, "--format", "markdown").out == (
        "### Schema check: `non_breaking`\n\n"
        "From v1 to v2 under the strict policy (1 non\\_breaking).\n\n"
        "| Verdict | Kind | Change | Next step |\n"
        "| --- | --- | --- | --- |\n"
        "| `non_breaking` | `added_field` | `venue` is added as string |  |\n\n"
        "To keep the contract's form: leave out `venue`.\n"
    )


def test_github_annotations_are_on_the_fields_lines(diff):
    assert diff(UNSAFE, "--format", "github").out.splitlines() == [
        "::error file=new.yml,line=4,title=breaking[unit_changed]::"
        f"`price` changes unit from USD to EUR. Next: {NEW_FIELD}.",
        "::notice file=new.yml,line=6,title=non_breaking[added_field]::`venue` is added as string.",
        "::error file=new.yml,title=breaking::From v1 to v2 under the strict policy "
        "(1 breaking, 1 non_breaking).",
    ]


@pytest.mark.parametrize("format", ["text", "json", "markdown", "github"])
@pytest.mark.parametrize(
    ("new", "status"),
    [(OLD, 0), (SAFE, 0), (UNSAFE, 1), (OLD + "completeness: partial\n", 1), ("fields: [", 2)],
    ids=["unchanged", "safe", "unsafe", "partial", "unreadable"],
)
def test_the_exit_status_is_the_same_in_every_format(diff, format, new, status):
    outcome = diff(new, "--format", format)
    assert outcome.status == status
    assert (outcome.out == "") == (status == 2) == outcome.err.startswith("error: new.yml: line ")


@pytest.mark.parametrize(("format", "lines"), [("text", 4), ("markdown", 7), ("github", 2)])
def test_a_schemas_text_stays_text(diff, format, lines):
    unit = json.dumps("x\n::error::<img src=x> | \x1b[2J @team")
    out = diff(OLD.replace("USD", unit), "--format", format).out
    assert len(out.splitlines()) == lines
    assert "\x1b" not in out
    if format == "markdown":
        assert r"\<img src=x\> \|" in out
        assert r"\@team" in out


@pytest.mark.parametrize(
    ("file", "content", "policy"),
    [
        ("unused", "", "landing"),
        ("wide.yml", "extends: strict\ntype_widened: non_breaking", "wide.yml"),
        ("p.yml", "policies: {wide: {type_widened: non_breaking}}", "p.yml"),
        ("driftgate.yml", "ledger: ${UNSET}\npolicies: {wide: {extends: landing}}", "wide"),
    ],
)
def test_a_policy_is_a_name_or_a_file(diff, file, content, policy):
    Path(file).write_text(content)
    assert (diff(WIDER).status, diff(WIDER, "--policy", policy).status) == (1, 0)


@pytest.mark.parametrize("name", ["name:", 'name: ""', ""])
def test_a_policy_without_a_name_takes_its_files(diff, name):
    Path("ours.yml").write_text(f"{name}\nextends: strict")
    assert json.loads(diff(SAFE, "--policy", "ours.yml", "--format", "json").out)["policy"]["name"] == "ours"


def test_a_policy_may_be_written_as_a_report_prints_it(diff):
    printed = json.loads(diff(SAFE, "--format", "json").out)["policy"]
    for document, status in (
        (printed, 0),
        ({"policy": printed}, 0),
        (printed | {"added_field": "review"}, 1),
        ({"policies": {"p": {"extends": "strict", "direction": printed["direction"]}}}, 0),
        (printed | {"direction": "backwards"}, 2),
    ):
        Path("p.json").write_text(json.dumps(document))
        outcome = diff(SAFE, "--policy", "p.json")
        assert (outcome.status, "the only `direction` is" in outcome.err) == (status, status == 2)


@pytest.mark.parametrize(
    ("old", "new", "warnings"),
    [
        (OLD, OLD.replace("trades", "quotes"), ["the `schema_id` changes from trades to quotes"]),
        (OLD, SAFE + "parent_version: v0", ["the `parent_version` is v0, but the baseline is v1"]),
        (OLD, SAFE + "parent_version: v1", []),
        (OLD.replace("v1", "1.10"), SAFE + "parent_version: 1.10", []),
        (
            OLD.replace("v1", "1.10"),
            SAFE + "parent_version: 1.1",
            ["the `parent_version` is 1.1, but the baseline is 1.10"],
        ),
        pytest.param(SAFE + "parent_version: v1", SAFE + "parent_version: v1", [], id="itself"),
    ],
)
def test_field_lists_that_are_not_consecutive_versions_get_a_warning(diff, old, new, warnings):
    assert json.loads(diff(new, "--format", "json", old=old).out).get("warnings", []) == warnings
    for format in ("text", "markdown", "github"):
        status, out, _ = diff(new, "--format", format, old=old)
        assert (status, "warning" in out.lower()) == (0, bool(warnings))
        assert all(each in out for each in warnings)


def test_an_unknown_policy(diff):
    assert diff(OLD, "--policy", "strikt") == (
        2,
        "",
        "error: there is no policy `strikt`. Did you mean `strict`?\n",
    )


def test_schemas_of_two_formats_compare(diff):
    avro = {"type": "record", "name": "T", "fields": [{"name": "size", "type": "long"}]}
    json_schema = "properties: {size: {type: integer}}\nrequired: [size]"
    assert diff(json.dumps(avro), old=json_schema).out.startswith("unchanged: ")


def test_a_console_that_lacks_a_letter(diff):
    diff(SAFE.replace("venue", "€"))
    command = [sys.executable, "-c", "from gate.cli.main import main; main()", "diff", "old.yml", "new.yml"]
    run = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "latin-1"})
    assert (run.returncode, rb"`\u20ac` is added" in run.stdout) == (0, True)


def test_a_diff_loads_no_heavy_library(diff):
    """Any one of these would take much of the half second in which a diff should start."""
    diff(SAFE)
    command = [sys.executable, "-X", "importtime", "-c", "from gate.cli.main import main; main()"]
    run = subprocess.run([*command, "diff", "old.yml", "new.yml"], capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    heavy = {
        "pyarrow",
        "numpy",
        "gate.config",
        "sqlalchemy",
        "duckdb",
        "confluent_kafka",
        "fastapi",
        "faust",
    }
    assert "typer" in loaded
    assert loaded & heavy == set()
