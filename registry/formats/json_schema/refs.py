"""Finds what a JSON Schema's `$ref` points to: in the schema or in its references, never on the network."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from registry.errors import SchemaError, located
from registry.formats.json_schema.drafts import Draft, draft_of
from registry.formats.json_schema.keywords import ANNOTATIONS, SIGNIFICANT, check_keywords, subschemas
from registry.formats.json_text import parse_json
from registry.formats.limits import Budget, fault
from registry.formats.source import SchemaSource
from registry.formats.values import shown

# What `referencing` raises when a pointer or an id leads through something that is not a schema.
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError)


class Subschema(NamedTuple):
    """A subschema, with the resolver for the references in it."""

    schema: Any
    resolver: Any


class Document:
    """A parsed JSON Schema with its references, in which `$ref` can be followed."""

    def __init__(self, source: SchemaSource, budget: Budget) -> None:
        schema = parse_json(source.text)
        self._budget = budget
        self.draft = draft_of(schema)
        self._checked: set[int] = set()
        self._targets: dict[tuple[int, str], Subschema] = {}
        self._check(schema, "")
        resource = _resource(schema, self.draft)
        try:
            registry: Registry[Any] = Registry().with_resources(self._references(source))
            self._by_name = registry.resolver()
            base = resource.id() or ""
            self.root = Subschema(schema, registry.with_resource(base, resource).resolver(base))
        except _MALFORMED:
            raise SchemaError("an `$id` is not a valid address.") from None

    def _references(self, source: SchemaSource) -> Iterator[tuple[str, Any]]:
        for name, text in source.references:
            with located(f"in the reference {shown(name)}"):
                schema = parse_json(text)
                self._check(schema, "")
            yield name, _resource(schema, draft_of(schema, self.draft))

    def inner(self, parent: Subschema, schema: Any, path: str) -> Subschema:
        """Check a subschema of `parent`, and pair it with its resolver."""
        self._check(schema, path)
        if isinstance(schema, dict) and isinstance(schema.get("$id", schema.get("id")), str):
            try:
                return Subschema(schema, parent.resolver.in_subresource(_resource(schema, self.draft)))
            except _MALFORMED:
                raise fault(path, "the `$id` is not a valid address.") from None
        return Subschema(schema, parent.resolver)

    def conjuncts(self, node: Subschema, path: str, through: tuple[int, ...] = ()) -> list[Subschema]:
        """Follow `$ref` and `allOf`, and return all schemas that a value must satisfy, outermost first."""
        self._budget.spend()
        schema = node.schema
        if isinstance(schema, bool):
            return [] if schema else [Subschema({"enum": []}, node.resolver)]
        if "$ref" not in schema and "allOf" not in schema:
            return [node]
        if id(schema) in through:
            raise fault(path, "a `$ref` leads back to itself without describing a value.")
        others = [self._target(node, path)] if "$ref" in schema else []
        if others and not self.draft.since_2019:
            # Before 2019-09, validators ignore whatever stands beside a $ref.
            node = Subschema({key: schema[key] for key in ANNOTATIONS if key in schema}, node.resolver)
        others += [self.inner(node, other, path) for other in node.schema.get("allOf", ())]
        found = [node]
        with self._budget.nested(path):
            for other in others:
                found += self.conjuncts(other, path, (*through, id(schema)))
        return found

    def written_out(self, node: Subschema, keyword: str, path: str, through: tuple[int, ...] = ()) -> Any:
        """Return a keyword's value without docs and with each `$ref` inlined, so that any change shows."""

        def expand(inner: Subschema) -> Any:
            if isinstance(inner.schema, bool):
                return inner.schema
            if id(inner.schema) in through:
                return {"$recursion": len(through) - through.index(id(inner.schema))}
            with self._budget.nested(path):
                keywords = [key for key in inner.schema if key in SIGNIFICANT]
                deeper = (*through, id(inner.schema))
                found = {key: self.written_out(inner, key, path, deeper) for key in keywords}
            return found["$ref"] if keywords == ["$ref"] else found

        self._budget.spend()
        if keyword == "$ref":
            return expand(self._target(node, path))
        value = node.schema[keyword]
        written = subschemas(keyword, value, lambda schema: expand(self.inner(node, schema, path)))
        if written is value:
            self._budget.spend(steps=0, characters=len(str(value)))
        return sorted(written) if keyword in ("required", "type") and isinstance(value, list) else written

    def _target(self, node: Subschema, path: str) -> Subschema:
        reference = node.schema["$ref"]
        key = (id(node.schema), reference)
        if key not in self._targets:
            self._targets[key] = self._look_up(node, reference, path)
            self._check(self._targets[key].schema, path)
        return self._targets[key]

    def _look_up(self, node: Subschema, reference: str, path: str) -> Subschema:
        # A registry names a reference by the very text of the $ref, whatever the schema's own $id is.
        for resolver in (node.resolver, self._by_name):
            with suppress(Unresolvable, *_MALFORMED):
                found = resolver.lookup(reference)
                return Subschema(found.contents, found.resolver)
        raise fault(
            path,
            f"the $ref {shown(reference)} points to nothing in the schema or its references. "
            "Files and addresses are never fetched: put the target under `$defs`, or register it.",
        )

    def _check(self, schema: Any, path: str) -> None:
        if id(schema) not in self._checked:
            check_keywords(schema, path)
            self._checked.add(id(schema))


def _resource(schema: Any, draft: Draft) -> Resource[Any]:
    return specification_with(draft).create_resource(schema)
