"""The fields that a stream hashes, drops or keeps unquoted, and a schema as it is once they are protected."""

from collections.abc import Collection, Mapping
from functools import lru_cache

from msgspec.structs import replace

from gate.model.names import HEADER_PREFIX, KEY_PREFIX
from gate.model.selectors import (
    WHOLE_KEY,
    Rename,
    Selector,
    as_column_name,
    covers,
    in_schema,
    outermost,
    overlaps,
    selector_of,
    with_renames,
    without_prefix,
)
from registry.model import paths
from registry.model.schema import Schema, rewrite
from registry.model.types import Field, List, Record, Scalar, String, Type, Value

HASH, DROP, KEEP = "hash", "drop", "keep"


class Protection(Value, frozen=True):
    """The selectors of the fields that land `hashed`, are `dropped`, or are `kept` and never quoted."""

    hashed: frozenset[Selector] = frozenset()
    dropped: frozenset[Selector] = frozenset()
    kept: frozenset[Selector] = frozenset()

    @classmethod
    def of(cls, protect: Mapping[str, str], renames: Collection[Rename] = ()) -> "Protection":
        def selectors(mode: str) -> frozenset[Selector]:
            named = {selector_of(path) for path in protect if protect[path] == mode}
            return with_renames(named | set(map(as_column_name, named)), renames)

        return cls(selectors(HASH), selectors(DROP), selectors(KEEP))

    def __bool__(self) -> bool:
        return bool(self.hashed or self.dropped or self.kept)

    @property
    def changes_values(self) -> bool:
        return bool(self.hashed or self.dropped)

    def mode(self, path: str) -> str | None:
        """Return the mode of a whole field, or of a column that `key_columns` or `header_columns` makes."""
        own, selector = self._around(path)
        modes = {DROP: own.dropped, HASH: own.hashed, KEEP: own.kept}
        return next((mode for mode, some in modes.items() if any(covers(s, selector) for s in some)), None)

    def touches(self, path: str) -> bool:
        """Tell whether a field is protected, or has a protected field inside."""
        own, selector = self._around(path)
        return any(overlaps(each, selector) for each in own.hashed | own.dropped | own.kept)

    def in_schema(self, schema: Schema) -> "Protection":
        return Protection(*(in_schema(each, schema) for each in (self.hashed, self.dropped, self.kept)))

    def inside(self, path: str) -> "Protection":
        """Return the protection of what lies in a column, with selectors that start there."""
        own, outer = self._around(path)

        def inner(some: frozenset[Selector]) -> frozenset[Selector]:
            return outermost({each[len(outer) :] for each in some if overlaps(each, outer)})

        return Protection(inner(own.hashed), inner(own.dropped), inner(own.kept))

    @property
    def of_key(self) -> "Protection":
        """The protection within a message's key. A key's field is protected as the value's of that name."""
        return self._within(KEY_PREFIX)

    def _within(self, prefix: str) -> "Protection":
        def inner(some: frozenset[Selector]) -> frozenset[Selector]:
            is_whole = prefix == KEY_PREFIX and (WHOLE_KEY,) in some
            return outermost({()} if is_whole else {without_prefix(each, prefix) for each in some})

        return Protection(inner(self.hashed), inner(self.dropped), inner(self.kept))

    def _around(self, path: str) -> tuple["Protection", Selector]:
        selector = selector_of(path)
        for prefix in (KEY_PREFIX, HEADER_PREFIX):
            if (inner := without_prefix(selector, prefix)) != selector:
                return self._within(prefix), inner
        return self, selector


def hashed_type(type_: Type) -> Type:
    """Return the type of a hashed field's column. In a list or an object, each value is hashed alone."""
    if isinstance(type_, List):
        return List(replace(type_.item, type=hashed_type(type_.item.type)))
    return String() if isinstance(type_, Scalar) else type_


@lru_cache(256)
def protected_schema(schema: Schema, protection: Protection) -> Schema:
    """Return a schema without its dropped fields, and with text for its hashed ones.

    A protected field has no enum, since the gate would quote a value that is not among its symbols.
    """
    own = protection.in_schema(schema)

    def edit(path: str, field: Field) -> Field:
        if isinstance(field.type, Record):
            inner = (each for each in field.type.fields if own.mode(paths.child(path, each.name)) != DROP)
            field = replace(field, type=replace(field.type, fields=tuple(inner)))
        if (mode := own.mode(path)) != HASH:
            return replace(field, enum=None) if mode else field
        field = replace(field, enum=None, constraints=(), unjudged=(), unit=None)
        if not isinstance(field.type, Scalar):
            return field
        default = field.default if field.default in (None, "null") else '""'
        return replace(field, type=String(), default=default, encoded=None)

    return rewrite(schema, edit)
