"""Finds what a JSON Schema's `$ref` points to: in the schema or in its references, never on the network."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urljoin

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
    """A subschema, with the resolver for the references in it, and its document's draft."""

    schema: Any
    resolver: Any
    draft: Draft


class Document:
    """A parsed JSON Schema with its references, in which `$ref` can be followed."""

    def __init__(self, source: SchemaSource, budget: Budget) -> None:
        schema = parse_json(source.text)
        self._budget = budget
        self.draft = draft_of(schema)
        self._homes: dict[int, tuple[str, Draft]] = {}  # The own address and draft of each whole document.
        self._checked: set[int] = set()
        self._targets: dict[tuple[int, str], Subschema] = {}
        self._check(schema, "")
        resource = _resource(schema, self.draft)
        try:
            registry: Registry[Any] = Registry().with_resources(self._references(source))
            self._by_name = registry.resolver()
            base = resource.id() or ""
            self.root = Subschema(schema, registry.with_resource(base, resource).resolver(base), self.draft)
            self._homes[id(schema)] = base, self.draft
        except _MALFORMED:
            raise SchemaError("an `$id` is not a valid address.") from None

    def _references(self, source: SchemaSource) -> Iterable[tuple[str, Any]]:
        """Return each reference under its name, and under its own address if that is no other's name."""
        by_name, by_address = {}, {}
        for name, text in source.references:
            with located(f"in the reference {shown(name)}"):
                schema = parse_json(text)
                self._check(schema, "")
            resource = _resource(schema, draft := draft_of(schema, self.draft))
            address = urljoin(name, resource.id() or "")
            self._homes[id(schema)] = address, draft
            by_name[name] = by_address[address] = resource
        return (by_address | by_name).items()

    def inner(self, parent: Subschema, schema: Any, path: str) -> Subschema:
        """Check a subschema of `parent`, and pair it with its resolver."""
        self._check(schema, path)
        if isinstance(schema, dict) and isinstance(schema.get("$id", schema.get("id")), str):
            try:
                return Subschema(
                    schema, parent.resolver.in_subresource(_resource(schema, parent.draft)), parent.draft
                )
            except _MALFORMED:
                raise fault(path, "the `$id` is not a valid address.") from None
        return parent._replace(schema=schema)

    def conjuncts(self, node: Subschema, path: str, through: tuple[int, ...] = ()) -> list[Subschema]:
        """Follow `$ref` and `allOf`, and return all schemas that a value must satisfy, outermost first."""
        self._budget.spend()
        schema = node.schema
        if isinstance(schema, bool):
            return [] if schema else [node._replace(schema={"enum": []})]
        if "$ref" not in schema and "allOf" not in schema:
            return [node]
        if id(schema) in through:
            raise fault(path, "a `$ref` leads back to itself without describing a value.")
        others = [self.target(node, path)] if "$ref" in schema else []
        if others and not node.draft.since_2019:
            # Before 2019-09, validators ignore whatever stands beside a $ref.
            node = node._replace(schema={key: schema[key] for key in ANNOTATIONS if key in schema})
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
            return expand(self.target(node, path))
        value = node.schema[keyword]
        written = subschemas(keyword, value, lambda schema: expand(self.inner(node, schema, path)))
        if written is value:
            self._budget.spend(steps=0, characters=len(str(value)))
        return sorted(written) if keyword in ("required", "type") and isinstance(value, list) else written

    def target(self, node: Subschema, path: str) -> Subschema:
        reference = node.schema["$ref"]
        key = (id(node.schema), reference)
        if key not in self._targets:
            found = self._look_up(node, reference, path)
            self._check(found.schema, path)
            self._targets[key] = found
        return self._targets[key]

    def _look_up(self, node: Subschema, reference: str, path: str) -> Subschema:
        # A registry names a reference by the very text of the $ref, whatever the schema's own $id is.
        for resolver in (node.resolver, self._by_name):
            with suppress(Unresolvable, *_MALFORMED):
                return self._found_by(resolver, reference, node.draft)
        raise fault(
            path,
            f"the $ref {shown(reference)} points to nothing in the schema or its references. "
            "Files and addresses are never fetched: put the target under `$defs`, or register it.",
        )

    def _found_by(self, resolver: Any, reference: str, draft: Draft) -> Subschema:
        """Follow a `$ref`. Another document keeps its own `$id` as its base address, and its own draft."""
        name, _, fragment = reference.partition("#")
        if name:
            whole = resolver.lookup(name)
            address, draft = self._homes.get(id(whole.contents), ("", draft))
            own = (
                self._by_name.lookup(address) if address and whole.contents is not self.root.schema else whole
            )
            resolver = (own if own.contents is whole.contents else whole).resolver
        found = resolver.lookup(f"#{fragment}")
        return Subschema(found.contents, found.resolver, draft)

    def _check(self, schema: Any, path: str) -> None:
        if id(schema) not in self._checked:
            check_keywords(schema, path)
            self._checked.add(id(schema))


def _resource(schema: Any, draft: Draft) -> Resource[Any]:
    return specification_with(draft).create_resource(schema)
