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


@on_duckdb
@pytest.mark.parametrize(
    ("before", "after"),
    [
        pytest.param(
            "fields:\n  # Keys\n\n  # Going.\n  # Soon.\n  old:\n    type: int\n    # Why.\n"
            "  # Stays.\n  id: int\n",
            "fields:\n  # Keys\n\n  # Stays.\n  id: int\n",
            id="block",
        ),
        pytest.param(
            "fields: {\n  # Going.\n  old: int,\n  # Stays.\n  id: int\n}\n",
            "fields: {\n  # Stays.\n  id: int\n}\n",
            id="flow",
        ),
        pytest.param(
            "fields:\n  id:\n    type: int\n    doc: |\n      # Text.\n  # Going.\n  old: int\n",
            "fields:\n  id:\n    type: int\n    doc: |\n      # Text.\n",
            id="last",
        ),
        pytest.param(
            "fields:\n  # Going.\n  old:\n    type: int\n    # Why.\n# The end.\n",
            "fields:\n  id: {type: int32}\n# The end.\n",
            id="replaced",
        ),
        pytest.param(
            "type: record\nname: T\nfields:\n# Going.\n- name: old\n  type: int\n- {name: id, type: int}\n",
            "type: record\nname: T\nfields:\n- {name: id, type: int}\n",
            id="avro",
        ),
    ],
)
def test_a_dropped_field_takes_its_comments(db, here, before, after):
    db.make("t", "id int not null")
    top = "" if before.startswith("type") else "schema_id: t\nversion: 1\n"
    (here / "c.yml").write_text(top + before)
    db.ask("sync-from-live", "--contract", "c.yml", "--apply")
    assert (here / "c.yml").read_text() == top + after


@on_duckdb
def test_a_new_column_of_a_flattened_record_goes_under_it(db, contract, here):
    db.make(
        "t", "ship__city text not null, ship__geo__x int not null, ship__zip int, ship__geo__y int, a__b int"
    )
    file = contract("Ship: {fields: {city: text, geo: {fields: {x: int}}}}")

    db.ask("sync-from-live", "--contract", file, "--apply")

    fields = yaml.safe_load((here / file).read_text())["fields"]
    ship = fields["Ship"]["fields"]
    assert [list(fields), list(ship), list(ship["geo"]["fields"])] == [
        ["Ship", "a__b"],
        ["city", "geo", "zip"],
        ["x", "y"],
    ]


TYPES = {
    "postgres": "smallint; numeric; numeric(12,2); real; varchar(200); bytea; time(0); timestamp(3);"
    " timestamptz(0); date; jsonb; varchar(9)[]; numeric[]; mood; mood[]",
    "duckdb": "hugeint; time_ns; map(text, struct(a int)); int[][]; struct(a tinyint, b struct(a json))",
}
CONTRACTS = {
    "field list": lambda fields: {"schema_id": "t", "version": 1, "fields": dict.fromkeys(fields, "boolean")},
    "avro": lambda fields: record(**dict.fromkeys(fields, "boolean")),
    "json schema": lambda fields: {
        "type": "object",
        "properties": {name: {"type": "boolean"} for name in fields},
    },
}


@pytest.mark.parametrize("landing", TYPES, indirect=True)
@pytest.mark.parametrize("format", CONTRACTS)
def test_after_a_sync_the_table_verifies(db, here, format):
    db.landing.execute("CREATE TYPE mood AS ENUM ('ok', 'not so')")
    types = dict(enumerate(TYPES[db.kind].split("; ")))
    db.make("t", ", ".join(f"old{at} {each}, new{at} {each} not null" for at, each in types.items()))
    (here / "c").write_text(json.dumps(CONTRACTS[format]([f"old{at}" for at in types])))

    assert db.ask("sync-from-live", "--contract", "c", "--apply")["left"] == []
    assert db.ask("verify-live", "--contract", "c", "--fail-on", "all")["findings"] == []


ENUM = {"type": "enum", "name": "E", "symbols": ["b", "a"]}
PARTS = {
    "field list": {
        "schema_id": "t",
        "version": 1,
        "fields": {
            "e": {"type": "text", "enum": ["b", "a"]},
            "f": {"items": {"type": "text", "enum": ["b", "a"]}},
            "n": {"items": {"type": "boolean", "doc": "Kept"}},
            "legs": {"items": {"fields": {"km": "boolean", "old": "int"}}},
        },
    },
    "avro": record(
        e=ENUM,
        f={"type": "array", "items": ENUM | {"name": "F"}},
        n={"type": "array", "items": "boolean", "doc": "Kept"},
        legs={"type": "array", "items": record("Leg", km="boolean", old="int")},
    ),
    "json schema": {
        "type": "object",
        "properties": {
            "e": {"enum": ["b", "a"]},
            "f": {"type": "array", "items": {"type": "string", "enum": ["b", "a"]}},
            "n": {"type": "array", "items": {"type": "boolean", "description": "Kept"}},
            "legs": {"type": "array", "items": {"properties": {"km": {"type": "boolean"}, "old": {}}}},
        },
    },
}


@on_duckdb
@pytest.mark.parametrize("format", PARTS)
def test_enums_and_the_insides_of_lists_are_patched_in_place(db, here, format):
    db.make("t", "e enum('a', 'b', 'c'), f enum('a', 'on hold')[], n int[], legs struct(km int, more date)[]")
    (here / "c").write_text(json.dumps(PARTS[format]))

    assert db.ask("sync-from-live", "--contract", "c", "--apply")["left"] == []
    assert db.ask("verify-live", "--contract", "c", "--fail-on", "all")["findings"] == []
    assert all(each in (here / "c").read_text() for each in ('["b", "a", "c"', "Kept"))
