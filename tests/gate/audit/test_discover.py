import json

import fastavro
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from gate.audit.field_lists import inline
from gate.config.load import load_config
from gate.kafka.cluster import Cluster
from registry.documents import parse_document
from tests.support.in_process import driftgate
from tests.support.project import decimal, field, record

OPTIONAL = {"required": False, "nullable": True}


def lines(here, *records):
    (here / "data.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in records))
    return "data.jsonl"


def test_a_tables_contract_verifies_clean_and_shows_later_drift(db, here):
    db.make(
        "t", 'id bigint not null, "no, #1" numeric(12,2), tags text[]', comments={"id": {"meaning": "a: b"}}
    )
    (here / "c.yml").write_text(db.cli("discover").out)

    assert yaml.safe_load((here / "c.yml").read_text())["fields"] == {
        "id": {"type": "int64", "meaning": "a: b"},
        "no, #1": {"type": "decimal(12,2)", **OPTIONAL},
        "tags": {"type": "list<string>", **OPTIONAL},
    }
    assert db.ask("discover", "--against-contract", "c.yml")["status"] == "unchanged"
    db.drop_column("shop.t", "id")
    report = db.ask("discover", "--against-contract", "c.yml", status=1)
    assert [(each["path"], each["kind"]) for each in report["changes"]] == [("id", "removed_required")]


@pytest.mark.parametrize("landing", ["duckdb"], indirect=True)
def test_an_unknown_type_makes_the_contract_partial(db):
    db.make("t", "small tinyint not null, wait interval")
    result = db.cli("discover")
    assert (
        result.out == "schema_id: t\nversion: v1\ncompleteness: partial\nfields:\n  small: {type: tinyint}\n"
    )
    assert "`wait` has the type INTERVAL" in result.err


def test_a_json_files_contract_lands_that_file(here, project):
    counters = {f"tenant_{number}": number for number in range(40)}
    file = lines(
        here, {"n": 1, "ship": {"city": "Oslo"}, "at": "2026-01-01"}, {"n": 1.5, "counters": counters}
    )

    result = driftgate("discover", file)

    assert yaml.safe_load(result.out)["fields"] == {
        "n": {"type": "float64", **OPTIONAL},
        "ship": {"type": "object", "fields": {"city": {"type": "string", **OPTIONAL}}, **OPTIONAL},
        "at": {"type": "string", **OPTIONAL},
        "counters": {"type": "json", **OPTIONAL},
    }
    assert 'json_columns: ["counters"]' in result.err
    assert [path.name for path in here.iterdir()] == [file]
    project.configure({"contract": project.write("c.yml", result.out)})
    assert project.ask("ingest", "s", file)["landed"] == 2


def test_drift_shows_before_anything_is_loaded(here, contract):
    file = lines(here, {"id": 1, "amount": 2}, {"id": 2, "amount": 3, "new": True}, {"id": 3})
    arguments = (
        "discover",
        file,
        "--against-contract",
        contract("id: bigint", "amount: bigint"),
        "--format",
        "json",
    )

    result = driftgate(*arguments)

    report = json.loads(result.out)
    assert (result.status, report["status"], report["sampled"], report["held"]) == (1, "breaking", 3, 1)
    assert [(c["path"], c["kind"]) for c in report["changes"]] == [
        ("amount", "removed_required"),
        ("new", "added_field"),
    ]
    assert driftgate(*arguments, "--sample", 2).status == 0


def test_an_avro_file_gives_a_field_list_unless_that_would_say_less(here):
    plain, mixed = record(pay=field(decimal(9, 2), unit="USD")), record(pay=["int", "string"])
    for name, schema, value in (("a.avro", plain, b"\x01"), ("b.avro", mixed, 1)):
        with (here / name).open("wb") as file:
            fastavro.writer(file, schema, [{"pay": value}])

    assert yaml.safe_load(driftgate("discover", "a.avro").out)["fields"] == {
        "pay": {"type": "decimal(9,2)", "unit": "USD"}
    }
    assert json.loads(driftgate("discover", "b.avro").out)["fields"] == mixed["fields"]


def test_a_topic_is_sampled_from_its_end_and_no_offset_moves(project, kafka, contract):
    topic = kafka.create_topic("discover", partitions=2)
    project.configure({"topic": topic}, kafka=kafka.settings(), names={"group": topic})
    assert "has no records" in project.cli("discover", "s").err
    version = project.register(record(pay=field("long", unit="EUR")), f"{topic}-value")
    values = [b'{"long_gone": 1}'] * 5 + [version(pay=1), b'{"note": "x"}']
    kafka.produce(topic, [{"value": each, "partition": 1} for each in values])

    found = project.ask("discover", topic, "--sample", 2)
    report = project.ask(
        "discover",
        "s",
        "--sample",
        2,
        "--against-contract",
        contract("pay: {type: bigint, unit: USD}"),
        status=1,
    )

    assert found["fields"] == {
        "pay": {"type": "int64", "unit": "EUR"},
        "note": {"type": "string", **OPTIONAL},
    }
    assert ("pay", "unit_changed") in [(each["path"], each["kind"]) for each in report["changes"]]
    cluster = Cluster(load_config(project.config))
    assert cluster.group_offsets(cluster.topic(topic), topic) == {}
    assert project.cli("discover", "no-such-topic").status == 2
    project.configure(streams={"checkins": {"topic": topic}})
    typo = project.cli("discover", "checkin")
    assert (typo.status, "`checkin` is not a stream. Did you mean `checkins`?" in typo.err) == (2, True)
    assert "Did you mean `checkins`" not in project.cli("discover", "--topic", "checkin").err
    assert not (project.folder / ".driftgate" / "ledger.db").exists()


@pytest.mark.parametrize("arguments", [[], ["a", "--table", "b.c"], ["none.jsonl"], ["data.jsonl"]])
def test_nothing_to_sample_is_bad_input(here, arguments):
    lines(here, {"a": None})
    assert driftgate("discover", *arguments).status == 2


@given(
    st.text(st.characters(codec="utf-8"))
    | st.sampled_from(["no", "null", "1.10", "12e3", "a: b", "<<", "x #y"])
)
def test_any_text_reads_back_as_itself(text):
    assert parse_document(f"top:\n  {inline(text)}: {inline({text: text})}") == {"top": {text: {text: text}}}
