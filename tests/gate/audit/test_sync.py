import codecs
import json

import pytest
import yaml

from tests.support.project import record

on_duckdb = pytest.mark.parametrize("landing", ["duckdb"], indirect=True)

BEFORE = """\
# Owned by finance.
schema_id: t
version: v1.10
fields:
  id: int   # never reused
  old: {type: date, nullable: true}
  # Before tax.
  amount:
    type: decimal(10,2)   # cents matter
    unit: USD
    meaning: >
      Gross amount
  # The end.
"""
AFTER = """\
# Owned by finance.
schema_id: t
version: v1.10
fields:
  id: {type: int64}   # never reused
  # Before tax.
  amount:
    type: "decimal(12,2)"   # cents matter
    unit: USD
    meaning: >
      Gross amount
    nullable: true
  km: {type: float64, required: false, nullable: true, unit: km}
  # The end.
"""


def drifted(db):
    db.make(
        "t", "id bigint not null, amount numeric(12,2), km double precision", comments={"km": {"unit": "km"}}
    )


def test_propose_leaves_the_contract_alone_and_apply_keeps_its_comments(db, here):
    drifted(db)
    file = here / "c.yml"
    file.write_text(BEFORE)

    assert db.cli("sync-from-live", "--contract", file, "--propose").status == 0
    proposal = yaml.safe_load((here / "sync-proposal.yml").read_text())
    assert file.read_text() == BEFORE
    assert sorted((each["column"], each["class"]) for each in proposal["changes"]) == [
        ("amount", "meta-mismatch"),
        ("amount", "type-mismatch"),
        ("id", "type-mismatch"),
        ("km", "add"),
        ("old", "drop"),
    ]
    assert "\n-  old: {type: date, nullable: true}\n" in proposal["patch"]

    assert db.cli("sync-from-live", "--contract", file, "--apply").status == 0
    assert file.read_text() == AFTER
    assert db.ask("verify-live", "--contract", file, "--fail-on", "all")["findings"] == []
    assert db.ask("sync-from-live", "--contract", file, "--apply")["applied"] is False


@on_duckdb
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (codecs.BOM_UTF32_BE, "utf-32-be"),
        (b"", "utf-16-be"),
    ],
)
def test_a_file_from_windows_stays_one(db, here, mark, encoding):
    drifted(db)
    (here / "c.yml").write_bytes(mark + BEFORE.replace("\n", "\r\n").encode(encoding))
    db.ask("sync-from-live", "--contract", "c.yml", "--apply")
    assert (here / "c.yml").read_bytes() == mark + AFTER.replace("\n", "\r\n").encode(encoding)


AVRO = {
    "type": "record",
    "name": "T",
    "fields": [
        {"name": "old", "type": "string"},
        {"name": "id", "type": {"type": "int", "unit": "m"}, "doc": "Kept"},
        {
            "name": "ship",
            "type": {"type": "record", "name": "S", "fields": [{"name": "city", "type": "string"}]},
        },
    ],
}
JSON_SCHEMA = {
    "type": "object",
    "required": ["old", "id", "ship"],
    "properties": {
        "id": {"type": "string", "unit": "m", "description": "Kept"},
        "ship": {"type": "object", "required": ["city"], "properties": {"city": {"type": "string"}}},
        "old": {"type": "string"},
    },
}


@on_duckdb
@pytest.mark.parametrize("document", [AVRO, JSON_SCHEMA], ids=["avro", "json schema"])
@pytest.mark.parametrize(
    "write",
    [json.dumps, lambda each: json.dumps(each, indent="\t"), yaml.safe_dump],
    ids=["line", "tabs", "yaml"],
)
def test_avro_and_json_schema_are_patched_in_their_own_terms(db, here, document, write):
    db.make("t", "id bigint not null, ship__city text, day date not null, seen timestamptz")
    (here / "c").write_text(write(document))

    report = db.ask("sync-from-live", "--contract", "c", "--apply")

    assert (len(report["changes"]), report["left"]) == (5, [])
    assert db.ask("verify-live", "--contract", "c", "--fail-on", "all")["findings"] == []
    patched = yaml.safe_load((here / "c").read_text().replace("\t", " "))
    if document is AVRO:
        assert patched["fields"][0] == {"name": "id", "type": "long", "doc": "Kept", "unit": "m"}
    else:
        assert patched["properties"]["id"] == {"type": "integer", "unit": "m", "description": "Kept"}
        assert patched["required"] == ["id", "ship", "day"]


@on_duckdb
def test_units_unknown_types_and_shared_anchors_are_left_to_a_person(db, contract, here):
    db.make(
        "t",
        "a bigint not null, b int not null, pay int not null, wait interval",
        comments={"pay": {"unit": "EUR"}},
    )
    file = contract("a: &n {type: int}", "b: *n", "pay: {type: int, unit: USD}")
    before = (here / file).read_text()

    report = db.ask("sync-from-live", "--contract", file, "--apply", status=1)

    assert {each["column"]: each["reason"] for each in report["left"]} == {
        "a": "that place in the file is shared by an anchor, or cannot be edited alone",
        "pay": "units and meanings are never overwritten",
        "wait": "Driftgate does not know the type INTERVAL",
    }
    assert (here / file).read_text() == before


def test_a_stream_adopts_what_the_gate_added_at_its_own_path(project):
    project.write("c.yml", "schema_id: s\nversion: 1\nfields:\n  Id: bigint\n")
    project.configure({"contract": "c.yml"}).feed({"Id": 1, "Ship": {"City": "Oslo"}})

    project.ask("sync-from-live", "s", "--apply")

    optional = {"required": False, "nullable": True}
    assert yaml.safe_load((project.folder / "c.yml").read_text())["fields"] == {
        "Id": "bigint",
        "Ship": {"type": "object", "fields": {"City": {"type": "string", **optional}}, **optional},
    }
    project.feed({"Id": 2})
    assert project.column("id") == [1, 2]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "exclude each other"),
        (["--propose", "--apply"], "exclude each other"),
        (["--apply"], "fail_closed"),
    ],
)
def test_refusals_leave_the_contract_alone(project, flags, message):
    file = project.write("c.avsc", record(id="long"))
    project.configure({"contract": file}, sync_policy="fail_closed").feed({"id": 1, "more": 2})

    result = project.cli("sync-from-live", "s", *flags)

    assert (result.status, message in result.err) == (2, True)
    assert len(project.ask("sync-from-live", "s", "--propose")["changes"]) == 1
    assert json.loads((project.folder / "c.avsc").read_text()) == record(id="long")
