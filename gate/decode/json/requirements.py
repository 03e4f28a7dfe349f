"""What a contract or a JSON Schema asks of the values at a path, in the form that the native reader needs."""

import json
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from gate.decode.json.columns import JsonColumn
from gate.decode.json.decoder import JsonDecoder
from gate.decode.json.violations import violations
from registry.formats.source import SchemaSource
from registry.model.types import Field, Json, List, Record, Scalar

EXACT_IN_FLOAT = 2**53
_JSON_TYPES = frozenset({"null", "boolean", "integer", "number", "string", "array", "object"})
_BOUNDS = {"minimum": "ge", "maximum": "le", "exclusiveMinimum": "gt", "exclusiveMaximum": "lt"}
_LENGTHS = {"minLength": "min_length", "maxLength": "max_length"}
_DEFINITIONS = ("$defs", "definitions")
# The keywords of any draft that can fail a value, and that `Allowed` cannot express.
_BEYOND = {
    *("$ref", "allOf", "anyOf", "oneOf", "not", "if", "const", "multipleOf", "pattern"),
    *("contentEncoding", "contentMediaType", "prefixItems", "additionalItems", "contains", "uniqueItems"),
    *("minItems", "maxItems", "unevaluatedItems", "patternProperties", "propertyNames", "minProperties"),
    *("maxProperties", "dependencies", "dependentRequired", "dependentSchemas", "unevaluatedProperties"),
}
_ASSERTIONS = _BEYOND | {"type", "enum", "required", "properties", "additionalProperties", "items"}
_ASSERTIONS |= _BOUNDS.keys() | _LENGTHS.keys()


class Allowed(NamedTuple):
    """A value is allowed if it has one of the JSON `types` and meets the rest. Others may be allowed too.

    `bounds` and `lengths` have msgspec's names. `texts` is an enum, which allows no other type but null.
    """

    types: frozenset[str] = _JSON_TYPES
    required: frozenset[str] = frozenset()
    texts: tuple[str, ...] | None = None
    bounds: Mapping[str, Any] = {}
    lengths: Mapping[str, Any] = {}


_NOTHING = Allowed(frozenset())


class Requirements(Protocol):
    @property
    def allowed(self) -> Allowed:
        """What is allowed at this path, provided that its members or items are."""

    def inner(self, key: str | None) -> "Requirements":
        """Return what is asked of an object's member, or with None of a list's items."""

    def are_met(self, column: JsonColumn) -> bool:
        """Check parsed values in full. Those that are null are allowed to be."""

    @property
    def is_nullable(self) -> bool: ...


@dataclass(frozen=True)
class OfContract:
    """What `violations` checks in plain JSON. Without a `contract` field, that is nothing."""

    contract: Field | None
    json_paths: Container[str] = field(compare=False)

    @property
    def is_nullable(self) -> bool:
        return self.contract is None or self.contract.nullable

    @property
    def allowed(self) -> Allowed:
        if self.contract is None:
            return Allowed()
        type_, enum = self.contract.type, self.contract.enum
        if not isinstance(type_, Record | List | Scalar | Json):
            return _NOTHING
        required = (each.name for each in type_.fields if each.required) if isinstance(type_, Record) else ()
        return Allowed(
            required=frozenset(required), texts=None if enum is None else _texts([*map(json.loads, enum)])
        )

    def inner(self, key: str | None) -> "OfContract":
        match self.contract and self.contract.type:
            case Record(fields):
                return OfContract(next((each for each in fields if each.name == key), None), self.json_paths)
            case List(item) if key is None:
                return OfContract(item, self.json_paths)
        return OfContract(None, self.json_paths)

    def are_met(self, column: JsonColumn) -> bool:
        return self.contract is None or not any(violations(self.contract, column, self.json_paths))


@dataclass(frozen=True)
class OfSchema:
    """What a JSON Schema's `node` asks. `shared` has the document's draft and its definitions."""

    node: Any
    shared: Mapping[str, Any]

    @classmethod
    def of(cls, source: SchemaSource) -> "OfSchema | None":
        """Return None if a part of the schema might mean something else when it is validated alone."""
        from registry.formats.json_schema.patterns import Patterns, patterns_in
        from registry.formats.json_schema.respelling import for_validator

        root, references = for_validator(source)
        if references or not isinstance(root, dict):
            return None
        keys = (Patterns().get(text) for keyword, text in patterns_in([root]) if keyword != "pattern")
        if any(each and each.longest for each in keys):  # The validator then caps every key of a record.
            return None
        rest = {key: each for key, each in root.items() if key not in ("$schema", "$id", "id")}
        shared = {key: root[key] for key in ("$schema", *_DEFINITIONS) if key in root}
        return cls(rest, shared) if _is_self_contained(rest) else None

    @cached_property
    def _resolved(self) -> Any:
        """The node behind a `$ref`, and behind a choice of it or null, which is how generators write."""
        node = self.node
        for _ in range(8):
            asserted = node.keys() & _ASSERTIONS if isinstance(node, dict) else set()
            if asserted == {"$ref"}:
                _, section, name = node["$ref"].split("/")
                node = self.shared.get(section, {}).get(name, False)
            elif asserted in ({"anyOf"}, {"oneOf"}):
                others = [each for each in node[asserted.pop()] if not _is_only_null(each)]
                if len(others) != 1:
                    break
                node = others[0]
        return {} if node is True else node

    @cached_property
    def is_nullable(self) -> bool:
        return self._are_valid([None])

    @property
    def allowed(self) -> Allowed:
        node = self._resolved
        if not isinstance(node, dict) or node.keys() & _BEYOND or isinstance(node.get("items"), list):
            return _NOTHING
        bounds = {name: node[key] for key, name in _BOUNDS.items() if key in node}
        lengths = {name: node[key] for key, name in _LENGTHS.items() if key in node}
        if not all(type(each) in (int, float) and abs(each) < EXACT_IN_FLOAT for each in bounds.values()):
            return _NOTHING
        if not all(type(each) is int and each < EXACT_IN_FLOAT for each in lengths.values()):
            return _NOTHING
        types = node.get("type", _JSON_TYPES)
        return Allowed(
            frozenset([types] if isinstance(types, str) else types),
            frozenset(node.get("required", ())),
            _texts(node["enum"]) if "enum" in node else None,
            bounds,
            lengths,
        )

    def inner(self, key: str | None) -> "OfSchema":
        node = self._resolved
        if key is None:
            return OfSchema(node.get("items", {}), self.shared)
        return OfSchema(
            node.get("properties", {}).get(key, node.get("additionalProperties", {})), self.shared
        )

    def are_met(self, column: JsonColumn) -> bool:
        return self._are_valid([each for each in column.values if each is not None])

    def _are_valid(self, values: list[Any]) -> bool:
        return self._list_decoder.why_invalid(values) is None

    @cached_property
    def _list_decoder(self) -> JsonDecoder:
        node = {} if self.node is True else {"not": {}} if self.node is False else self.node
        return JsonDecoder(SchemaSource("JSON", json.dumps({**self.shared, "items": node})))


def _texts(enum: list[Any]) -> tuple[str, ...]:
    return tuple(sorted({each for each in enum if type(each) is str}))


def _is_only_null(node: Any) -> bool:
    return isinstance(node, dict) and node.keys() & _ASSERTIONS == {"type"} and node["type"] == "null"


def _is_self_contained(node: Any) -> bool:
    """Tell whether each `$ref` plainly names one of the root's definitions, and no part has its own base."""
    if isinstance(node, list):
        return all(map(_is_self_contained, node))
    if not isinstance(node, dict):
        return True
    for key, value in node.items():
        if key == "$ref" and isinstance(value, str):
            section, _, name = value.removeprefix("#/").partition("/")
            if (
                not value.startswith("#/")
                or section not in _DEFINITIONS
                or set(name) & set("/~%")
                or not name
            ):
                return False
        elif isinstance(value, str) and (key in ("id", "$id", "$schema") or key.endswith(("Ref", "Anchor"))):
            return False
    return all(map(_is_self_contained, node.values()))
