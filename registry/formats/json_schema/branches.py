"""Names a JSON Schema's record, and takes a top-level `oneOf` or `anyOf` apart."""

import json
import re
from typing import Any

from msgspec.structs import replace

from registry.formats.json_schema.refs import Document, Subschema
from registry.formats.limits import Budget
from registry.formats.source import SchemaSource
from registry.model.paths import ROOT

_FILE_ENDING = re.compile(r"(\.schema)?\.json$")


def record_name(source: SchemaSource) -> str | None:
    document = Document(source, Budget())
    return _name(document, document.root)


def branches(source: SchemaSource) -> list[SchemaSource | None]:
    """Return a schema for each branch that has a name. A record with a `oneOf` of conditions is no union."""
    document = Document(source, Budget())
    root = document.root.schema
    keywords = [each for each in ("oneOf", "anyOf") if isinstance(root, dict) and each in root]
    if len(keywords) != 1 or "properties" in root:
        return []
    # A `$ref` to the union, or through it, would lead elsewhere once the union is gone.
    if any(text in source.text for text in ('"#"', f"#/{keywords[0]}/")):
        return []
    shared = {key: value for key, value in root.items() if key != keywords[0]}

    def alone(branch: Any) -> SchemaSource | None:
        name = _name(document, document.inner(document.root, branch, ROOT))
        narrowed = shared | {"title": name, "allOf": [*shared.get("allOf", ()), branch]}
        return replace(source, text=json.dumps(narrowed)) if name else None

    found = list(map(alone, root[keywords[0]]))
    return found if any(found) else []


def _name(document: Document, node: Subschema) -> str | None:
    """Return a schema's `title`, which Confluent's serializers take for its name, or its `$ref`'s name."""
    if not isinstance(node.schema, dict):
        return None
    target = document.conjuncts(node, ROOT)[1:2] if "$ref" in node.schema else []
    for title in (each.schema.get("title") for each in (node, *target)):
        if isinstance(title, str) and title:
            return title
    address = node.schema.get("$ref", "")
    return _FILE_ENDING.sub("", address.rstrip("#/").rpartition("/")[2].lstrip("#")) or None
