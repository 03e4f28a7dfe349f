"""Counts the subschemas that a JSON Schema has with each `$ref` written out, without writing them out."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from registry.errors import SchemaError
from registry.formats.json_schema.keywords import subschemas
from registry.formats.json_schema.refs import Document, Subschema
from registry.model.paths import ROOT

_DEEPEST = 300


def expanded_size(document: Document) -> int:
    """Count as the reader would, but in time that grows with the text. A recursion or a fault is one."""
    sizes: dict[int, int] = {}

    def size(node: Subschema, depth: int) -> int:
        key = id(node.schema)
        if key not in sizes and isinstance(node.schema, dict) and depth < _DEEPEST:
            sizes[key], total = 1, 1 + ("$ref" in node.schema)  # Reading a `$ref` takes a second step.
            with suppress(SchemaError):  # The reader reports it, with its path.
                for inner in _inner(document, node):
                    total += size(inner, depth + 1)
            sizes[key] = total
        return sizes.get(key, 1)

    return size(document.root, 0)


def _inner(document: Document, node: Subschema) -> Iterator[Subschema]:
    if "$ref" in node.schema:
        yield document.target(node, ROOT)
        if not node.draft.since_2019:
            return
    found: list[Any] = []
    for keyword, value in node.schema.items():
        subschemas(keyword, value, found.append)
    yield from (document.inner(node, each, ROOT) for each in found)
