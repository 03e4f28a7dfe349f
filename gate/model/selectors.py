"""Selectors: the paths of `protect` and `erase`, in the form in which they are matched against values.

They are looser than paths, so that a small drift does not uncover a field: letter case does not count, and
a list stands for its items. A field also keeps its selector under each name that it has had.
"""

from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import TypeAlias

from gate.model.names import HEADER_PREFIX, KEY_PREFIX
from registry.model import paths
from registry.model.schema import Schema, walk
from registry.model.types import Union

# The names that lead to a field. None stands for every key of a map.
Selector: TypeAlias = tuple[str | None, ...]
# Two paths of one field.
Rename: TypeAlias = tuple[str, str]

WHOLE_KEY = "_key"


@lru_cache(4096)
def selector_of(path: str) -> Selector:
    steps = (each for each in paths.steps(path) if each is not paths.Inside.ITEMS)
    return tuple(each.casefold() if isinstance(each, str) else None for each in steps)


def as_column_name(selector: Selector) -> Selector:
    """Return the selector of the field whose column has this name, as `ship.city` has `ship__city`."""
    first = selector[0] if len(selector) == 1 and selector[0] else ""
    prefix = next((each for each in (KEY_PREFIX, HEADER_PREFIX) if first.startswith(each)), "")
    name, *inner = first.removeprefix(prefix).split("__")
    return (prefix + name, *inner) if name and all(inner) and prefix != HEADER_PREFIX else selector


def with_key_prefix(path: str) -> str:
    """Spell a path into the key, such as `_key.id`, as `key_columns` does."""
    first, *rest = paths.steps(path) or [""]
    if first == WHOLE_KEY and rest and isinstance(rest[0], str):
        return paths.join([KEY_PREFIX + rest[0], *rest[1:]])
    return path


def is_beside_value(path: str) -> bool:
    """Tell whether a path names the key, one of its fields or a header."""
    return path == WHOLE_KEY or path.lstrip('"').startswith((KEY_PREFIX, HEADER_PREFIX))


def without_prefix(selector: Selector, prefix: str) -> Selector:
    """Return the selector within the key or the headers. A field's own name also counts in those."""
    return (selector[0].removeprefix(prefix), *selector[1:]) if selector and selector[0] else selector


def covers(outer: Selector, inner: Selector) -> bool:
    """Tell whether `outer` selects all that `inner` does."""
    return len(outer) <= len(inner) and all(a in (None, b) for a, b in zip(outer, inner, strict=False))


def overlaps(first: Selector, second: Selector) -> bool:
    return all(a == b or None in (a, b) for a, b in zip(first, second, strict=False))


def outermost(selectors: Collection[Selector]) -> frozenset[Selector]:
    """Leave out each selector that another covers, so that no value is selected twice."""
    return frozenset(a for a in selectors if not any(b != a and covers(b, a) for b in selectors))


def with_renames(selectors: Iterable[Selector], renames: Collection[Rename]) -> frozenset[Selector]:
    """Add the selectors that the fields have under their other names, earlier or later."""
    pairs = [(selector_of(a), selector_of(b)) for old, new in renames for a, b in ((old, new), (new, old))]
    found = set(selectors)
    for _ in renames:
        more = {new + each[len(old) :] for old, new in pairs for each in found if covers(old, each)}
        more |= {new for old, new in pairs for each in found if covers(each, old)}
        if more <= found:
            break
        found = set(outermost(found | more))
    return outermost(found)


@lru_cache(256)
def aliases_in(schema: Schema) -> frozenset[Rename]:
    """Pair each field with its aliases. A Protobuf field's number is one, since a rename keeps it."""
    return frozenset(
        (paths.child(paths.parent(path), alias), path)
        for path, field in walk(schema.root)
        if path != paths.ROOT
        for alias in (field.aliases if field.number is None else (*field.aliases, f"#{field.number}"))
    )


@lru_cache(1024)
def in_schema(selectors: frozenset[Selector], schema: Schema) -> frozenset[Selector]:
    """Add the selectors that a schema's aliases give, and those that pass the tag of a union's branch."""
    found = set(with_renames(selectors, aliases_in(schema)))
    unions = {selector_of(path) for path, field in walk(schema.root) if isinstance(field.type, Union)}
    for union in sorted(unions, key=len, reverse=True):
        found |= set(_through(union, found))
    return frozenset(found)


def _through(union: Selector, selectors: Iterable[Selector]) -> Iterator[Selector]:
    for each in selectors:
        if len(each) > len(union) and overlaps(union, each):
            yield (*each[: len(union)], None, *each[len(union) :])
