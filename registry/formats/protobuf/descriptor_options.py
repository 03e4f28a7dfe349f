"""Converts options to and from a descriptor's. Only Protobuf's own and Confluent's are converted."""

from contextlib import suppress
from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from google.protobuf.descriptor import FieldDescriptor

from registry.formats.protobuf.options import as_whole
from registry.formats.protobuf.printer import value_text
from registry.formats.protobuf.syntax import Option, OptionValue, Word


@cache
def file_descriptor_class() -> Any:
    """Return a `FileDescriptorProto` that knows Confluent's options, and leaves the default pool alone."""
    # Both modules need this one for the files of users.
    from registry.formats.protobuf.confluent_files import CONFLUENT_FILES, META
    from registry.formats.protobuf.linker import compile_source
    from registry.formats.protobuf.to_descriptor import fill_descriptor
    from registry.formats.source import SchemaSource

    meta = descriptor_pb2.FileDescriptorProto(name=META)
    fill_descriptor(meta, compile_source(SchemaSource("PROTOBUF", CONFLUENT_FILES[META])))
    pool = descriptor_pool.DescriptorPool()
    for data in (descriptor_pb2.DESCRIPTOR.serialized_pb, meta.SerializeToString()):
        pool.AddSerializedFile(data)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("google.protobuf.FileDescriptorProto"))


def options_of(described: Any) -> list[Option]:
    """Return the options of a descriptor of any sort."""
    return [
        Option((f"({field.full_name})" if field.is_extension else field.name,), each)
        for field, value in described.options.ListFields()
        if field.name != "uninterpreted_option"
        for each in _values(field, value)
    ]


def set_options(described: Any, options: list[Option]) -> None:
    """Give a descriptor the options that its class knows."""
    for option in options:
        name, own = option.name[0], type(described.options)()
        key = f"[{name[1:-1].removeprefix('.')}]" if name.startswith("(") else name
        with suppress(text_format.ParseError, ValueError, TypeError):
            text_format.Merge(f"{key}: {value_text(as_whole(option))}", own)
            if own.IsInitialized():
                described.options.MergeFrom(own)


def text_of(value: str | bytes) -> str:
    """Return a descriptor's string. upb gives bytes for one that is not UTF-8."""
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else value


def _values(field: Any, value: Any) -> list[OptionValue]:
    if field.message_type and field.message_type.GetOptions().map_entry:
        return [{"key": key, "value": value[key]} for key in sorted(value)]
    return [_value(field, each) for each in (value if field.is_repeated else [value])]


def _value(field: Any, value: Any) -> OptionValue:
    if field.message_type:
        members = ((inner, _values(inner, each)) for inner, each in value.ListFields())
        return {inner.name: values if inner.is_repeated else values[0] for inner, values in members}
    if field.enum_type:
        return Word(field.enum_type.values_by_number[value].name)
    if field.type in (FieldDescriptor.TYPE_STRING, FieldDescriptor.TYPE_BYTES):
        return text_of(value)
    return Word(str(value).lower())
