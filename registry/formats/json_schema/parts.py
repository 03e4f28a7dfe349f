"""Splits a JSON Schema into parts of one kind each, which is how Confluent's rules see it.

`{"type": "string", "enum": [...]}` is an allOf of an enum and a string; a list of types is an anyOf.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from registry.formats.json_schema.refs import Document, Subschema
from registry.formats.limits import Budget
from registry.formats.source import SchemaSource
from registry.model.paths import ROOT

# Without `type`, these keywords say what kind of value a schema is about.
_KEYWORDS_OF_KIND = {
    "object": {"properties", "required", "additionalProperties", "patternProperties", "minProperties"}
    | {"maxProperties", "dependencies", "dependentRequired", "dependentSchemas"},
    "array": {"items", "prefixItems", "additionalItems", "minItems", "maxItems", "uniqueItems"},
    "number": {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"},
    "string": {"minLength", "maxLength", "pattern"},
}
_SINCE_2019 = {"unevaluatedProperties", "unevaluatedItems", "minContains", "maxContains"}


@dataclass(eq=False)
class Part:
    """A schema of one kind: a JSON type, allOf, anyOf, oneOf, enum, not, anything or nothing."""

    kind: str
    keywords: dict[str, Any] = field(default_factory=dict)
    members: list[Part] = field(default_factory=list)
    inner: Callable[[Any], Part] = lambda _: ANYTHING
    """Gives the part for a schema that is written among the keywords."""


ANYTHING: Part = Part("anything")
NOTHING = Part("nothing")


def root_part(source: SchemaSource) -> Part:
    document = Document(source, Budget())
    return _Splitter(document).part(document.root)


class _Splitter:
    """Splits each schema object once, so that a recursive schema comes back to the same `Part` object."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._parts: dict[int, Part] = {}
        # Each schema is kept beside its parts, so that Python does not reuse its id for another object.
        self._splits: dict[int, tuple[Any, list[Part]]] = {}

    def part(self, node: Subschema) -> Part:
        if isinstance(node.schema, bool):
            return ANYTHING if node.schema else NOTHING
        key = id(node.schema)
        if key not in self._parts:
            # Stands for a schema that comes back to itself without going into a property or an item.
            self._parts[key] = ANYTHING
            conjuncts = self._document.conjuncts(node, ROOT)
            members = [member for conjunct in conjuncts for member in self._split_once(conjunct)]
            self._parts[key] = _combined("allOf", members)
        return self._parts[key]

    def _split_once(self, node: Subschema) -> list[Part]:
        if id(node.schema) not in self._splits:
            self._splits[id(node.schema)] = node.schema, list(self._split(node))
        return self._splits[id(node.schema)][1]

    def _split(self, node: Subschema) -> Iterator[Part]:
        def inner(schema: Any) -> Part:
            return self.part(self._document.inner(node, schema, ROOT))

        unknown = () if node.draft.since_2019 else _SINCE_2019
        schema = {keyword: value for keyword, value in node.schema.items() if keyword not in unknown}
        if "type" in schema:
            kinds = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
            yield _combined("anyOf", [Part(kind, schema, inner=inner) for kind in kinds])
        else:
            kinds = [kind for kind, keywords in _KEYWORDS_OF_KIND.items() if keywords & schema.keys()]
            yield from (Part(kind, schema, inner=inner) for kind in kinds)
        if "enum" in schema or "const" in schema:
            yield NOTHING if schema.get("enum") == [] else Part("enum", schema)
        if "not" in schema:
            yield Part("not", schema, inner=inner)
        for keyword in ("anyOf", "oneOf"):
            if keyword in schema:
                yield _combined(keyword, [inner(member) for member in schema[keyword]])


def _combined(kind: str, members: list[Part]) -> Part:
    if kind == "allOf":
        members = [member for member in members if member is not ANYTHING] or [ANYTHING]
    return members[0] if len(members) == 1 else Part(kind, members=members)
