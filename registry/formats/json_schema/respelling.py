"""Respells a JSON Schema and its references, so that the validator reads them as the diff does."""

import json
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from registry.formats.json_schema.drafts import Draft, draft_of
from registry.formats.json_schema.keywords import subschemas
from registry.formats.source import SchemaSource

_DEFINITIONS = ("$defs", "definitions")


def for_validator(source: SchemaSource) -> tuple[Any, dict[str, Any]]:
    """Return the schema, and its references by name. Each has a `$schema` that needs no fetching."""
    root, references = _parsed(source.text), {name: _parsed(text) for name, text in source.references}
    uses = Counter(map(address_of, (root, *references.values())))
    # The validator takes a document's base from the `$ref` that leads to it, and not from its `$id`.
    addresses = {
        name: address
        for name, each in references.items()
        if ":" in (address := address_of(each)) and uses[address] == 1
    }

    def respelled(document: Any) -> Any:
        if isinstance(document, bool):
            return document
        draft = draft_of(document)
        return _respelled(document, draft, addresses) | {"$schema": draft.value}

    return respelled(root), {name: respelled(each) for name, each in references.items()}


def address_of(document: Any) -> str:
    return str(document.get("$id", document.get("id", ""))).rstrip("#") if isinstance(document, dict) else ""


def _parsed(text: str) -> Any:
    if not isinstance(document := json.loads(text), dict | bool):
        raise ValueError("it is neither an object nor a boolean")
    return document


def _respelled(schema: Any, draft: Draft, addresses: Mapping[str, str]) -> Any:
    if not isinstance(schema, dict):
        return schema
    schema = dict(schema)
    if isinstance(reference := schema.get("$ref"), str):
        name, mark, fragment = reference.partition("#")
        schema["$ref"] = addresses.get(name, name) + mark + fragment
    # Many schemas have draft 4's `exclusiveMaximum: true`, and name no draft.
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        is_flag = draft is not Draft.V4 and isinstance(schema.get(exclusive), bool)
        if is_flag and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)
    for keyword, value in schema.items():
        with suppress(AttributeError):  # The validator says what is wrong with a keyword of another form.
            like = "properties" if keyword in _DEFINITIONS else keyword
            schema[keyword] = subschemas(like, value, lambda inner: _respelled(inner, draft, addresses))
    return schema
