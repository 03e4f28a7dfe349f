import json
import subprocess
import sys

import fastavro
import pytest

from registry.errors import SchemaError
from registry.files import load_schema, load_source, parse_schema
from registry.formats.read import read_source
from registry.model.types import INT64, describe
from tests.support.schema_texts import only_field, record

AVRO = record("R", x="long")
TEXTS = {
    "avro": json.dumps(AVRO),
    "json schema": '{"type": "object", "properties": {"x": {"type": "integer"}}}',
    "json schema as yaml": "properties:\n  x: {type: integer}\n",
    "field list": "schema_id: a\nversion: 1.10\nfields:\n  x: {type: bigint}\n",
    "field list as json": '{"schema_id": "a", "version": "v1", "fields": {"x": "bigint"}}',
}


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_the_format_is_told_by_content(tmp_path, text):
    (tmp_path / "schema.txt").write_text(text)
    assert only_field(load_schema(str(tmp_path / "schema.txt"))).type == INT64


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ("long", "int64"),
        (["null", "int"], "int32"),
        ({"type": "array", "items": "int"}, "list<int32>"),
        ({"type": "array", "items": AVRO}, "list<record>"),
        ({"type": "array", "items": {"type": "integer"}}, "list<int64>"),
        ({"type": "string", "format": "date"}, "date"),
    ],
)
def test_schemas_that_are_not_records(document, expected):
    assert describe(parse_schema(json.dumps(document)).root.type) == expected


def test_a_field_list_keeps_its_version_as_written():
    assert parse_schema(TEXTS["field list"]).version == "1.10"


def test_an_avro_container_gives_its_writer_schema(tmp_path):
    file = tmp_path / "data"
    with file.open("wb") as out:
        fastavro.writer(out, record("R", x={"type": "long", "unit": "ms"}), [{"x": 1}], codec="deflate")
    assert only_field(load_schema(file)).unit == "ms"
    file.write_bytes(file.read_bytes()[:40])
    with pytest.raises(SchemaError, match="header is damaged"):
        load_schema(file)


def test_a_source_is_json_even_if_its_file_is_yaml(tmp_path):
    (tmp_path / "a.yml").write_text(TEXTS["json schema as yaml"])
    source = load_source(tmp_path / "a.yml")
    assert (source.schema_type, json.loads(source.text)) == (
        "JSON",
        {"properties": {"x": {"type": "integer"}}},
    )
    assert read_source(source, "v2").version == "v2"


@pytest.mark.parametrize(
    ("text", "message"),
    [(TEXTS["field list"], "cannot hold a field list"), (json.dumps(record("R", x="lng")), "at `x`")],
)
def test_what_cannot_be_a_source(tmp_path, text, message):
    (tmp_path / "a.yml").write_text(text)
    with pytest.raises(SchemaError, match=f"a.yml: .*{message}"):
        load_source(tmp_path / "a.yml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("id,name\n1,a\n", "not a schema"),
        ('{"order_id": 1, "unit": "kg"}', "not a schema"),
        ("fields:\n  x: text\n", "needs a `schema_id`"),
    ],
)
def test_what_is_not_a_schema(text, message):
    with pytest.raises(SchemaError, match=f"mine: .*{message}"):
        parse_schema(text, "mine")


def test_importing_the_package_and_the_command_loads_nothing_heavy():
    heavy = "{'pyarrow', 'pydantic', 'duckdb', 'sqlalchemy', 'fastavro', 'jsonschema', 'confluent_kafka'}"
    code = f"import sys, registry, gate.cli.main; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
