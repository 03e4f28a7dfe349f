import json
import shutil
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from gate.starter import example
from registry.documents import parse_document, read_document
from schemas.generate import SCHEMAS, config_schema
from tests.support.in_process import driftgate

FOLDER = Path(__file__).parents[2] / "schemas"


def test_the_example_passes_strict_lint():
    outcome = driftgate("lint", "--strict", "--config", FOLDER / "driftgate.yml")
    assert outcome == (0, "passed: no findings\n", "")


@pytest.mark.parametrize(
    ("version", "status", "change"), [("safe", 0, "coupon added_field"), ("unsafe", 1, "amount unit_changed")]
)
def test_the_next_versions(version, status, change):
    files = FOLDER / "contracts/orders.avsc", FOLDER / f"next/orders-{version}.avsc"
    outcome = driftgate("diff", *files, "--format", "json")
    changes = ["{path} {kind}".format_map(each) for each in json.loads(outcome.out)["changes"]]
    assert (outcome.status, changes) == (status, [change])


@pytest.mark.parametrize(("stream", "count"), [("orders", 3), ("shipments", 2), ("trades", 2)])
def test_the_samples_land(tmp_path, stream, count):
    shutil.copy(FOLDER / "driftgate.yml", tmp_path)
    shutil.copytree(FOLDER / "contracts", tmp_path / "contracts")
    options = "--config", tmp_path / "driftgate.yml", "--format", "json"
    result = json.loads(driftgate("ingest", stream, FOLDER / f"samples/{stream}.jsonl", *options).out)
    assert (result["landed"], result["dead_lettered"]) == (count, 0)


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_generated_schema_is_current(name):
    Draft202012Validator.check_schema(SCHEMAS[name]())
    assert read_document(FOLDER / name) == SCHEMAS[name](), "Run `make schemas`."


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        pytest.param((FOLDER / "driftgate.yml").read_text(), True, id="example"),
        pytest.param(example.CONFIG, True, id="starter"),
        ("streams: {a: , b: {consumers: {bi: }}}", True),
        ("raw_keep_days: ${DAYS}\nstreams: {a: {on_hold: '${MODE}'}}", True),
        ("raw_keep_days: soon\nstreams: {}", False),
        ("streams: {a: {polcy: strict}}", False),
        ("streams: {a: {on_hold: stop}}", False),
        ("policies: {p: {renamed: fine}}\nstreams: {}", False),
        ("kafka: {}", False),
    ],
)
def test_the_configs_schema(text, valid):
    assert Draft202012Validator(config_schema()).is_valid(parse_document(text)) == valid
