"""Chooses one of a file's messages: by its name, by its indexes, or as the likeliest."""

from collections.abc import Sequence

from registry.errors import SchemaError
from registry.formats.protobuf.linked import LinkedFile, MessageType, Scope
from registry.formats.protobuf.linker import compile_source
from registry.formats.source import SchemaSource
from registry.wording import shortened, suggestion_or_list

_MOST_SUGGESTED = 20


def chosen_message(source: SchemaSource) -> MessageType | None:
    """Return the message that a source names, else its first outermost one, else None if it has none."""
    file = compile_source(source)
    if source.message is None:
        return next(iter(outermost_messages(file)), None)
    messages, wanted = declared_messages(file), source.message.removeprefix(".")
    found = (
        [each for each in messages if each.full_name == wanted]
        or [each for each in messages if each.local_name == wanted]
        or [each for each in messages if each.node.name == wanted]
    )
    if len(found) == 1:
        return found[0]
    known = [each.full_name for each in (found or messages)[:_MOST_SUGGESTED]]
    problem = "several messages are named" if found else "there is no message"
    raise SchemaError(f"{problem} `{shortened(wanted)}`.{suggestion_or_list(wanted, known)}")


def declared_messages(file: LinkedFile) -> list[MessageType]:
    return [each for each in file.all_messages() if not each.node.is_map_entry]


def outermost_messages(file: LinkedFile) -> list[MessageType]:
    """Return the top-level messages that no other one uses, or all of them if they use one another."""
    used = {
        field.message
        for top in file.messages
        for message in (top, *top.all_messages())
        for field in message.fields
        if field.message is not top
    }
    return [each for each in file.messages if each not in used] or file.messages


def message_at(file: LinkedFile, indexes: Sequence[int]) -> MessageType | None:
    """Return the message that Confluent's message indexes lead to."""
    scope: Scope = file
    for index in indexes:
        if not 0 <= index < len(scope.messages):
            return None
        scope = scope.messages[index]
    return scope if isinstance(scope, MessageType) and not scope.node.is_map_entry else None
