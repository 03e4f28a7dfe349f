"""Reads a serialized `FileDescriptorProto`, which Confluent's clients send in base64 instead of text."""

import base64
import re
from functools import lru_cache
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.message import DecodeError

from registry.errors import SchemaError, located
from registry.formats.protobuf import syntax
from registry.formats.protobuf.descriptor_options import file_descriptor_class, options_of, text_of
from registry.formats.protobuf.maps import with_maps_folded
from registry.formats.protobuf.parser import parse
from registry.formats.protobuf.printer import file_text
from registry.formats.protobuf.syntax import Field, File, Message, Option, Range, Word
from registry.formats.protobuf.tokens import MAX_NESTING, MAX_TOKENS, is_number, unescaped
from registry.wording import shortened

EDITIONS = {"2023": 1000, "2024": 1001}
VISIBILITIES = ("", "local", "export")
_KINDS = {number: name.removeprefix("TYPE_").lower() for name, number in FieldDescriptorProto.Type.items()}
_LABELS = {number: name.removeprefix("LABEL_").lower() for name, number in FieldDescriptorProto.Label.items()}
_BASE64 = re.compile(r"\s*+[A-Za-z0-9+/][A-Za-z0-9+/\r\n]*+={0,2}\s*+")
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_DOTTED_NAME = re.compile(r"\.?[A-Za-z_]\w*+(?:\.[A-Za-z_]\w*+)*+", re.ASCII)
_DAMAGED = "it is neither `.proto` text nor a file descriptor in base64. Send one of the two."


def is_descriptor(text: str) -> bool:
    return _BASE64.fullmatch(text) is not None and not text.lstrip().startswith("//")


def parse_either(text: str) -> File:
    """Parse `.proto` text or a descriptor in base64."""
    return _from_base64(text) if is_descriptor(text) else parse(text)


def built_in_file(data: bytes) -> File:
    return _Converter(FileDescriptorProto.FromString(data)).file()


@lru_cache(16)
def _from_base64(text: str) -> File:
    try:
        described = file_descriptor_class().FromString(base64.b64decode(text))
        # Through text, a descriptor meets the same grammar and limits as any other schema.
        written = file_text(_Converter(described).file())
    except (DecodeError, ValueError, TypeError, IndexError):
        raise SchemaError(_DAMAGED) from None
    if not written:
        raise SchemaError(_DAMAGED)
    with located("its descriptor, written as text"):
        return parse(written)


def _name(text: str, pattern: re.Pattern[str] = _NAME) -> str:
    if not pattern.fullmatch(text):
        raise SchemaError(f"its descriptor has the name {shortened(ascii(text))}, which is not valid.")
    return text


class _Converter:
    def __init__(self, described: Any) -> None:
        self._described = described
        self._parts = 0
        editions = {number: year for year, number in EDITIONS.items()}
        self._syntax = editions.get(described.edition) or described.syntax or "proto2"
        if self._syntax not in ("proto2", "proto3", *EDITIONS):
            raise SchemaError(f"its descriptor is not of proto2, proto3 or an edition up to {max(EDITIONS)}.")

    def file(self) -> File:
        described = self._described
        if not (described.name or described.syntax or described.message_type or described.enum_type):
            raise SchemaError(_DAMAGED)
        modifiers = dict.fromkeys(described.weak_dependency, "weak")
        modifiers |= dict.fromkeys(described.public_dependency, "public")
        file = File(self._syntax, described.package and _name(described.package, _DOTTED_NAME))
        file.imports = [
            syntax.Import(text_of(each), modifiers.get(at, ""))
            for at, each in enumerate(described.dependency)
        ]
        file.imports += [syntax.Import(text_of(each), "option") for each in described.option_dependency]
        file.options = options_of(described)
        file.messages = [self._message(each, file.package, 1) for each in described.message_type]
        file.enums = list(map(self._enum, described.enum_type))
        file.extends = self._extends(described, file)
        file.services = list(map(self._service, described.service))
        return file

    def _options(self, described: Any) -> list[Option]:
        """Return a part's options. Every part passes here, so it also counts them against the limit."""
        options = options_of(described)
        self._parts += 4 * (1 + len(options))
        if self._parts > MAX_TOKENS:
            raise SchemaError(f"as text it has more than {MAX_TOKENS:,} tokens. Split it into several files.")
        return options

    def _message(self, described: Any, scope: str, depth: int) -> Message:
        if depth > MAX_NESTING:
            raise SchemaError(f"its messages nest more than {MAX_NESTING} levels deep. Flatten it.")
        message = Message(_name(described.name), options=self._options(described))
        full_name = syntax.qualified(scope, message.name)[:2000]
        message.visibility = VISIBILITIES[described.visibility]
        message.messages = [self._message(each, full_name, depth + 1) for each in described.nested_type]
        message.enums = list(map(self._enum, described.enum_type))
        message.reserved = [[Range(each.start, each.end - 1)] for each in described.reserved_range]
        message.reserved += [[_name(each)] for each in described.reserved_name]
        message.extensions = [[Range(each.start, each.end - 1)] for each in described.extension_range]
        oneofs = [syntax.Oneof(_name(each.name), [], self._options(each)) for each in described.oneof_decl]
        for each in described.field:
            in_oneof = each.HasField("oneof_index") and not each.proto3_optional
            holder = oneofs[each.oneof_index].fields if in_oneof else message.fields
            holder.append(self._field(each, message, labelled=not in_oneof))
        message.oneofs = [each for each in oneofs if each.fields]
        message.extends = self._extends(described, message)
        return with_maps_folded(message, full_name, keep_indexes=True)

    def _extends(self, described: Any, holder: File | Message) -> list[syntax.Extend]:
        found: dict[str, list[Field]] = {}
        for each in described.extension:
            found.setdefault(_name(each.extendee, _DOTTED_NAME), []).append(self._field(each, holder))
        return [syntax.Extend(*each) for each in found.items()]

    def _field(self, described: Any, holder: File | Message, *, labelled: bool = True) -> Field:
        kind, label = _KINDS[described.type], _LABELS[described.label]
        if not labelled or (
            label == "optional" and self._syntax != "proto2" and not described.proto3_optional
        ):
            label = ""
        type_ = _name(described.type_name, _DOTTED_NAME) if described.type_name else kind
        field = Field(_name(described.name), described.number, type_, label, self._options(described))
        if described.HasField("default_value"):
            field.options.append(Option(("default",), _default(text_of(described.default_value), kind)))
        if described.json_name not in ("", syntax.json_name(field.name)):
            field.options.append(Option(("json_name",), text_of(described.json_name)))
        if kind == "group" and self._syntax == "proto2":
            self._parts += len(holder.messages) // 50  # The search is linear.
            field.type = type_.rpartition(".")[2]
            field.group = holder.messages.pop([each.name for each in holder.messages].index(field.type))
        return field

    def _enum(self, described: Any) -> syntax.Enum:
        enum = syntax.Enum(_name(described.name), options=self._options(described))
        enum.visibility = VISIBILITIES[described.visibility]
        enum.constants = [syntax.Constant(_name(v.name), v.number, self._options(v)) for v in described.value]
        enum.reserved = [[Range(each.start, each.end)] for each in described.reserved_range]
        enum.reserved += [[_name(each)] for each in described.reserved_name]
        return enum

    def _service(self, described: Any) -> syntax.Service:
        methods = [
            syntax.Method(
                _name(each.name),
                _name(each.input_type, _DOTTED_NAME),
                _name(each.output_type, _DOTTED_NAME),
                each.client_streaming,
                each.server_streaming,
                self._options(each),
            )
            for each in described.method
        ]
        return syntax.Service(_name(described.name), methods, self._options(described))


def _default(text: str, kind: str) -> Word | str:
    if kind in ("string", "bytes"):
        return unescaped(text) if kind == "bytes" else text
    return Word(text if is_number(text) or text == "-inf" else _name(text))
