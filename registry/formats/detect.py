"""Tells the schema formats apart by content."""

from typing import Any, Literal

from registry.errors import SchemaError
from registry.formats.avro.logical_types import PRIMITIVES
from registry.formats.avro.names import INNER, NAMED
from registry.formats.json_schema.keywords import SIGNIFICANT, TYPES

_AVRO_ONLY = frozenset({*NAMED, *INNER, *PRIMITIVES} - set(TYPES))
_AVRO_KEYS = ("logicalType", "connect.name", "namespace")
_JSON_KEYS = (SIGNIFICANT | {"$schema", "$id", "$defs", "definitions"}) - {
    "unit",
    "meaning",
    "default",
    "format",
}


def detect_format(document: Any) -> Literal["AVRO", "JSON", "FIELDS"]:
    """A bare `{"type": "string"}` is valid in two formats and means the same in both."""
    if document is None:
        raise SchemaError("it is empty. Write an Avro schema, a JSON Schema or a field list in it.")
    if isinstance(document, bool) or document == {}:
        return "JSON"
    if isinstance(document, list) or (isinstance(document, str) and document in PRIMITIVES):
        return "AVRO"
    if isinstance(document, dict):
        if "$schema" in document or "properties" in document:
            return "JSON"
        if "schema_id" in document or ("type" not in document and isinstance(document.get("fields"), dict)):
            return "FIELDS"
        if "fields" in document or _is_avro(document):
            return "AVRO"
        if not _JSON_KEYS.isdisjoint(document):
            return "JSON"
    raise SchemaError(
        "this is not a schema. Expected Avro (with `type` and `fields`), JSON Schema (with `type` or "
        "`properties`) or a field list (with `schema_id`, `version` and `fields`)."
    )


def _is_avro(node: Any) -> bool:
    if isinstance(node, list):
        return any(map(_is_avro, node))
    if not isinstance(node, dict):
        return isinstance(node, str)
    type_ = node.get("type")
    if type_ == "array":
        return _is_avro(node.get("items"))
    return isinstance(type_, str) and (type_ in _AVRO_ONLY or any(key in node for key in _AVRO_KEYS))
