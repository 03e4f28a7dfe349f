"""A `.proto` file as it is written, without its comments. Type names are not resolved yet."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias

LARGEST_NUMBER = 2**29 - 1
LARGEST_ENUM_NUMBER = 2**31 - 1

INTEGERS = (
    "int32", "int64", "uint32", "uint64", "sint32", "sint64", "fixed32", "fixed64", "sfixed32", "sfixed64",
)  # fmt: skip
SCALARS = frozenset({*INTEGERS, "bool", "float", "double", "string", "bytes"})


@dataclass(frozen=True)
class Word:
    """A number or an identifier in an option's value."""

    text: str


# A string's bytes that are not UTF-8 are held as surrogates.
OptionValue: TypeAlias = Word | str | list["OptionValue"] | dict[str, "OptionValue"]
TRUE = Word("true")


class Option(NamedTuple):
    """An option. A part of its `name` that is an extension keeps its parentheses."""

    name: tuple[str, ...]
    value: OptionValue


class Range(NamedTuple):
    first: int
    last: int


@dataclass
class Field:
    """A field. A map has a `key`, and `type` is that of its values. A `group` is declared in its field."""

    name: str
    number: int
    type: str
    label: str = ""
    options: list[Option] = field(default_factory=list)
    key: str | None = None
    group: Message | None = None
    line: int = 0


@dataclass
class Oneof:
    name: str
    fields: list[Field] = field(default_factory=list)
    options: list[Option] = field(default_factory=list)
    line: int = 0


@dataclass
class Extend:
    extendee: str
    fields: list[Field] = field(default_factory=list)
    line: int = 0


@dataclass
class Constant:
    name: str
    number: int
    options: list[Option] = field(default_factory=list)
    line: int = 0


@dataclass
class Enum:
    """An enum. `reserved` has a list for each statement."""

    name: str
    constants: list[Constant] = field(default_factory=list)
    reserved: list[list[Range | str]] = field(default_factory=list)
    options: list[Option] = field(default_factory=list)
    visibility: str = ""
    line: int = 0


@dataclass
class Message:
    """A message. `reserved` and `extensions` have a list for each statement."""

    name: str
    fields: list[Field] = field(default_factory=list)
    oneofs: list[Oneof] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    enums: list[Enum] = field(default_factory=list)
    extends: list[Extend] = field(default_factory=list)
    reserved: list[list[Range | str]] = field(default_factory=list)
    extensions: list[list[Range | str]] = field(default_factory=list)
    options: list[Option] = field(default_factory=list)
    visibility: str = ""
    line: int = 0

    @property
    def all_fields(self) -> list[Field]:
        return [*self.fields, *(each for oneof in self.oneofs for each in oneof.fields)]

    @cached_property
    def is_map_entry(self) -> bool:
        return Option(("map_entry",), TRUE) in self.options


@dataclass
class Method:
    name: str
    request: str
    response: str
    streams_request: bool = False
    streams_response: bool = False
    options: list[Option] = field(default_factory=list)
    line: int = 0


@dataclass
class Service:
    name: str
    methods: list[Method] = field(default_factory=list)
    options: list[Option] = field(default_factory=list)
    line: int = 0


class Import(NamedTuple):
    name: str
    modifier: str = ""


@dataclass
class File:
    """A file. `syntax` is "proto2", "proto3", an edition's year, or "" if the file does not say.

    Parsed files are cached and shared, so nothing may change one.
    """

    syntax: str = ""
    package: str = ""
    imports: list[Import] = field(default_factory=list)
    options: list[Option] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    enums: list[Enum] = field(default_factory=list)
    extends: list[Extend] = field(default_factory=list)
    services: list[Service] = field(default_factory=list)
    tokens: int = 0

    @property
    def is_edition(self) -> bool:
        return self.syntax.isdecimal()

    @property
    def is_proto2(self) -> bool:
        return self.syntax in ("", "proto2")


def ranges(statements: list[list[Range | str]]) -> list[Range]:
    return [each for statement in statements for each in statement if isinstance(each, Range)]


def names(statements: list[list[Range | str]]) -> list[str]:
    return [each for statement in statements for each in statement if isinstance(each, str)]


def json_name(name: str) -> str:
    """Return a field's name in Protobuf's JSON, if it has no `json_name` option."""
    first, *rest = name.split("_")
    return first + "".join(part[:1].upper() + part[1:] for part in rest)


def entry_name(name: str) -> str:
    """Return the name of the message that stands for the entries of a map field."""
    return json_name(f"_{name}") + "Entry"


def qualified(scope: str, name: str) -> str:
    return f"{scope}.{name}" if scope else name
