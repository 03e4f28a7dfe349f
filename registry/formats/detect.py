"""Tells which format a parsed JSON or YAML document is a schema of."""

from typing import Any

from registry.errors import SchemaError
from registry.formats.base import Match, all_formats
from registry.formats.field_list import is_field_list
from registry.wording import either


def detect_format(document: Any) -> str | None:
    """Return the document's `schemaType`, or None for a field list. Raise SchemaError for anything else."""
    formats = all_formats()
    if document is None:
        nouns = [each.noun for each in formats.values()]
        raise SchemaError(f"it is empty. Write {either([*nouns, 'a field list'])} in it.")
    match, schema_type = max((each.match(document), name) for name, each in formats.items())
    if match is not Match.CERTAIN and is_field_list(document):
        return None
    if match is Match.NONE:
        expected = [f"{each.title} ({each.hallmark})" for each in formats.values()]
        expected.append("a field list (with `schema_id`, `version` and `fields`)")
        raise SchemaError(f"this is not a schema. Expected {either(expected)}.")
    return schema_type
