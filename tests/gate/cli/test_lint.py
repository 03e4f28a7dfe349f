import gzip
import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from registry.documents import read_document
from tests.support.in_process import driftgate
from tests.support.project import field, record

CONFIG = """\
ledger: ${UNSET_LEDGER}
kafka: {sasl.password: "${UNSET_PASSWORD}"}
streams:
  orders:
    contract: orders.yml
    consumers:
      finance:
        reads: [amount]
        owner: fin-data
"""
CONTRACT = """\
schema_id: orders
version: 1
fields:
  amount: {type: int, unit: USD, meaning: Paid}
  items: {type: int, unit: count, meaning: Things bought}
  note: {type: text, meaning: Free text, required: false}
"""
HOOKS = Path(__file__).parents[3] / ".pre-commit-hooks.yaml"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    (tmp_path / "dépôt one").mkdir()
    monkeypatch.chdir(tmp_path / "dépôt one")
    Path("driftgate.yml").write_text(CONFIG)
    Path("orders.yml").write_text(CONTRACT)


def edit(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


def commit():
    """The project is a folder inside the repository."""
    for command in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m edit"):
        subprocess.run(["git", "-C", "..", *command.split()], check=True, capture_output=True)


def lint(*options):
    status, out, _ = driftgate("lint", "--format", "json", *options)
    return status, ["{rule} {file}:{line}".format_map(each) for each in json.loads(out)["findings"]]


def test_a_clean_project_passes_without_its_secrets():
    assert driftgate("lint", "--strict") == (0, "passed: no findings\n", "")


@pytest.mark.parametrize(
    ("file", "old", "new", "statuses", "finding"),
    [
        ("driftgate.yml", "owner:", "ownr:", (1, 1), "invalid_config driftgate.yml:9"),
        ("driftgate.yml", "owner: fin-data", "reads: []", (1, 1), "invalid_config driftgate.yml:9"),
        ("driftgate.yml", "owner: fin-data", "policy: lax", (1, 1), "invalid_policy driftgate.yml:9"),
        (
            "driftgate.yml",
            "streams:",
            "policies: {p: {a: b}}\nstreams:",
            (1, 1),
            "invalid_policy driftgate.yml:3",
        ),
        (
            "driftgate.yml",
            "streams:",
            "landing: mysql://x\nstreams:",
            (1, 1),
            "invalid_config driftgate.yml:3",
        ),
        ("driftgate.yml", "orders.yml", "lost.yml", (1, 1), "invalid_schema driftgate.yml:5"),
        ("orders.yml", "note:", "items:", (1, 1), "invalid_schema orders.yml:6"),
        ("orders.yml", "type: text", "type: txet", (1, 1), "invalid_schema orders.yml:None"),
        ("driftgate.yml", "[amount]", "[amuont]", (1, 1), "unknown_field driftgate.yml:8"),
        ("orders.yml", "unit: count, ", "", (0, 1), "missing_unit orders.yml:5"),
        ("orders.yml", "USD", "USDD", (0, 1), "unknown_unit orders.yml:4"),
        ("orders.yml", "meaning: Free", "doc: Free", (0, 1), "missing_meaning orders.yml:6"),
        ("orders.yml", "Paid", "Paid, deprecated: true", (0, 1), "deprecated_read driftgate.yml:8"),
        (
            "driftgate.yml",
            "orders.yml",
            "{subject: s, version: 1}",
            (0, 0),
            "unchecked_contract driftgate.yml:5",
        ),
        ("driftgate.yml", "orders.yml", "${UNSET}/orders.yml", (0, 0), "unchecked_contract driftgate.yml:5"),
    ],
)
def test_each_rule_with_and_without_strict(file, old, new, statuses, finding):
    edit(file, old, new)
    assert (lint(), lint("--strict")) == ((statuses[0], [finding]), (statuses[1], [finding]))


def test_patterns_are_checked_and_a_shared_contract_is_reported_once():
    edit("orders.yml", "unit: count, ", "")
    pattern = "  all: {topic: ^cdc, contract: orders.yml, consumers: {bi: {reads: [no]}}}"
    edit("driftgate.yml", "streams:", f"streams:\n{pattern}")
    assert lint() == (1, ["missing_unit orders.yml:5", "unknown_field driftgate.yml:4"])


@pytest.mark.parametrize(
    ("type_", "value", "fits"),
    [
        ("int", "0", True),
        ("int", "none", False),
        ("int", "1.5", False),
        ("int", "3000000000", False),
        ("int", '"${UNSET}"', True),
        ('"decimal(6,2)"', "0.25", True),
        ('"decimal(6,2)"', "0.255", False),
        ("text", "0", True),
        ("boolean", "false", True),
        ("date", "1970-01-01", True),
        ("date", "never", False),
    ],
)
def test_a_null_as_must_be_of_its_fields_type(type_, value, fits):
    edit("orders.yml", "amount: {type: int", f"amount: {{type: {type_}")
    edit("driftgate.yml", "owner: fin-data", f"null_as:\n          amount: {value}")
    assert lint() == ((0, []) if fits else (1, ["invalid_null_as driftgate.yml:10"]))


WATCHED = """\
streams: {}
live:
  tables:
    - {table: "billing.*"}
    - db: postgresql://host/shop
      table: public.orders
      contract: orders.yml
      policy: landing
      consumers:
        bi:
        finance: {policy: strict, reads: [amount]}
"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("postgresql://host/shop", "${UNSET}", (0, [])),
        ("postgresql://host/shop", "{iceberg: {type: rest}}", (0, [])),
        ("strict", '"${UNSET}"', (0, [])),
        ("postgresql:", "mysql:", (1, ["invalid_config driftgate.yml:5"])),
        ("public.orders", "shop.public.orders", (1, ["invalid_config driftgate.yml:6"])),
        ("policy: landing", "polcy: landing", (1, ["invalid_config driftgate.yml:8"])),
        ("landing", "lax", (1, ["invalid_policy driftgate.yml:8"])),
        ("strict", "lax", (1, ["invalid_policy driftgate.yml:11"])),
        ("orders.yml", "lost.yml", (1, ["invalid_schema driftgate.yml:7"])),
        ("orders.yml", "${UNSET}", (0, ["unchecked_contract driftgate.yml:7"])),
        ("[amount]", "[amuont]", (1, ["unknown_field driftgate.yml:11"])),
        ("[amount]", "[AMOUNT]", (0, [])),
        ("contract: orders.yml", "", (0, ["unchecked_reads driftgate.yml:11"])),
    ],
)
def test_watched_tables_are_checked(old, new, expected):
    Path("driftgate.yml").write_text(WATCHED)
    edit("driftgate.yml", old, new)
    assert lint() == expected


def test_a_watched_tables_contract_is_checked_and_followed_when_it_moves():
    Path("driftgate.yml").write_text(WATCHED)
    commit()
    Path("orders.yml").rename("v2.yml")
    edit("driftgate.yml", "orders.yml", "v2.yml")
    edit("v2.yml", "USD", "USDD")
    assert lint("--against", "HEAD") == (1, ["unknown_unit v2.yml:4", "breaking_edit v2.yml:4"])


def test_a_missing_config_is_bad_usage():
    status, out, err = driftgate("lint", "--config", "other.yml")
    assert (status, out) == (2, "")
    assert "other.yml does not exist" in err


MESSAGE = "consumer `finance` reads `amuont`, which the contract does not have"
STEP = "correct the path, or add the field to the contract. Did you mean `amount`?"


@pytest.mark.parametrize(
    ("format", "expected"),
    [
        (
            "text",
            f"error[unknown_field]: {MESSAGE}\n  at:   driftgate.yml:8, stream `orders`\n  next: {STEP}\n\n"
            "failed: 1 error\n",
        ),
        (
            "markdown",
            "### Lint: `failed`\n\n1 error.\n\n| Severity | Rule | Where | Finding | Next step |\n"
            "| --- | --- | --- | --- | --- |\n"
            f"| error | `unknown_field` | driftgate.yml:8, stream `orders` | {MESSAGE} | {STEP} |\n",
        ),
        (
            "github",
            f"::error file=driftgate.yml,line=8,title=error[unknown_field]::{MESSAGE}. Next: {STEP}\n"
            "failed: 1 error\n",
        ),
    ],
)
def test_formats(format, expected):
    edit("driftgate.yml", "[amount]", "[amuont]")
    assert driftgate("lint", "--format", format) == (1, expected, "")


def test_json():
    edit("driftgate.yml", "[amount]", "[amuont]")
    place = {"file": "driftgate.yml", "line": 8, "stream": "orders", "path": "amuont"}
    assert json.loads(driftgate("lint", "--format", "json").out) == {
        "status": "failed",
        "findings": [
            {"rule": "unknown_field", "severity": "error", **place, "message": MESSAGE, "next": STEP}
        ],
    }


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        pytest.param("version: 1", "version: 2", (0, []), id="no change"),
        pytest.param("fields:", "fields:\n  tag: {type: text, meaning: A tag}", (0, []), id="added"),
        pytest.param("items: {type: int", "items: {type: long", (0, []), id="widened, read by nobody"),
        pytest.param(
            "t: {type: int", "t: {type: long", (1, ["breaking_edit orders.yml:4"]), id="widened, read"
        ),
        pytest.param("count", "kg", (1, ["breaking_edit orders.yml:5"]), id="breaks the table"),
        pytest.param("  note:", "#", (0, ["review_edit orders.yml:None"]), id="optional removed"),
        pytest.param(
            "fields:", "completeness: partial\nfields:", (0, ["review_edit orders.yml:None"]), id="gap"
        ),
    ],
)
def test_edits_are_judged_by_the_table_and_by_those_who_read_the_field(old, new, expected):
    commit()
    edit("orders.yml", old, new)
    assert (lint(), lint("--against", "HEAD")) == ((0, []), expected)


def test_a_breaking_edit_names_who_is_hurt():
    commit()
    edit("orders.yml", "USD", "USD cents")
    assert driftgate("lint", "--against", "HEAD").out.startswith(
        "error[breaking_edit]: `amount` changes unit from USD to USD cents (unit_changed): "
        "breaking for the table, breaking for finance (owner fin-data)\n"
    )


def test_a_consumer_that_does_not_block_only_warns():
    edit("driftgate.yml", "owner: fin-data", "blocking: false")
    commit()
    edit("orders.yml", "amount: {type: int", "amount: {type: long")
    assert lint("--against", "HEAD") == (0, ["review_edit orders.yml:4"])


@pytest.mark.parametrize("change", ["moved", "stream renamed", "config is new", "linked", "zipped"])
def test_the_earlier_contract_is_found(change):
    contract = Path("orders.yml")
    if change == "config is new":
        Path("driftgate.yml").unlink()
    if change == "linked":
        contract.symlink_to(contract.rename("../real.yml"))
    if change == "zipped":
        contract.write_bytes(gzip.compress(CONTRACT.encode()))
    commit()
    if change == "moved":
        contract = contract.rename("v2.yml")
    config = CONFIG.replace("  orders:", "  sales:") if change == "stream renamed" else CONFIG
    Path("driftgate.yml").write_text(config.replace("orders.yml", contract.name))
    contract.write_text(CONTRACT.replace("USD", "EUR"))
    assert lint("--against", "HEAD") == (1, [f"breaking_edit {contract}:4"])


@pytest.mark.parametrize(
    ("entries", "is_found"),
    [
        pytest.param("streams: {sales: {topic: orders, contract: v2.yml}}", True, id="by topic"),
        pytest.param("streams: {sales: {table: orders, contract: v2.yml}}", True, id="by table"),
        pytest.param("streams: {sales: {table: landing.orders, contract: v2.yml}}", True, id="spelled out"),
        pytest.param(
            "streams: {}\nlive: {tables: [{table: landing.orders, contract: v2.yml}]}", True, id="now watched"
        ),
        pytest.param(
            "streams: {s: {topic: orders, table: orders, contract: v2.yml}, orders: {topic: o, table: o}}",
            True,
            id="its name is reused",
        ),
        pytest.param("streams: {sales: {contract: v2.yml}}", False, id="another stream"),
        pytest.param(
            "streams: {orders: {contract: orders.yml}, sales: {table: sold.orders, contract: v2.yml}}",
            False,
            id="another schema",
        ),
    ],
)
def test_a_renamed_stream_with_a_new_file_is_followed(entries, is_found):
    commit()
    Path("v2.yml").write_text(CONTRACT.replace("amount: {type: int", "amount: {type: smallint"))
    Path("driftgate.yml").write_text(entries)
    assert lint("--against", "HEAD") == ((1, ["breaking_edit v2.yml:4"]) if is_found else (0, []))


def test_a_watched_tables_reader_is_matched_whatever_the_letter_case():
    Path("driftgate.yml").write_text(WATCHED.replace("bi:", ""))
    edit("orders.yml", "amount", "Amount")
    commit()
    edit("orders.yml", "Amount: {type: int", "Amount: {type: long")
    assert lint("--against", "HEAD") == (1, ["breaking_edit orders.yml:4"])


def test_a_contract_that_is_not_the_earlier_ones_successor_is_a_warning():
    commit()
    edit("orders.yml", "version: 1", "version: 3\nparent_version: 2")
    assert lint("--against", "HEAD") == (0, ["lineage orders.yml:None"])


def test_annotations_name_files_from_the_repositorys_root(monkeypatch):
    commit()
    Path("new.yml").write_text(CONTRACT.replace("USD", "EUR"))
    edit("orders.yml", "USD", "USDD")
    Path("deeper").mkdir()
    for folder, up in ((".", ""), ("deeper", "../")):
        monkeypatch.chdir(folder)
        linted = driftgate("lint", "--format", "github", "--config", f"{up}driftgate.yml")
        diffed = driftgate("diff", f"{up}orders.yml", f"{up}new.yml", "--format", "github")
        assert linted.out.startswith("::warning file=dépôt one/orders.yml,line=4,")
        assert diffed.out.startswith("::error file=dépôt one/new.yml,line=4,")


def test_a_new_contract_is_no_edit():
    Path("orders.yml").unlink()
    commit()
    Path("orders.yml").write_text(CONTRACT)
    assert lint("--against", "HEAD", "--strict") == (0, [])


@pytest.mark.parametrize(
    ("file", "then"),
    [
        ("orders.yml", "fields: ["),
        ("driftgate.yml", "streams: {orders: {contract: {subject: s, version: 1}}}"),
    ],
    ids=["unreadable", "in the registry"],
)
def test_an_earlier_contract_that_cannot_be_read_needs_review(file, then):
    now = Path(file).read_text()
    Path(file).write_text(then)
    commit()
    Path(file).write_text(now)
    assert lint("--against", "HEAD", "--strict") == (1, ["review_edit driftgate.yml:5"])


@pytest.mark.parametrize("config", ["gate.yml", "../moved/driftgate.yml"])
def test_a_moved_config_is_followed(config):
    commit()
    for old, new in (("driftgate.yml", Path(config)), ("orders.yml", Path(config).with_name("v2.yml"))):
        new.parent.mkdir(exist_ok=True)
        Path(old).rename(new)
    edit(config, "orders.yml", "v2.yml")
    assert lint("--against", "HEAD", "--strict", "--config", config) == (0, [])
    edit(new, "amount: {type: int", "amount: {type: smallint")
    status, [finding] = lint("--against", "HEAD", "--config", config)
    assert (status, finding.split()[0]) == (1, "breaking_edit")


def test_a_new_file_after_a_config_that_was_invalid_needs_review():
    edit("driftgate.yml", "owner", "ownr")
    commit()
    Path("orders.yml").rename("v2.yml")
    Path("driftgate.yml").write_text(CONFIG.replace("orders.yml", "v2.yml"))
    assert lint("--against", "HEAD") == (0, ["review_edit driftgate.yml:5"])


def envelope(**row):
    value = record("Value", **row)
    fields = {"before": ["null", value], "after": ["null", "Value"], "source": record("Source", lsn="long")}
    Path("orders.yml").write_text(json.dumps(record(**fields, op="string", ts_ms="long"), indent=1))


def test_a_contract_that_is_a_whole_envelope_is_linted_as_its_row():
    edit("driftgate.yml", "orders.yml", "orders.yml\n    envelope: debezium")
    envelope(amount=field("long", unit="USD", meaning="Paid"))
    commit()
    assert lint("--strict", "--against", "HEAD") == (0, [])
    envelope(amount=field("int", unit="USD", meaning="Paid"))
    line = [each.strip() for each in Path("orders.yml").read_text().splitlines()].index(
        '"name": "amount",'
    ) + 1
    assert lint("--against", "HEAD") == (1, [f"breaking_edit orders.yml:{line}"])


@pytest.mark.parametrize(
    ("settings", "is_found"),
    [
        ("current: {key: [items], order_by: [amount], deleted: note}", False),
        ("current: {key: [item]}", True),
        ("current: {order_by: [amount, version]}", True),
        ("current: {deleted: gone}", True),
        ("current: {order_by: [source.ts_ns]}", True),
        ("current: {order_by: [source.ts_ns]}\n    envelope: debezium", False),
    ],
)
def test_the_fields_of_current_are_in_the_contract(settings, is_found):
    edit("driftgate.yml", "orders.yml", f"orders.yml\n    {settings}")
    assert lint() == ((1, ["unknown_field driftgate.yml:6"]) if is_found else (0, []))
    edit("orders.yml", "version: 1", "version: 1\ncompleteness: partial")
    assert lint() == (0, [])


def test_a_removed_contract_needs_review():
    commit()
    edit("driftgate.yml", "    contract: orders.yml\n", "")
    assert lint("--against", "HEAD") == (0, ["review_edit driftgate.yml:4"])


def test_against_needs_a_repository_and_a_commit():
    assert "needs a git repository" in driftgate("lint", "--against", "HEAD").err
    commit()
    for ref in ("origin/main", "--all", ""):
        status, _, err = driftgate("lint", f"--against={ref}")
        assert (status, f"git has no commit `{ref}`" in err) == (2, True)


def test_the_pre_commit_hook_runs_lint_when_a_schema_changes():
    [hook] = read_document(HOOKS)
    names = ["driftgate.yml", "s/a.avsc", "B.JSON", "main.py"]
    assert [name for name in names if re.search(hook["files"], name)] == names[:3]
    program, *arguments = shlex.split(hook["entry"])
    assert (program, driftgate(*arguments).status) == ("driftgate", 0)
    edit("driftgate.yml", "[amount]", "[amuont]")
    assert driftgate(*arguments).status == 1


DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}


@pytest.mark.parametrize(
    ("field", "ignored"),
    [
        ({"type": ["null", DECIMAL]}, False),
        ({"type": ["null", DECIMAL | {"precision": "12"}]}, True),
        ({"type": {"type": "array", "items": DECIMAL | {"precision": 12.0}}}, True),
        ({"type": {"type": "long", "logicalType": "timestamp-milis"}}, True),
        ({"type": "long", "logicalType": "timestamp-millis"}, True),
    ],
)
def test_a_logical_type_that_avro_ignores(field, ignored):
    fields = [{"name": "amount", "unit": "USD", "meaning": "Paid", **field}]
    Path("orders.yml").write_text(json.dumps({"type": "record", "name": "Order", "fields": fields}))
    assert lint() == (0, ["ignored_logical_type orders.yml:1"] if ignored else [])
