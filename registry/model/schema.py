"""A whole schema, and the ways to walk it."""

import hashlib
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from registry.model import paths
from registry.model.paths import Inside
from registry.model.types import Field, List, Map, Record, Type, Union, Value


class Schema(Value, frozen=True):
    """`root` is a nameless field, usually a record. A schema that is not `complete` omits fields."""

    root: Field
    version: str | None = None
    complete: bool = True

    @property
    def fingerprint(self) -> str:
        """Identifies the content on any host. The version's name plays no part."""
        return digest(replace(self, version=None))

    @property
    def label(self) -> str:
        return self.version or self.fingerprint[:12]


def digest(value: Any) -> str:
    """The SHA-256 of a value's canonical JSON."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


def children(field: Field, path: str) -> list[tuple[str, Field]]:
    """The fields directly inside this one. A union's branches share the union's path."""
    match field.type:
        case Record(fields):
            return [(paths.child(path, inner.name), inner) for inner in fields]
        case List(item):
            return [(paths.child(path, Inside.ITEMS), item)]
        case Map(value):
            return [(paths.child(path, Inside.VALUES), value)]
        case Union(branches):
            return [(path, branch) for branch in branches]
        case _:
            return []


def walk(field: Field, path: str = paths.ROOT) -> Iterator[tuple[str, Field]]:
    """This field and all below it, parents first."""
    yield path, field
    for inner_path, inner in children(field, path):
        yield from walk(inner, inner_path)


def fields_by_path(schema: Schema) -> dict[str, Field]:
    """The outermost field at each path."""
    found: dict[str, Field] = {}
    for path, field in walk(schema.root):
        found.setdefault(path, field)
    return found


def rewrite(schema: Schema, edit: Callable[[str, Field], Field]) -> Schema:
    """A copy in which `edit` has replaced every field, innermost first."""

    def visit(path: str, field: Field) -> Field:
        inner = tuple(visit(*pair) for pair in children(field, path))
        type_: Type = field.type
        match type_:
            case Record():
                type_ = replace(type_, fields=inner)
            case List():
                type_ = List(inner[0])
            case Map():
                type_ = Map(inner[0])
            case Union():
                type_ = Union(inner)
        return edit(path, replace(field, type=type_))

    return replace(schema, root=visit(paths.ROOT, schema.root))
