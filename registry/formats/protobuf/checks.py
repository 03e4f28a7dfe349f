"""Protobuf's rules for a valid file, beyond its grammar and its names.

`check_readable` has the rules without which messages could not be decoded. `check_strictly` has the others,
which a schema from another registry may break.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise

from google.protobuf.descriptor_pb2 import FeatureSet

from registry.formats.protobuf import syntax
from registry.formats.protobuf.defaults import default_text
from registry.formats.protobuf.linked import EnumType, LinkedField, LinkedFile, MessageType
from registry.formats.protobuf.meta import field_params
from registry.formats.protobuf.options import as_whole, value_of
from registry.formats.protobuf.syntax import (
    LARGEST_ENUM_NUMBER,
    LARGEST_NUMBER,
    Option,
    OptionValue,
    Range,
    Word,
)
from registry.formats.protobuf.tokens import line_fault
from registry.wording import shortened

_MAP_KEYS = (*syntax.INTEGERS, "bool", "string")
_SHIPPED = ("google/protobuf/", "google/type/", "confluent/")  # Clients send no reference for these.
_PROTOBUFS_OWN = range(19_000, 20_000)


def check_readable(file: LinkedFile) -> None:
    """Check a file once all are linked, since any of them may extend its messages."""
    scopes = [file, *(messages := list(file.all_messages()))]
    for message in messages:
        _check_numbers(message)
        if message.node.is_map_entry:
            _check_entry(message)
    for enum in (each for scope in scopes for each in scope.enums):
        if not enum.node.constants:
            raise line_fault(enum.node.line, f"the enum `{enum.node.name}` has no values. Add one.")
        for each in enum.node.constants:
            if not -LARGEST_ENUM_NUMBER - 1 <= each.number <= LARGEST_ENUM_NUMBER:
                raise line_fault(each.line, f"the number of `{each.name}` does not fit in 32 bits.")


def check_strictly(file: LinkedFile) -> None:
    # An import that is missing does no harm if it only defines options, which need not be understood.
    missing = [each for each in file.missing if not each.startswith(_SHIPPED)]
    if missing and not any(part.startswith("(") for each in _options(file) for part in each.name):
        raise line_fault(0, f"its import {shortened(missing[0])} is missing. Supply that as a reference.")
    for option in (each for each in _options(file) if each.name[0] == "features"):
        _check_features(as_whole(option), file.node)
    extension_ranges: dict[MessageType, list[Range]] = {}
    for scope in (file, *file.all_messages()):
        if isinstance(scope, MessageType):
            _check_message(scope, file.node)
        for enum in scope.enums:
            _check_enum(enum)
        for field in scope.extensions:
            assert field.extendee
            if (extendee := field.extendee) not in extension_ranges:
                extension_ranges[extendee] = sorted(syntax.ranges(extendee.node.extensions))
            if field.node.key or field.is_required or not _within(field.number, extension_ranges[extendee]):
                rule = "needs a number in its `extensions`, and cannot be required or a map"
                raise line_fault(field.node.line, f"an extension of `{extendee.full_name}` {rule}.")
            _check_field(field, file.node)


def _check_features(features: OptionValue, file: syntax.File) -> None:
    """Refuse a misspelled feature, since features decide how messages are decoded."""
    if not (file.is_edition and isinstance(features, dict)):
        raise line_fault(
            0, "it sets `features`, which need an edition. Write them like `features.NAME = VALUE`."
        )
    for name, value in features.items():
        if name.startswith("["):  # Such a feature is about one language's generated code.
            continue
        known = FeatureSet.DESCRIPTOR.fields_by_name.get(name)
        choices = known.enum_type.values if known and known.enum_type else ()
        if value not in [Word(each.name) for each in choices if each.number]:
            raise line_fault(
                0, f"`features.{name}` is not a feature, or has no such value. Check its spelling."
            )


def _check_numbers(message: MessageType) -> None:
    used: dict[int, str] = {}
    for field in (*message.fields, *message.extended_by):
        name, number, line = field.node.name, field.number, field.node.line
        if not 0 < number <= LARGEST_NUMBER:
            raise line_fault(line, f"`{name}` has the number {number}. Use one from 1 to {LARGEST_NUMBER:,}.")
        if number in used:
            raise line_fault(line, f"`{name}` has the number {number}, as `{used[number]}` does. Change one.")
        used[number] = name


def _check_entry(entry: MessageType) -> None:
    layout = [(each.node.name, each.number, each.is_repeated or bool(each.oneof)) for each in entry.fields]
    if layout != [("key", 1, False), ("value", 2, False)] or entry.node.extensions or entry.extended_by:
        raise line_fault(entry.node.line, "a map's entry must have just `key = 1` and `value = 2`.")
    if entry.fields[0].kind not in _MAP_KEYS:
        raise line_fault(entry.node.line, "a map's key must be an integer, a bool or a string.")


def _check_message(message: MessageType, file: syntax.File) -> None:
    node, json_names = message.node, dict[object, str]()
    if node.extensions and file.syntax == "proto3":
        raise line_fault(node.line, f"`{node.name}` has `extensions`, which proto3 lacks. Remove them.")
    taken = _disjoint(
        [*syntax.ranges(node.reserved), *syntax.ranges(node.extensions)], 1, LARGEST_NUMBER, node
    )
    _check_unreserved(node.all_fields, taken, syntax.names(node.reserved))
    for oneof in node.oneofs:
        if not oneof.fields:
            raise line_fault(oneof.line, f"the oneof `{oneof.name}` has no fields. Add one, or remove it.")
    for field in message.fields:
        _check_field(field, file)
        name, stated = field.node.name, value_of(field.node.options, "json_name")
        if not isinstance(stated, str | None):
            raise line_fault(field.node.line, f"the `json_name` of `{name}` must be a string.")
        other = json_names.setdefault(stated or syntax.json_name(name), name)
        if other != name and not file.is_proto2:
            raise line_fault(field.node.line, f"`{name}` and `{other}` have one JSON name. Rename one.")


def _check_field(field: LinkedField, file: syntax.File) -> None:
    field_params(field)
    name, line = field.node.name, field.node.line
    if field.number in _PROTOBUFS_OWN:
        raise line_fault(line, f"`{name}` has a number from 19000 to 19999, which Protobuf keeps. Change it.")
    if field.message and field.message.node.is_map_entry and not field.is_repeated:
        raise line_fault(line, f"`{name}` has the type of a map's entry. Declare it as a map.")
    if field.enum and field.enum.is_closed and file.syntax == "proto3" and not field.extendee:
        raise line_fault(line, f"`{name}` has a proto2 enum, which proto3 cannot use. Change the type.")
    if value_of(field.node.options, "default") is not None:
        if file.syntax == "proto3" or not field.has_presence or field.message:
            raise line_fault(line, f"`{name}` cannot have a default. Remove it.")
        if default_text(field) is None:
            raise line_fault(line, f"the default of `{name}` is not a value of {field.type_name}.")


def _check_enum(enum: EnumType) -> None:
    node = enum.node
    if node.constants[0].number and not enum.is_closed:
        raise line_fault(node.line, f"the first value of `{node.name}` must be 0. Add one for unknown.")
    if len(enum.names) < len(node.constants) and value_of(node.options, "allow_alias") != syntax.TRUE:
        advice = "Change one, or add `option allow_alias = true;`."
        raise line_fault(node.line, f"two values of `{node.name}` have one number. {advice}")
    reserved = _disjoint(syntax.ranges(node.reserved), -LARGEST_ENUM_NUMBER - 1, LARGEST_ENUM_NUMBER, node)
    _check_unreserved(node.constants, reserved, syntax.names(node.reserved))


def _disjoint(ranges: list[Range], least: int, most: int, node: syntax.Message | syntax.Enum) -> list[Range]:
    ranges = sorted(ranges)
    overlap = any(first.last >= second.first for first, second in pairwise(ranges))
    if overlap or not all(least <= each.first <= each.last <= most for each in ranges):
        raise line_fault(node.line, f"`{node.name}` has ranges that overlap, or that are not valid numbers.")
    return ranges


def _check_unreserved(
    members: Iterable[syntax.Field | syntax.Constant], ranges: list[Range], names: list[str]
) -> None:
    reserved = set(names)
    for each in members:
        if each.name in reserved or _within(each.number, ranges):
            what = "name" if each.name in reserved else f"number {each.number}"
            raise line_fault(each.line, f"the {what} of `{each.name}` is reserved. Use another.")


def _within(number: int, ranges: list[Range]) -> bool:
    after = bisect_right(ranges, number, key=lambda each: each.first)
    return after > 0 and number <= ranges[after - 1].last


def _options(file: LinkedFile) -> Iterator[Option]:
    yield from file.node.options
    for service in file.node.services:
        yield from (*service.options, *(each for method in service.methods for each in method.options))
    for scope in (file, *file.all_messages()):
        if isinstance(scope, MessageType):
            yield from scope.node.options
            yield from (each for field in scope.node.all_fields for each in field.options)
            yield from (each for oneof in scope.node.oneofs for each in oneof.options)
        for enum in scope.enums:
            yield from (*enum.node.options, *(each for one in enum.node.constants for each in one.options))
