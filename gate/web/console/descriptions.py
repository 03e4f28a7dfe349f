"""Reads the free text that a schema has for its fields: Avro's `doc`, and JSON Schema's `description`.

The schema model leaves it out, because it is never compared.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from gate.config.streams import Stream
from gate.decide.state import StreamState
from gate.schemas.source import SchemaRegistry
from registry.documents import read_document
from registry.errors import DriftgateError
from registry.formats.read import read_source
from registry.formats.source import SchemaSource
from registry.model import paths
from registry.model.paths import Inside

_MOST_NODES = 100_000  # Named types that each use the next one twice make billions of paths.


def descriptions(stream: Stream, state: StreamState, registry: SchemaRegistry) -> dict[str, str]:
    """Return each path's description in the contract and the accepted schemas. The newest wins."""
    found: dict[str, str] = {}
    if isinstance(file := stream.settings.contract, str):
        with suppress(DriftgateError):  # The config may have been applied on another host.
            found |= described(read_document(Path(file)))
    for known in filter(None, (state.contract, state.newest)):
        for subject, number in known.versions.items():
            if source := registry.version(subject, number):
                found |= _in_source(source)
    # A version that edits only descriptions is no new schema to the gate. A held one's may not be true here.
    for number in registry.versions(stream.subject)[-1:] if state.accepted else ():
        if (source := registry.version(stream.subject, number)) and _fingerprint(source) in state.accepted:
            found |= _in_source(source)
    return found


def described(schema: Any, *references: Any) -> dict[str, str]:
    """Return the descriptions in a parsed Avro schema or JSON Schema, by path. The outermost wins."""
    named: dict[str, Any] = {}
    for document in (*references, schema):
        named |= _definitions(document)
    found: dict[str, str] = {}
    for path, node in islice(_walk(schema, paths.ROOT, named, frozenset()), _MOST_NODES):
        if isinstance(text := node.get("doc") or node.get("description"), str):
            found.setdefault(path, text)
    return found


@lru_cache(64)
def _in_source(source: SchemaSource) -> dict[str, str]:
    try:
        return described(json.loads(source.text), *(json.loads(text) for _, text in source.references))
    except (ValueError, RecursionError):
        return {}


@lru_cache(64)
def _fingerprint(source: SchemaSource) -> str | None:
    with suppress(DriftgateError):
        return read_source(source).fingerprint
    return None


def _definitions(document: Any) -> dict[str, Any]:
    """Return Avro's named types by their simple names, and JSON Schema's definitions by their `$ref`."""
    found = {}
    for _, node in _walk(document, paths.ROOT, {}, frozenset()):
        if node.get("type") in ("record", "enum", "fixed"):
            found[str(node.get("name")).rpartition(".")[2]] = node
        for key in ("$defs", "definitions"):
            found |= {f"#/{key}/{name}": each for name, each in _members(node.get(key))}
    return found


def _walk(
    node: Any, path: str, named: Mapping[str, Any], entered: frozenset[str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(node, str):
        name = node if node.startswith("#") else node.rpartition(".")[2]
        if name in named and name not in entered:
            yield from _walk(named[name], path, named, entered | {name})
    elif isinstance(node, list):
        for each in node:
            yield from _walk(each, path, named, entered)
    elif isinstance(node, dict):
        yield path, node
        inner = [(path, node.get(key)) for key in ("type", "$ref", "allOf", "anyOf", "oneOf")]
        inner.append((paths.child(path, Inside.ITEMS), node.get("items")))
        inner.append((paths.child(path, Inside.VALUES), node.get("values", node.get("additionalProperties"))))
        fields = (*_members(node.get("fields")), *_members(node.get("properties")))
        for inner_path, each in (*inner, *((paths.child(path, name), each) for name, each in fields)):
            if each:
                yield from _walk(each, inner_path, named, entered)


def _members(node: Any) -> list[tuple[str, Any]]:
    if isinstance(node, list):
        return [(str(each.get("name")), each) for each in node if isinstance(each, dict)]
    return [(str(name), each) for name, each in node.items()] if isinstance(node, dict) else []
