"""Compiles a schema: follows its imports through its references, and resolves the names of types."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from registry.errors import SchemaError, located
from registry.formats.protobuf import syntax
from registry.formats.protobuf.built_in import built_in
from registry.formats.protobuf.checks import check_readable
from registry.formats.protobuf.from_descriptor import parse_either
from registry.formats.protobuf.linked import EnumType, LinkedField, LinkedFile, MessageType, Scope
from registry.formats.protobuf.options import value_of
from registry.formats.protobuf.symbols import Symbols
from registry.formats.protobuf.syntax import Word, qualified
from registry.formats.protobuf.tokens import MAX_TOKENS, line_fault
from registry.formats.source import SchemaSource
from registry.wording import shortened

_ROOT = None
_Features = Mapping[str, object]
_IMPLICIT, _CLOSED = Word("IMPLICIT"), Word("CLOSED")


class _Pending(NamedTuple):
    """A scope whose fields are linked once all of its file's names are declared."""

    scope: Scope
    node: syntax.File | syntax.Message
    features: _Features


def compile_source(source: SchemaSource) -> LinkedFile:
    return _compile(source.text, source.references)


@lru_cache(16)
def _compile(text: str, references: tuple[tuple[str, str], ...]) -> LinkedFile:
    files = _with_imports(text, dict(references))
    needs = {name: [each.name for each in file.imports if each.name in files] for name, file in files.items()}
    try:
        order = list(TopologicalSorter[str | None](needs).static_order())
    except CycleError as error:
        circle = shortened(" -> ".join(reversed(error.args[1])))
        raise SchemaError(f"its imports form a circle: {circle}. Remove one.") from None
    symbols, linked = Symbols(), dict[str | None, LinkedFile]()
    for name in order:
        with _inside(name):
            linked[name] = _Linker(files[name], symbols).link(name)
    for name, file in linked.items():
        with _inside(name):
            check_readable(file)
    linked[_ROOT].extension_names = symbols.extension_names
    return linked[_ROOT]


def _inside(name: str | None) -> AbstractContextManager[None]:
    return nullcontext() if name is _ROOT else located(f"in its import {shortened(name)}")


def _with_imports(text: str, references: Mapping[str, str]) -> dict[str | None, syntax.File]:
    """Parse a schema and all that it imports. A reference cannot replace a file that is built in."""
    files: dict[str | None, syntax.File] = {_ROOT: parse_either(text)}
    pending, tokens = list(files[_ROOT].imports), files[_ROOT].tokens
    while pending:
        if (name := pending.pop().name) in files:
            continue
        with _inside(name):
            file = built_in(name) or (parse_either(references[name]) if name in references else None)
        if file:
            files[name], tokens = file, tokens + file.tokens
            pending += file.imports
        if tokens > MAX_TOKENS:
            raise SchemaError(f"with its imports it has more than {MAX_TOKENS:,} tokens. Import less.")
    return files


class _Linker:
    def __init__(self, file: syntax.File, symbols: Symbols) -> None:
        self._file = file
        self._symbols = symbols

    def link(self, name: str | None) -> LinkedFile:
        file, linked = self._file, LinkedFile(self._file.package, self._file)
        linked.missing = self._symbols.begin_file(name, file)
        implied = {"field_presence": _IMPLICIT} if file.syntax == "proto3" else {}
        features = self._features({"enum_type": _CLOSED} if file.is_proto2 else implied, file.options)
        for pending in list(self._declare(linked, file, features)):
            self._link_fields(*pending)
        for service in file.services:
            self._symbols.declare(scope := qualified(file.package, service.name), None, service.line)
            for method in service.methods:
                self._symbols.declare(qualified(scope, method.name), None, method.line)
                for written in (method.request, method.response):
                    found = self._message(written, scope, method.line)
                    linked.rpc_types[service.name, written] = found.full_name
        return linked

    def _features(self, inherited: _Features, options: list[syntax.Option]) -> _Features:
        own = value_of(options, "features") if self._file.is_edition else None
        known = ("field_presence", "enum_type", "message_encoding")
        return {**inherited, **{k: own[k] for k in known if k in own}} if isinstance(own, dict) else inherited

    def _declare(
        self, scope: Scope, node: syntax.File | syntax.Message, features: _Features
    ) -> Iterator[_Pending]:
        yield _Pending(scope, node, features)
        fields = [each for extend in node.extends for each in extend.fields]
        names: list[syntax.Field | syntax.Oneof | syntax.Constant] = []
        if isinstance(node, syntax.Message):
            fields, names = [*node.all_fields, *fields], [*node.oneofs]
        implied = (each.group or _entry(each) for each in fields if each.group or each.key)
        for inner in (*node.messages, *implied):
            message = MessageType(qualified(scope.full_name, inner.name), inner, self._file.package)
            self._symbols.declare(message.full_name, message, inner.line)
            scope.messages.append(message)
            yield from self._declare(message, inner, self._features(features, inner.options))
        for each in node.enums:
            is_closed = self._features(features, each.options).get("enum_type") == _CLOSED
            scope.enums.append(enum := EnumType(qualified(scope.full_name, each.name), each, is_closed))
            self._symbols.declare(enum.full_name, enum, each.line)
            names += each.constants  # They are their enum's siblings.
        for named in (*fields, *names):
            self._symbols.declare(qualified(scope.full_name, named.name), None, named.line)

    def _link_fields(self, scope: Scope, node: syntax.File | syntax.Message, features: _Features) -> None:
        if isinstance(scope, MessageType):
            scope.fields += (self._field(each, scope, features) for each in scope.node.fields)
            for oneof in scope.node.oneofs:
                scope.fields += (self._field(each, scope, features, oneof.name) for each in oneof.fields)
        for extend in node.extends:
            extendee = self._message(extend.extendee, scope.full_name, extend.line)
            for each in extend.fields:
                field = self._field(each, scope, features)
                field.extendee, field.has_presence = extendee, not field.is_repeated
                scope.extensions.append(field)
                extendee.extended_by.append(field)
                self._symbols.extension_names.add(field.full_name)

    def _field(
        self, node: syntax.Field, scope: Scope, inherited: _Features, oneof: str | None = None
    ) -> LinkedField:
        field = LinkedField(node, scope.full_name, node.type, oneof=oneof)
        if node.key or node.type not in syntax.SCALARS:
            written = syntax.entry_name(node.name) if node.key else node.type
            found = self._symbols.resolve(written, scope.full_name, node.line)
            if isinstance(found, MessageType):
                field.kind, field.message = "message", found
            else:
                field.kind, field.enum = "enum", found
        features = self._features(inherited, node.options)
        presence = features.get("field_presence")
        field.is_repeated = node.label == "repeated" or node.key is not None
        field.is_required = node.label == "required" or presence == Word("LEGACY_REQUIRED")
        field.has_presence = not field.is_repeated and bool(
            field.message or oneof or node.label or presence != _IMPLICIT
        )
        in_map = field.map_entry or (isinstance(scope, MessageType) and scope.node.is_map_entry)
        asks = features.get("message_encoding") == Word("DELIMITED")
        field.is_delimited = bool(node.group or (asks and field.message and not in_map))
        return field

    def _message(self, written: str, scope: str, line: int) -> MessageType:
        found = self._symbols.resolve(written, scope, line)
        if not isinstance(found, MessageType):
            raise line_fault(line, f"`{written}` is an enum. Name a message.")
        return found


def _entry(field: syntax.Field) -> syntax.Message:
    """Return the message that a map field stands for."""
    key = syntax.Field("key", 1, field.key or "", line=field.line)
    value = syntax.Field("value", 2, field.type, line=field.line)
    options = [syntax.Option(("map_entry",), syntax.TRUE)]
    return syntax.Message(syntax.entry_name(field.name), [key, value], options=options, line=field.line)
