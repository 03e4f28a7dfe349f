"""Reads Avro schemas."""

import json
from collections import Counter
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from registry.formats.avro.logical_types import PRIMITIVES, is_variable_scale_decimal, scalar_field
from registry.formats.avro.names import INNER, resolve, type_name
from registry.formats.connect import standing_for
from registry.formats.limits import Budget
from registry.formats.source import SchemaSource
from registry.formats.values import annotated, canonical_json
from registry.model import paths
from registry.model.schema import Schema
from registry.model.types import Field, List, Map, Null, Record, Recursion, String, Union


@lru_cache(16)
def read_avro(source: SchemaSource) -> Schema:
    root, named = resolve(source)
    return Schema(_AvroReader(named).field(root, paths.ROOT))


def avro_definition(source: SchemaSource) -> Any:
    """Check a schema, and return it as one Avro definition with its references inlined.

    Every `name` is a full name. A named type is written out where it is first used, and named after that.
    """
    return _definition(*resolve(source))


def avro_branches(source: SchemaSource) -> list[SchemaSource | None]:
    """Return each record of a top-level union as a schema of its own, with None for any other branch."""
    root, named = resolve(source)
    return [
        replace(source, text=json.dumps(_definition(each, named)), references=())
        if record_name(each, named)
        else None
        for each in (root if isinstance(root, list) else ())
    ]


def record_name(node: Any, named: dict[str, dict[str, Any]]) -> str | None:
    """Return the name that Kafka Connect has given a resolved record, or else its full name."""
    definition = {} if isinstance(node, list) else named.get(type_name(node), {})
    return str(definition.get("connect.name", definition["name"])) or None if "fields" in definition else None


def _definition(root: Any, named: dict[str, dict[str, Any]]) -> Any:
    written: set[str] = set()
    budget = Budget()

    def inline(node: Any, namespace: str) -> Any:
        if isinstance(node, list):
            return [inline(branch, namespace) for branch in node]
        name = type_name(node)
        if name in PRIMITIVES:
            return node
        if name in written:
            return name
        with budget.nested(paths.ROOT):
            if name in INNER:
                key, _ = INNER[name]
                return node | {key: inline(node[key], namespace)}
            return define(name, namespace)

    def define(name: str, enclosing: str) -> dict[str, Any]:
        written.add(name)
        definition, namespace = dict(named[name]), name.rpartition(".")[0]
        if enclosing and not namespace:
            definition["namespace"] = ""
        if definition["type"] == "record":
            fields = definition["fields"]
            definition["fields"] = [field | {"type": inline(field["type"], namespace)} for field in fields]
        return definition

    return inline(root, "")


class _AvroReader:
    def __init__(self, named: dict[str, dict[str, Any]]) -> None:
        self._named = named
        self._enclosing: list[str] = []
        self._budget = Budget()

    def field(self, node: Any, path: str) -> Field:
        """Convert a resolved Avro type to a nameless field."""
        if isinstance(node, list):
            return self._union(node, path)
        name = type_name(node)
        attributes = node if isinstance(node, dict) else {"type": node}
        if name in PRIMITIVES:
            field = scalar_field(attributes)
        elif name in INNER:
            key, step = INNER[name]
            with self._budget.nested(path):
                inner = self.field(node[key], paths.child(path, step))
            field = Field("", List(inner) if name == "array" else Map(inner))
        else:
            field = annotated(self._named_type(name, path), self._named[name], path)
        return self._budget.count(path, annotated(field, attributes, path))

    def _named_type(self, name: str, path: str) -> Field:
        definition = self._named[name]
        if definition["type"] == "enum":
            return Field("", String(), enum=frozenset(map(canonical_json, definition["symbols"])))
        if definition["type"] == "fixed":
            return scalar_field(definition)
        if name in self._enclosing:
            return Field("", Recursion(len(self._enclosing) - self._enclosing.index(name)))
        self._enclosing.append(name)
        with self._budget.nested(path):
            fields = tuple([self._member(member, path) for member in definition["fields"]])
        self._enclosing.pop()
        record = Field("", Record(fields))
        return standing_for(record, String()) if is_variable_scale_decimal(name, definition) else record

    def _member(self, member: dict[str, Any], parent: str) -> Field:
        path = paths.child(parent, member["name"])
        default = canonical_json(member["default"]) if "default" in member else None
        aliases = tuple(member.get("aliases", ()))
        field = annotated(self.field(member["type"], path), member, path)
        texts = (default, field.unit, field.meaning, *aliases)
        self._budget.spend(steps=0, characters=sum(len(text) for text in texts if text))
        return replace(field, name=member["name"], required=default is None, default=default, aliases=aliases)

    def _union(self, node: list[Any], path: str) -> Field:
        present = [branch for branch in node if type_name(branch) != "null"]
        nullable = len(present) < len(node)
        if not present:
            return self._budget.count(path, Field("", Null(), nullable=nullable))
        if len(present) == 1:
            return replace(self.field(present[0], path), nullable=nullable)
        named = zip(_branch_names([type_name(branch) for branch in present]), present, strict=True)
        with self._budget.nested(path):
            branches = [replace(self.field(branch, path), name=name) for name, branch in named]
        return Field("", Union(tuple(branches)), nullable=nullable)


def _branch_names(full_names: list[str]) -> list[str]:
    """Name a union's branches without namespaces, which may then move freely, unless two would clash."""
    short = [name.rpartition(".")[2] for name in full_names]
    uses = Counter(short)
    return [name if uses[name] == 1 else full for name, full in zip(short, full_names, strict=True)]
