"""Writes a compiled file as a `FileDescriptorProto`, which clients ask for with `format=serialized`."""

import base64
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto

from registry.formats.protobuf import syntax
from registry.formats.protobuf.defaults import default_text
from registry.formats.protobuf.descriptor_options import file_descriptor_class, set_options
from registry.formats.protobuf.from_descriptor import EDITIONS, VISIBILITIES
from registry.formats.protobuf.linked import EnumType, LinkedField, LinkedFile, MessageType, Scope
from registry.formats.protobuf.options import value_of

_FILE_NAME = "default"  # A registry does not know a file's name, and Confluent's gives this one.
_NOT_OPTIONS = ("default", "json_name")


def serialized(file: LinkedFile) -> str:
    described = file_descriptor_class()(name=_FILE_NAME)
    fill_descriptor(described, file)
    return base64.b64encode(described.SerializeToString(deterministic=True)).decode()


def fill_descriptor(described: Any, file: LinkedFile) -> None:
    node = file.node
    if node.package:
        described.package = node.package
    if node.is_edition:
        described.syntax, described.edition = "editions", EDITIONS[node.syntax]
    elif not node.is_proto2:
        described.syntax = node.syntax
    # A client could not load a file with an import that it cannot get.
    imports = {each.name: each.modifier for each in node.imports if each.modifier != "option"}
    for at, name in enumerate(each for each in imports if each not in file.missing):
        described.dependency.append(name)
        if imports[name]:
            getattr(described, f"{imports[name]}_dependency").append(at)
    set_options(described, node.options)
    _definitions(described, described.message_type, file, node)
    for service in node.services:
        set_options(own := described.service.add(name=service.name), service.options)
        for each in service.methods:
            method = own.method.add(
                name=each.name,
                input_type=f".{file.rpc_types[service.name, each.request]}",
                output_type=f".{file.rpc_types[service.name, each.response]}",
                client_streaming=each.streams_request or None,
                server_streaming=each.streams_response or None,
            )
            set_options(method, each.options)


def _definitions(described: Any, messages: Any, scope: Scope, file: syntax.File) -> None:
    for message in scope.messages:
        _message(messages.add(), message, file)
    for enum in scope.enums:
        _enum(described.enum_type.add(), enum)
    for extension in scope.extensions:
        _field(described.extension.add(), extension, file)


def _message(described: Any, message: MessageType, file: syntax.File) -> None:
    node = message.node
    _common(described, node, past_end=1)
    for first, last in syntax.ranges(node.extensions):
        described.extension_range.add(start=first, end=last + 1)
    oneofs = {each.name: at for at, each in enumerate(node.oneofs)}
    for oneof in node.oneofs:
        set_options(described.oneof_decl.add(name=oneof.name), oneof.options)
    taken = {*oneofs, *(each.node.name for each in message.fields)}
    for field in _in_order(message):
        _field(own := described.field.add(), field, file)
        if field.oneof:
            own.oneof_index = oneofs[field.oneof]
        elif own.proto3_optional:  # Such a field is the only member of a oneof of its own.
            name = "_" + field.node.name.removeprefix("_")
            while name in taken:
                name = f"X{name}"
            taken.add(name)
            own.oneof_index = len(described.oneof_decl)
            described.oneof_decl.add(name=name)
    _definitions(described, described.nested_type, message, file)


def _in_order(message: MessageType) -> list[LinkedField]:
    """Return the fields as they are declared, with each oneof's where its first number belongs."""
    oneofs: dict[str, list[LinkedField]] = {}
    for field in message.fields:
        if field.oneof:
            oneofs.setdefault(field.oneof, []).append(field)
    waiting, fields = list(reversed(oneofs.values())), list[LinkedField]()
    for field in (each for each in message.fields if not each.oneof):
        while waiting and waiting[-1][0].number < field.number:
            fields += waiting.pop()
        fields.append(field)
    return fields + [each for members in reversed(waiting) for each in members]


def _field(described: Any, field: LinkedField, file: syntax.File) -> None:
    node = field.node
    label = "repeated" if field.is_repeated else node.label or "optional"
    described.name, described.number = node.name, node.number
    described.label = FieldDescriptorProto.Label.Value(f"LABEL_{label.upper()}")
    described.type = FieldDescriptorProto.Type.Value(f"TYPE_{'GROUP' if node.group else field.kind.upper()}")
    if named := field.message or field.enum:
        described.type_name = f".{named.full_name}"
    if field.extendee:
        described.extendee = f".{field.extendee.full_name}"
    if node.label == "optional" and not file.is_proto2:
        described.proto3_optional = True
    if (default := default_text(field)) is not None:
        described.default_value = default
    if isinstance(json_name := value_of(node.options, "json_name"), str):
        described.json_name = json_name.encode(errors="replace").decode()
    set_options(described, [each for each in node.options if each.name[0] not in _NOT_OPTIONS])


def _enum(described: Any, enum: EnumType) -> None:
    _common(described, enum.node, past_end=0)
    for each in enum.node.constants:
        set_options(described.value.add(name=each.name, number=each.number), each.options)


def _common(described: Any, node: syntax.Message | syntax.Enum, *, past_end: int) -> None:
    described.name = node.name
    if node.visibility:
        described.visibility = VISIBILITIES.index(node.visibility)
    for first, last in syntax.ranges(node.reserved):
        described.reserved_range.add(start=first, end=last + past_end)
    described.reserved_name.extend(syntax.names(node.reserved))
    set_options(described, node.options)
