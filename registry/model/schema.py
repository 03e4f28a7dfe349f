"""A whole schema, and the ways to walk it."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import astuple, replace

from registry.model import paths
from registry.model.paths import Inside
from registry.model.types import Field, List, Map, Record, Type, Union, Value

_CONTAINERS = (Record, List, Map, Union)
_FILE_TEXT = "text"


class Schema(Value, frozen=True, dict=True):
    """A schema of any format. `root` is usually a nameless record. A schema not `complete` omits fields."""

    root: Field
    version: str | None = None
    complete: bool = True
    sql_types: bool = False  # whether a text's length is part of its type, as in `varchar(20)`
    is_odcs: bool = False

    @property
    def fingerprint(self) -> str:
        """Return a hash of the content, without the version's name. It is the same on any host."""
        return digest(replace(self, version=None, sql_types=False, is_odcs=False))

    @property
    def label(self) -> str:
        return self.version or self.fingerprint[:12]

    @property
    def file_text(self) -> str | None:
        """The text that `load_schema` has read. It is no part of the value: an edited copy has none."""
        return vars(self).get(_FILE_TEXT)

    def with_file_text(self, text: str) -> "Schema":
        vars(copy := replace(self))[_FILE_TEXT] = text
        return copy

    def __copy__(self) -> "Schema":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema, astuple(self), vars(self)


def digest(value: Any) -> str:
    """Return the SHA-256 of a value's canonical JSON."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


def children(field: Field, path: str) -> list[tuple[str, Field]]:
    """Return the fields directly inside `field`, with their paths. A union's branches share its path."""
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
    """Yield `field` and all fields below it, with their paths, parents first."""
    yield path, field
    for inner_path, inner in children(field, path):
        yield from walk(inner, inner_path)


@lru_cache(16)
def fields_by_path(schema: Schema) -> Mapping[str, Field]:
    """Return the outermost field at each path. One decision asks this of a schema many times."""
    found: dict[str, Field] = {}
    for path, field in walk(schema.root):
        found.setdefault(path, field)
    return found


def with_children(field: Field, inner: tuple[Field, ...]) -> Field:
    """Return the field with other fields in the place of its `children`."""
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
    return replace(field, type=type_)


def rewrite(schema: Schema, edit: Callable[[str, Field], Field], only: str | None = None) -> Schema:
    """Return a copy in which `edit` has replaced every field, innermost first, or `only` those at a path."""

    def visit(path: str, field: Field) -> Field:
        if only is not None and not paths.within(only, path):
            return field
        if isinstance(field.type, _CONTAINERS) and (inner := children(field, path)):
            field = with_children(field, tuple([visit(*pair) for pair in inner]))
        return edit(path, field) if only is None or path == only else field

    return replace(schema, root=visit(paths.ROOT, schema.root))
