"""Finds the logical types that do not apply, which Avro tells readers to ignore silently."""

from collections.abc import Iterator
from typing import Any

from registry.formats.avro.logical_types import connect_digits, logical_type
from registry.formats.avro.names import INNER
from registry.formats.base import IgnoredType
from registry.formats.values import shown
from registry.model import paths


def ignored_types(node: Any, path: str = paths.ROOT) -> Iterator[IgnoredType]:
    """Yield each ignored logical type in `node`, which is a valid Avro schema as it was written."""
    if isinstance(node, list):
        for branch in node:
            yield from ignored_types(branch, path)
    if not isinstance(node, dict):
        return
    if "logicalType" in node and logical_type(node) is None and not connect_digits(node):
        yield _ignored(node, path, "check its spelling, its base type, and a decimal's precision and scale")
    if node["type"] in INNER:
        key, step = INNER[node["type"]]
        yield from ignored_types(node[key], paths.child(path, step))
    for field in node["fields"] if node["type"] in ("record", "error") else ():
        field_path = paths.child(path, field["name"])
        if "logicalType" in field:
            next_step = 'move it into the type: "type": {"type": ..., "logicalType": ...}'
            yield _ignored(field, field_path, next_step)
        yield from ignored_types(field["type"], field_path)


def _ignored(node: dict[str, Any], path: str, next_step: str) -> IgnoredType:
    message = f"the logicalType {shown(node['logicalType'])} of `{path}` is ignored"
    return IgnoredType(path, message, next_step)
