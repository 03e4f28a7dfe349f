"""Protobuf's implementation of `SchemaFormat`. It loads the rest of the package only when that is needed."""

import re
from collections.abc import Iterable
from functools import cache
from importlib import import_module

from registry.compatibility.levels import JsonPolicy
from registry.compatibility.problems import Problem
from registry.errors import SchemaError
from registry.formats.base import SchemaFormat
from registry.formats.protobuf.tokens import BLANK
from registry.formats.source import SchemaSource
from registry.model.schema import Schema

PROTOBUF = "PROTOBUF"

_START = re.compile(
    BLANK
    + r"""(?: (?:syntax|edition) \s*+ = | package \s++ [\w.]++ \s*+ ; | import \s*+ \w*+ \s*+ ["']
            | (?:message|enum|service|extend) \s++ [\w.]++ \s*+ \{ | option \s*+ [\w.()]++ \s*+ = )""",
    re.VERBOSE,
)


def require_extra() -> None:
    if not _has_extra():
        raise SchemaError("Protobuf needs an extra. Run: pip install 'driftgate[protobuf]'")


@cache
def _has_extra() -> bool:
    try:
        for module in ("google.protobuf.descriptor_pb2", "google.type.date_pb2"):
            import_module(module)
    except ImportError:
        return False
    return True


class ProtobufFormat(SchemaFormat):
    title = "Protobuf"
    noun = "a Protobuf schema"
    hallmark = "with `syntax` and `message`"
    suffix = ".proto"

    def recognises(self, text: str) -> bool:
        return _START.match(text) is not None

    def read(self, source: SchemaSource) -> Schema:
        require_extra()
        from registry.formats.protobuf.reader import read_protobuf

        return read_protobuf(source)

    def canonical(self, text: str, *, normalize: bool, referenced: Iterable[str] = ()) -> str:
        if normalize:
            return self.normal_form(SchemaSource(PROTOBUF, text), text, referenced)
        require_extra()
        from registry.formats.protobuf.from_descriptor import parse_either
        from registry.formats.protobuf.printer import file_text

        if not (written := file_text(parse_either(text))):
            raise SchemaError("it has no statement. Define a message in it.")
        return written

    def normal_form(self, source: SchemaSource, as_sent: str, referenced: Iterable[str]) -> str:
        require_extra()
        from registry.formats.protobuf.from_descriptor import is_descriptor
        from registry.formats.protobuf.linker import compile_source
        from registry.formats.protobuf.normal_form import normalized
        from registry.formats.protobuf.printer import file_text

        return (
            file_text(normalized(compile_source(source), keep_indexes=is_descriptor(as_sent))) or source.text
        )

    def serialized(self, source: SchemaSource) -> str:
        require_extra()
        from registry.formats.protobuf.linker import compile_source
        from registry.formats.protobuf.to_descriptor import serialized

        return serialized(compile_source(source))

    def problems(self, reader: SchemaSource, writer: SchemaSource, policy: JsonPolicy) -> list[Problem]:
        require_extra()
        from registry.formats.protobuf.compatibility import protobuf_problems

        return protobuf_problems(reader, writer)

    def check_new(self, source: SchemaSource) -> None:
        require_extra()
        from registry.formats.protobuf.checks import check_strictly
        from registry.formats.protobuf.linker import compile_source

        check_strictly(compile_source(source))

    def file_text(self, source: SchemaSource) -> str:
        return self.canonical(source.text, normalize=False)

    def record_name(self, source: SchemaSource) -> str | None:
        require_extra()
        from registry.formats.protobuf.messages import chosen_message

        return message.full_name if (message := chosen_message(source)) else None

    def record_names(self, source: SchemaSource, *, outermost: bool = False) -> list[str]:
        require_extra()
        from registry.formats.protobuf.linker import compile_source
        from registry.formats.protobuf.messages import declared_messages, outermost_messages

        listed = outermost_messages if outermost else declared_messages
        return [each.full_name for each in listed(compile_source(source))]
