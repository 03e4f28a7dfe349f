"""Reads one message of a Protobuf schema into the common model."""

from collections.abc import Callable, Container, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from registry.errors import SchemaError
from registry.formats.connect import standing_for
from registry.formats.limits import Budget
from registry.formats.protobuf import syntax
from registry.formats.protobuf.cycles import endless_messages
from registry.formats.protobuf.defaults import default_text
from registry.formats.protobuf.linked import EnumType, LinkedField, MessageType
from registry.formats.protobuf.linker import compile_source
from registry.formats.protobuf.messages import chosen_message
from registry.formats.protobuf.meta import field_params, field_tags, message_params
from registry.formats.protobuf.options import value_of
from registry.formats.protobuf.well_known import (
    DURATION,
    SCALAR_TYPES,
    TIMESTAMP,
    WellKnown,
    declared_decimal,
    well_known,
)
from registry.formats.source import SchemaSource
from registry.formats.values import annotated, canonical_json
from registry.model import paths
from registry.model.paths import Inside
from registry.model.schema import Schema
from registry.model.types import (
    INT32,
    Binary,
    Decimal,
    Field,
    Json,
    List,
    Map,
    Record,
    Recursion,
    Retired,
    String,
)

_DECIMAL_PARTS = Record((Field("value", Binary()), Field("scale", INT32)))
_ANNOTATIONS = ("unit", "meaning", "x-unit", "x-meaning")


class _Stated(NamedTuple):
    """What a field's options say."""

    annotations: dict[str, object]
    default: str | None
    decimal: Decimal | None


@lru_cache(16)
def read_protobuf(source: SchemaSource) -> Schema:
    return _read(source)[0]


def tagged_paths(source: SchemaSource, is_tagged: Callable[[str, set[str]], bool]) -> Iterator[str]:
    """Yield the paths of the fields that `is_tagged` accepts, given each one's full name and its tags."""
    return (path for path, field in _read(source)[1] if is_tagged(field.full_name, field_tags(field)))


def declaring_lines(source: SchemaSource) -> dict[str, int]:
    """Return the line of each path whose field is declared in the source's own text."""
    own = compile_source(source)
    scopes = {own.full_name, *(each.full_name for each in own.all_messages())}
    return {path: field.node.line for path, field in _read(source)[1] if field.scope in scopes}


def _read(source: SchemaSource) -> tuple[Schema, list[tuple[str, LinkedField]]]:
    """Return the schema and each path's field. If it is too large, its recursive parts become JSON."""
    if (root := chosen_message(source)) is None:
        return Schema(Field("", Record(()))), []
    try:
        field = (reader := _Reader()).message(root, paths.ROOT)
    except SchemaError:
        endless, definitions = endless_messages(root)
        if not endless:
            raise
        field = (reader := _Reader(endless, definitions)).message(root, paths.ROOT)
    return Schema(field), reader.declared


class _Reader:
    """Reads the `opaque` messages as JSON. The hash of their `definitions` shows when they change."""

    def __init__(self, opaque: Container[MessageType] = (), definitions: str = "") -> None:
        self._opaque, self._definitions = opaque, definitions
        self.declared: list[tuple[str, LinkedField]] = []
        self._enclosing: list[MessageType] = []
        self._budget = Budget()
        # A message is read at each of its uses, but its options need to be read only once.
        self._stated, self._record, self._symbols = cache(_stated), cache(_empty_record), cache(_symbols)

    def message(self, message: MessageType, path: str) -> Field:
        if message in self._enclosing:
            return Field("", Recursion(len(self._enclosing) - self._enclosing.index(message)))
        self._enclosing.append(message)
        with self._budget.nested(path):
            fields = tuple([self._member(*each, path) for each in message.members.items()])
        self._enclosing.pop()
        record, annotations = self._record(message)
        self._budget.spend(steps=len(record.retired))
        return annotated(Field("", replace(record, fields=fields)), annotations, path)

    def _member(self, name: str, declared: LinkedField, parent: str) -> Field:
        self.declared.append((path := paths.child(parent, name), declared))
        if declared.map_entry:
            key, value = declared.map_entry.fields
            values = self._item(value, declared, paths.child(path, Inside.VALUES))
            field = Field("", Map(values), encoding=f"map by {key.kind}")
        elif declared.is_repeated:
            field = Field("", List(self._item(declared, declared, paths.child(path, Inside.ITEMS))))
        else:
            field = self._value(declared, declared, path)
        stated = self._stated(declared)
        field = replace(
            annotated(field, stated.annotations, path) if stated.annotations else field,
            name=name,
            number=declared.number,
            required=declared.is_required,
            nullable=declared.has_presence and not declared.is_required,
            default=stated.default,
        )
        return self._budget.count(path, field)

    def _item(self, typed: LinkedField, declared: LinkedField, path: str) -> Field:
        with self._budget.nested(path):
            return self._budget.count(path, self._value(typed, declared, path))

    def _value(self, typed: LinkedField, declared: LinkedField, path: str) -> Field:
        """Convert one value of the field `typed`. For a map, the options are on the field `declared`."""
        if typed.message is None:
            names = self._symbols(typed.enum) if typed.enum else None
            return Field("", SCALAR_TYPES[typed.kind], enum=names, encoding=typed.kind)
        field = Field("", Json(), encoding=typed.message.node.name)
        match well_known(typed.message):
            case None if typed.message in self._opaque:
                return replace(field, unjudged=(("definitions", canonical_json(self._definitions)),))
            case None:
                return self.message(typed.message, path)
            case WellKnown.TIMESTAMP:
                return replace(field, type=TIMESTAMP)
            case WellKnown.DURATION:
                return replace(field, type=DURATION, unit="s")
            case WellKnown.WRAPPER:
                return replace(field, type=SCALAR_TYPES[typed.message.fields[0].kind])
            case WellKnown.DECIMAL if decimal := self._stated(declared).decimal:
                return replace(field, type=decimal)
            case WellKnown.DECIMAL:
                return standing_for(replace(field, type=_DECIMAL_PARTS), String())
        return field


def _stated(field: LinkedField) -> _Stated:
    params = field_params(field)
    annotations: dict[str, object] = {key: params[key] for key in _ANNOTATIONS if key in params}
    if value_of(field.node.options, "deprecated") == syntax.TRUE:
        annotations["deprecated"] = True
    return _Stated(annotations, _default(field), declared_decimal(params))


def _empty_record(message: MessageType) -> tuple[Record, dict[str, str]]:
    """Return a message's record without its fields, and its params."""
    retired = tuple(Retired(*each) for each in sorted(syntax.ranges(message.node.reserved)))
    return Record((), retired=retired), message_params(message)


def _symbols(enum: EnumType) -> frozenset[str]:
    return frozenset(map(canonical_json, enum.names.values()))


def _default(field: LinkedField) -> str | None:
    text = default_text(field)
    is_text = field.kind in ("string", "bytes", "enum") or (text or "").endswith(("inf", "nan"))
    return canonical_json(text) if is_text and text is not None else text
