import pytest

from gate.lint.lines import Lines

AVRO = """{"type": "record", "name": "id", "fields": [
\t{"name": "user", "type": ["null", {"type": "record", "name": "U", "fields": [
\t\t{"type": "int", "name": "id"}]}]},
\t{"name": "id", "type": "int"},
\t{"name": "type", "type": "U"}]}"""
JSON_SCHEMA = """$defs: {u: {properties: {id: {type: integer}}}}
properties: {user: {type: object, properties: {
  id: {type: integer}}},
  id: {type: integer},
  type: {$ref: "#/$defs/u"}}"""
FIELD_LIST = """fields:
  user: &user
    fields: {id: int}
  id: {type: int}
  type: *user"""


@pytest.mark.parametrize("text", [AVRO, JSON_SCHEMA, FIELD_LIST], ids=["avro", "json", "fields"])
def test_a_field_is_told_from_others_of_its_name(tmp_path, text):
    (tmp_path / "schema").write_text(text)
    lines = Lines.of_schema(tmp_path / "schema")
    wanted = {"user": 2, "user.id": 3, "id": 4, "type": 5, "type.id": 5, "gone": None, "": None}
    assert {path: lines.of_path(path) for path in wanted} == wanted
