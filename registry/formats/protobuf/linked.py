"""Compiled Protobuf types, in which each type's name is replaced by the type that it names."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from registry.formats.protobuf import syntax


@dataclass(eq=False)
class EnumType:
    full_name: str
    node: syntax.Enum
    is_closed: bool

    @cached_property
    def names(self) -> dict[int, str]:
        """Each number's name. Of several aliases, it is the first."""
        return {each.number: each.name for each in reversed(self.node.constants)}

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {each.name: each.number for each in self.node.constants}


@dataclass(eq=False)
class LinkedField:
    """A field or an extension. `kind` is a scalar type's name, "enum" or "message".

    `scope` is the full name of where it is declared. A message that `is_delimited` is encoded as a group.
    """

    node: syntax.Field
    scope: str
    kind: str
    message: MessageType | None = None
    enum: EnumType | None = None
    oneof: str | None = None
    extendee: MessageType | None = None
    is_repeated: bool = False
    is_required: bool = False
    has_presence: bool = False
    is_delimited: bool = False

    @property
    def number(self) -> int:
        return self.node.number

    @property
    def full_name(self) -> str:
        return syntax.qualified(self.scope, self.node.name)

    @property
    def map_entry(self) -> MessageType | None:
        """The type of its entries, if it is a map. Their two fields are the key and the value."""
        return self.message if self.is_repeated and self.message and self.message.node.is_map_entry else None

    @property
    def type_name(self) -> str:
        if self.map_entry:
            return f"map<{', '.join(each.type_name for each in self.map_entry.fields)}>"
        named = self.message or self.enum
        return named.full_name if named else self.kind


@dataclass(eq=False)
class Scope:
    """A file or a message. `messages` are those that it declares, then those of its maps and groups."""

    full_name: str
    messages: list[MessageType] = field(default_factory=list, init=False)
    enums: list[EnumType] = field(default_factory=list, init=False)
    extensions: list[LinkedField] = field(default_factory=list, init=False)

    def all_messages(self) -> Iterator[MessageType]:
        for each in self.messages:
            yield each
            yield from each.all_messages()


@dataclass(eq=False)
class MessageType(Scope):
    """A message. `extended_by` has the extensions of it that the schema knows, from any file."""

    node: syntax.Message
    package: str
    fields: list[LinkedField] = field(default_factory=list, init=False)
    extended_by: list[LinkedField] = field(default_factory=list, init=False)

    @property
    def local_name(self) -> str:
        """Its name without the package."""
        return self.full_name.removeprefix(f"{self.package}.") if self.package else self.full_name

    @cached_property
    def members(self) -> dict[str, LinkedField]:
        """Its fields and extensions by name. An extension whose name is taken goes by its full name."""
        members = {each.node.name: each for each in sorted(self.fields, key=lambda each: each.number)}
        for each in self.extended_by:
            members[f"[{each.full_name}]" if each.node.name in members else each.node.name] = each
        return members


@dataclass(eq=False)
class LinkedFile(Scope):
    """A compiled file. `missing` are the imports that no reference supplies."""

    node: syntax.File
    missing: list[str] = field(default_factory=list, init=False)
    # The full name of each type that an rpc names, by its service's name and the name as written.
    rpc_types: dict[tuple[str, str], str] = field(default_factory=dict, init=False)
    # The full name of every extension in the file and in all that it imports.
    extension_names: set[str] = field(default_factory=set, init=False)
